// A forest is spelt with a letter for each block: "1:B[BC]<C" is a loop of depth 1 with header B,
// blocks B and C and latch C. A "!" marks an irreducible one.
#include "base/random.h"
#include "x86_fixture.h"

static void append_blocks(struct strbuf *text, const struct u32_vec *blocks)
{
    vec_foreach (block, blocks)
        strbuf_putc(text, (char)('A' + *block));
}

static void assert_forest(const char *expected, struct snippet snippet)
{
    AUTO_FUNCTION *function = function_create(snippet);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (uint32_t i = 0; i < function->loops->loops.count; i++) {
        const struct x86_loop *loop = &function->loops->loops.items[i];
        strbuf_printf(&text, "%s%u:%c[", i ? " " : "", loop->depth, 'A' + loop->header);
        append_blocks(&text, &loop->blocks);
        strbuf_puts(&text, loop->is_irreducible ? "]!<" : "]<");
        append_blocks(&text, &loop->latches);
        assert_int_equal(x86_loop_at(function->loops, loop->address), i);
    }
    assert_string_equal(strbuf_text(&text), expected);
}

TEST(loops_nest_and_follow_one_another)
{
    assert_forest(
        "1:A[ABC]<C 1:D[D]<D 2:B[B]<B",
        SNIPPET("2: xor eax, eax; 3: inc eax; jne 3b; dec edi; jne 2b; 4: dec esi; jne 4b; ret"));
}

TEST(a_loop_entered_at_its_test_has_that_for_a_header)
{
    assert_forest("1:C[BC]<B", SNIPPET("jmp 3f; 2: inc eax; 3: cmp eax, edi; jl 2b; ret"));
}

TEST(a_loop_with_two_entries_is_irreducible)
{
    assert_forest("1:B[BC]!<C", SNIPPET("je 3f; 2: inc eax; 3: cmp eax, edi; jl 2b; ret"));
}

TEST(a_landing_pad_is_no_second_entry)
{
    assert_forest("1:A[AB]<B", SNIPPET("2: call rbx; 3: dec ebp; jne 2b; ret; inc eax; jmp 3b"));
}

TEST(continue_makes_no_inner_loop)
{
    assert_forest(
        "1:A[AB]<AB",
        SNIPPET("2: inc rdi; cmp byte ptr [rdi], 32; je 2b; inc eax; cmp rdi, rsi; jne 2b; ret"));
    // if (++column == 80) column = 0;
    assert_forest(
        "1:A[ABC]<BC",
        SNIPPET("2: dec edi; je 3f; inc eax; cmp eax, 80; jne 2b; xor eax, eax; jmp 2b; 3: ret"));
}

TEST(nested_loops_that_share_a_header_are_told_apart)
{
    assert_forest("1:A[AB]<B 2:A[A]<A",
                  SNIPPET("2: inc eax; cmp eax, 80; jne 2b; xor eax, eax; dec edi; jne 2b; ret"));
    assert_forest("1:A[ABC]<C 2:A[AB]<B 3:A[A]<A",
                  SNIPPET("2: inc eax; cmp eax, 80; jne 2b; xor eax, eax; dec edi; jne 2b;"
                          "mov edi, 9; dec esi; jne 2b; ret"));
}

TEST(a_threaded_interpreter_is_one_loop)
{
    assert_forest("1:E[BCE]<BC", SNIPPET("jmp [rdi]; inc eax; jmp [rdi]; dec eax; jmp [rdi]; ret"));
}

// Each of the blocks is a `jne` or a `jmp` to a random one, and the last returns.
#define BLOCKS 12

typedef uint32_t block_mask;

static void write_random_code(struct random *random, uint8_t code[static 2 * BLOCKS])
{
    for (int i = 0; i < BLOCKS; i++) {
        code[2 * i] = random_below(random, 5) ? 0x75 : 0xeb;
        code[2 * i + 1] = (uint8_t)(2 * ((int)random_below(random, BLOCKS) - i - 1));
    }
    code[2 * BLOCKS - 2] = 0xf3;
    code[2 * BLOCKS - 1] = 0xc3;
}

// Where one or more steps from `start` lead, without leaving `within`.
static block_mask reach(const struct x86_cfg *cfg, uint32_t start, block_mask within)
{
    block_mask reached = 0;
    for (int round = 0; round < BLOCKS; round++) {
        for (uint32_t from = 0; from < BLOCKS; from++) {
            if (from != start && !(reached >> from & 1))
                continue;
            x86_foreach_edge (to, &cfg->blocks.items[from].successors)
                reached |= within & 1U << *to;
        }
    }
    return reached;
}

static block_mask cycle_through(const struct x86_cfg *cfg, uint32_t block, block_mask within)
{
    block_mask cycle = 0;
    block_mask reached = reach(cfg, block, within);
    for (uint32_t other = 0; other < BLOCKS; other++) {
        if ((reached >> other & 1) && (reach(cfg, other, within) >> block & 1))
            cycle |= 1U << other;
    }
    return cycle;
}

static block_mask mask_of(const struct u32_vec *blocks)
{
    block_mask mask = 0;
    vec_foreach (block, blocks)
        mask |= 1U << *block;
    return mask;
}

// Where the loops directly within `loop` may lie.
static block_mask inside(const struct x86_loops *loops, uint32_t loop)
{
    if (loop == X86_NONE)
        return ~0U;
    return mask_of(&loops->loops.items[loop].blocks) & ~(1U << loops->loops.items[loop].header);
}

static void check_loop(const struct x86_loops *loops, const struct x86_loop *loop)
{
    block_mask blocks = mask_of(&loop->blocks);
    assert_int_equal(blocks, cycle_through(loops->cfg, loop->header, inside(loops, loop->parent)));

    bool is_reachable = blocks & (reach(loops->cfg, 0, ~0U) | 1);
    bool header_dominates =
        loop->header == 0 || !(blocks & (reach(loops->cfg, 0, ~(1U << loop->header)) | 1));
    if (is_reachable)
        assert_int_equal(loop->is_irreducible, !header_dominates);
}

TEST(loops_of_random_graphs_agree_with_a_naive_search)
{
    struct random random = { 3 };
    size_t irreducible = 0;
    for (int round = 0; round < 500; round++) {
        uint8_t code[2 * BLOCKS];
        write_random_code(&random, code);
        AUTO_FUNCTION *function =
            function_create((struct snippet){ code, code + sizeof code, code + sizeof code });
        const struct x86_loops *loops = function->loops;
        assert_int_equal(function->cfg->blocks.count, BLOCKS);

        vec_foreach (loop, &loops->loops) {
            check_loop(loops, loop);
            irreducible += loop->is_irreducible;
        }
        for (uint32_t block = 0; block < BLOCKS; block++)
            assert_int_equal(
                cycle_through(function->cfg, block, inside(loops, loops->block_loops[block])), 0);
    }
    assert_true(irreducible > 100);
}

TEST(a_very_long_loop_needs_no_deep_stack)
{
    AUTO_FUNCTION *function = function_create(SNIPPET("2: .fill 100000, 2, 0x0075; jmp 2b"));
    assert_int_equal(function->loops->loops.count, 1);
    assert_int_equal(function->loops->loops.items[0].blocks.count, 100001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_nest_and_follow_one_another),
        cmocka_unit_test(a_loop_entered_at_its_test_has_that_for_a_header),
        cmocka_unit_test(a_loop_with_two_entries_is_irreducible),
        cmocka_unit_test(a_landing_pad_is_no_second_entry),
        cmocka_unit_test(continue_makes_no_inner_loop),
        cmocka_unit_test(nested_loops_that_share_a_header_are_told_apart),
        cmocka_unit_test(a_threaded_interpreter_is_one_loop),
        cmocka_unit_test(loops_of_random_graphs_agree_with_a_naive_search),
        cmocka_unit_test(a_very_long_loop_needs_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
