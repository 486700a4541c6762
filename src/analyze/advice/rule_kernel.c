// `page-faults` and `syscalls`: time in the kernel, by the user's function that caused it.
#include "analyze/advice/rule.h"

#include "base/text.h"
#include "run/user_code.h"

// Below this share of the faults' time, giving memory back is not what causes them.
#define LEAST_RETURN_SHARE 0.02

static const char *const memory_calls[] = { "munmap", "brk", "madvise", "mremap", "mmap" };
static const char *const transfer_calls[] = { "*read*", "*write*", "send*", "recv*", "lseek" };

static const char *syscall_of(const struct evidence *evidence, const struct cost_row *cost_row)
{
    const struct run *run = evidence->run;
    return run->states.items[run->contexts.items[cost_row->context].state].syscall;
}

static bool is_work_in(const struct evidence *evidence, const struct cost_row *cost_row,
                       enum thread_state state)
{
    const struct activity *activity = &evidence->threads.activities[cost_row->context];
    return !cost_row->is_explained && activity->role == ROLE_WORK && activity->state == state;
}

static bool is_in_allocator(const struct cost_row *cost_row)
{
    return cost_row->family && (cost_row->family->allocates || cost_row->family->frees);
}

static uint64_t owner_of(const struct evidence *evidence, const struct cost_row *cost_row)
{
    struct place place = evidence_place(evidence, cost_row->own_stack);
    return (uintptr_t)place_function_name(evidence->run, &place);
}

static bool is_fault(const struct evidence *evidence, const struct cost_row *cost_row)
{
    return is_work_in(evidence, cost_row, STATE_FAULT) && !is_in_allocator(cost_row);
}

static bool returns_memory(const struct evidence *evidence, const struct cost_row *cost_row)
{
    return is_work_in(evidence, cost_row, STATE_SYSTEM) &&
           text_matches_any(syscall_of(evidence, cost_row) ?: "", memory_calls,
                            ARRAY_SIZE(memory_calls));
}

// Pages that are given back must be faulted in again, so one fix saves both. Gives that time.
static double claim_returns(struct evidence *evidence, const struct hot_spot *faults)
{
    double time = 0;
    vec_foreach (cost_row, &evidence->cost_rows)
        time += returns_memory(evidence, cost_row) ? cost_row->time : 0;
    if (time < LEAST_RETURN_SHARE * faults->time)
        return 0;
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |= returns_memory(evidence, cost_row);
    return time;
}

static bool is_in_loop(const struct run *run, const struct cost_row *cost_row, uint32_t loop)
{
    return loop && run_stack_frame(run, cost_row->stack)->loop == loop;
}

// The timings of a loop that mostly faults say nothing about its own instructions.
static void excuse_loop(struct evidence *evidence, const struct hot_spot *faults)
{
    double time = 0;
    vec_foreach (cost_row, &evidence->cost_rows)
        time += is_in_loop(evidence->run, cost_row, faults->place.loop) ? cost_row->time : 0;
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |=
            time < faults->time && is_in_loop(evidence->run, cost_row, faults->place.loop);
}

static void report_faults(struct evidence *evidence, struct advice *advice,
                          struct hot_spot hot_spot)
{
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |=
            is_fault(evidence, cost_row) && owner_of(evidence, cost_row) == hot_spot.key;
    excuse_loop(evidence, &hot_spot);
    double fault_time = hot_spot.time;
    double return_time = claim_returns(evidence, &hot_spot);
    hot_spot.time += return_time;
    struct finding *finding = advice_add(advice, evidence, "page-faults", &hot_spot);
    advice_explain(advice, finding,
                   "%s spends %.2f s in page faults, as it touches memory for the first time.",
                   finding->function, fault_time);
    if (return_time >= 0.005)
        advice_explain(advice, finding, "Mapping memory and giving it back takes %.2f s more.",
                       return_time);
    finding->advice =
        "Keep large buffers and use them again. If the memory is needed only once, ask "
        "for huge pages with madvise(MADV_HUGEPAGE), or map it with MAP_POPULATE.";
    finding_bound_gain(finding, evidence, &hot_spot);
}

static int by_time(const void *left, const void *right)
{
    const struct hot_spot *a = left;
    const struct hot_spot *b = right;
    return COMPARE(b->time, a->time);
}

void advise_page_faults(struct evidence *evidence, struct advice *advice)
{
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (is_fault(evidence, cost_row))
            hot_spots_add(&hot_spots, owner_of(evidence, cost_row), cost_row,
                          evidence_place(evidence, cost_row->own_stack), 1);
    }
    hot_spots_pick(&hot_spots, evidence);
    vec_sort(&hot_spots.notable, by_time);
    vec_foreach (hot_spot, &hot_spots.notable)
        report_faults(evidence, advice, *hot_spot);
}

static bool is_syscall(const struct evidence *evidence, const struct cost_row *cost_row)
{
    return is_work_in(evidence, cost_row, STATE_SYSTEM) && syscall_of(evidence, cost_row) &&
           !is_in_allocator(cost_row);
}

static uint64_t step_key(const struct run *run, const struct cost_row *cost_row, uint32_t stack)
{
    return (uint64_t)run->stacks.items[cost_row->own_stack].frame << 32 |
           run_stack_frame(run, stack)->function;
}

// The C library's functions that lead from the user's call to the kernel, which run once for each
// system call, and so go when it does.
static void add_path(const struct run *run, const struct cost_row *cost_row, struct id_map *path)
{
    for (uint32_t id = cost_row->stack; id != cost_row->own_stack;
         id = run->stacks.items[id].caller) {
        uint32_t module = run_frame_function(run, run_stack_frame(run, id))->module;
        if (module && is_runtime_module(run->modules.items[module].path))
            id_map_get(path, step_key(run, cost_row, id), NULL);
    }
}

// Adds that time to the hot spot's, and gives it the name of its costliest call.
static void claim_calls(struct evidence *evidence, struct hot_spot *hot_spot)
{
    AUTO(id_map_deinit) struct id_map path = { 0 };
    AUTO(id_map_deinit) struct id_map samples = { 0 }; // by the name of the call
    uint32_t most = 0;
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!is_syscall(evidence, cost_row) || owner_of(evidence, cost_row) != hot_spot->key)
            continue;
        add_path(evidence->run, cost_row, &path);
        uint32_t *count = id_map_get(&samples, (uintptr_t)syscall_of(evidence, cost_row), NULL);
        *count += (uint32_t)cost_row->samples;
        if (*count >= most) {
            most = *count;
            hot_spot->callee = syscall_of(evidence, cost_row);
        }
        cost_row->is_explained = true;
    }
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (is_work_in(evidence, cost_row, STATE_USER) &&
            id_map_find(&path, step_key(evidence->run, cost_row, cost_row->stack))) {
            hot_spot->time += cost_row->time;
            cost_row->is_explained = true;
        }
    }
}

static void report_calls(struct evidence *evidence, struct advice *advice, struct hot_spot hot_spot)
{
    double kernel_time = hot_spot.time;
    claim_calls(evidence, &hot_spot);
    struct finding *finding = advice_add(advice, evidence, "syscalls", &hot_spot);
    advice_explain(advice, finding, "%s spends %.2f s in system calls, mostly %s.",
                   finding->function, kernel_time, hot_spot.callee);
    if (hot_spot.time - kernel_time >= 0.005)
        advice_explain(advice, finding, "Getting to them takes %.2f s more.",
                       hot_spot.time - kernel_time);
    if (text_matches_any(hot_spot.callee, transfer_calls, ARRAY_SIZE(transfer_calls)))
        finding->advice = "Move more with each call: buffer, flush less often, gather pieces with "
                          "writev, or map the file.";
    else
        finding->advice =
            "Call less often: keep the result or the descriptor, or do the work in batches.";
    finding_bound_gain(finding, evidence, &hot_spot);
}

void advise_syscalls(struct evidence *evidence, struct advice *advice)
{
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (is_syscall(evidence, cost_row))
            hot_spots_add(&hot_spots, owner_of(evidence, cost_row), cost_row,
                          evidence_place(evidence, cost_row->own_stack), 1);
    }
    hot_spots_pick(&hot_spots, evidence);
    vec_foreach (hot_spot, &hot_spots.notable)
        report_calls(evidence, advice, *hot_spot);
}
