// What-ifs, on the processor of model_fixture.h.
#include "model_fixture.h"

#define DIVIDE "movsd xmm0, [rsi]; divsd xmm0, xmm1; movsd [rsi], xmm0"
#define SCALE_AND_SHIFT "movss xmm0, [rsi]; mulss xmm0, xmm1; addss xmm0, xmm2; movss [rsi], xmm0"

static double cycles_if(const struct toy *toy, unsigned changes)
{
    struct model_outcome outcome = model_what_if(toy->path, changes, &toy->costs);
    assert_false(outcome.is_lower_bound);
    assert_true(isnan(outcome.cycles) == (outcome.obstacle != NULL));
    return outcome.cycles;
}

TEST(vectors_do_several_iterations_at_once)
{
    AUTO_TOY toy = TOY_LOOP(SCALE_AND_SHIFT, 4);
    assert_near(toy.estimate.cycles, 6 / 4.0);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED), 6 / 4.0 / 8);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED | MODEL_FMA), 5 / 4.0 / 8);
    // 8 loads, 8 stores, 14 shuffles, 2 operations and 2 slots of control.
    assert_near(cycles_if(&toy, MODEL_VECTOR_ARITHMETIC), 34 / 4.0 / 8);
}

TEST(a_native_build_lies_between_256_and_512_bits)
{
    AUTO_TOY toy = TOY_LOOP(SCALE_AND_SHIFT, 4);
    struct model_outcome outcome = model_native_build(toy.path, 0, &toy.costs);
    assert_near(outcome.cycles, 5 / 4.0 / 8);
    assert_true(outcome.leeway == 0);

    toy_set_vector_bytes(&toy, 64);
    outcome = model_native_build(toy.path, 0, &toy.costs);
    assert_near(outcome.cycles * (1 + outcome.leeway), 5 / 4.0 / 8);
    assert_near(outcome.cycles / (1 + outcome.leeway), 5 / 4.0 / 16);
}

TEST(a_vectorised_sum_keeps_its_chain)
{
    AUTO_TOY toy = TOY_LOOP("addsd xmm0, [rsi]", 8);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED), 3 / 4.0);
    assert_near(cycles_if(&toy, MODEL_NO_CHAIN), 1);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED | MODEL_NO_CHAIN), 1 / 4.0);
}

TEST(divisions_become_multiplications_or_narrower)
{
    AUTO_TOY toy = TOY_LOOP(DIVIDE, 8);
    assert_near(cycles_if(&toy, MODEL_RECIPROCALS), 5 / 4.0);
    assert_near(cycles_if(&toy, MODEL_SINGLE_PRECISION), 4);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED), 8 / 4.0);
    assert_near(cycles_if(&toy, MODEL_VECTORIZED | MODEL_SINGLE_PRECISION), 4 / 8.0);

    AUTO_TOY varying = TOY_LOOP("movapd xmm0, xmm1; divsd xmm0, [rsi]", 8);
    assert_true(isnan(cycles_if(&varying, MODEL_RECIPROCALS)));
    assert_near(cycles_if(&varying, MODEL_NO_DIVIDER), 1);
}

TEST(unrolling_shares_out_the_control)
{
    AUTO_TOY toy = TOY_LOOP(SCALE_AND_SHIFT, 4);
    assert_near(cycles_if(&toy, MODEL_UNROLLED), (4 + 2 / 4.0) / 4);
}

TEST(a_value_in_a_register_is_not_forwarded)
{
    AUTO_TOY toy = TOY_LOOP("movsd xmm0, [rsp]; addsd xmm0, [rsi]; movsd [rsp], xmm0", 8);
    assert_near(toy.estimate.cycles, 6 + 3);
    assert_near(cycles_if(&toy, MODEL_NO_FORWARDING), 3);
    assert_near(cycles_if(&toy, MODEL_NO_SPILLS), 3);
}

#define assert_obstacle(body, step, changes, words)                                   \
    do {                                                                              \
        AUTO_TOY toy = TOY_LOOP(body, step);                                          \
        const char *obstacle = model_what_if(toy.path, changes, &toy.costs).obstacle; \
        assert_true(obstacle &&strstr(obstacle, words));                              \
    } while (0)

TEST(a_change_that_cannot_be_made_says_why)
{
    assert_obstacle("addsd xmm0, [rsi]; call 2b", 8, MODEL_VECTORIZED, "calls");
    assert_obstacle("mulsd xmm0, xmm1; addsd xmm0, [rsi]", 8, MODEL_VECTORIZED, "the one before");
    assert_obstacle("mov eax, [rsi]; inc dword ptr [r8+rax*4]", 4, MODEL_VECTORIZED, "coincide");
    assert_obstacle("vaddpd ymm0, ymm0, [rsi]", 32, MODEL_VECTORIZED, "widest");
    assert_obstacle(SCALE_AND_SHIFT, 4, MODEL_SINGLE_PRECISION, "no doubles");
    assert_obstacle(DIVIDE, 8, MODEL_FMA, "no multiply");
}

TEST(the_listed_forms_serve_every_combination)
{
    AUTO_TOY toy = TOY_LOOP(DIVIDE "; mulsd xmm0, xmm2; addsd xmm3, xmm0; sqrtsd xmm4, [rsi+r8];"
                                   "mov eax, [rsi+r9]; xor edx, edx; div ebx; mov [rsp], eax",
                            8);
    unsigned modelled = 0;
    for (unsigned changes = 0; changes < 2 * MODEL_NO_FORWARDING; changes++)
        modelled += cycles_if(&toy, changes) > 0;
    assert_true(modelled > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_do_several_iterations_at_once),
        cmocka_unit_test(a_native_build_lies_between_256_and_512_bits),
        cmocka_unit_test(a_vectorised_sum_keeps_its_chain),
        cmocka_unit_test(divisions_become_multiplications_or_narrower),
        cmocka_unit_test(unrolling_shares_out_the_control),
        cmocka_unit_test(a_value_in_a_register_is_not_forwarded),
        cmocka_unit_test(a_change_that_cannot_be_made_says_why),
        cmocka_unit_test(the_listed_forms_serve_every_combination),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
