// What the model tells of a loop with no costs: streams, roles, counts and paths.
#include "model_fixture.h"

TEST(streams_are_told_apart_by_how_they_move)
{
    AUTO_TOY toy = TOY_LOOP("mov eax, [rsi]; add eax, [rsi+4];" // unit
                            "add eax, [r8+rsi*4];"              // 32 bytes a step
                            "add eax, [r9]; add r9, r10;"       // by a register
                            "add ebx, [r11+rax*4];"             // as the data say
                            "add ebx, [rsp+8]",
                            8);
    static const enum model_walk walks[] = { MODEL_WALK_UNIT, MODEL_WALK_STRIDED,
                                             MODEL_WALK_VARIABLE, MODEL_WALK_IRREGULAR,
                                             MODEL_WALK_FIXED };
    assert_int_equal(toy.path->streams.count, ARRAY_SIZE(walks));
    for (size_t i = 0; i < ARRAY_SIZE(walks); i++)
        assert_int_equal(toy.path->streams.items[i].walk, walks[i]);
    assert_int_equal(toy.path->streams.items[0].loads, 2);
    assert_int_equal(toy.path->streams.items[1].stride, 32);
    assert_int_equal(toy.path->streams.items[1].used_bytes, 4);
    assert_int_equal(toy.path->mix.spill_loads, 1);
}

TEST(a_counter_is_followed_through_the_stack)
{
    AUTO_TOY toy = toy_weighed(SNIPPET("2: mov eax, [rsp+4]; cdqe; shl rax, 3; add rax, [rsp+8];"
                                       "addsd xmm0, [rax]; sub dword ptr [rsp+4], 1; jne 2b; ret"),
                               NULL);
    assert_int_equal(toy.path->insns.items[4].walk, MODEL_WALK_UNIT);
    assert_int_equal(toy.path->streams.items[toy.path->insns.items[4].stream].stride, -8);
    assert_int_equal(toy.path->mix.data_branches, 0);
}

TEST(work_is_counted_by_lane_and_by_width)
{
    AUTO_TOY toy = TOY_LOOP("vmovupd ymm0, [rsi]; vfmadd213pd ymm0, ymm1, [rsi+r8];"
                            "vmulsd xmm2, xmm0, xmm3; vmovupd [rsi+r9], ymm0",
                            32);
    const struct model_mix *mix = &toy.path->mix;
    assert_int_equal(mix->flops, 2 * 4 + 1);
    assert_int_equal(mix->load_bytes, 64);
    assert_int_equal(mix->store_bytes, 32);
    assert_near(model_vector_ratio(&mix->all), 3 / 4.0);
    assert_near(model_vector_efficiency(&mix->all, 32), (3 * 32 + 8) / 128.0);
    assert_near(model_vector_ratio(&mix->vector_multiplies), 1 / 2.0);
    assert_near(model_vector_efficiency(&mix->vector_loads, 64), 1 / 2.0);
}

TEST(a_stencil_is_not_an_unrolled_loop)
{
    AUTO_TOY unrolled = TOY_LOOP("addpd xmm0, [rsi]; addpd xmm1, [rsi+16]", 32);
    assert_int_equal(unrolled.path->mix.unroll, 2);

    AUTO_TOY stencil = TOY_LOOP("vmovupd xmm0, [rsi]; vaddpd xmm0, xmm0, [rsi+8];"
                                "vaddpd xmm0, xmm0, [rsi+16]; vmovupd [rsi+r8], xmm0",
                                16);
    assert_int_equal(stencil.path->mix.unroll, 1);
    assert_true(stencil.path->insns.items[1].form.is_unaligned);
    assert_false(stencil.path->insns.items[2].form.is_unaligned);
}

#define assert_role(body, expected)                                \
    do {                                                           \
        AUTO_TOY toy = TOY_LOOP(body, 8);                          \
        assert_int_equal(toy.path->insns.items[0].role, expected); \
    } while (0)

TEST(reductions_are_told_from_recurrences)
{
    assert_role("addsd xmm0, [rsi]", MODEL_ROLE_REDUCTION);
    assert_role("vfmadd231sd xmm0, xmm1, [rsi]", MODEL_ROLE_REDUCTION);
    assert_role("addsd xmm0, [rsi]; movsd [r8], xmm0", MODEL_ROLE_REDUCTION);
    assert_role("cmp eax, [rsi]; cmovl eax, [rsi]", MODEL_ROLE_REDUCTION);
    assert_role("vfmadd213sd xmm0, xmm1, [rsi]", MODEL_ROLE_RECURRENCE);
    assert_role("addsd xmm0, [rsi]; movsd [rsi], xmm0", MODEL_ROLE_RECURRENCE);
    assert_role("xor eax, [rsi]; imul eax, ebx", MODEL_ROLE_RECURRENCE);
    assert_role("mov rax, [rax]", MODEL_ROLE_RECURRENCE);
    assert_role("lea rax, [rsi+rbx*2]", MODEL_ROLE_CONTROL);
    assert_role("mov eax, [rsi]", MODEL_ROLE_WORK);
}

// The second arm, at offsets 9 to 11, has all but one of the arms' samples.
static double favour_second_arm(UNUSED const void *context, uint64_t address)
{
    uint64_t offset = address - SNIPPET_BASE;
    return offset == 9 ? 59 : offset == 4 ? 1 : offset == 0 ? 40 : 0;
}

TEST(samples_choose_the_main_path)
{
    struct snippet arms = SNIPPET("2: test eax, eax; js 3f; imul eax, ebx; jmp 4f; 3: add eax, ebx;"
                                  "4: dec rcx; jnz 2b; ret");
    AUTO_TOY toy = toy_weighed(arms, &(struct model_weights){ favour_second_arm, NULL });
    assert_int_equal(toy.loop->paths.count, 2);
    assert_int_equal(toy.path->insns.items[2].mnemonic, ZYDIS_MNEMONIC_ADD);
    assert_true(toy.path->insns.items[1].is_taken);
    assert_near(toy.loop->main_share, 0.99);
}

TEST(many_paths_are_counted_but_not_all_listed)
{
    AUTO_TOY toy = TOY_LOOP(".rept 40; test eax, eax; js 3f; call 2b; 3:; .endr", 1);
    assert_near(toy.loop->path_count, 1099511627776.0);
    assert_int_equal(toy.loop->paths.count, MODEL_PATH_LIMIT);
    assert_int_equal(toy.path->mix.calls, 0);
    assert_true(isnan(toy.loop->main_share));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_are_told_apart_by_how_they_move),
        cmocka_unit_test(a_counter_is_followed_through_the_stack),
        cmocka_unit_test(work_is_counted_by_lane_and_by_width),
        cmocka_unit_test(a_stencil_is_not_an_unrolled_loop),
        cmocka_unit_test(reductions_are_told_from_recurrences),
        cmocka_unit_test(samples_choose_the_main_path),
        cmocka_unit_test(many_paths_are_counted_but_not_all_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
