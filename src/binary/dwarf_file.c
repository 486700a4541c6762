#include "binary/dwarf_file.h"

#include <byteswap.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/arena.h"
#include "base/text.h"
#include "binary/dwarf_sup.h"
#include "binary/layout.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

// The first of each list is the one that the job cannot do without.
static const char *const *const parts_of_job[] = {
    [DWARF_FRAMES] = (const char *const[]){ "frame", NULL },
    [DWARF_SOURCES] =
        (const char *const[]){ "info", "abbrev", "aranges", "addr", "line", "line_str", "ranges",
                               "rnglists", "str", "str_offsets", NULL },
    [DWARF_VARIABLES] =
        (const char *const[]){ "info", "abbrev", "aranges", "addr", "line", "line_str", "ranges",
                               "rnglists", "str", "str_offsets", "loc", "loclists", NULL },
};

struct compression {
    uint32_t type; // ELFCOMPRESS_*
    uint64_t size; // once decompressed
};

static const struct section *find_part(const struct image *image, const char *part)
{
    AUTO_FREE char *name = xasprintf(".debug_%s", part);
    AUTO_FREE char *old_name = xasprintf(".zdebug_%s", part);
    return image_section(image, name) ?: image_section(image, old_name);
}

bool dwarf_file_has(const struct image *image, const char *part)
{
    return find_part(image, part);
}

// Moves past the header of a compressed section. False if the section is not one.
static bool read_compression(const struct image *image, const struct section *section,
                             struct cursor *bytes, struct compression *compression)
{
    if (text_starts_with(section->name, ".zdebug_")) {
        cursor_take(bytes, strlen("ZLIB"));
        *compression = (struct compression){ ELFCOMPRESS_ZLIB, bswap_64(cursor_u64(bytes)) };
        return true;
    }
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return false;
    bool is_wide = image_layout(image)->header.e_ident[EI_CLASS] == ELFCLASS64;
    compression->type = (uint32_t)(is_wide ? cursor_u64(bytes) : cursor_u32(bytes));
    compression->size = is_wide ? cursor_u64(bytes) : cursor_u32(bytes);
    cursor_take(bytes, is_wide ? 8 : 4); // the alignment
    return true;
}

// Nearly every run inflates the C library's DWARF, and libdeflate is over twice as fast as zlib.
static bool inflate_exactly(const uint8_t *in, size_t packed_size, void *out, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = inflater && libdeflate_zlib_decompress(inflater, in, packed_size, out, size,
                                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

static bool decompress(struct compression compression, struct cursor packed, void *out)
{
    size_t packed_size = cursor_left(&packed);
    const uint8_t *in = cursor_take(&packed, packed_size);
    size_t size = compression.size;
    if (compression.type == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(out, size, in, packed_size) == size;
    return compression.type == ELFCOMPRESS_ZLIB && inflate_exactly(in, packed_size, out, size);
}

static struct error *read_part(struct dwarf_file *file, const struct image *image,
                               const struct section *section, struct cursor *bytes)
{
    *bytes = cursor_over(section->bytes, section->size);
    struct compression compression;
    if (!read_compression(image, section, bytes, &compression))
        return NULL;
    // The size is not to be trusted, so failing to get that much must not be fatal.
    void *out = mmap(NULL, compression.size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (out == MAP_FAILED)
        return error_errno("cannot decompress its %s", section->name);
    vec_push(&file->inflated, cursor_over(out, compression.size));
    if (bytes->failed || !decompress(compression, *bytes, out))
        return error_new("its %s is damaged, or compressed in an unknown way", section->name);
    *bytes = *vec_last(&file->inflated);
    return NULL;
}

struct error *dwarf_file_read(struct dwarf_file *file, const struct image *image, const char *name,
                              struct cursor *bytes)
{
    const struct section *section = image_section(image, name);
    *bytes = cursor_over("", 0);
    return section ? read_part(file, image, section, bytes) : NULL;
}

static Elf_Scn *add_section(Elf *elf, size_t name, uint32_t type, struct cursor bytes)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    GElf_Shdr header = { .sh_name = (uint32_t)name, .sh_type = type, .sh_size = bytes.size };
    if (!data || !gelf_update_shdr(section, &header))
        return NULL;
    data->d_buf = (void *)bytes.base;
    data->d_size = bytes.size;
    data->d_align = 1;
    return section;
}

// libdw takes it on trust that the last string of a section is terminated.
static void drop_unterminated_string(struct cursor *bytes)
{
    while (bytes->size && bytes->base[bytes->size - 1])
        bytes->size--;
}

static struct error *make_elf(struct dwarf_file *file, const struct image *image,
                              const struct dwarf_section_vec *sections, int fd)
{
    GElf_Ehdr header = image_layout(image)->header;
    header.e_phnum = 0;
    file->elf = elf_begin(fd, ELF_C_WRITE, NULL);
    if (!file->elf || !gelf_newehdr(file->elf, header.e_ident[EI_CLASS]))
        return error_new("%s", elf_errmsg(-1));
    struct strbuf *names = &file->section_names;
    strbuf_putc(names, '\0');
    vec_foreach (section, sections) {
        if (!add_section(file->elf, names->count, SHT_PROGBITS, section->bytes))
            return error_new("%s", elf_errmsg(-1));
        strbuf_append(names, section->name, strlen(section->name) + 1);
    }
    Elf_Scn *table = add_section(file->elf, 0, SHT_STRTAB, cursor_over(names->items, names->count));
    header.e_shstrndx = (uint16_t)elf_ndxscn(table);
    return gelf_update_ehdr(file->elf, &header) ? NULL : error_new("%s", elf_errmsg(-1));
}

struct error *dwarf_file_write(const struct image *image, const struct dwarf_section_vec *sections,
                               int fd)
{
    AUTO_PTR(dwarf_file_destroy) struct dwarf_file *file = new_object(struct dwarf_file);
    TRY(make_elf(file, image, sections, fd));
    return elf_update(file->elf, ELF_C_WRITE) < 0 ? error_new("%s", elf_errmsg(-1)) : NULL;
}

// libdw looks for .dwo files beside the file that its descriptor names, and reads nothing from it.
static int open_for_its_name(const struct image *image)
{
    int fd = open(image_path(image), O_PATH | O_CLOEXEC);
    return fd >= 0 ? fd : open("/", O_PATH | O_CLOEXEC);
}

static struct error *begin(struct dwarf_file *file, const struct image *image,
                           const struct dwarf_section_vec *sections)
{
    AUTO_FD int fd = open_for_its_name(image);
    TRY(make_elf(file, image, sections, fd));
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!file->dwarf)
        return error_new("%s", dwarf_errmsg(-1));
    elf_cntl(file->elf, ELF_C_FDDONE);
    return NULL;
}

struct error *dwarf_file_create(const struct image *image, const struct dwarf_section_vec *sections,
                                struct dwarf_file **result)
{
    AUTO_PTR(dwarf_file_destroy) struct dwarf_file *file = new_object(struct dwarf_file);
    TRY(begin(file, image, sections));
    *result = take(&file);
    return NULL;
}

static void adapt_to_supplement(struct dwarf_file *file, struct dwarf_section_vec *sections)
{
    if (sections->count < 2 || !text_equal(sections->items[1].name, ".debug_abbrev"))
        return;
    struct cursor *info = &sections->items[0].bytes, *abbrev = &sections->items[1].bytes;
    sup_rewrite_forms(*info, *abbrev, &file->info, &file->abbrev);
    *info = cursor_over(file->info.items, file->info.count);
    *abbrev = cursor_over(file->abbrev.items, file->abbrev.count);
}

struct error *dwarf_file_open(const struct image *image, enum dwarf_job job,
                              struct dwarf_file **result)
{
    const char *const *parts = parts_of_job[job];
    if (!dwarf_file_has(image, parts[0]))
        return error_new("it has no .debug_%s", parts[0]);

    AUTO_PTR(dwarf_file_destroy) struct dwarf_file *file = new_object(struct dwarf_file);
    AUTO(arena_deinit) struct arena names = { 0 };
    AUTO_VEC struct dwarf_section_vec sections = { 0 };
    for (const char *const *part = parts; *part; part++) {
        const struct section *section = find_part(image, *part);
        if (!section)
            continue;
        struct cursor bytes;
        TRY(read_part(file, image, section, &bytes));
        if (text_ends_with(*part, "str"))
            drop_unterminated_string(&bytes);
        vec_push(&sections,
                 (struct dwarf_section){ arena_printf(&names, ".debug_%s", *part), bytes });
    }
    struct sup_link link;
    if (sup_link_read(image, &link) && !link.is_supplement)
        adapt_to_supplement(file, &sections);
    TRY(begin(file, image, &sections));
    *result = take(&file);
    return NULL;
}

void dwarf_file_destroy(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    vec_foreach (bytes, &file->inflated)
        munmap((void *)bytes->base, bytes->size);
    vec_deinit(&file->inflated);
    strbuf_deinit(&file->info);
    strbuf_deinit(&file->abbrev);
    strbuf_deinit(&file->section_names);
    free(file);
}

struct cursor dwarf_file_cursor(Dwarf *dwarf, const char *section, uint64_t offset)
{
    Elf *elf = dwarf_getelf(dwarf);
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
        GElf_Shdr header;
        if (!gelf_getshdr(at, &header) ||
            !text_equal(elf_strptr(elf, names, header.sh_name), section))
            continue;
        const Elf_Data *data = elf_getdata(at, NULL);
        if (data && offset < data->d_size)
            return cursor_over((const char *)data->d_buf + offset, data->d_size - offset);
    }
    return (struct cursor){ .base = (const uint8_t *)"", .failed = true };
}
