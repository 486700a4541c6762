#include "binary/symtab.h"

#include "binary/layout.h"

static const struct section *code_section_of(const struct layout *layout, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return NULL;
    if (symbol->st_shndx >= MIN(layout->sections.count, SHN_LORESERVE))
        return NULL;
    const struct section *section = &layout->sections.items[symbol->st_shndx];
    bool is_code = section->header.sh_flags & SHF_EXECINSTR;
    return is_code && range_holds(section_range(section), symbol->st_value) ? section : NULL;
}

static void read_table(const struct image *image, const struct section *table,
                       struct code_symbol_vec *symbols)
{
    Elf_Data *data = image_section_data(image, table);
    const char *file = NULL;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
        const struct section *section = code_section_of(image_layout(image), &symbol);
        if (!section && GELF_ST_TYPE(symbol.st_info) != STT_FILE)
            continue;
        const char *name = elf_strptr(image_elf(image), table->header.sh_link, symbol.st_name);
        if (!section) {
            file = name;
        } else if (name && name[0]) {
            uint64_t section_end = section_range(section).end;
            uint8_t binding = GELF_ST_BIND(symbol.st_info);
            struct code_symbol found = {
                .name = name,
                .file = binding == STB_LOCAL ? file : NULL,
                .address = symbol.st_value,
                .size = MIN(symbol.st_size, section_end - symbol.st_value),
                .section_end = section_end,
                .binding = binding,
                .is_label = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE,
                .is_dynamic = table->header.sh_type == SHT_DYNSYM,
            };
            vec_push(symbols, found);
        }
    }
}

void symtab_read(const struct image *image, struct code_symbol_vec *symbols)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (section, &layout->sections) {
        if (section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM)
            read_table(image, section, symbols);
    }
}

size_t symtab_cold_owner_length(const char *name)
{
    const char *mark = strstr(name, ".cold");
    if (!mark)
        return 0;
    const char *rest = mark + strlen(".cold");
    return *rest == '\0' || *rest == '.' ? (size_t)(mark - name) : 0;
}
