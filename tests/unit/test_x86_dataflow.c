// Each question is asked of the first instruction with a given mnemonic, in its innermost loop.
#include "x86/dataflow.h"
#include "x86/traits.h"
#include "x86/unoptimized.h"
#include "x86_fixture.h"

#define LOOP(body) SNIPPET("2:" body "; jne 2b; ret")
#define NO_STRIDE INT64_MIN

struct subject {
    struct function *function;
    struct x86_dataflow *flow;
    uint32_t index;
    struct x86_insn insn;
};

static struct subject find_subject(struct snippet snippet, const char *mnemonic)
{
    struct subject subject = { .function = function_create(snippet) };
    const struct x86_cfg *cfg = subject.function->cfg;
    while (strcmp(ZydisMnemonicGetString(cfg->insns.items[subject.index].mnemonic), mnemonic) != 0)
        subject.index++;
    assert_true(x86_cfg_decode(cfg, subject.index, &subject.insn));
    const struct x86_loops *loops = subject.function->loops;
    subject.flow = x86_dataflow_create(loops, x86_loop_at(loops, subject.insn.address));
    return subject;
}

static void subject_deinit(struct subject *subject)
{
    x86_dataflow_destroy(subject->flow);
    function_destroy(subject->function);
}

static bool divisor_is_invariant(struct snippet snippet)
{
    AUTO(subject_deinit) struct subject it = find_subject(snippet, "divsd");
    return x86_is_invariant(it.flow, it.index, x86_divisor(&it.insn));
}

static int64_t stride_of_load(struct snippet snippet)
{
    AUTO(subject_deinit) struct subject it = find_subject(snippet, "movsd");
    int64_t stride;
    return x86_find_stride(it.flow, it.index, &stride) ? stride : NO_STRIDE;
}

TEST(invariant_divisors_are_followed_through_copies_and_memory)
{
    assert_true(divisor_is_invariant(LOOP("divsd xmm0, xmm1")));
    assert_true(
        divisor_is_invariant(LOOP("movsd xmm1, [rip+99]; divsd xmm0, xmm1; movsd xmm1, [rax]")));
    assert_true(
        divisor_is_invariant(LOOP("cvtsi2sd xmm1, esi; divsd xmm0, xmm1; addsd xmm1, xmm0")));
    assert_true(divisor_is_invariant(LOOP("divsd xmm0, [rsi]; movsd [rdi], xmm0; add rdi, 8")));
    assert_true(divisor_is_invariant(LOOP("call rbx; divsd xmm0, [rsp+8]")));
    assert_true(divisor_is_invariant(LOOP("mov rax, [rsp]; divsd xmm0, [rax]")));
}

TEST(divisors_that_may_change_are_not_invariant)
{
    assert_false(divisor_is_invariant(LOOP("divsd xmm0, [rdi]; add rdi, 8")));
    assert_false(divisor_is_invariant(LOOP("divsd xmm0, xmm1; addsd xmm1, xmm2")));
    assert_false(divisor_is_invariant(LOOP("inc esi; cvtsi2sd xmm1, esi; divsd xmm0, xmm1")));
    assert_false(divisor_is_invariant(LOOP("divsd xmm0, [rsp+8]; movups [rsp], xmm0")));
    assert_false(divisor_is_invariant(LOOP("call rbx; divsd xmm0, xmm1")));
    assert_false(divisor_is_invariant(LOOP("call rbx; divsd xmm0, [rip+99]")));
    assert_false(divisor_is_invariant(LOOP("lea rdi, [rsp+8]; call rbx; divsd xmm0, [rsp+8]")));
    assert_false(
        divisor_is_invariant(LOOP("mov rax, [rsp]; divsd xmm0, [rax]; movsd [rax], xmm0")));
    assert_false(divisor_is_invariant(
        LOOP("movaps xmm1, xmm2; js 3f; movaps xmm1, xmm3; 3: divsd xmm0, xmm1")));
    assert_false(divisor_is_invariant(
        LOOP("mov eax, esi; cmovs eax, edi; cvtsi2sd xmm1, eax; divsd xmm0, xmm1")));
    assert_false(divisor_is_invariant(
        LOOP("movaps xmm1, [rdi]; add rdi, 16; movhpd xmm1, [rsi]; divsd xmm0, xmm1")));
}

TEST(strides_follow_from_induction_variables)
{
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi+rax*8]; inc rax")), 8);
    assert_int_equal(stride_of_load(LOOP("sub rdi, 9600; movsd xmm0, [rdi]")), -9600);
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi]")), 0);
    assert_int_equal(
        stride_of_load(LOOP("lea rdx, [rax+2]; movsd xmm0, [rdi+rax*4]; mov rax, rdx")), 8);
    assert_int_equal(
        stride_of_load(LOOP("movsd xmm0, [rdi]; js 3f; add rdi, 8; jmp 2b; 3: add rdi, 8")), 8);
    assert_int_equal(stride_of_load(LOOP(
                         "mov eax, [rbp-4]; cdqe; imul rax, rax, 3; shl rax, 4; add rax, [rbp-16];"
                         "movsd xmm0, [rax]; add dword ptr [rbp-4], 1")),
                     48);
}

TEST(strides_that_are_no_constant_are_unknown)
{
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi]; add rdi, rsi")), NO_STRIDE);
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi]; mov rdi, [rdi+8]")), NO_STRIDE);
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi]; js 3f; add rdi, 8; 3: dec eax")),
                     NO_STRIDE);
    assert_int_equal(stride_of_load(LOOP("movsd xmm0, [rdi]; 3: add rdi, 8; js 3b")), NO_STRIDE);
    assert_int_equal(stride_of_load(LOOP("mov eax, [rsi]; add rsi, 4; movsd xmm0, [rdi+rax*8]")),
                     NO_STRIDE);
}

static bool looks_unoptimized(struct snippet snippet)
{
    AUTO_FUNCTION *function = function_create(snippet);
    return x86_looks_unoptimized(function->cfg);
}

#define FRAME "push rbp; mov rbp, rsp;"

TEST(code_that_keeps_its_variables_on_the_stack_looks_unoptimized)
{
    assert_true(looks_unoptimized(SNIPPET(
        FRAME "mov [rbp-20], edi; mov dword ptr [rbp-4], 0; jmp 3f;"
              "2: mov eax, [rbp-4]; add [rbp-8], eax; add dword ptr [rbp-4], 1;"
              "3: mov eax, [rbp-4]; cmp eax, [rbp-20]; jl 2b; mov eax, [rbp-8]; pop rbp; ret")));
    assert_true(looks_unoptimized(SNIPPET(
        "mov [rsp-24], rdi; mov qword ptr [rsp-8], 0; 2: mov rax, [rsp-24]; cmp [rsp-8], rax; jae "
        "3f;"
        "mov rax, [rsp-8]; add rax, 1; mov [rsp-8], rax; mov rax, [rsp-8]; jmp 2b; 3: ret")));
}

TEST(a_frame_pointer_and_a_volatile_variable_do_not_look_unoptimized)
{
    assert_false(looks_unoptimized(SNIPPET(
        FRAME
        "movsd [rbp-8], xmm0; test rdi, rdi; jle 3f; 2: movsd xmm0, [rbp-8]; movsd xmm2, [rbp-8];"
        "addsd xmm0, xmm2; movsd [rbp-8], xmm0; dec rdi; jne 2b; 3: pop rbp; ret")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invariant_divisors_are_followed_through_copies_and_memory),
        cmocka_unit_test(divisors_that_may_change_are_not_invariant),
        cmocka_unit_test(strides_follow_from_induction_variables),
        cmocka_unit_test(strides_that_are_no_constant_are_unknown),
        cmocka_unit_test(code_that_keeps_its_variables_on_the_stack_looks_unoptimized),
        cmocka_unit_test(a_frame_pointer_and_a_volatile_variable_do_not_look_unoptimized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
