#include "runtime/preload/redirect.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/confinement/dynamic.h"

#define PAGE_SIZE 4096

struct request {
    const struct redirection *redirections;
    size_t count;
};

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *file, Elf64_Word type,
                                    const void *address)
{
    for (const Elf64_Phdr *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        if (part->p_type == type &&
            (uintptr_t)address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
            return part;
    }
    return NULL;
}

static int name_if_holding(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    const void **address = context;
    if (!segment_at(file, PT_LOAD, *address))
        return false;
    *address = file->dlpi_name;
    return true;
}

const char *redirect_file_of(const void *address)
{
    return dl_iterate_phdr(name_if_holding, (void *)&address) ? address : NULL;
}

// The loader protects only the pages that end within the read-only part of the data.
static void overwrite(const struct dl_phdr_info *file, const uint64_t *word, uint64_t value)
{
    const Elf64_Phdr *part = segment_at(file, PT_LOAD, word);
    char *page = (char *)((uintptr_t)word & -(uintptr_t)PAGE_SIZE);
    if (!part)
        return;
    bool is_writable =
        (part->p_flags & PF_W) && !segment_at(file, PT_GNU_RELRO, page + PAGE_SIZE - 1);
    int protection = PROT_READ | (part->p_flags & PF_X ? PROT_EXEC : 0);
    if (!is_writable && mprotect(page, PAGE_SIZE, protection | PROT_WRITE) < 0)
        return;
    *(uint64_t *)word = value;
    if (!is_writable)
        mprotect(page, PAGE_SIZE, protection);
}

// A slot that is not bound yet will be, by the symbol.
static void redirect_slots(const struct dl_phdr_info *file, const struct request *request,
                           Elf64_Sxword table, Elf64_Sxword size)
{
    const Elf64_Rela *relocations = dynamic_table(file, table);
    const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);
    size_t count = dynamic_entry(file, size) / sizeof *relocations;
    for (size_t i = table == DT_RELA ? dynamic_entry(file, DT_RELACOUNT) : 0; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        const uint64_t *slot = (const void *)(file->dlpi_addr + relocations[i].r_offset);
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        for (const struct redirection *one = request->redirections;
             one < request->redirections + request->count; one++) {
            if (one->real && *slot == (uintptr_t)one->real && strcmp(name, one->name) == 0)
                overwrite(file, slot, (uintptr_t)one->stand_in);
        }
    }
}

// Nothing says how many symbols there are but the tables that hash them.
static size_t count_symbols(const struct dl_phdr_info *file)
{
    const uint32_t *table = dynamic_table(file, DT_GNU_HASH);
    if (!table) {
        table = dynamic_table(file, DT_HASH);
        return table ? table[1] : 0;
    }
    uint32_t bucket_count = table[0], first = table[1], last = 0;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first)
        return 0;
    while (!(buckets[bucket_count + last - first] & 1))
        last++;
    return last + 1;
}

static void redirect_symbol(const struct dl_phdr_info *file, const struct redirection *one)
{
    const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);
    for (size_t i = count_symbols(file); i-- > 0;) {
        if (file->dlpi_addr + symbols[i].st_value == (uintptr_t)one->real &&
            strcmp(names + symbols[i].st_name, one->name) == 0)
            overwrite(file, &symbols[i].st_value, (uintptr_t)one->stand_in - file->dlpi_addr);
    }
}

static int redirect_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    const struct request *request = context;
    if (segment_at(file, PT_LOAD, (const void *)redirect_file))
        return 0;
    redirect_slots(file, request, DT_JMPREL, DT_PLTRELSZ);
    redirect_slots(file, request, DT_RELA, DT_RELASZ);
    for (size_t i = 0; i < request->count; i++) {
        if (segment_at(file, PT_LOAD, request->redirections[i].real))
            redirect_symbol(file, &request->redirections[i]);
    }
    return 0;
}

void redirect_calls(const struct redirection *redirections, size_t count)
{
    dl_iterate_phdr(redirect_file, &(struct request){ redirections, count });
}
