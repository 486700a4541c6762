#include <dlfcn.h>

#include "base/random.h"
#include "binary/cfi.h"
#include "binary/layout.h"
#include "binary/symbols.h"
#include "library.h"
#include "unit.h"

TEST(what_is_no_program_is_refused_with_the_reason)
{
    struct image *image = NULL;
    assert_fails(image_open("/no/such/file", &image), "No such file");
    assert_fails(image_open("/dev/null", &image), "not a regular file");
    assert_fails(image_open(__FILE__, &image), "not an ELF file");
    assert_fails(image_open_memory(ELFMAG, SELFMAG, "stub", &image), "ELF header is damaged");
    AUTO(library_deinit) struct library object = library_build("unwind_library.c", "-c");
    assert_fails(image_open(object.path, &image), "neither a program nor a shared library");
    assert_null(image);
}

TEST(a_file_cut_anywhere_is_refused)
{
    AUTO(library_deinit) struct library library = library_build("unwind_library.c", "");
    AUTO(strbuf_deinit) struct strbuf bytes = library_bytes(&library);
    for (size_t size = bytes.count - 1; size > 16; size -= MIN(size, 61)) {
        struct image *image;
        assert_fails(image_open_memory(bytes.items, size, "cut", &image), "cut short");
    }
}

TEST(a_file_that_shrinks_reads_as_zeros)
{
    AUTO(library_deinit) struct library library = library_build("unwind_library.c", "");
    struct image *first;
    assert_ok(image_open(library.path, &first));
    AUTO_PTR(image_destroy) struct image *image = image_share(first);
    image_destroy(first);
    size_t size;
    const volatile uint8_t *magic = image_bytes(image, 0, &size);
    assert_int_equal(*magic, ELFMAG0);
    assert_false(image_has_shrunk(image));

    assert_int_equal(truncate(library.path, 0), 0);
    assert_int_equal(*magic, 0);
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_PTR(symbols_destroy) struct symbols *symbols = symbols_create(debuginfo);
    assert_null(symbols_next_named(symbols, "start", &(size_t){ 0 }));
    assert_null(debuginfo_place(debuginfo, 0x1100).at.file);
    AUTO_FREE char *remedy = debuginfo_remedy(debuginfo);
    assert_non_null(strstr(remedy, "was overwritten"));
}

// The start, size and offset of the mapping of this process that holds `live`.
static void find_mapping(uint64_t live, uint64_t *start, uint64_t *size, uint64_t *offset)
{
    AUTO_FILE FILE *maps = fopen("/proc/self/maps", "r");
    for (uint64_t end; fscanf(maps, "%lx-%lx %*s %lx%*[^\n]", start, &end, offset) == 3;) {
        *size = end - *start;
        if (live - *start < *size)
            return;
    }
    fail_msg("nothing is mapped at %#lx", live);
}

TEST(mappings_give_the_addresses_that_the_loader_used)
{
    static const char *const linkers[] = { "-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold" };
    array_foreach (linker, linkers) {
        AUTO(library_deinit) struct library library = library_build("unwind_library.c", *linker);
        void *handle = dlopen(library.path, RTLD_LAZY);
        void *leaf = dlsym(handle, "leaf");
        Dl_info info;
        assert_true(dladdr(leaf, &info));
        uint64_t live = (uint64_t)leaf, bias = (uint64_t)info.dli_fbase;
        uint64_t start, size, offset, address;
        find_mapping(live, &start, &size, &offset);

        AUTO_PTR(image_destroy) struct image *image = NULL;
        assert_ok(image_open(library.path, &image));
        assert_true(image_address_of_mapping(image, offset, size, &address));
        assert_int_equal(address, start - bias);
        assert_true(image_address_of_offset(image, offset + live - start, &address));
        assert_int_equal(address, live - bias);
        assert_memory_equal(image_bytes(image, address, &size), leaf, 4);
        dlclose(handle);
    }
}

static bool read_zeros(void *context UNUSED, uint64_t address UNUSED, uint64_t *value)
{
    *value = 0;
    return true;
}

static void check_answers_at(struct symbols *symbols, struct debuginfo *debuginfo, uint64_t address)
{
    const struct function *function = symbols_find(symbols, address);
    if (function)
        assert_true(range_holds(function->body, address) || range_holds(function->cold, address));
    struct source_place place = debuginfo_place(debuginfo, address);
    assert_int_equal(place.at.file != NULL, place.at.line != 0);
    debuginfo_function(debuginfo, address);
}

static void ask_everything(struct image *image, struct address_range code)
{
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_PTR(symbols_destroy) struct symbols *symbols = symbols_create(debuginfo);
    AUTO_PTR(cfi_destroy) struct cfi *cfi = cfi_create(image);
    for (uint64_t address = code.start; address < code.end; address += 7) {
        check_answers_at(symbols, debuginfo, address);
        struct cfi_frame frame = { .regs.ip = address, .known = CFI_ALL_KNOWN };
        cfi_step(cfi, 0, &(struct cfi_memory){ read_zeros, NULL }, &frame);
    }
    free(debuginfo_remedy(debuginfo));
}

// Aims at one section or table of headers: most of a small file is padding.
static void corrupt(char *bytes, const struct layout *layout, struct random *random)
{
    const struct section *section =
        &layout->sections.items[random_below(random, layout->sections.count)];
    size_t start = section->header.sh_offset, size = section->size;
    if (!size && random_below(random, 2)) {
        start = 0;
        size = layout->header.e_phoff + layout->header.e_phnum * sizeof(Elf64_Phdr);
    } else if (!size) {
        start = layout->header.e_shoff;
        size = layout->size - start;
    }
    for (uint64_t left = 1 + random_below(random, 4); left; left--) {
        uint64_t value = random_below(random, 3) ? random_next(random) : -random_below(random, 2);
        bytes[start + random_below(random, size)] = (char)value;
    }
}

TEST(corrupted_files_are_refused_or_give_consistent_answers)
{
    static const char *const builds[] = { "", "-gdwarf-4 -flto -fuse-ld=gold",
                                          "-gz -fno-asynchronous-unwind-tables" };
    struct random random = { 1 };
    array_foreach (flags, builds) {
        AUTO(library_deinit) struct library library = library_build("unwind_library.c", *flags);
        AUTO_PTR(image_destroy) struct image *sound = NULL;
        assert_ok(image_open(library.path, &sound));
        const struct layout *layout = image_layout(sound);
        struct address_range code = { section_range(image_section(sound, ".plt")).start,
                                      section_range(image_section(sound, ".text")).end };
        const unsigned rounds = 1000;
        unsigned opened = 0;
        for (unsigned round = 0; round < rounds; round++) {
            AUTO_FREE char *bytes = xmemdup(layout->bytes, layout->size);
            for (int i = 0; i < 3; i++)
                corrupt(bytes, layout, &random);
            AUTO_PTR(image_destroy) struct image *image = NULL;
            if (succeeded(image_open_memory(bytes, layout->size, "corrupt", &image))) {
                ask_everything(image, code);
                opened++;
            }
        }
        assert_in_range(opened, rounds / 2, rounds - 1);
    }
}

int main(void)
{
    setenv("DEBUGINFOD_URLS", "", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_program_is_refused_with_the_reason),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_file_that_shrinks_reads_as_zeros),
        cmocka_unit_test(mappings_give_the_addresses_that_the_loader_used),
        cmocka_unit_test(corrupted_files_are_refused_or_give_consistent_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
