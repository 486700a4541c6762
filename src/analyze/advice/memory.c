// `tlb`, `latency`, `streams` and `reuse`: code waits for data that could have come sooner.
#include "analyze/advice/remedies.h"
#include "base/text.h"

// The most cycles that a miss in each TLB costs on any processor, in a virtual machine.
#define SLOWEST_SECOND_LEVEL 12
#define SLOWEST_WALK 800

// No processor's prefetchers are known to lose track of fewer streams than this.
#define MANY_STREAMS 10

// Data that are fetched this many times over are worth keeping, in blocks that fit this cache.
#define MANY_PASSES 4
#define BLOCK_LEVEL 2

// Only a guess at the new order can be modelled.
#define REORDERING_ERROR 2
// A real prefetch is an instruction, and needs its address worked out twice.
#define PREFETCH_ERROR 1.4

// Huge pages are timed after small ones, not in turns with them, so a change of phase can pass for
// a gain. The simulated misses must be able to explain it.
static bool misses_explain(const struct hot_code *code, double ratio)
{
    return !code->seen || !(code->seen->rates[RATE_TLB1_MISSES] * SLOWEST_SECOND_LEVEL +
                                code->seen->rates[RATE_TLB2_MISSES] * SLOWEST_WALK <
                            (1 - ratio) * code->cycles);
}

void use_huge_pages(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_variant *variant = measured_variant(&code->measured, WITH(HUGE));
    const struct run_access_group *group = costliest_group(code, NULL);
    if (!group || !variant || !misses_explain(code, variant->ratio))
        return;
    struct proposal *proposal =
        propose(proposals, code, "tlb", ODDS_LIKELY, forecast_of_variant(variant));
    if (!proposal)
        return;
    say(proposal,
        "The loop goes over %s of %s, in more pages of 4 KiB than the processor can remember the "
        "addresses of (in its TLB). Each forgotten page has to be looked up again.",
        words_of_size(code->facts, (double)group->span),
        words_of_data(code, group->address, "memory"));
    say_variant(proposal, code, variant);
    proposal->advice =
        "Use huge pages: allocate it on a 2 MiB boundary and call madvise(MADV_HUGEPAGE) on it "
        "before it is first written; or run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1.";
}

void say_access(struct proposal *proposal, const struct hot_code *code, uint32_t frame)
{
    const struct run *run = code->facts->run;
    if (!frame)
        return;
    uint64_t address = run->frames.items[frame].address;
    const char *how = "";
    vec_foreach (group, &code->measured.groups) {
        if ((*group)->address == address && text_equal((*group)->pattern, RUN_PATTERN_CHASE))
            how = " Each address comes from the load before it, so no two waits can overlap.";
        else if ((*group)->address == address && group_is_scattered(*group))
            how = " The processor cannot foresee its addresses.";
    }
    const struct culprit *access = &code->diagnosis.access;
    AUTO_FREE char *data = frame == access->frame ? why_name_data(run, access->datum) : NULL;
    say(proposal, "The access on %s waits for %s to come from %s.%s",
        words_quoting(code, why_place(run, frame)),
        data ?: words_of_data(code, address, "its data"),
        code->level == LEVEL_MEMORY ? "memory" : "a slower cache or from memory", how);
}

// As a binary search does, or the descent of a tree.
static bool chooses_its_way(const struct hot_code *code)
{
    for (size_t i = 0; code->path && i < code->path->insns.count; i++) {
        const struct model_insn *insn = &code->path->insns.items[i];
        if (insn->role == MODEL_ROLE_RECURRENCE && strstr(insn->form.name, "cmov"))
            return true;
    }
    return false;
}

void advise_prefetch(struct proposal *proposal, const struct hot_code *code)
{
    struct place loop = hot_code_calling_loop(code);
    if (chooses_its_way(code)) {
        proposal->advice =
            "Each step chooses the next address. Call __builtin_prefetch on both of the addresses "
            "that it may choose, before it compares; or search for several keys side by side.";
        return;
    }
    if (code->loop) {
        proposal->advice =
            "Ask for that data early: call __builtin_prefetch on the address that the loop will "
            "need about 24 iterations later. Or visit the data in the order in which it lies.";
        return;
    }
    if (loop.loop)
        proposal->fix_at = loop;
    proposal->advice =
        words(code->facts,
              "Ask for that data early: in the caller%s%s, work out the address "
              "that a later call will need, and call __builtin_prefetch on each 64 bytes of it.",
              loop.loop ? "'s loop on " : "", loop.loop ? words_of_line(code, loop) : "");
}

// The variant has real prefetches. Replay has perfect ones, and works on any code.
void prefetch(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_variant *variant = measured_variant(&code->measured, WITH(PREFETCH));
    const struct why_gain *perfect = &code->replayed.prefetch;
    const struct run_access_group *group = costliest_group(code, group_is_scattered);
    struct forecast forecast = forecast_of_variant(walks_list(code) ? NULL : variant);
    bool is_replayed = !forecast.basis && why_gain_is_clear(perfect) && !perfect->is_bound &&
                       (group || !code->measured.groups.count);
    if (is_replayed)
        forecast = chooses_its_way(code)
                       ? forecast_at_best(1 - perfect->share)
                       : forecast_about(BASIS_MEASURED, 1 - perfect->share, PREFETCH_ERROR);
    struct proposal *proposal = propose(proposals, code, "latency", ODDS_LIKELY, forecast);
    if (!proposal)
        return;
    say_access(proposal, code, is_replayed ? perfect->frame : code->diagnosis.access.frame);
    if (is_replayed)
        say(proposal,
            "In a test with that data fetched beforehand, the code took %.0f%% less time "
            "(measured).",
            100 * perfect->share);
    else
        say_variant(proposal, code, variant);
    advise_prefetch(proposal, code);
}

// A search of a tree or of a sorted array chooses its way, by a branch or a conditional move.
bool walks_list(const struct hot_code *code)
{
    return code->path && !(code->model->path_count > 1) && follows_links(code->path) &&
           !chooses_its_way(code);
}

// In order, the nodes would stream in, and the walk would be as the model has it.
void reorder_nodes(const struct hot_code *code, struct proposals *proposals)
{
    if (code->level != LEVEL_MEMORY || !walks_list(code))
        return;
    double ratio = fmax(code->estimate.cycles, code->memory_cycles) / code->cycles;
    struct proposal *proposal =
        propose(proposals, code, "latency", ODDS_LIKELY,
                (struct forecast){ BASIS_MODELLED, ratio, ratio, ratio * REORDERING_ERROR });
    if (!proposal)
        return;
    say_access(proposal, code, code->diagnosis.access.frame);
    say_cycles(proposal, code, "with the nodes in order");
    proposal->advice = "Keep the nodes in an array, in the order in which they are visited; or "
                       "make them smaller, or walk several lists at once.";
}

static bool is_in_order(const struct run_access_group *group)
{
    return !group_is_scattered(group);
}

const struct run_access_group *streamed_group(const struct hot_code *code)
{
    const struct run_access_group *group = costliest_group(code, is_in_order);
    const struct run_access_group *scattered = costliest_group(code, group_is_scattered);
    if (!group || walks_list(code) || code->level <= BLOCK_LEVEL ||
        isnan(measured_cycles(&code->measured)))
        return NULL;
    return scattered && access_group_size(scattered) > access_group_size(group) ? NULL : group;
}

// For the loop if its data arrived in `cycles`, and its own work stayed.
static struct forecast forecast_with_data_in(const struct hot_code *code, double cycles)
{
    double work = 1 - code->diagnosis.parts[WHY_MEMORY];
    double arrival = cycles / code->cycles;
    double ratio = isnan(arrival) ? NAN : fmax(work, arrival);
    return (struct forecast){ BASIS_MODELLED, ratio, ratio / LEAST_GAIN, work + arrival };
}

// The rows of a stencil are one stream to the memory, which the traffic shows.
static double count_streams(const struct hot_code *code)
{
    double walked = 0;
    vec_foreach (group, &code->measured.groups)
        walked += access_group_traffic(*group);
    return round((double)code->measured.groups.count * traffic_bytes(code, code->level) / walked);
}

void split_streams(const struct hot_code *code, struct proposals *proposals)
{
    if (!streamed_group(code) || !(count_streams(code) >= MANY_STREAMS))
        return;
    struct proposal *proposal = propose(proposals, code, "streams", ODDS_LIKELY,
                                        forecast_with_data_in(code, code->memory_cycles));
    if (!proposal)
        return;
    say(proposal,
        "The loop walks through %.0f places in memory at once, more than the processor fetches "
        "ahead for.",
        count_streams(code));
    say_cycles(proposal, code, "with its data coming as fast as a few arrays do");
    proposal->advice = "Split the loop into several that each use a few of the arrays, or "
                       "interleave the arrays that are always used together.";
}

// One pass must still come from afar. At best all share it, and at worst two. Only the algorithm
// says how many can, so the estimate lies midway, as a ratio.
static struct forecast share_fetches(struct forecast cached, double passes)
{
    double by_all = cached.ratio + (1 - cached.ratio) / passes;
    double by_two = (1 + cached.ratio) / 2;
    return (struct forecast){ BASIS_MODELLED, sqrt(by_all * by_two), cached.best,
                              (1 + cached.worst) / 2 };
}

void work_in_blocks(const struct hot_code *code, struct proposals *proposals)
{
    const struct facts *facts = code->facts;
    const struct run_access_group *group = streamed_group(code);
    if (!group)
        return;
    double iterations = code->time * 1e9 / code->measured.experiment->ns;
    int64_t size = group->footprint != RUN_UNKNOWN ? group->footprint : group->mapping;
    double passes = size > 0 ? iterations * access_group_traffic(group) / (double)size : 0;
    struct forecast cached = forecast_with_data_in(
        code, traffic_cycles(code, traffic_bytes(code, BLOCK_LEVEL), BLOCK_LEVEL));
    if (why_gain_is_clear(&code->replayed.l2))
        cached.ratio = fmax(cached.ratio, 1 - code->replayed.l2.share);
    struct proposal *proposal = passes >= MANY_PASSES ? propose(proposals, code, "reuse", ODDS_OPEN,
                                                                share_fetches(cached, passes))
                                                      : NULL;
    if (!proposal)
        return;
    say(proposal,
        "The loop goes over the same %s of %s at least %.0f times. That is too much to stay in a "
        "fast cache, so it is fetched again each time.",
        words_of_size(facts, access_group_size(group)), words_of_data(code, group->address, "data"),
        passes);
    say_cycles(proposal, code, "with several passes sharing one fetch");
    proposal->advice = words(
        facts,
        "Do several passes on one block of about %s before going on to the next, or join the loops "
        "that use this data. That needs each block's result to depend on little outside it.",
        words_of_size(facts, profile_level_size(&facts->evidence->machine, BLOCK_LEVEL) / 2));
}
