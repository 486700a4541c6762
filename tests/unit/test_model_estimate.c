// Bounds, chains and schedules, on the processor of model_fixture.h.
#include "base/random.h"
#include "model/schedule.h"
#include "model_fixture.h"

#define assert_takes(toy, expected, limit)             \
    do {                                               \
        assert_near((toy).estimate.cycles, expected);  \
        assert_int_equal((toy).estimate.bound, limit); \
    } while (0)

static double cycles_again(const struct toy *toy)
{
    AUTO(model_estimate_deinit) struct model_estimate estimate;
    model_estimate_init(&estimate, toy->path, &toy->costs);
    return estimate.cycles;
}

TEST(a_sum_waits_for_its_add)
{
    AUTO_TOY toy = TOY_LOOP("addsd xmm0, [rsi]", 8);
    assert_takes(toy, 3, MODEL_DEPENDENCY);
    assert_int_equal(toy.estimate.chain.count, 1);
    assert_int_equal(toy.estimate.chain.items[0].insn, 0);
    assert_near(toy.estimate.slots, 3);
    enum model_bound next;
    assert_near(model_next_bound(&toy.estimate, &next), 1);
}

TEST(four_sums_fill_the_adder)
{
    AUTO_TOY toy = TOY_LOOP("addsd xmm0, [rsi]; addsd xmm1, [rsi+8]; addsd xmm2, [rsi+16];"
                            "addsd xmm3, [rsi+24]",
                            32);
    assert_takes(toy, 4, MODEL_PORTS);
    assert_int_equal(toy.estimate.busiest, UNIT_FLOAT_ADD);
    assert_near(toy.estimate.pressure[UNIT_LOAD], 2);
}

TEST(independent_divisions_fill_the_divider)
{
    AUTO_TOY toy = TOY_LOOP("movsd xmm0, [rsi]; divsd xmm0, xmm1; movsd [rsi], xmm0", 8);
    assert_takes(toy, 8, MODEL_DIVIDER);
}

TEST(moves_cost_only_the_front_end)
{
    AUTO_TOY toy = TOY_LOOP(".rept 7; mov rax, rbx; .endr", 1);
    assert_takes(toy, 2.25, MODEL_FRONT_END);

    toy.costs.core.issue_rounding = 1;
    assert_near(cycles_again(&toy), 3);
}

TEST(a_tiny_loop_pays_for_crossing_a_line)
{
    AUTO_TOY toy = toy_weighed(
        SNIPPET(".rept 62; nop; .endr; 2: add rsi, 1; cmp rsi, rdi; jne 2b; ret"), NULL);
    toy.costs.core.line_crossing = 1;

    assert_near(toy.estimate.cycles, 1);
    assert_near(cycles_again(&toy), 2);
}

TEST(a_loop_longer_than_one_fetch_takes_two)
{
    AUTO_TOY fits = TOY_LOOP(".rept 3; mov rax, rbx; .endr", 1);
    AUTO_TOY spills_over = TOY_LOOP(".rept 4; mov rax, rbx; .endr", 1);
    assert_near(spills_over.estimate.cycles, 1.5);
    fits.costs.core.fetch_width = spills_over.costs.core.fetch_width = 5;
    assert_near(cycles_again(&fits), 1.25);
    assert_near(cycles_again(&spills_over), 2);
}

TEST(arithmetic_that_holds_up_stores_costs_more_only_beside_them)
{
    AUTO_TOY storing = TOY_LOOP("vmulpd xmm0, xmm1, xmm2; vmovupd [rsi], xmm0", 16);
    AUTO_TOY plain = TOY_LOOP("vmulpd xmm0, xmm1, xmm2", 16);
    const struct model_insn *insns = storing.path->insns.items;
    cost_table_get(&storing.costs, insns[1].form.name)->units[UNIT_VECTOR_STORE] = 1;
    cost_table_get(&storing.costs, insns[0].form.name)->units[UNIT_REGISTER_READ] = 1.5;
    cost_table_get(&plain.costs, insns[0].form.name)->units[UNIT_REGISTER_READ] = 1.5;
    assert_near(cycles_again(&storing), 2.5);
    assert_near(cycles_again(&plain), 1);
}

TEST(a_chain_may_take_two_iterations_to_come_round)
{
    AUTO_TOY toy =
        TOY_LOOP("movapd xmm2, xmm0; movapd xmm0, xmm1; mulsd xmm2, xmm3; movapd xmm1, xmm2", 8);
    assert_takes(toy, 2, MODEL_DEPENDENCY);
    assert_int_equal(toy.estimate.chain_iterations, 2);
}

TEST(a_chain_passes_through_the_carry_which_dec_keeps)
{
    AUTO_TOY toy = toy_weighed(
        SNIPPET("2: mov eax, ebx; adc eax, 0; imul eax, eax; bt eax, 3; dec rcx; jnz 2b; ret"),
        NULL);
    assert_takes(toy, 5, MODEL_DEPENDENCY);
}

TEST(a_chain_passes_through_memory)
{
    AUTO_TOY slot = TOY_LOOP("add qword ptr [rsp+8], rbx", 1);
    assert_takes(slot, 4 + 1, MODEL_DEPENDENCY);
    assert_true(slot.estimate.chain.items[0].is_through_memory);

    AUTO_TOY two_back = TOY_LOOP("movsd xmm0, [rsi-16]; mulsd xmm0, xmm1; movsd [rsi], xmm0", 8);
    assert_takes(two_back, (6 + 4) / 2.0, MODEL_DEPENDENCY);

    AUTO_TOY ahead = TOY_LOOP("movsd xmm0, [rsi+8]; mulsd xmm0, xmm1; movsd [rsi], xmm0", 8);
    assert_near(ahead.estimate.bounds[MODEL_DEPENDENCY], 1);
}

TEST(a_chase_waits_for_its_load)
{
    AUTO_TOY toy = TOY_LOOP("mov rax, [rax+8]", 1);
    assert_takes(toy, 5, MODEL_DEPENDENCY);
}

TEST(a_conversion_waits_for_its_target_unless_that_is_cleared)
{
    AUTO_TOY merged = TOY_LOOP("cvtsi2sd xmm0, esi; mulsd xmm0, xmm1", 1);
    assert_takes(merged, 3 + 4, MODEL_DEPENDENCY);
    assert_true(merged.estimate.chain.items[0].is_false);

    AUTO_TOY cleared = TOY_LOOP("pxor xmm0, xmm0; cvtsi2sd xmm0, esi; mulsd xmm0, xmm1", 1);
    assert_near(cleared.estimate.bounds[MODEL_DEPENDENCY], 1);
}

TEST(what_is_unknown_is_listed_and_never_guessed)
{
    AUTO_TOY toy = TOY_LOOP("fadd qword ptr [rsi]; call 2b", 8);
    assert_int_equal(toy.estimate.unknown.count, 2);

    AUTO(model_estimate_deinit) struct model_estimate uncosted;
    model_estimate_init(&uncosted, toy.path, &(struct cost_table){ 0 });
    assert_true(isnan(uncosted.cycles));
}

TEST(the_schedule_says_what_each_instruction_waited_for)
{
    AUTO_TOY toy = TOY_LOOP("addsd xmm0, xmm4; addsd xmm1, xmm4", 1);
    AUTO_VEC struct model_schedule schedule = { 0 };
    model_schedule_path(toy.path, &toy.costs, 2, &schedule);
    assert_int_equal(schedule.count, 10);
    const struct model_event *second_add = &schedule.items[1], *next_first = &schedule.items[5];
    assert_int_equal(second_add->wait, MODEL_WAIT_UNIT);
    assert_int_equal(second_add->unit, UNIT_FLOAT_ADD);
    assert_int_equal(second_add->started, 1);
    assert_int_equal(next_first->issued, 1);
    assert_int_equal(next_first->wait, MODEL_WAIT_INPUT);
    assert_int_equal(next_first->producer, 0);
    assert_int_equal(next_first->started, 3);
    assert_int_equal(next_first->completed, 6);
}

// The two are worked out in different ways. With a cost on nothing but latency, they must agree.
TEST(a_long_schedule_runs_at_the_pace_of_the_critical_chain)
{
    enum {
        ADDS = 12,
        ITERATIONS = 840
    };
    static const uint8_t ending[] = { 0x75, (uint8_t) - (4 * ADDS + 2), 0xc3 };
    struct random random = { 5 };
    for (int trial = 0; trial < 30; trial++) {
        uint8_t code[4 * ADDS + sizeof ending];
        for (int i = 0; i < ADDS; i++) { // vaddps or vmulps on three of the first eight registers
            code[4 * i] = 0xc5;
            code[4 * i + 1] = (uint8_t)(0xc0 | random_below(&random, 8) << 3);
            code[4 * i + 2] = (uint8_t)(0x58 + random_below(&random, 2));
            code[4 * i + 3] = (uint8_t)(0xc0 | random_below(&random, 64));
        }
        memcpy(&code[4 * ADDS], ending, sizeof ending);
        AUTO_TOY toy =
            toy_weighed((struct snippet){ code, code + sizeof code, code + sizeof code }, NULL);
        vec_foreach (cost, &toy.costs.costs)
            memset(cost->units, 0, sizeof cost->units);

        AUTO(model_estimate_deinit) struct model_estimate estimate;
        model_estimate_init(&estimate, toy.path, &toy.costs);
        AUTO_VEC struct model_schedule schedule = { 0 };
        model_schedule_path(toy.path, &toy.costs, ITERATIONS, &schedule);
        uint32_t end = 0;
        vec_foreach (event, &schedule)
            end = MAX(end, event->completed);
        assert_true(fabs((double)end / ITERATIONS - estimate.cycles) < 0.1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_waits_for_its_add),
        cmocka_unit_test(four_sums_fill_the_adder),
        cmocka_unit_test(independent_divisions_fill_the_divider),
        cmocka_unit_test(moves_cost_only_the_front_end),
        cmocka_unit_test(a_tiny_loop_pays_for_crossing_a_line),
        cmocka_unit_test(a_loop_longer_than_one_fetch_takes_two),
        cmocka_unit_test(arithmetic_that_holds_up_stores_costs_more_only_beside_them),
        cmocka_unit_test(a_chain_may_take_two_iterations_to_come_round),
        cmocka_unit_test(a_chain_passes_through_the_carry_which_dec_keeps),
        cmocka_unit_test(a_chain_passes_through_memory),
        cmocka_unit_test(a_chase_waits_for_its_load),
        cmocka_unit_test(a_conversion_waits_for_its_target_unless_that_is_cleared),
        cmocka_unit_test(what_is_unknown_is_listed_and_never_guessed),
        cmocka_unit_test(the_schedule_says_what_each_instruction_waited_for),
        cmocka_unit_test(a_long_schedule_runs_at_the_pace_of_the_critical_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
