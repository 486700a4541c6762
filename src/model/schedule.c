#include "model/schedule.h"

#include <math.h>

#include "model/priced.h"

// Measured shares of a cycle are not exact, and three thirds must fit.
#define SLACK 1.05

struct cycle_use {
    double units[UNIT_COUNT];
};

struct scheduler {
    struct priced_path priced;
    struct model_schedule *events;
    size_t first_event;
    VEC(struct cycle_use) cycles;
    double issue_time; // in cycles and their fractions
};

static uint32_t issue(struct scheduler *scheduler, uint32_t place)
{
    const struct core_costs *core = scheduler->priced.core;
    uint32_t cycle = (uint32_t)(scheduler->issue_time + 1e-6);
    scheduler->issue_time += scheduler->priced.insns[place].cost.slots / core->issue_width;
    if (scheduler->priced.path->insns.items[place].is_taken && core->issue_rounding > 0)
        scheduler->issue_time = ceil(scheduler->issue_time - 1e-6);
    return cycle;
}

// An input that is needed late, as the register of `addsd xmm0, [rax]` is, may come after the
// start.
static void await_inputs(const struct scheduler *scheduler, struct model_event *event,
                         double duration)
{
    const struct model_insn_vec *insns = &scheduler->priced.path->insns;
    event->ready = event->issued;
    model_foreach_input (input, &insns->items[event->insn]) {
        double latency = priced_latency(&scheduler->priced, event->insn, input);
        if (latency < 0 || input->distance > event->iteration)
            continue;
        size_t producer = scheduler->first_event + input->producer +
                          (event->iteration - input->distance) * insns->count;
        double start = round(scheduler->events->items[producer].completed + latency - duration);
        if (start > event->ready) {
            event->ready = (uint32_t)start;
            event->producer = (uint32_t)producer;
            event->wait = MODEL_WAIT_INPUT;
        }
    }
}

static double *use_of(struct scheduler *scheduler, uint32_t cycle, enum cost_unit unit)
{
    if (cycle >= scheduler->cycles.count)
        vec_resize(&scheduler->cycles, (size_t)cycle + 1);
    return &scheduler->cycles.items[cycle].units[unit];
}

// A unit that lacks room in that cycle, or UNIT_COUNT. Work of a cycle or more may begin in what
// is left of one.
static enum cost_unit find_busy_unit(struct scheduler *scheduler, uint32_t cycle,
                                     const struct form_cost *cost)
{
    for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++) {
        double needed = fmin(cost->units[unit], 0.5);
        if (needed > 0 && *use_of(scheduler, cycle, unit) + needed > SLACK)
            return unit;
    }
    return UNIT_COUNT;
}

static void occupy(struct scheduler *scheduler, uint32_t start, const struct form_cost *cost)
{
    for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++) {
        double left = cost->units[unit];
        for (uint32_t cycle = start; left > SLACK - 1; cycle++) {
            double *use = use_of(scheduler, cycle, unit);
            double taken = fmin(left, 1 - *use);
            *use += taken;
            left -= taken;
        }
    }
}

static double duration_of(const struct priced_insn *insn)
{
    double longest = insn->is_unknown ? 0 : -1;
    array_foreach (latency, insn->cost.latencies)
        longest = fmax(longest, *latency);
    return longest < 0 ? 1 : round(longest);
}

static void schedule_insn(struct scheduler *scheduler, uint32_t iteration, uint32_t place)
{
    const struct priced_insn *insn = &scheduler->priced.insns[place];
    struct model_event event = {
        .iteration = iteration,
        .insn = place,
        .issued = issue(scheduler, place),
        .producer = X86_NONE,
        .is_unknown = insn->is_unknown,
    };
    double duration = duration_of(insn);
    await_inputs(scheduler, &event, duration);
    event.started = event.ready;
    for (enum cost_unit busy;
         (busy = find_busy_unit(scheduler, event.started, &insn->cost)) != UNIT_COUNT;
         event.started++) {
        event.unit = busy;
        event.wait = MODEL_WAIT_UNIT;
    }
    occupy(scheduler, event.started, &insn->cost);
    event.completed = event.started + (uint32_t)duration;
    vec_push(scheduler->events, event);
}

void model_schedule_path(const struct model_path *path, const struct cost_table *costs,
                         uint32_t iterations, struct model_schedule *schedule)
{
    if (cost_table_is_empty(costs))
        return;
    struct scheduler scheduler = { .events = schedule, .first_event = schedule->count };
    priced_path_init(&scheduler.priced, path, costs);
    double fetch_time = priced_fetch_cycles(&scheduler.priced);
    for (uint32_t iteration = 0; iteration < iterations; iteration++) {
        scheduler.issue_time = fmax(scheduler.issue_time, iteration * fetch_time);
        for (uint32_t place = 0; place < path->insns.count; place++)
            schedule_insn(&scheduler, iteration, place);
    }
    priced_path_deinit(&scheduler.priced);
    vec_deinit(&scheduler.cycles);
}
