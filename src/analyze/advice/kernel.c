// `page-faults` and `syscalls`: time in the kernel, at the user's lines that caused it.
#include "analyze/advice/remedies.h"
#include "base/text.h"
#include "run/user_code.h"

// Below this share of the faults' time, giving memory back is not what causes them.
#define LEAST_RETURN_SHARE 0.02
#define LARGE_BLOCK 65536
#define MANY_TIMES 4

static const char *const memory_calls[] = { "munmap", "brk", "madvise", "mremap", "mmap" };
static const char *const transfer_calls[] = { "*read*", "*write*", "send*", "recv*", "lseek" };

static bool maps_memory(const struct facts *facts, const struct cost_row *row)
{
    return row_is_work_in(facts, row, STATE_SYSTEM) &&
           text_matches_any(row_syscall(facts->run, row) ?: "", memory_calls,
                            ARRAY_SIZE(memory_calls));
}

// Whether some place has allocated large blocks of far more bytes than it ever held at once.
static bool allocates_again(const struct run *run)
{
    run_foreach (use, &run->heap_uses) {
        if (use->peak >= LARGE_BLOCK && use->bytes / MANY_TIMES >= use->peak)
            return true;
    }
    return false;
}

bool keeps_its_memory(const struct run *run)
{
    return run->heap_uses.count && !allocates_again(run);
}

// Pages that are given back must be faulted in again, so one fix saves both.
void avoid_page_faults(struct facts *facts, struct proposals *proposals)
{
    struct proposal *proposal = proposal_add(proposals, facts, "page-faults", ODDS_LIKELY);
    double mapping = 0;
    bool is_kept = keeps_its_memory(facts->run);
    facts_foreach_row(row, facts)
    {
        if (row_is_work_in(facts, row, STATE_FAULT) &&
            (is_kept || !(row->family && row->family->allocates)))
            proposal_claim(proposal, row);
        mapping += maps_memory(facts, row) ? row->time : 0;
    }
    proposal_settle(proposal);
    say(proposal,
        "The kernel spends %.2f s handing out memory, a page of 4 KiB at a time, as the program "
        "first touches it.",
        proposal->time);
    proposal->advice =
        "Ask for huge pages: run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1, or call "
        "madvise(MADV_HUGEPAGE) on large buffers. If memory is given back and asked for again, "
        "keep it instead.";
    if (mapping < LEAST_RETURN_SHARE * proposal->time || !allocates_again(facts->run))
        return;
    facts_foreach_row(row, facts)
    {
        if (maps_memory(facts, row))
            proposal_take(proposal, row);
    }
    say(proposal, "Mapping memory and giving it back takes %.2f s more.", mapping);
    proposal->advice =
        "Memory is given back and then asked for again. Allocate the large buffers once, and "
        "use them again; or have malloc keep them, by running with MALLOC_MMAP_MAX_=0 "
        "MALLOC_TRIM_THRESHOLD_=4000000000.";
}

static uint64_t step_key(const struct run *run, const struct cost_row *row, uint32_t stack)
{
    return (uint64_t)run->stacks.items[row->own_stack].frame << 32 |
           run_stack_frame(run, stack)->function;
}

// Maps each step from the proposal's calls to the kernel to its position.
static void note_paths(const struct facts *facts, const struct proposals *proposals,
                       uint32_t position, struct id_map *steps)
{
    const struct run *run = facts->run;
    vec_foreach (claimed, &proposals->items[position]->rows) {
        const struct cost_row *row = facts_row(facts, *claimed);
        for (uint32_t id = row->stack; id != row->own_stack; id = run->stacks.items[id].caller) {
            uint32_t module = run_frame_function(run, run_stack_frame(run, id))->module;
            if (module && is_runtime_module(run->modules.items[module].path))
                *id_map_get(steps, step_key(run, row, id), NULL) = position;
        }
    }
}

// The C library's functions that lead from the user's call to the kernel run once for each system
// call, and so go when it does.
static void take_paths(const struct facts *facts, struct proposals *proposals, size_t first)
{
    AUTO(id_map_deinit) struct id_map steps = { 0 };
    for (size_t i = first; i < proposals->count; i++)
        note_paths(facts, proposals, (uint32_t)i, &steps);
    facts_foreach_row(row, facts)
    {
        const uint32_t *position = id_map_find(&steps, step_key(facts->run, row, row->stack));
        if (position && row_is_work_in(facts, row, STATE_USER))
            proposal_take(proposals->items[*position], row);
    }
}

static void describe_calls(const struct facts *facts, struct proposal *proposal)
{
    const struct cost_row *costliest = facts_row(facts, proposal->rows.items[0]);
    vec_foreach (position, &proposal->rows) {
        if (facts_row(facts, *position)->time > costliest->time)
            costliest = facts_row(facts, *position);
    }
    const char *call = row_syscall(facts->run, costliest);
    proposal_settle(proposal);
    say(proposal, "The kernel spends %.2f s on this function's system calls, above all %s.",
        proposal->time, call);
    proposal->advice =
        text_matches_any(call, transfer_calls, ARRAY_SIZE(transfer_calls))
            ? "Move more with each call: buffer, flush less often, gather pieces with writev, or "
              "map the file."
            : "Call less often: keep the result or the descriptor, or do the work in batches.";
}

// One proposal for each of the user's functions, since it often makes several calls for one end.
void avoid_system_calls(struct facts *facts, struct proposals *proposals)
{
    size_t first = proposals->count;
    AUTO(id_map_deinit) struct id_map positions = { 0 }; // by the function's interned name
    facts_foreach_row(row, facts)
    {
        if (!row_is_work_in(facts, row, STATE_SYSTEM) || !row_syscall(facts->run, row))
            continue;
        struct place place = evidence_place(facts->evidence, row->own_stack);
        bool is_new;
        uint32_t *position =
            id_map_get(&positions, (uintptr_t)place_function_name(facts->run, &place), &is_new);
        if (is_new) {
            *position = (uint32_t)proposals->count;
            proposal_add(proposals, facts, "syscalls", ODDS_LIKELY);
        }
        proposal_claim(proposals->items[*position], row);
    }
    for (size_t i = first; i < proposals->count; i++)
        describe_calls(facts, proposals->items[i]);
    take_paths(facts, proposals, first);
}
