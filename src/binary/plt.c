#include "binary/plt.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/layout.h"

enum effect {
    NO_EFFECT,
    PUSHES,
    JUMPS_THROUGH_SLOT
};

// All the instructions that stubs are made of.
static const struct instruction {
    const char *opcode;
    size_t size;
    enum effect effect;
} instructions[] = {
    { "\xf3\x0f\x1e\xfa", 4, NO_EFFECT },      // endbr64
    { "\xff\x25", 6, JUMPS_THROUGH_SLOT },     // jmp *slot(%rip)
    { "\xf2\xff\x25", 7, JUMPS_THROUGH_SLOT }, // bnd jmp *slot(%rip)
    { "\xe9", 5, NO_EFFECT },                  // jmp header
    { "\xf2\xe9", 6, NO_EFFECT },              // bnd jmp header
    { "\x68", 5, PUSHES },                     // push $index
    { "\xff\x35", 6, PUSHES },                 // push slot(%rip)
    { "\x41\x53", 2, PUSHES },                 // push %r11
    { "\x41\xbb", 6, NO_EFFECT },              // mov $index, %r11d
};

static const struct instruction *decode(const struct section *plt, size_t offset)
{
    array_foreach (instruction, instructions) {
        if (offset + instruction->size <= plt->size &&
            memcmp(plt->bytes + offset, instruction->opcode, strlen(instruction->opcode)) == 0)
            return instruction;
    }
    return NULL;
}

static bool is_plt(const struct image *image, const struct section *section)
{
    static const char *const names[] = { ".plt", ".plt.*", ".iplt" };
    return image_is_x86_64(image) && section->bytes && (section->header.sh_flags & SHF_EXECINSTR) &&
           text_matches_any(section->name, names, ARRAY_SIZE(names));
}

static bool jumps_through_slot(const struct section *plt, size_t offset)
{
    const struct instruction *instruction = decode(plt, offset);
    return instruction && instruction->effect == JUMPS_THROUGH_SLOT;
}

// The section's own entry size is often 0 or wrong.
static size_t stub_size(const struct section *plt)
{
    bool is_short = jumps_through_slot(plt, 0) && (plt->size == 8 || jumps_through_slot(plt, 8));
    return is_short ? 8 : 16;
}

static uint64_t slot_of_stub(const struct section *plt, size_t offset, size_t end)
{
    for (const struct instruction *at; offset < end && (at = decode(plt, offset));) {
        offset += at->size;
        if (at->effect == JUMPS_THROUGH_SLOT) {
            struct cursor displacement = cursor_over(plt->bytes + offset - 4, 4);
            return plt->header.sh_addr + offset + (uint64_t)(int32_t)cursor_u32(&displacement);
        }
    }
    return 0;
}

void plt_stubs(const struct image *image, struct plt_stub_vec *stubs)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (plt, &layout->sections) {
        if (!is_plt(image, plt))
            continue;
        size_t size = stub_size(plt);
        for (size_t offset = 0; offset + size <= plt->size; offset += size) {
            uint64_t start = plt->header.sh_addr + offset;
            uint64_t slot = slot_of_stub(plt, offset, offset + size);
            vec_push(stubs, (struct plt_stub){ { start, start + size }, slot });
        }
    }
}

static bool count_pushes(const struct section *plt, size_t target, unsigned *words)
{
    size_t offset = target - target % stub_size(plt);
    // A stub has pushed its index by the time that it reaches the usual header.
    bool is_header = offset == 0 && plt->size >= 2 && memcmp(plt->bytes, "\xff\x35", 2) == 0;
    *words = is_header;
    for (const struct instruction *at; offset < target && (at = decode(plt, offset));) {
        *words += at->effect == PUSHES;
        offset += at->size;
    }
    return offset == target;
}

bool plt_words_pushed(const struct image *image, uint64_t address, unsigned *words)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (plt, &layout->sections) {
        if (range_holds(section_range(plt), address) && is_plt(image, plt))
            return count_pushes(plt, address - plt->header.sh_addr, words);
    }
    return false;
}

static const char *symbol_name(const struct image *image, size_t table_index, size_t index)
{
    const struct layout *layout = image_layout(image);
    if (table_index >= layout->sections.count)
        return NULL;
    const struct section *table = &layout->sections.items[table_index];
    GElf_Sym symbol;
    if (!gelf_getsym(image_section_data(image, table), (int)index, &symbol))
        return NULL;
    int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return NULL;
    return elf_strptr(image_elf(image), table->header.sh_link, symbol.st_name);
}

static void add_slots(const struct image *image, const struct section *section,
                      struct got_slot_map *slots)
{
    Elf_Data *data = image_section_data(image, section);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        struct got_slot slot = { 0 };
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
            slot.symbol =
                symbol_name(image, section->header.sh_link, GELF_R_SYM(relocation.r_info));
        else if (type == R_X86_64_IRELATIVE)
            slot.resolver = (uint64_t)relocation.r_addend;
        if (slot.symbol || slot.resolver)
            *got_slot_map_get(slots, relocation.r_offset, NULL) = slot;
    }
}

void plt_slots(const struct image *image, struct got_slot_map *slots)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (section, &layout->sections) {
        bool is_for_loader = section->header.sh_flags & SHF_ALLOC;
        if (image_is_x86_64(image) && section->header.sh_type == SHT_RELA && is_for_loader)
            add_slots(image, section, slots);
    }
}
