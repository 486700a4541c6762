#include <elf.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "binary/kernel.h"
#include "binary/package.h"
#include "binary/symbols.h"
#include "library.h"
#include "unit.h"

struct named {
    struct image *image;
    struct debuginfo *debuginfo;
    struct symbols *symbols;
};

static struct named named_from(struct image *image)
{
    struct debuginfo *debuginfo = debuginfo_create(image);
    return (struct named){ image, debuginfo, symbols_create(debuginfo) };
}

static struct named named_build(const char *flags)
{
    AUTO(library_deinit) struct library library = library_build("symbol_kinds.c", flags);
    struct image *image;
    assert_ok(image_open(library.path, &image));
    return named_from(image);
}

static void named_deinit(struct named *named)
{
    symbols_destroy(named->symbols);
    debuginfo_destroy(named->debuginfo);
    image_destroy(named->image);
}

static const struct function *find(const struct named *named, const char *name)
{
    const struct function *function = symbols_next_named(named->symbols, name, &(size_t){ 0 });
    if (!function)
        fail_msg("no function is called %s", name);
    return function;
}

TEST(symbols_become_the_names_in_the_source)
{
    static const char *const cases[][2] = {
        { "memcpy@@GLIBC_2.14", "memcpy" },
        { "f.part.0.constprop.1.isra.0.cold", "f" },
        { "f.lto_priv.0", "f" },
        { "f.llvm.123456", "f" },
        { "nested.3", "nested" },
        { "f._omp_fn.2", "f._omp_fn.2" },
        { ".omp_outlined..1", ".omp_outlined..1" },
        { "main.func1.2", "main.func1.2" },
        { "_ZN2ns1fIiEEdT_.isra.0", "ns::f<int>" },
        { "_ZNK2ns1A3getB5cxx11Ev", "ns::A::get" },
        { "_Z1fv._omp_fn.0", "f._omp_fn.0" },
        { "_Znot_mangled", "_Znot_mangled" },
        { "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
        { "_ZN29_$LT$a..B$u20$as$u20$c..D$GT$1f17h0123456789abcdefE", "<a::B as c::D>::f" },
        { "_RNvCs1234_7mycrate3foo", "mycrate::foo" },
        { "__solver_MOD_step.constprop.0", "solver::step" },
    };
    array_foreach (test, cases) {
        AUTO_FREE char *name = demangle((*test)[0]);
        assert_string_equal(name, (*test)[1]);
    }
}

TEST(functions_get_their_best_name_and_all_their_code)
{
    static const char *const builds[] = { "", "-m32", "-fuse-ld=lld", "-fuse-ld=mold" };
    array_foreach (flags, builds) {
        AUTO(named_deinit) struct named named = named_build(*flags);
        assert_int_equal(image_is_x86_64(named.image), !text_equal(*flags, "-m32"));
        assert_string_equal(find(&named, "public_name")->linkage_name, "public_name");
        assert_int_equal(find(&named, "underscored_")->kind, FUNCTION_NAMED);
        const struct function *split = find(&named, "has_cold_part");
        assert_true(split->cold.start < split->cold.end);
        assert_ptr_equal(symbols_find(named.symbols, split->cold.end - 1), split);
        const struct function *unsized = find(&named, "unsized");
        assert_ptr_equal(symbols_find(named.symbols, unsized->body.start + 1), unsized);

        struct source_function source = debuginfo_function(named.debuginfo, split->cold.start);
        assert_string_equal(source.name, "has_cold_part");
        assert_true(text_ends_with(source.declared_at.file, "/tests/programs/symbol_kinds.c"));
        assert_int_equal(source.language, LANGUAGE_C);
        assert_non_null(strstr(source.producer, "-O2"));
        assert_null(debuginfo_remedy(named.debuginfo));
    }
}

TEST(stubs_are_named_for_what_they_call)
{
    static const char *const builds[] = { "", "-Wl,-z,ibtplt", "-fuse-ld=gold", "-fuse-ld=lld",
                                          "-fuse-ld=mold" };
    array_foreach (flags, builds) {
        AUTO(named_deinit) struct named named = named_build(*flags);
        assert_int_equal(find(&named, "srand@plt")->kind, FUNCTION_STUB);
        assert_int_equal(find(&named, "__cxa_finalize@plt")->kind, FUNCTION_STUB);
    }
}

TEST(a_call_through_the_got_names_its_target)
{
    AUTO(named_deinit) struct named named = named_build("-fno-plt");
    struct address_range body = find(&named, "complain")->body;
    size_t size;
    const uint8_t *code = image_bytes(named.image, body.start, &size);
    const uint8_t *call = memmem(code, body.end - body.start, "\xff\x15", 2);
    assert_non_null(call);
    int32_t displacement;
    memcpy(&displacement, call + 2, sizeof displacement);
    uint64_t slot = body.start + (uint64_t)(call - code) + 6 + (uint64_t)displacement;
    assert_string_equal(symbols_slot_name(named.symbols, slot), "srand");
    assert_null(symbols_slot_name(named.symbols, body.start));
}

static void assert_is_unnamed(const struct named *named, struct address_range body)
{
    const struct function *function = symbols_find(named->symbols, body.end - 1);
    AUTO_FREE char *expected = xasprintf("library.so+0x%lx", body.start);
    assert_non_null(function);
    assert_string_equal(function->name, expected);
    assert_int_equal(function->body.end, body.end);
}

TEST(stripped_functions_keep_their_bounds)
{
    AUTO(named_deinit) struct named whole = named_build("");
    struct address_range body = find(&whole, "unexported")->body;
    AUTO(library_deinit) struct library library = library_build("symbol_kinds.c", "-s");
    AUTO(strbuf_deinit) struct strbuf bytes = library_bytes(&library);
    struct image *image;
    assert_ok(image_open(library.path, &image));
    AUTO(named_deinit) struct named stripped = named_from(image);
    assert_is_unnamed(&stripped, body);
    assert_null(symbols_find(stripped.symbols, find(&whole, "unsized")->body.start + 1));

    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.items;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    assert_ok(image_open_memory(bytes.items, bytes.count, "library.so", &image));
    AUTO(named_deinit) struct named sectionless = named_from(image);
    assert_is_unnamed(&sectionless, body);
}

static void write_file(const char *path, const char *text)
{
    AUTO_FILE FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
}

static struct error *load_kallsyms(const char *text, struct kernel_symbols **symbols)
{
    char path[] = "/tmp/payoff-kallsyms-XXXXXX";
    AUTO_FD int fd = mkstemp(path);
    write_file(path, text);
    struct error *error = kernel_symbols_load(path, symbols);
    unlink(path);
    return error;
}

TEST(kernel_symbols_run_to_the_next)
{
    AUTO_PTR(kernel_symbols_destroy) struct kernel_symbols *symbols = NULL;
    assert_fails(load_kallsyms("0000000000000000 T _stext\n", &symbols), "kptr_restrict");
    assert_ok(load_kallsyms("ffffffffc0000000 t ext4_read\t[ext4]\n"
                            "ffffffff81000000 T startup\n"
                            "ffffffff81000000 T _stext\n"
                            "nonsense\n"
                            "ffffffff81000040 D data\n"
                            "ffffffff81000080 T last",
                            &symbols));
    struct kernel_symbol symbol;
    assert_true(kernel_symbols_find(symbols, 0xffffffff8100003f, &symbol));
    assert_string_equal(symbol.name, "startup");
    assert_int_equal(symbol.range.end, 0xffffffff81000040);
    assert_null(symbol.module);
    assert_true(kernel_symbols_find(symbols, 0xffffffffc0000010, &symbol));
    assert_string_equal(symbol.name, "ext4_read");
    assert_string_equal(symbol.module, "ext4");
    assert_false(kernel_symbols_find(symbols, 0xffffffff81000040, &symbol));
    assert_false(kernel_symbols_find(symbols, 0xffffffffa0000000, &symbol));
}

TEST(a_package_is_found_under_either_name_of_its_file)
{
    char folder[] = "/tmp/payoff-dpkg-XXXXXX";
    AUTO_FREE char *list = xasprintf("%s/libx1.2:amd64.list", mkdtemp(folder));
    write_file(list, "/lib/libx.so.1\n/usr/bin/x\n");
    AUTO_FREE char *merged = package_owning(folder, "/usr/lib/libx.so.1");
    AUTO_FREE char *unmerged = package_owning(folder, "/bin/x");
    assert_null(package_owning(folder, "/usr/lib/libx.so"));
    unlink(list);
    rmdir(folder);
    assert_string_equal(merged, "libx1.2");
    assert_string_equal(unmerged, "libx1.2");
}

int main(void)
{
    setenv("DEBUGINFOD_URLS", "", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_the_names_in_the_source),
        cmocka_unit_test(functions_get_their_best_name_and_all_their_code),
        cmocka_unit_test(stubs_are_named_for_what_they_call),
        cmocka_unit_test(a_call_through_the_got_names_its_target),
        cmocka_unit_test(stripped_functions_keep_their_bounds),
        cmocka_unit_test(kernel_symbols_run_to_the_next),
        cmocka_unit_test(a_package_is_found_under_either_name_of_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
