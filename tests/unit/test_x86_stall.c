// Instructions are counted from 0.
#include "x86/stall.h"
#include "x86_fixture.h"

#define LOAD_BIAS 0x550000000000
#define NO_DATA 0

struct sample {
    uint32_t insn;
    uint64_t flags;
    uint64_t rcx;
    bool in_kernel;
};

static void assert_stall(struct snippet snippet, struct sample sample, uint32_t culprit,
                         uint64_t data)
{
    AUTO_FUNCTION *function = function_create(snippet);
    const struct x86_cfg_insn *insns = function->cfg->insns.items;
    uint64_t address = insns[sample.insn].address;
    struct x86_regs regs = {
        .gpr = { [X86_RCX] = sample.rcx,
                 [X86_RDX] = 0x100000010,
                 [X86_RSP] = 0x7000,
                 [X86_RSI] = 3,
                 [X86_RDI] = 0x1000 },
        .ip = address + LOAD_BIAS,
        .flags = sample.flags,
    };
    struct x86_stall stall = sample.in_kernel ? x86_find_kernel_entry(function->cfg, address, &regs)
                                              : x86_find_stall(function->loops, address, &regs);
    assert_int_equal(stall.address, insns[culprit].address);
    assert_int_equal(stall.has_data_address, data != NO_DATA);
    if (stall.has_data_address)
        assert_int_equal(stall.data_address, data);
}

#define AT(index, ...) ((struct sample){ .insn = index, __VA_ARGS__ })
#define assert_data(text, data) assert_stall(SNIPPET(text "; ret"), AT(1), 0, data)
#define assert_fault(text, data) assert_stall(SNIPPET(text), AT(0, .in_kernel = true), 0, data)

TEST(the_previous_instruction_gives_its_data_address)
{
    assert_data("mov eax, [rdi+rsi*8-4]", 0x1014);
    assert_data("lock xadd [rdi], eax", 0x1000);
    assert_data("prefetcht0 [rdi+64]", 0x1040);
    assert_data("mov eax, [edx]", 0x10);
    assert_data("mov eax, [rip+10]", LOAD_BIAS + SNIPPET_BASE + 16);
    assert_data("mov eax, ds:[0x5000]", 0x5000);
    assert_data("push rax", 0x7000);
    assert_data("pop rax", 0x6ff8);
}

TEST(no_data_address_is_better_than_a_wrong_one)
{
    assert_data("mov rdi, [rdi]", NO_DATA);
    assert_data("movzx esi, byte ptr [rdi+rsi]", NO_DATA);
    assert_data("div qword ptr [rdx]", NO_DATA);
    assert_data("push [rsp+8]", NO_DATA);
    assert_data("lea rax, [rdi]", NO_DATA);
    assert_data("nop dword ptr [rdi]", NO_DATA);
    assert_data("mov rax, fs:[rdi]", NO_DATA);
    assert_data("vgatherdps ymm0, [rdi+ymm1*4], ymm2", NO_DATA);
    assert_data("bt [rdi], rsi", NO_DATA);
    assert_data("scasb", NO_DATA);
}

TEST(a_sample_stays_at_the_entry_and_after_a_call)
{
    struct snippet snippet = SNIPPET("push rbx; call [rdi]; pop rbx; ret");
    assert_stall(snippet, AT(0), 0, NO_DATA);
    assert_stall(snippet, AT(2), 2, NO_DATA);
}

TEST(a_repeated_instruction_keeps_its_samples_until_it_is_done)
{
    struct snippet snippet = SNIPPET("xor eax, eax; rep stosb; ret");
    assert_stall(snippet, AT(1, .rcx = 9), 1, 0x1000);
    assert_stall(snippet, AT(1, .rcx = 0), 0, NO_DATA);
    assert_stall(snippet, AT(2), 1, NO_DATA);
}

TEST(a_back_edge_is_preferred_unless_the_flags_rule_it_out)
{
    struct snippet snippet = SNIPPET("mov eax, [rdx]; 2: inc eax; cmp eax, [rdi]; jne 2b; ret");
    assert_stall(snippet, AT(1), 2, 0x1000);
    assert_stall(snippet, AT(1, .flags = ZYDIS_CPUFLAG_ZF), 0, 0x100000010);

    AUTO_FUNCTION *function = function_create(snippet);
    struct x86_stall stall = x86_find_stall(function->loops, SNIPPET_BASE + 2, NULL);
    assert_int_equal(stall.address, SNIPPET_BASE + 4);
    assert_false(stall.has_data_address);
}

TEST(a_join_is_ambiguous_unless_the_flags_settle_it)
{
    struct snippet snippet = SNIPPET("cmp eax, esi; jl 2f; mov eax, [rdi]; 2: ret");
    assert_stall(snippet, AT(3, .flags = ZYDIS_CPUFLAG_SF), 3, NO_DATA);
    assert_stall(snippet, AT(3, .flags = ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF), 2, 0x1000);
}

TEST(a_branch_that_does_not_fuse_is_charged_itself)
{
    assert_stall(SNIPPET("2: ucomisd xmm0, [rdi]; ja 2b; ret"), AT(0), 1, NO_DATA);
}

TEST(time_in_the_kernel_goes_to_the_system_call_or_the_fault)
{
    assert_stall(SNIPPET("syscall; mov eax, [rdi]"), AT(1, .in_kernel = true), 0, NO_DATA);
    assert_fault("mov rdi, [rdi+8]", 0x1008);
    assert_fault("push rax", 0x6ff8);
    assert_fault("pop rax", 0x7000);
    assert_fault("rep stosb", 0x1000);
    assert_fault("rep movsb", NO_DATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_previous_instruction_gives_its_data_address),
        cmocka_unit_test(no_data_address_is_better_than_a_wrong_one),
        cmocka_unit_test(a_sample_stays_at_the_entry_and_after_a_call),
        cmocka_unit_test(a_repeated_instruction_keeps_its_samples_until_it_is_done),
        cmocka_unit_test(a_back_edge_is_preferred_unless_the_flags_rule_it_out),
        cmocka_unit_test(a_join_is_ambiguous_unless_the_flags_settle_it),
        cmocka_unit_test(a_branch_that_does_not_fuse_is_charged_itself),
        cmocka_unit_test(time_in_the_kernel_goes_to_the_system_call_or_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
