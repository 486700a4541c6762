#include "simulate/trips.h"

static int compare_with_place(const struct counted_function *function, size_t position,
                              uint64_t address)
{
    const struct sim_count *count = &function->counts->items[position];
    if (count->context != function->context)
        return COMPARE(count->context, function->context);
    struct sim_instruction place = { .origin = function->origin, .address = address };
    return sim_compare_places(&function->inventory->instructions.items[count->instruction], &place);
}

// A library that was loaded twice has two counts for each instruction.
static struct sim_count count_at(const struct counted_function *function, uint32_t insn)
{
    uint64_t address = function->loops->cfg->insns.items[insn].address;
    size_t low = 0;
    for (size_t high = function->counts->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_with_place(function, middle, address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct sim_count sum = { 0 };
    for (; low < function->counts->count && !compare_with_place(function, low, address); low++) {
        const struct sim_count *count = &function->counts->items[low];
        sum.instruction = count->instruction;
        sum.executions += count->executions;
        sum.not_taken += count->not_taken;
        sum.extra += count->extra;
    }
    return sum;
}

// How often control came to the instruction. A string instruction counts once more for each
// repetition, unless a comparison ends it, and nothing tells how often that happened.
static bool count_arrivals(const struct counted_function *function, uint32_t index,
                           uint64_t *arrivals)
{
    struct sim_count count = count_at(function, index);
    *arrivals = count.executions;
    struct x86_insn insn;
    if (!count.extra || !x86_cfg_decode(function->loops->cfg, index, &insn) ||
        insn.info.meta.category != ZYDIS_CATEGORY_STRINGOP)
        return true;
    *arrivals -= count.extra;
    return !(insn.info.attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE));
}

static bool count_edge(const struct counted_function *function, uint32_t from, uint32_t to,
                       uint64_t *passes)
{
    const struct x86_cfg *cfg = function->loops->cfg;
    const struct x86_block *source = &cfg->blocks.items[from];
    if (!source->insn_count)
        return false;
    uint32_t last = x86_block_end(source) - 1;
    if (source->successors.count == 1 && cfg->insns.items[last].flow != X86_FLOW_BRANCH)
        return count_arrivals(function, last, passes);

    struct sim_count count = count_at(function, last);
    struct x86_insn insn;
    *passes = 0;
    if (!x86_cfg_decode(cfg, last, &insn) || insn.flow != X86_FLOW_BRANCH)
        return !count.executions;
    uint64_t target = cfg->insns.items[cfg->blocks.items[to].first_insn].address;
    if (insn.target == target)
        *passes += count.executions - count.not_taken;
    if (insn.address + insn.info.length == target)
        *passes += count.not_taken;
    return true;
}

// The passes to a loop's header from within the loop: from anywhere, and from its own latches.
static bool count_back_edges(const struct counted_function *function, uint32_t id, uint64_t *all,
                             uint64_t *own)
{
    const struct x86_loop *loop = &function->loops->loops.items[id];
    const struct x86_block *header = &function->loops->cfg->blocks.items[loop->header];
    *all = *own = 0;
    if (loop->is_irreducible || !header->insn_count)
        return false;
    x86_foreach_edge (from, &header->predecessors) {
        uint64_t passes = 0;
        if (x86_loop_contains(function->loops, id, *from) &&
            !count_edge(function, *from, loop->header, &passes))
            return false;
        *all += passes;
        if (bsearch(from, loop->latches.items, loop->latches.count, sizeof *from, compare_u32))
            *own += passes;
    }
    return true;
}

static bool leaves(const struct x86_loops *loops, uint32_t loop, uint32_t block)
{
    x86_foreach_edge (to, &loops->cfg->blocks.items[block].successors) {
        if (!x86_loop_contains(loops, loop, *to))
            return true;
    }
    return false;
}

// Then the header runs once more than the body does.
static bool tests_at_top(const struct x86_loops *loops, uint32_t id)
{
    const struct x86_loop *loop = &loops->loops.items[id];
    vec_foreach (latch, &loop->latches) {
        if (leaves(loops, id, *latch))
            return false;
    }
    return leaves(loops, id, loop->header);
}

static bool count_entries(const struct counted_function *function, uint32_t loop, uint64_t *entries,
                          uint64_t *repeats)
{
    const struct x86_loops *loops = function->loops;
    uint32_t first = loops->cfg->blocks.items[loops->loops.items[loop].header].first_insn;
    uint64_t arrivals, from_within;
    if (!count_back_edges(function, loop, &from_within, repeats) ||
        !count_arrivals(function, first, &arrivals))
        return false;
    *entries = arrivals - MIN(arrivals, from_within); // counting may have stopped between the two
    return true;
}

bool trips_of_loop(const struct counted_function *function, uint32_t loop, struct trips *trips)
{
    if (!count_entries(function, loop, &trips->entries, &trips->iterations))
        return false;
    if (!tests_at_top(function->loops, loop))
        trips->iterations += trips->entries;
    return true;
}

struct loop_exit {
    struct sim_count branch;
    bool is_by_jumping;
    uint64_t passes;
};

static struct loop_exit loop_exit_of(const struct counted_function *function, uint32_t loop,
                                     uint32_t block)
{
    const struct x86_cfg *cfg = function->loops->cfg;
    uint32_t last = x86_block_end(&cfg->blocks.items[block]) - 1;
    struct x86_insn insn;
    if (!cfg->blocks.items[block].insn_count || !leaves(function->loops, loop, block) ||
        !x86_cfg_decode(cfg, last, &insn) || insn.flow != X86_FLOW_BRANCH)
        return (struct loop_exit){ 0 };
    struct loop_exit way = { count_at(function, last), .is_by_jumping = true };
    x86_foreach_edge (to, &cfg->blocks.items[block].successors) {
        const struct x86_block *next = &cfg->blocks.items[*to];
        if (x86_loop_contains(function->loops, loop, *to) && next->insn_count &&
            cfg->insns.items[next->first_insn].address == insn.target)
            way.is_by_jumping = false;
    }
    way.passes =
        way.is_by_jumping ? way.branch.executions - way.branch.not_taken : way.branch.not_taken;
    return way;
}

static bool are_close(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) <= MAX(a, b) / 50 + 1;
}

static bool find_only_loop_exit(const struct counted_function *function, uint32_t id,
                                struct loop_exit *best)
{
    *best = (struct loop_exit){ 0 };
    vec_foreach (block, &function->loops->loops.items[id].blocks) {
        struct loop_exit way = loop_exit_of(function, id, *block);
        if (way.passes > best->passes)
            *best = way;
    }
    uint64_t entries, repeats;
    return best->passes && count_entries(function, id, &entries, &repeats) &&
           are_close(best->passes, entries) &&
           are_close(best->branch.executions, entries + repeats);
}

static const struct sim_streaks *first_streaks(const struct sim_streak_vec *streaks,
                                               uint32_t instruction)
{
    const struct sim_streaks *found =
        bsearch(&instruction, streaks->items, streaks->count, sizeof *found, compare_u32);
    while (found && found > streaks->items && found[-1].instruction == instruction)
        found--;
    return found;
}

void trips_classify(const struct counted_function *function, uint32_t loop,
                    const struct sim_streak_vec *streaks, bool began_midway,
                    struct trip_class_vec *classes)
{
    struct loop_exit way;
    if (!streaks->count || !find_only_loop_exit(function, loop, &way))
        return;
    uint64_t last_pass = !tests_at_top(function->loops, loop);
    uint64_t left_at_once = way.passes;
    for (const struct sim_streaks *at = first_streaks(streaks, way.branch.instruction);
         at && at <= vec_last(streaks) && at->instruction == way.branch.instruction; at++) {
        if (at->context != function->context || at->streaks.is_taken == way.is_by_jumping)
            continue;
        left_at_once -= MIN(left_at_once, at->streaks.count);
        if (!began_midway || !at->streaks.is_first)
            vec_push(classes,
                     (struct trip_class){ at->streaks.length + last_pass, at->streaks.count });
    }
    if (left_at_once)
        vec_push(classes, (struct trip_class){ last_pass, left_at_once });
}

bool trips_count_calls(const struct counted_function *function, uint64_t *calls)
{
    const struct x86_loops *loops = function->loops;
    uint32_t entry = loops->cfg->entry;
    if (entry == X86_NONE)
        return false;
    uint64_t repeats;
    for (uint32_t loop = 0; loop < loops->loops.count; loop++) {
        if (loops->loops.items[loop].header == entry)
            return count_entries(function, loop, calls, &repeats);
    }
    return count_arrivals(function, loops->cfg->blocks.items[entry].first_insn, calls);
}
