#include "analyze/advice/facts.h"

#include <math.h>

bool row_is_work_in(const struct facts *facts, const struct cost_row *row, enum thread_state state)
{
    const struct activity *activity = &facts->evidence->activities[row->context];
    return activity->role == ROLE_WORK && activity->state == state;
}

const struct run_frame *row_frame(const struct run *run, const struct cost_row *row)
{
    return run_stack_frame(run, row->stack);
}

bool row_is_in_own_module(const struct run *run, const struct cost_row *row)
{
    return run_frame_function(run, row_frame(run, row))->module ==
           run_frame_function(run, run_stack_frame(run, row->own_stack))->module;
}

const char *row_syscall(const struct run *run, const struct cost_row *row)
{
    return run->states.items[run->contexts.items[row->context].state].syscall;
}

static void index_rows(struct facts *facts)
{
    const struct run *run = facts->run;
    for (uint32_t position = 0; position < facts->evidence->cost_rows.count; position++) {
        const struct cost_row *row = facts_row(facts, position);
        if (!row_is_work_in(facts, row, STATE_USER) || !row_is_in_own_module(run, row))
            continue;
        const struct run_frame *call = run_stack_frame(run, run->stacks.items[row->stack].caller);
        vec_push(&code_rows_map_get(&facts->codes, code_key(call), NULL)->callees, position);
        struct code_rows *rows =
            code_rows_map_get(&facts->codes, code_key(row_frame(run, row)), NULL);
        vec_push(&rows->own, position);
        rows->time += row->time;
        rows->samples += row->samples;
    }
}

static void sum_counts(struct facts *facts)
{
    const struct run *run = facts->run;
    uint32_t instructions = run_find_metric(run, "Ir");
    uint32_t conditional = run_find_metric(run, "Bcm");
    uint32_t indirect = run_find_metric(run, "Bim");
    uint32_t misses = run_find_metric(run, "D2mr");
    run_foreach (total, &run->totals) {
        uint32_t stack = run->contexts.items[total->context].stack;
        struct frame_counts *counts = &facts->counts[run->stacks.items[stack].frame];
        if (total->metric == instructions)
            counts->instructions += (double)total->amount;
        else if (total->metric == misses)
            counts->misses += (double)total->amount;
        else if (total->metric == conditional || total->metric == indirect)
            counts->mispredictions += (double)total->amount;
    }
}

void facts_init(struct facts *facts, struct evidence *evidence, const struct cost_table *costs,
                struct arena *arena, struct strset *notes)
{
    const struct run *run = evidence->run;
    const struct ceiling *penalty = ceiling_find(
        &evidence->machine.ceilings, (struct ceiling_key){ .quantity = QUANTITY_MISPREDICTION });
    *facts = (struct facts){
        .run = run,
        .evidence = evidence,
        .costs = costs,
        .arena = arena,
        .notes = notes,
        .counts = new_array(struct frame_counts, run->frames.count),
        .misprediction_cycles = penalty ? penalty->by_clock : NAN,
    };
    why_init(&facts->why, run);
    index_rows(facts);
    sum_counts(facts);
}

void facts_deinit(struct facts *facts)
{
    vec_foreach (entry, &facts->codes) {
        vec_deinit(&entry->value.own);
        vec_deinit(&entry->value.callees);
    }
    code_rows_map_deinit(&facts->codes);
    thread_study_deinit(&facts->threads);
    why_deinit(&facts->why);
    free(facts->counts);
}

void place_times_add(struct place_times *times, const struct run *run, struct place_time more)
{
    struct place_key key = { place_function_name(run, &more.place), more.place.file,
                             more.place.line };
    bool is_new;
    struct place_time *sum = place_times_get(times, key, &is_new);
    if (is_new)
        *sum = more;
    else
        sum->time += more.time;
}

struct place_time place_times_costliest(const struct place_times *times)
{
    struct place_time costliest = { 0 };
    vec_foreach (entry, times) {
        if (entry->value.time >= costliest.time)
            costliest = entry->value;
    }
    return costliest;
}
