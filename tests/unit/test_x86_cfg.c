// Graphs are spelt with a letter for each block, in order: "A>BC" gives A's successors, and "B~"
// says that B is padding.
#include "base/random.h"
#include "x86/dataflow.h"
#include "x86/stall.h"
#include "x86/traits.h"
#include "x86/unoptimized.h"
#include "x86_fixture.h"

static void assert_edges(const struct x86_cfg *cfg, const char *expected)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        const struct x86_block *block = &cfg->blocks.items[i];
        strbuf_printf(&text, "%s%c%c", i ? " " : "", 'A' + i, block->is_padding ? '~' : '>');
        x86_foreach_edge (to, &block->successors)
            strbuf_putc(&text, (char)('A' + *to));
    }
    assert_string_equal(strbuf_text(&text), expected);
}

static void assert_graph(const char *expected, struct snippet snippet)
{
    AUTO_FUNCTION *function = function_create(snippet);
    assert_edges(function->cfg, expected);
    assert_int_equal(function->cfg->unresolved_jumps, 0);
}

TEST(branches_padding_and_landing_pads_get_blocks)
{
    assert_graph(
        "A>BD B> C~ D> E>D",
        SNIPPET("test edi, edi; je 2f; call rax; ret; nop; int3; 2: ret; mov rbx, rax; jmp 2b"));
}

TEST(tail_calls_make_no_edges)
{
    assert_graph(
        "A>B B>CD C> D> E>D",
        SNIPPET_WITH("je 3f; push rbx; jne 2f; pop rbx; jmp rax; 2: jmp 3f; mov rbx, rax; jmp 2b",
                     "3: ret"));
}

TEST(a_cold_part_joins_the_graph_though_it_comes_first)
{
    struct snippet snippet = SNIPPET("2: inc eax; jmp 3f; ret; test edi, edi; je 2b; 3: ret");
    struct x86_program program = snippet_program(&snippet);
    struct x86_range ranges[] = { { SNIPPET_BASE + 5, SNIPPET_BASE + 10 },
                                  { SNIPPET_BASE, SNIPPET_BASE + 4 },
                                  { SNIPPET_BASE + 7, SNIPPET_BASE + 9 },
                                  { 16, 32 } };
    AUTO_PTR(x86_cfg_destroy)
    struct x86_cfg *cfg = x86_cfg_create(&program, ranges, ARRAY_SIZE(ranges));
    assert_edges(cfg, "A>C B>CA C>");
    assert_int_equal(cfg->entry, 1);
    assert_int_equal(x86_cfg_insn_at(cfg, SNIPPET_BASE + 3), 1);
    assert_int_equal(x86_cfg_block_at(cfg, SNIPPET_BASE + 4), X86_NONE);
}

#define CASES "3: inc ebx; jmp 2b; 4: dec ebx; jmp 2b; 5: ret"
#define OFFSETS "9: .long 3b-9b, 4b-9b, 5b-9b"
#define ADDRESSES "9: .quad " ABSOLUTE(3b) "," ABSOLUTE(4b) "," ABSOLUTE(5b)
#define JUMP_BY_OFFSET "movsxd rax, dword ptr [r12+rax*4]; add rax, r12; jmp rax;"

TEST(a_table_is_found_when_its_base_is_hoisted_or_spilled)
{
    assert_graph("A>B B>CDE C>B D>B E>",
                 SNIPPET_WITH("lea r12, [rip+9f]; 2: call rbp;" JUMP_BY_OFFSET CASES, OFFSETS));
    assert_graph(
        "A>B B>CDE C>B D>B E>",
        SNIPPET_WITH(
            "lea rcx, [rip+9f]; mov [rsp+8], rcx; 2: call rbp; mov r12, [rsp+8];" JUMP_BY_OFFSET
                CASES,
            OFFSETS));
}

TEST(tables_of_unoptimized_and_fixed_address_code_are_found)
{
    assert_graph("A>BCD B>A C>A D>",
                 SNIPPET_WITH("2: lea rdx, [rax*4]; lea rax, [rip+9f]; mov eax, [rdx+rax]; cdqe;"
                              "lea rdx, [rip+9f]; add rax, rdx; jmp rax;" CASES,
                              OFFSETS));
    assert_graph("A>BCD B>A C>A D>",
                 SNIPPET_WITH("2: jmp [rax*8+" ABSOLUTE(9f) "];" CASES, ADDRESSES));
    assert_graph("A>BCD B>A C>A D>", SNIPPET_WITH("2: shl rax, 3; add rax, offset " ABSOLUTE(
                                                      9f) "; mov rax, [rax]; jmp rax;" CASES,
                                                  ADDRESSES));
}

TEST(a_bounds_check_counts_only_if_it_is_on_the_index)
{
    assert_graph(
        "A>BE B>CD C>A D>A E>",
        SNIPPET_WITH(
            "2: cmp dil, 1; ja 5f; movzx eax, dil; lea r12, [rip+9f];" JUMP_BY_OFFSET CASES,
            OFFSETS));
    assert_graph(
        "A>BE B>CDE C>A D>A E>",
        SNIPPET_WITH(
            "2: cmp sil, 1; ja 5f; movzx eax, dil; lea r12, [rip+9f];" JUMP_BY_OFFSET CASES,
            OFFSETS));
}

TEST(a_switch_within_a_case_finds_its_base_and_ends_the_table_before_it)
{
    // Read as a third entry of the first table, the second's first would lead to label 4 plus 1.
    assert_graph("A>BC B>DE C> D> E>",
                 SNIPPET_WITH("lea r12, [rip+8f]; lea r13, [rip+9f];" JUMP_BY_OFFSET
                              "3: movsxd rax, dword ptr [r13+rdi*4]; add rax, r13; jmp rax;"
                              "4: .fill 7, 1, 0x50; ret; 5: ret; 6: ret",
                              "8: .long 3b-8b, 4b-8b; 9: .long 6b-9b, 5b-9b"));
}

TEST(computed_jumps_meet_in_a_dispatch_block)
{
    assert_graph("A>E B>E C>E D> E>BCD",
                 SNIPPET_WITH("lea rbx, [rip+9f]; jmp [rbx+rax*8]; 3: jmp [rbx+rax*8];"
                              "4: mov rax, [rbx+rax*8]; jmp rax; 5: ret",
                              ADDRESSES));
}

TEST(jumps_with_no_table_lead_to_the_code_that_nothing_else_does)
{
    AUTO_FUNCTION *function =
        function_create(SNIPPET("jmp [rdi]; add rdi, 8; jmp [rdi]; nop; ret"));
    assert_edges(function->cfg, "A>E B>E C~ D> E>BD");
    assert_int_equal(function->cfg->unresolved_jumps, 2);
}

#define CHECKED_CALL \
    "2: test edi, edi; je 4f; js 3f; ret; 3: call 9f; .p2align 4, 0x90; 4: dec edi; jmp 2b"

TEST(calls_that_do_not_return_make_no_loops)
{
    const char *cut = "A>BF B>CD C> D> E~ F>A";
    assert_graph(cut, SNIPPET_WITH(CHECKED_CALL, "9: hlt"));
    assert_graph(cut, SNIPPET_WITH(CHECKED_CALL, "9: push rax; call 8f; ret; 8: hlt"));
    assert_graph(cut, SNIPPET_WITH(CHECKED_CALL, "9: call rax; .p2align 4, 0x90; push rbp; ret"));
    assert_graph("A>BF B>CD C> D> E~ F>A G>", SNIPPET_WITH(CHECKED_CALL "; call 9f", "9: jmp rax"));
}

TEST(padding_after_a_call_that_returns_is_fallen_through)
{
    assert_graph("A>BE B>CD C> D>E E>A", SNIPPET_WITH(CHECKED_CALL, "9: je 8f; ud2; 8: ret"));
}

TEST(decoding_recovers_from_data_and_from_jumps_over_a_prefix)
{
    assert_graph("A>C B>C C>", SNIPPET("jmp 2f; .byte 0x06, 0xb8; 2: inc eax; inc eax; ret"));
    assert_graph("A>B B>", SNIPPET("je 2f; .byte 0xf0; 2: cmpxchg [rdi], ecx; ret"));
}

static void assert_well_formed(const struct x86_cfg *cfg, size_t size)
{
    uint64_t address = SNIPPET_BASE;
    uint32_t next = 0;
    vec_foreach (block, &cfg->blocks) {
        for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
            assert_int_equal(i, next++);
            assert_int_equal(cfg->insns.items[i].address, address);
            assert_int_equal(x86_cfg_block_at(cfg, address), block - cfg->blocks.items);
            address += cfg->insns.items[i].length;
        }
        x86_foreach_edge (to, &block->successors) {
            size_t mirrors = 0;
            x86_foreach_edge (from, &cfg->blocks.items[*to].predecessors)
                mirrors += &cfg->blocks.items[*from] == block;
            assert_int_equal(mirrors, 1);
            assert_false(cfg->blocks.items[*to].is_padding);
        }
    }
    assert_int_equal(address, SNIPPET_BASE + size);
}

static void ask_everything(const struct function *function, const struct x86_regs *regs)
{
    const struct x86_cfg *cfg = function->cfg;
    AUTO_PTR(x86_dataflow_destroy)
    struct x86_dataflow *flow =
        function->loops->loops.count ? x86_dataflow_create(function->loops, 0) : NULL;
    x86_looks_unoptimized(cfg);
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        uint64_t address = cfg->insns.items[i].address;
        assert_int_not_equal(
            x86_cfg_insn_at(cfg, x86_find_stall(function->loops, address, regs).address), X86_NONE);
        assert_in_range(x86_find_kernel_entry(cfg, address, regs).address, address - 15, address);

        struct x86_insn insn;
        if (!x86_cfg_decode(cfg, i, &insn))
            continue;
        assert_int_equal(insn.info.length, cfg->insns.items[i].length);
        AUTO(strbuf_deinit) struct strbuf text = { 0 };
        x86_print(&insn, &(struct x86_print_options){ 0 }, &text);
        x86_traits_of(&insn);
        if (flow) {
            int64_t stride;
            x86_find_stride(flow, i, &stride);
            x86_foreach_operand (operand, &insn)
                x86_is_invariant(flow, i, operand);
        }
    }
}

TEST(random_bytes_give_a_well_formed_graph)
{
    struct random random = { 2 };
    for (int round = 0; round < 400; round++) {
        size_t size = 1 + random_below(&random, 300);
        AUTO_FREE uint8_t *bytes = xmalloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_next(&random);
        AUTO_FUNCTION *function =
            function_create((struct snippet){ bytes, bytes + size, bytes + size });
        assert_well_formed(function->cfg, size);
        ask_everything(function, &(struct x86_regs){ .flags = random_next(&random) });
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_padding_and_landing_pads_get_blocks),
        cmocka_unit_test(tail_calls_make_no_edges),
        cmocka_unit_test(a_cold_part_joins_the_graph_though_it_comes_first),
        cmocka_unit_test(a_table_is_found_when_its_base_is_hoisted_or_spilled),
        cmocka_unit_test(tables_of_unoptimized_and_fixed_address_code_are_found),
        cmocka_unit_test(a_bounds_check_counts_only_if_it_is_on_the_index),
        cmocka_unit_test(a_switch_within_a_case_finds_its_base_and_ends_the_table_before_it),
        cmocka_unit_test(computed_jumps_meet_in_a_dispatch_block),
        cmocka_unit_test(jumps_with_no_table_lead_to_the_code_that_nothing_else_does),
        cmocka_unit_test(calls_that_do_not_return_make_no_loops),
        cmocka_unit_test(padding_after_a_call_that_returns_is_fallen_through),
        cmocka_unit_test(decoding_recovers_from_data_and_from_jumps_over_a_prefix),
        cmocka_unit_test(random_bytes_give_a_well_formed_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
