// Forms, cost tables, and measuring. A busy machine can only slow timings, so the checks on those
// are loose, or are made only of what was not flagged as noisy.
#include <math.h>

#include "machine/costs/cache.h"
#include "machine/costs/measure.h"
#include "machine/costs/test_insn.h"
#include "machine/store.h"
#include "x86_fixture.h"

static struct insn_form form_of(struct snippet snippet)
{
    struct x86_insn insn = decode_snippet(snippet);
    return insn_form_of(&insn, snippet.start);
}

#define FORM(code) form_of(SNIPPET(code))
#define assert_named(code, expected)              \
    do {                                          \
        struct insn_form form = FORM(code);       \
        assert_string_equal(form.name, expected); \
    } while (0)

TEST(a_form_names_all_that_the_cost_depends_on)
{
    assert_named("add r9d, 5", "add r32,imm");
    assert_named("shl rax, cl", "shl r64,cl");
    assert_named("vaddpd ymm1, ymm2, [rax+rbx*8+16]", "vaddpd ymm,ymm,m256[i]");
    assert_named("lea rax, [rbx+rcx*4+8]", "lea r64,[b+i*s+d]");
    assert_named("pxor xmm3, xmm3", "pxor xmm,same");
    assert_named("pxor xmm3, xmm4", "pxor xmm,xmm");
    assert_named("vaddps zmm0%{k1%}, zmm1, [rax]%{1to16%}", "evex vaddps zmm{k},zmm,m32{bcst}");
    assert_named("lock inc dword ptr [rax]", "lock inc m32");
    assert_named("push r12", "mov m64,r64");
    assert_named("2: jle 2b", FORM_BRANCH);
}

static void learn(void *table, const struct cost_fact *fact)
{
    assert_true(cost_table_learn(table, fact));
}

TEST(a_table_survives_being_listed)
{
    AUTO(cost_table_deinit)
    struct cost_table table = { .core = { .issue_width = 4, .has_fma = 1 } };
    struct form_cost *cost = cost_table_get(&table, "imul r64,r64");
    cost->units[UNIT_INTEGER_MULTIPLY] = 1;
    cost->latencies[1] = 0;
    cost->is_noisy = true;
    AUTO(cost_table_deinit) struct cost_table copy = { 0 };
    cost_table_list(&table, learn, &copy);
    const struct form_cost *copied = cost_table_find(&copy, "imul r64,r64");
    assert_memory_equal(copied, cost, offsetof(struct form_cost, is_noisy) + 1);
    assert_memory_equal(&copy.core, &table.core, offsetof(struct core_costs, is_noisy) + 1);

    static const struct cost_fact absurd[] = {
        { "nop", "latency 8", 1, false }, { "nop", "colour", 1, false },
        { "nop", "slots", -1, false },    { "nop", "slots", NAN, false },
        { COST_CORE, "slots", 1, false },
    };
    array_foreach (fact, absurd)
        assert_false(cost_table_learn(&copy, fact));
    assert_null(cost_table_find(&copy, "nop"));
}

static void use_empty_cache(void)
{
    char folder[] = "cache.XXXXXX";
    AUTO_FREE char *path = realpath(mkdtemp(folder), NULL);
    setenv("XDG_CACHE_HOME", path, true);
}

TEST(what_is_noisy_or_damaged_is_not_taken_from_the_cache)
{
    use_empty_cache();
    AUTO(cost_table_deinit) struct cost_table table = { .core.issue_width = 4 };
    cost_table_get(&table, "steady")->slots = 2;
    cost_table_get(&table, "shaky")->is_noisy = true;
    cost_cache_save(&table);
    AUTO(cost_table_deinit) struct cost_table loaded = { 0 };
    cost_cache_load(&loaded);
    assert_true(cost_table_find(&loaded, "steady")->slots == 2);
    assert_null(cost_table_find(&loaded, "shaky"));

    static const char damaged[] = "core\tissue_width\t4000\nsteady\tslots\n";
    assert_ok(store_save(COST_CACHE_NAME, damaged, strlen(damaged)));
    cost_table_deinit(&loaded);
    cost_cache_load(&loaded);
    assert_true(cost_table_is_empty(&loaded));
}

static void measure(const struct insn_form *forms, size_t count, uint64_t deadline,
                    struct cost_table *table)
{
    use_empty_cache();
    AUTO(form_set_deinit) struct form_set set = { 0 };
    for (size_t i = 0; i < count; i++)
        form_set_add(&set, &forms[i]);
    assert_ok(costs_measure(&set, deadline, table));
}

TEST(timings_show_what_every_core_has_in_common)
{
    const struct insn_form forms[] = { FORM("imul rax, rbx"), FORM("divsd xmm0, xmm1"),
                                       FORM("mulsd xmm0, [rax]"), FORM("xor eax, eax"),
                                       FORM("div ecx") };
    AUTO(cost_table_deinit) struct cost_table table = { 0 };
    measure(forms, ARRAY_SIZE(forms), 0, &table);
    const struct form_cost *multiply = cost_table_find(&table, forms[0].name);
    const struct form_cost *divide = cost_table_find(&table, forms[1].name);
    const struct form_cost *loading = cost_table_find(&table, forms[2].name);
    assert_in_range(lround(table.core.issue_width), 1, 12);
    assert_in_range(lround(multiply->latencies[0]), 2, 8);
    assert_true(divide->latencies[0] > 2 * multiply->latencies[0]);
    assert_true(loading->latencies[1] > loading->latencies[0]);
    assert_true(cost_table_find(&table, forms[3].name)->latencies[0] == COST_NO_DEPENDENCY);
    assert_true(cost_table_find(&table, forms[4].name)->throughput > 2);
    assert_true(multiply->units[UNIT_FLOAT_DIVIDER] == 0);
    assert_true(divide->is_noisy || divide->units[UNIT_FLOAT_DIVIDER] > 1);
    assert_true(multiply->is_noisy || multiply->units[UNIT_INTEGER_MULTIPLY] > 0.2);
}

// No processor has both the first, from Xeon Phi, and the second, from Bulldozer.
TEST(a_form_that_cannot_run_is_unknown_and_spoils_no_other)
{
    const struct insn_form forms[] = {
        FORM("vexp2pd zmm0, zmm1"), FORM("vprotd xmm0, xmm1, 3"), FORM("syscall"),
        FORM("rep movsb"),          FORM("fadd st, st(1)"),       FORM("add rax, rbx"),
    };
    AUTO(cost_table_deinit) struct cost_table table = { 0 };
    measure(forms, ARRAY_SIZE(forms), 0, &table);
    assert_false(cost_table_find(&table, forms[0].name) && cost_table_find(&table, forms[1].name));
    for (size_t i = 2; i < 5; i++)
        assert_null(cost_table_find(&table, forms[i].name));
    assert_non_null(cost_table_find(&table, forms[5].name));
}

TEST(nothing_is_measured_after_the_deadline)
{
    struct insn_form form = FORM("add rax, rbx");
    AUTO(cost_table_deinit) struct cost_table table = { 0 };
    measure(&form, 1, 1, &table);
    assert_true(cost_table_is_empty(&table));
}

// Encoding needs no such processor, so benchmarks for AVX-512 are checked everywhere.
TEST(a_benchmark_runs_the_form_that_it_is_named_for)
{
    const struct insn_form forms[] = {
        FORM("vfmadd231pd zmm20, zmm21, [rip+64]"),
        FORM("vaddps zmm0%{k2%}%{z%}, zmm1, [rax+rbx]%{1to16%}"),
        FORM("vaddsd xmm17, xmm18, xmm19"),
        FORM("vcmppd k1, zmm0, zmm1, 2"),
        FORM("vgatherdps zmm0%{k3%}, [rax+zmm9*4]"),
        FORM("vscatterqpd [rax+zmm9*8]%{k3%}, zmm1"),
        FORM("vmovups [rax]%{k1%}, zmm3"),
        FORM("vpternlogd zmm0, zmm1, zmm2, 0x96"),
        FORM("kortestw k1, k2"),
        FORM("kmovw eax, k1"),
        FORM("vpxord zmm3, zmm3, zmm3"),
        FORM("vgatherdpd ymm0, [rax+xmm1*8], ymm2"),
        FORM("vblendvps ymm0, ymm1, ymm2, ymm3"),
        FORM("blendvpd xmm1, xmm2"),
        FORM("add eax, 100000"),
        FORM("movzx eax, ah"),
        FORM("shr r8, cl"),
        FORM("mulx rax, rbx, rcx"),
        FORM("mov rax, fs:[16]"),
        FORM("lea eax, [rbx+rbx*2]"),
    };
    array_foreach (form, forms) {
        struct test_insn test_insn;
        assert_true(test_insn_init(&test_insn, form));
        for (unsigned serial = 0; serial < 14; serial++) {
            AUTO(assembly_deinit) struct assembly code = { 0 };
            struct placement placement = test_insn_place(&test_insn, serial, serial % 2);
            test_insn_emit(&test_insn, &placement, &code);
            const uint8_t *bytes = code.pieces.items[0].bytes;
            struct insn_form emitted =
                form_of((struct snippet){ bytes, NULL, bytes + asm_here(&code) });
            assert_string_equal(emitted.name, form->name);
            test_insn_emit_renewal(&test_insn, &code);
            assert_false(code.failed);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_form_names_all_that_the_cost_depends_on),
        cmocka_unit_test(a_table_survives_being_listed),
        cmocka_unit_test(what_is_noisy_or_damaged_is_not_taken_from_the_cache),
        cmocka_unit_test(timings_show_what_every_core_has_in_common),
        cmocka_unit_test(a_form_that_cannot_run_is_unknown_and_spoils_no_other),
        cmocka_unit_test(nothing_is_measured_after_the_deadline),
        cmocka_unit_test(a_benchmark_runs_the_form_that_it_is_named_for),
    };
    enter_scratch_folder();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
