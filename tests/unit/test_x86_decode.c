#include "base/random.h"
#include "x86/skim.h"
#include "x86/traits.h"
#include "x86_fixture.h"

#define INSN(text) decode_snippet(SNIPPET(text))

TEST(flow_and_target_are_decoded)
{
    assert_int_equal(INSN("jne .+9").flow, X86_FLOW_BRANCH);
    assert_int_equal(INSN("jne .+9").target, SNIPPET_BASE + 9);
    assert_int_equal(INSN("call .-9").target, SNIPPET_BASE - 9);
    assert_int_equal(INSN("loop .").flow, X86_FLOW_BRANCH);
    assert_int_equal(INSN("jmp [rip+8]").flow, X86_FLOW_INDIRECT_JUMP);
    assert_int_equal(INSN("jmp [rip+8]").target, 0);
    assert_int_equal(INSN("ud2").flow, X86_FLOW_TRAP);
    assert_int_equal(INSN("syscall").flow, X86_FLOW_NEXT);

    struct x86_insn cut_short;
    assert_false(x86_decode((const uint8_t *)"\xe8\x01", 2, 0, &cut_short));
}

static void assert_skimmed_as_decoded(const uint8_t *bytes, size_t size)
{
    struct x86_insn insn;
    struct x86_outline outline;
    bool is_valid = x86_decode(bytes, size, SNIPPET_BASE, &insn);
    assert_int_equal(x86_skim(bytes, size, SNIPPET_BASE, &outline), is_valid);
    if (!is_valid)
        return;
    assert_int_equal(outline.length, insn.info.length);
    assert_int_equal(outline.mnemonic, insn.info.mnemonic);
    assert_int_equal(outline.flow, insn.flow);
    assert_int_equal(outline.target, insn.target);
    x86_foreach_operand (operand, &insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
            assert_int_equal(outline.rip_operand,
                             SNIPPET_BASE + outline.length + operand->mem.disp.value);
    }
}

// Each start is tried with several endings, so that most answers are remembered ones.
TEST(skimming_agrees_with_decoding)
{
    static const uint8_t common[] = { 0x0f, 0x0f, 0x48, 0x66, 0x67, 0xc4, 0xc5, 0x62, 0xf3, 0x05 };
    struct random random = { 1 };
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    for (size_t round = 0; round < 200000; round++) {
        for (size_t i = round % 8 ? random_below(&random, 6) : 0; i < sizeof bytes; i++) {
            uint64_t choice = random_below(&random, 3 * sizeof common);
            bytes[i] = choice < sizeof common ? common[choice] : (uint8_t)random_next(&random);
        }
        assert_skimmed_as_decoded(bytes, sizeof bytes);
        assert_skimmed_as_decoded(bytes, 1 + random_below(&random, 8));
    }
}

static bool name_base(void *context, uint64_t address, struct strbuf *name)
{
    if (address == SNIPPET_BASE)
        strbuf_puts(name, context);
    return address == SNIPPET_BASE;
}

static void assert_text(struct x86_insn insn, const char *att, const char *intel)
{
    struct x86_print_options options = { .name_address = name_base, .context = "ns::Main" };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    x86_print(&insn, &options, &text);
    assert_string_equal(strbuf_text(&text), att);
    text.count = 0;
    options.syntax = X86_SYNTAX_INTEL;
    x86_print(&insn, &options, &text);
    assert_string_equal(strbuf_text(&text), intel);
}

TEST(instructions_print_with_names_and_absolute_targets)
{
    assert_text(INSN("call ."), "call ns::Main", "call ns::Main");
    assert_text(INSN("jmp .+26"), "jmp 0x40001a", "jmp 0x40001a");
    assert_text(INSN("jmp rax"), "jmp *%rax", "jmp rax");
    assert_text(INSN("call [rip-6]"), "call *ns::Main", "call qword ptr [ns::Main]");
    assert_text(INSN("jmp [rax+8]"), "jmp *0x8(%rax)", "jmp qword ptr [rax+0x8]");
    assert_text(INSN("cmp byte ptr [rax], 1"), "cmpb $0x1, (%rax)", "cmp byte ptr [rax], 0x1");
    assert_text(INSN("inc dword ptr [rax]"), "incl (%rax)", "inc dword ptr [rax]");
    assert_text(INSN("add rax, -8"), "add $-0x8, %rax", "add rax, -0x8");
    assert_text(INSN("mov eax, [rip-6]"), "mov ns::Main, %eax", "mov eax, dword ptr [ns::Main]");
    assert_text(INSN("addsd xmm0, [rdi+rax*8+16]"), "addsd 0x10(%rdi,%rax,8), %xmm0",
                "addsd xmm0, qword ptr [rdi+rax*8+0x10]");
}

TEST(mnemonics_are_spelt_as_the_assembler_and_objdump_do)
{
    assert_text(INSN("movsd xmm1, [rsi]"), "movsd (%rsi), %xmm1", "movsd xmm1, qword ptr [rsi]");
    assert_text(INSN("nop dword ptr [rax]"), "nop", "nop");
    assert_text(INSN("movsxd rax, [rsi]"), "movslq (%rsi), %rax", "movsxd rax, dword ptr [rsi]");
    assert_text(INSN("movzx eax, cl"), "movzbl %cl, %eax", "movzx eax, cl");
    assert_text(INSN("cdqe"), "cltq", "cdqe");
    assert_text(INSN("jnz ."), "jne ns::Main", "jne ns::Main");
    assert_text(INSN("setnbe [rax]"), "seta (%rax)", "seta byte ptr [rax]");
    assert_text(INSN("shl qword ptr [rax], cl"), "shlq %cl, (%rax)", "shl qword ptr [rax], cl");
    assert_text(INSN("fld qword ptr [rax]"), "fldl (%rax)", "fld qword ptr [rax]");
    assert_text(INSN("rep stosd"), "rep stosl", "rep stosd");
    assert_text(INSN("cvtsi2sd xmm0, dword ptr [rax]"), "cvtsi2sdl (%rax), %xmm0",
                "cvtsi2sd xmm0, dword ptr [rax]");
}

// Spelt as the operation, "f" or "i", element bytes, "x", vector bytes, then bytes loaded and
// stored.
static void assert_traits(struct x86_insn insn, const char *expected)
{
    static const char *const names[] = { "other", "add",     "mul",  "fma",     "div",
                                         "sqrt",  "convert", "move", "compare", "shuffle" };
    struct x86_traits traits = x86_traits_of(&insn);
    AUTO_FREE char *text =
        xasprintf("%s %c%ux%u %u/%u", names[traits.operation], traits.is_float ? 'f' : 'i',
                  traits.element_bytes, traits.vector_bytes, traits.load_bytes, traits.store_bytes);
    assert_string_equal(text, expected);
    assert_int_equal(traits.is_packed, traits.vector_bytes > traits.element_bytes);
}

TEST(floating_point_instructions_are_classed)
{
    assert_traits(INSN("subsd xmm0, [rdi]"), "add f8x8 8/0");
    assert_traits(INSN("vmulss xmm0, xmm1, xmm2"), "mul f4x4 0/0");
    assert_traits(INSN("vfnmadd231pd zmm0, zmm1, [rdi]"), "fma f8x64 64/0");
    assert_traits(INSN("vdivps ymm0, ymm1, ymm2"), "div f4x32 0/0");
    assert_traits(INSN("sqrtpd xmm0, xmm1"), "sqrt f8x16 0/0");
    assert_traits(INSN("rsqrtss xmm0, xmm1"), "other f4x4 0/0");
    assert_traits(INSN("cvtsi2sd xmm0, eax"), "convert f8x8 0/0");
    assert_traits(INSN("cvttss2si eax, xmm0"), "convert f4x4 0/0");
    assert_traits(INSN("ucomisd xmm0, xmm1"), "compare f8x8 0/0");
    assert_traits(INSN("vmovups [rdi], ymm0"), "move f4x32 0/32");
    assert_traits(INSN("vbroadcastsd ymm0, [rdi]"), "shuffle f8x32 8/0");
    assert_traits(INSN("vgatherqps xmm0, [rdi+xmm1*4], xmm2"), "move f4x8 8/0");
    assert_traits(INSN("fmul dword ptr [rdi]"), "mul f10x10 4/0");
}

TEST(integer_instructions_are_classed)
{
    assert_traits(INSN("add [rdi], eax"), "add i4x4 4/4");
    assert_traits(INSN("idiv rcx"), "div i8x8 0/0");
    assert_traits(INSN("vpaddw ymm0, ymm1, ymm2"), "add i2x32 0/0");
    assert_traits(INSN("pminsd xmm0, xmm1"), "compare i4x16 0/0");
    assert_traits(INSN("movq rax, xmm0"), "move i8x8 0/0");
    assert_traits(INSN("movsq"), "move i8x8 8/8");
    assert_traits(INSN("lea rax, [rsp+8]"), "other i8x8 0/0");
    assert_traits(INSN("nop dword ptr [rax]"), "other i0x0 0/0");
}

static void assert_divisor(struct x86_insn insn, ZydisRegister reg)
{
    const ZydisDecodedOperand *divisor = x86_divisor(&insn);
    assert_int_equal(
        divisor->type == ZYDIS_OPERAND_TYPE_MEMORY ? divisor->mem.base : divisor->reg.value, reg);
}

TEST(the_divisor_is_found_in_every_form)
{
    assert_divisor(INSN("div ecx"), ZYDIS_REGISTER_ECX);
    assert_divisor(INSN("divsd xmm0, [rdi]"), ZYDIS_REGISTER_RDI);
    assert_divisor(INSN("vdivpd zmm0, zmm1, zmm2"), ZYDIS_REGISTER_ZMM2);
    assert_divisor(INSN("fdiv qword ptr [rdi]"), ZYDIS_REGISTER_RDI);
    assert_divisor(INSN("fdivr qword ptr [rdi]"), ZYDIS_REGISTER_ST0);
    assert_divisor(INSN("fdiv st, st(2)"), ZYDIS_REGISTER_ST2);
    assert_divisor(INSN("fdivr st, st(2)"), ZYDIS_REGISTER_ST0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flow_and_target_are_decoded),
        cmocka_unit_test(skimming_agrees_with_decoding),
        cmocka_unit_test(instructions_print_with_names_and_absolute_targets),
        cmocka_unit_test(mnemonics_are_spelt_as_the_assembler_and_objdump_do),
        cmocka_unit_test(floating_point_instructions_are_classed),
        cmocka_unit_test(integer_instructions_are_classed),
        cmocka_unit_test(the_divisor_is_found_in_every_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
