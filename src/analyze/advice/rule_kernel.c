// `page-faults` and `syscalls`: time in the kernel, by the user's function that caused it.
#include "analyze/advice/rule.h"

#include "base/text.h"
#include "run/user_code.h"

// Below this share of the faults' time, giving memory back is not what causes them.
#define LEAST_RETURN_SHARE 0.02

static const char *const memory_calls[] = { "munmap", "brk", "madvise", "mremap", "mmap" };
static const char *const transfer_calls[] = { "*read*", "*write*", "send*", "recv*", "lseek" };

static const char *syscall_of(const struct evidence *evidence, const struct burden *burden)
{
    const struct run *run = evidence->run;
    return run->states.items[run->contexts.items[burden->context].state].syscall;
}

static bool is_work_in(const struct evidence *evidence, const struct burden *burden,
                       enum thread_state state)
{
    const struct activity *activity = &evidence->threads.activities[burden->context];
    return !burden->is_explained && activity->role == ROLE_WORK && activity->state == state;
}

static bool is_in_allocator(const struct burden *burden)
{
    return burden->family && (burden->family->allocates || burden->family->frees);
}

static uint64_t owner_of(const struct evidence *evidence, const struct burden *burden)
{
    struct place place = evidence_place(evidence, burden->own_stack);
    return (uintptr_t)place_function_name(evidence->run, &place);
}

static bool is_fault(const struct evidence *evidence, const struct burden *burden)
{
    return is_work_in(evidence, burden, STATE_FAULT) && !is_in_allocator(burden);
}

static bool returns_memory(const struct evidence *evidence, const struct burden *burden)
{
    return is_work_in(evidence, burden, STATE_SYSTEM) &&
           text_matches_any(syscall_of(evidence, burden) ?: "", memory_calls,
                            ARRAY_SIZE(memory_calls));
}

// Pages that are given back must be faulted in again, so one fix saves both. Gives that time.
static double claim_returns(struct evidence *evidence, const struct suspect *faults)
{
    double time = 0;
    vec_foreach (burden, &evidence->burdens)
        time += returns_memory(evidence, burden) ? burden->time : 0;
    if (time < LEAST_RETURN_SHARE * faults->time)
        return 0;
    vec_foreach (burden, &evidence->burdens)
        burden->is_explained |= returns_memory(evidence, burden);
    return time;
}

static bool is_in_loop(const struct run *run, const struct burden *burden, uint32_t loop)
{
    return loop && run_stack_frame(run, burden->stack)->loop == loop;
}

// The timings of a loop that mostly faults say nothing about its own instructions.
static void excuse_loop(struct evidence *evidence, const struct suspect *faults)
{
    double time = 0;
    vec_foreach (burden, &evidence->burdens)
        time += is_in_loop(evidence->run, burden, faults->place.loop) ? burden->time : 0;
    vec_foreach (burden, &evidence->burdens)
        burden->is_explained |=
            time < faults->time && is_in_loop(evidence->run, burden, faults->place.loop);
}

static void report_faults(struct evidence *evidence, struct advice *advice, struct suspect suspect)
{
    vec_foreach (burden, &evidence->burdens)
        burden->is_explained |=
            is_fault(evidence, burden) && owner_of(evidence, burden) == suspect.key;
    excuse_loop(evidence, &suspect);
    double fault_time = suspect.time;
    double return_time = claim_returns(evidence, &suspect);
    suspect.time += return_time;
    struct finding *finding = advice_add(advice, evidence, "page-faults", &suspect);
    advice_explain(advice, finding,
                   "%s spends %.2f s in page faults, as it touches memory for the first time.",
                   finding->function, fault_time);
    if (return_time >= 0.005)
        advice_explain(advice, finding, "Mapping memory and giving it back takes %.2f s more.",
                       return_time);
    finding->advice =
        "Keep large buffers and use them again. If the memory is needed only once, ask "
        "for huge pages with madvise(MADV_HUGEPAGE), or map it with MAP_POPULATE.";
    finding_bound_gain(finding, evidence, &suspect);
}

static int by_time(const void *left, const void *right)
{
    const struct suspect *a = left;
    const struct suspect *b = right;
    return COMPARE(b->time, a->time);
}

void advise_page_faults(struct evidence *evidence, struct advice *advice)
{
    AUTO(suspects_deinit) struct suspects suspects = { 0 };
    vec_foreach (burden, &evidence->burdens) {
        if (is_fault(evidence, burden))
            suspects_add(&suspects, owner_of(evidence, burden), burden,
                         evidence_place(evidence, burden->own_stack), 1);
    }
    suspects_pick(&suspects, evidence);
    vec_sort(&suspects.notable, by_time);
    vec_foreach (suspect, &suspects.notable)
        report_faults(evidence, advice, *suspect);
}

static bool is_syscall(const struct evidence *evidence, const struct burden *burden)
{
    return is_work_in(evidence, burden, STATE_SYSTEM) && syscall_of(evidence, burden) &&
           !is_in_allocator(burden);
}

static uint64_t step_key(const struct run *run, const struct burden *burden, uint32_t stack)
{
    return (uint64_t)run->stacks.items[burden->own_stack].frame << 32 |
           run_stack_frame(run, stack)->function;
}

// The C library's functions that lead from the user's call to the kernel, which run once for each
// system call, and so go when it does.
static void add_path(const struct run *run, const struct burden *burden, struct id_map *path)
{
    for (uint32_t id = burden->stack; id != burden->own_stack; id = run->stacks.items[id].caller) {
        uint32_t module = run_frame_function(run, run_stack_frame(run, id))->module;
        if (module && is_runtime_module(run->modules.items[module].path))
            id_map_get(path, step_key(run, burden, id), NULL);
    }
}

// Adds that time to the suspect's, and gives it the name of its costliest call.
static void claim_calls(struct evidence *evidence, struct suspect *suspect)
{
    AUTO(id_map_deinit) struct id_map path = { 0 };
    AUTO(id_map_deinit) struct id_map samples = { 0 }; // by the name of the call
    uint32_t most = 0;
    vec_foreach (burden, &evidence->burdens) {
        if (!is_syscall(evidence, burden) || owner_of(evidence, burden) != suspect->key)
            continue;
        add_path(evidence->run, burden, &path);
        uint32_t *count = id_map_get(&samples, (uintptr_t)syscall_of(evidence, burden), NULL);
        *count += (uint32_t)burden->samples;
        if (*count >= most) {
            most = *count;
            suspect->callee = syscall_of(evidence, burden);
        }
        burden->is_explained = true;
    }
    vec_foreach (burden, &evidence->burdens) {
        if (is_work_in(evidence, burden, STATE_USER) &&
            id_map_find(&path, step_key(evidence->run, burden, burden->stack))) {
            suspect->time += burden->time;
            burden->is_explained = true;
        }
    }
}

static void report_calls(struct evidence *evidence, struct advice *advice, struct suspect suspect)
{
    double kernel_time = suspect.time;
    claim_calls(evidence, &suspect);
    struct finding *finding = advice_add(advice, evidence, "syscalls", &suspect);
    advice_explain(advice, finding, "%s spends %.2f s in system calls, mostly %s.",
                   finding->function, kernel_time, suspect.callee);
    if (suspect.time - kernel_time >= 0.005)
        advice_explain(advice, finding, "Getting to them takes %.2f s more.",
                       suspect.time - kernel_time);
    if (text_matches_any(suspect.callee, transfer_calls, ARRAY_SIZE(transfer_calls)))
        finding->advice = "Move more with each call: buffer, flush less often, gather pieces with "
                          "writev, or map the file.";
    else
        finding->advice =
            "Call less often: keep the result or the descriptor, or do the work in batches.";
    finding_bound_gain(finding, evidence, &suspect);
}

void advise_syscalls(struct evidence *evidence, struct advice *advice)
{
    AUTO(suspects_deinit) struct suspects suspects = { 0 };
    vec_foreach (burden, &evidence->burdens) {
        if (is_syscall(evidence, burden))
            suspects_add(&suspects, owner_of(evidence, burden), burden,
                         evidence_place(evidence, burden->own_stack), 1);
    }
    suspects_pick(&suspects, evidence);
    vec_foreach (suspect, &suspects.notable)
        report_calls(evidence, advice, *suspect);
}
