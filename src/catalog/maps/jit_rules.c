#include "catalog/maps/jit_rules.h"

#include <elf.h>
#include <unistd.h>

#include "catalog/maps/jitdump.h"

#define LARGEST_TABLE MIB

// A table's addresses are relative to itself, as though it lay just after its code.
#define CODE_ADDRESS 0x1000
#define TABLE_ALIGNMENT 8ul

struct record {
    uint32_t type;
    uint32_t size;
    uint64_t time;
    union {
        struct {
            uint64_t ids, unused, start, size;
        } load;
        struct {
            uint64_t ids, unused, old_start, start;
        } move;
        struct {
            uint64_t size;       // of the table and its index together
            uint64_t index_size; // the index comes last
            uint64_t mapped_size;
            char table[];
        } rules;
    };
};

void jit_rules_deinit(struct jit_rules *rules)
{
    vec_foreach (piece, &rules->pieces) {
        cfi_destroy(piece->cfi);
        image_destroy(piece->image);
    }
    vec_deinit(&rules->pieces);
}

static struct jit_piece *find_piece(struct jit_rules *rules, uint64_t address)
{
    for (size_t i = rules->pieces.count; i--;) {
        if (range_holds(rules->pieces.items[i].range, address))
            return &rules->pieces.items[i];
    }
    return NULL;
}

static void add_piece(struct jit_rules *rules, uint64_t start, uint64_t size, struct jit_piece like)
{
    if (like.table_size || rules->pieces.count)
        vec_push(&rules->pieces, (struct jit_piece){ { start, start + size },
                                                     .table_offset = like.table_offset,
                                                     .table_size = like.table_size });
}

static void take_record(struct jit_rules *rules, const struct record *record)
{
    if (record->type == JITDUMP_LOAD) {
        add_piece(rules, record->load.start, record->load.size, rules->next);
        rules->next.table_size = 0;
    } else if (record->type == JITDUMP_MOVE) {
        const struct jit_piece *old = find_piece(rules, record->move.old_start);
        if (old)
            add_piece(rules, record->move.start, old->range.end - old->range.start, *old);
    } else if (record->type == JITDUMP_UNWIND_RULES) {
        uint64_t size = record->rules.size - record->rules.index_size;
        rules->next.table_offset = rules->offset + (off_t)offsetof(struct record, rules.table);
        rules->next.table_size = size <= MIN(record->size, LARGEST_TABLE) ? size : 0;
    }
}

static void read_records(struct jit_rules *rules, int fd)
{
    uint32_t header[3]; // the magic, the version and the header's size
    if (!rules->offset && pread(fd, header, sizeof header, 0) == sizeof header &&
        header[0] == JITDUMP_MAGIC)
        rules->offset = header[2];
    struct record record;
    while (rules->offset && pread(fd, &record, sizeof record, rules->offset) == sizeof record &&
           record.size >= JITDUMP_RECORD_HEADER_SIZE) {
        take_record(rules, &record);
        rules->offset += record.size;
    }
}

// libdw reads rules only from an ELF file.
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Phdr empty_segment;
    Elf64_Shdr sections[3];
    char names[16];
    char table[];
};

static struct wrapper wrap(const struct jit_piece *piece)
{
    uint64_t code_size = piece->range.end - piece->range.start;
    return (struct wrapper){
        .header = {
            .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
            .e_type = ET_DYN,
            .e_machine = EM_X86_64,
            .e_version = EV_CURRENT,
            .e_phoff = offsetof(struct wrapper, empty_segment),
            .e_shoff = offsetof(struct wrapper, sections),
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_phentsize = sizeof(Elf64_Phdr),
            .e_phnum = 1,
            .e_shentsize = sizeof(Elf64_Shdr),
            .e_shnum = 3,
            .e_shstrndx = 1,
        },
        .sections[1] = {
            .sh_type = SHT_STRTAB,
            .sh_offset = offsetof(struct wrapper, names),
            .sh_size = sizeof((struct wrapper *)NULL)->names,
        },
        .sections[2] = {
            .sh_name = 1,
            .sh_type = SHT_PROGBITS,
            .sh_addr = CODE_ADDRESS + ((code_size + TABLE_ALIGNMENT - 1) & ~(TABLE_ALIGNMENT - 1)),
            .sh_offset = offsetof(struct wrapper, table),
            .sh_size = piece->table_size,
        },
        .names = "\0.eh_frame",
    };
}

// The runtime may not have written the whole table yet; then it is read when next asked for.
static void open_piece(struct jit_piece *piece, int fd)
{
    size_t size = sizeof(struct wrapper) + piece->table_size;
    AUTO_FREE struct wrapper *file = (struct wrapper *)new_array(char, size);
    *file = wrap(piece);
    if (pread(fd, file->table, piece->table_size, piece->table_offset) < (ssize_t)piece->table_size)
        return;
    error_destroy(image_open_memory(file, size, "[jit]", &piece->image));
    piece->cfi = piece->image ? cfi_create(piece->image) : NULL;
}

struct jit_rule jit_rules_find(struct jit_rules *rules, int fd, uint64_t address)
{
    read_records(rules, fd);
    struct jit_piece *piece = find_piece(rules, address);
    if (!piece || !piece->table_size)
        return (struct jit_rule){ 0 };
    if (!piece->cfi)
        open_piece(piece, fd);
    return (struct jit_rule){ piece->cfi, piece->range.start - CODE_ADDRESS };
}
