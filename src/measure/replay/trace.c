#include "measure/replay/trace.h"

#include "machine/topology.h"
#include "runtime/models/branch.h"
#include "target/tracee.h"

#define MOST_INSTRUCTIONS 20000
#define MOST_CHAIN_CYCLES 12000 // a longer window would more often be interrupted
#define MOST_CODE_LINES 256
#define MOST_DISTINCT 1400 // instructions, so that they stay decoded
#define MOST_PAGES 52      // within the first TLB, whose misses would pass for slow mispredictions
#define MOST_CONFLICTS 32
#define SKID 3       // instructions
#define L1_SHARE 0.6 // the driver needs the rest

// A string instruction cannot be divided, so its window may go as far as L2.
#define MOST_STRING_BYTES (64 * KIB)
#define STRING_TAIL 24 // instructions

static const struct cache_shape usual_l1 = { 32 * KIB, 8, REPLAY_LINE_BYTES, 1 };

static const struct cache_shape *l1_shape(void)
{
    const struct cache_shape *shape = &topology_of_host()->caches[0];
    return shape->size && shape->ways ? shape : &usual_l1;
}

void window_trace_init(struct window_trace *trace, const struct replayer *replayer,
                       uint32_t most_mispredictions)
{
    *trace = (struct window_trace){ .replayer = replayer,
                                    .most_mispredictions = most_mispredictions,
                                    .predictor = new_object(struct predictor) };
    const struct cache_shape *l1 = l1_shape();
    trace->most_lines = (uint32_t)(L1_SHARE * (double)l1->size / REPLAY_LINE_BYTES);
    trace->ways = l1->ways;
    trace->sets = (uint32_t)MIN(l1->size / REPLAY_LINE_BYTES / l1->ways, TRACE_MOST_SETS);
}

void window_trace_deinit(struct window_trace *trace)
{
    free(trace->predictor);
    vec_deinit(&trace->positions);
    vec_deinit(&trace->events);
    trace_line_map_deinit(&trace->lines);
    id_map_deinit(&trace->pages);
    id_map_deinit(&trace->jump_misses);
    id_map_deinit(&trace->code_lines);
}

void window_trace_reset(struct window_trace *trace)
{
    struct user_regs_struct regs = { 0 };
    tracee_get_regs(replayer_tid(trace->replayer), &regs);
    trace->fs_base = regs.fs_base;
    trace->events.count = 0;
    trace->limit = trace->string_end = trace->conflicts = trace->mispredictions = 0;
    trace->last_code_line = trace->distinct = 0;
    trace->problem = NULL;
    trace->chain = (struct chain){ 0 };
    memset(trace->set_lines, 0, sizeof trace->set_lines);
    trace_line_map_deinit(&trace->lines);
    id_map_deinit(&trace->pages);
    id_map_deinit(&trace->jump_misses);
    id_map_deinit(&trace->code_lines);
}

static bool exists(const struct window_trace *trace, uint64_t line)
{
    uint8_t byte;
    return trace_line_map_find(&trace->lines, line) ||
           trial_read(trace->replayer->trial, line, &byte, 1);
}

// Gives one more than the position of its last line, or 0 if it has none.
static uint32_t touch(struct window_trace *trace, const struct step_access *access,
                      uint64_t address, uint64_t bytes)
{
    uint32_t now = (uint32_t)trace->events.count;
    uint32_t source = 0;
    for (uint64_t at = address - address % REPLAY_LINE_BYTES; at < address + bytes;
         at += REPLAY_LINE_BYTES) {
        if (access->is_optional && !exists(trace, at))
            continue;
        size_t known = trace->lines.count;
        source = trace_line_map_position(&trace->lines, at) + 1;
        struct trace_line *line = &trace->lines.items[source - 1].value;
        if (source > known) {
            *line = (struct trace_line){ now, now, UINT32_MAX };
            id_map_get(&trace->pages, at / (4 * KIB), NULL);
            trace->conflicts +=
                ++trace->set_lines[at / REPLAY_LINE_BYTES % trace->sets] > trace->ways;
        }
        line->last = now;
        if (access->is_written)
            line->first_write = MIN(line->first_write, now);
    }
    return source;
}

static uint32_t touch_lanes(struct window_trace *trace, const struct step_access *access,
                            uint64_t base, const void *indices)
{
    uint32_t source = 0;
    for (unsigned lane = 0; lane < access->lanes; lane++) {
        int64_t index = access->index_bytes == 4 ? ((const int32_t *)indices)[lane]
                                                 : ((const int64_t *)indices)[lane];
        uint32_t own = touch(trace, access, base + (uint64_t)index * access->scale, access->bytes);
        source = MAX(source, own);
    }
    return source;
}

static uint32_t touch_string(struct window_trace *trace, const struct step_access *access,
                             uint64_t before, uint64_t after)
{
    uint64_t bytes = MAX(before, after) - MIN(before, after);
    if (bytes > MOST_STRING_BYTES)
        trace->problem = "one instruction moves more data than a window can hold";
    if (!bytes || trace->problem)
        return 0;
    return touch(trace, access, after < before ? after + access->bytes : before, bytes);
}

static uint32_t add_access(struct window_trace *trace, const struct step_access *access,
                           const uint64_t *words, uint64_t *address)
{
    uint64_t offset = access->offset + (access->is_thread_local ? trace->fs_base : 0);
    *address = offset + (access->addressing == STEP_FIXED ? 0 : words[0]);
    if (access->addressing == STEP_GATHERED)
        return touch_lanes(trace, access, *address, words + 1);
    if (access->addressing == STEP_REPEATED)
        return touch_string(trace, access, *address, offset + words[1]);
    return touch(trace, access, *address, access->bytes);
}

static bool is_mispredicted(struct window_trace *trace, const struct step *step, uint64_t next)
{
    uint32_t site = step->site % TRACE_MAX_SITES;
    if (step->flow == X86_FLOW_BRANCH)
        return branch_mispredicts(
            trace->predictor, next,
            trace_conditional_tag(site, next != step->address + step->length));
    return (step->flow == X86_FLOW_INDIRECT_JUMP || step->flow == X86_FLOW_INDIRECT_CALL) &&
           branch_mispredicts(trace->predictor, next, trace_indirect_tag(site));
}

static void note_code(struct window_trace *trace, const struct step *step, uint64_t next)
{
    uint64_t line = step->address - step->address % REPLAY_LINE_BYTES;
    if (line != trace->last_code_line) {
        uint32_t *first = id_map_get(&trace->code_lines, line, &trace->is_in_new_line);
        if (trace->is_in_new_line)
            *first = (uint32_t)trace->events.count;
    }
    trace->is_in_new_line &= step->flow == X86_FLOW_NEXT || next > step->address;
    trace->distinct += trace->is_in_new_line;
    trace->last_code_line = line;
}

static bool is_chase(const struct window_trace *trace, const struct step *step)
{
    uint32_t source = chain_address_source(&trace->chain, step);
    return source &&
           trace->events.items[trace->lines.items[source - 1].value.first].step->site == step->site;
}

// A predictor tells the targets of one jump apart by a short history, so each is harder to learn
// than the last.
static uint32_t difficulty_of(struct window_trace *trace, const struct step *step)
{
    return step->flow == X86_FLOW_BRANCH ? 1
                                         : 2 * ++*id_map_get(&trace->jump_misses, step->site, NULL);
}

static void study(struct window_trace *trace, struct trace_event *event, const uint64_t *words,
                  uint64_t next)
{
    const struct step *step = event->step;
    bool follows_itself = step->access_count && is_chase(trace, step);
    size_t known = trace->lines.count;
    uint64_t addresses[USAGE_MAX_ACCESSES] = { 0 };
    uint32_t source = 0;
    for (unsigned i = 0; i < step->access_count; words += step->accesses[i++].words) {
        uint32_t own = add_access(trace, &step->accesses[i], words, &addresses[i]);
        source = MAX(source, own);
    }
    event->is_chase = follows_itself && trace->lines.count > known;
    event->cycles = (uint8_t)chain_add(&trace->chain, step, addresses[0], source);
    event->is_mispredicted = is_mispredicted(trace, step, next);
    if (event->is_mispredicted)
        trace->mispredictions += difficulty_of(trace, step);
    note_code(trace, step, next);
}

// Where few branches wait for the accesses, the TLB's misses overlap and cost little.
static bool is_tlb_in_the_way(const struct window_trace *trace)
{
    return trace->pages.count > MOST_PAGES &&
           4 * (size_t)trace->mispredictions > trace->pages.count &&
           2 * trace->pages.count > trace->lines.count;
}

static bool is_full(const struct window_trace *trace)
{
    return trace->events.count >= MOST_INSTRUCTIONS || trace->chain.now > MOST_CHAIN_CYCLES ||
           trace->lines.count > trace->most_lines || trace->conflicts > MOST_CONFLICTS ||
           trace->code_lines.count > MOST_CODE_LINES || trace->distinct > MOST_DISTINCT ||
           trace->mispredictions > trace->most_mispredictions || is_tlb_in_the_way(trace);
}

// After a string instruction that fills a window, there must be room to find its end.
static void set_limit(struct window_trace *trace, const struct step *step)
{
    uint32_t count = (uint32_t)trace->events.count;
    bool is_string = step->access_count && step->accesses[0].addressing == STEP_REPEATED;
    if (is_string && !trace->string_end)
        trace->string_end = count;
    else if (is_string || !trace->string_end || count >= trace->string_end + STRING_TAIL)
        trace->limit = count - is_string;
}

void window_trace_add(void *context, const struct block *block, const uint64_t *words,
                      uint64_t next)
{
    struct window_trace *trace = context;
    for (const struct step *step = block->steps; step < block->steps + block->step_count; step++) {
        struct trace_event event = { .step = step };
        if (!trace->limit && !trace->problem)
            study(trace, &event, words, next);
        if (!trace->limit && trace->problem)
            trace->limit = MAX((uint32_t)trace->events.count, 1);
        vec_push(&trace->events, event);
        for (unsigned i = 0; i < step->access_count; i++)
            words += step->accesses[i].words;
        if (!trace->limit && is_full(trace))
            set_limit(trace, step);
    }
}

static uint32_t *position_of(struct window_trace *trace, size_t key)
{
    if (key >= trace->positions.count)
        vec_resize(&trace->positions, 2 * key + 1);
    return &trace->positions.items[key];
}

static struct window_part *part_of(struct window_trace *trace, struct window *window,
                                   const struct step *step)
{
    uint32_t *position = position_of(trace, 2 * (size_t)step->function);
    if (!*position) {
        vec_push(&window->parts, (struct window_part){ .function = step->function });
        *position = (uint32_t)window->parts.count;
    }
    return &window->parts.items[*position - 1];
}

static struct window_site *site_of(struct window_trace *trace, struct window *window,
                                   const struct step *step)
{
    uint32_t part = (uint32_t)(part_of(trace, window, step) - window->parts.items);
    uint32_t *position = position_of(trace, 2 * (size_t)step->site + 1);
    if (!*position) {
        vec_push(&window->sites, (struct window_site){ .site = step->site, .part = part });
        *position = (uint32_t)window->sites.count;
    }
    return &window->sites.items[*position - 1];
}

static void charge_misprediction(struct window_trace *trace, uint32_t site, uint32_t position,
                                 struct window *window)
{
    struct window_part *part = part_of(trace, window, trace->events.items[position].step);
    part->mispredictions += 0.5F;
    vec_push(&window->stalls, (struct window_stall){ site, part->function });
}

// The time that a misprediction takes is sampled at one of the next few instructions. Payoff
// charges the first of those to the branch, unless it is in another function.
static void describe_misprediction(struct window_trace *trace, uint32_t position,
                                   struct window *window)
{
    const struct step *step = trace->events.items[position].step;
    uint32_t skid = step->flow == X86_FLOW_BRANCH ? SKID : 1;
    charge_misprediction(trace, step->site, position + 1, window);
    charge_misprediction(trace, step->site, MIN(position + skid, window->instructions), window);
    window->mispredictions++;
}

static void describe_event(struct window_trace *trace, const struct trace_event *event,
                           struct window *window)
{
    const struct step *step = event->step;
    struct window_part *part = part_of(trace, window, step);
    part->instructions++;
    part->chain += event->cycles;
    if (event->is_mispredicted)
        describe_misprediction(trace, (uint32_t)(event - trace->events.items), window);
    if (!step->access_count && step->flow == X86_FLOW_NEXT)
        return;
    struct window_site *site = site_of(trace, window, step);
    site->executions++;
    site->mispredictions += event->is_mispredicted;
    site->chases += event->is_chase;
}

static void describe_lines(struct window_trace *trace, uint32_t length, struct window *window)
{
    vec_foreach (entry, &trace->lines) {
        const struct trace_line *line = &entry->value;
        if (line->first >= length)
            break;
        uint64_t flags = (line->first_write < length ? REPLAY_LINE_WRITTEN : 0) |
                         (line->last - line->first > length / 4 ? REPLAY_LINE_REUSED : 0);
        const struct window_site *site =
            site_of(trace, window, trace->events.items[line->first].step);
        vec_push(&window->lines, (struct window_line){ entry->key | flags,
                                                       (uint32_t)(site - window->sites.items), 0 });
    }
    vec_foreach (entry, &trace->code_lines) {
        if (entry->value >= length)
            break;
        part_of(trace, window, trace->events.items[entry->value].step)->code_lines++;
        vec_push(&window->code_lines, entry->key);
    }
}

void window_trace_describe(struct window_trace *trace, uint32_t length, struct window *window)
{
    window->instructions = length;
    for (uint32_t i = 0; i < length; i++)
        describe_event(trace, &trace->events.items[i], window);
    describe_lines(trace, length, window);
    vec_foreach (part, &window->parts)
        *position_of(trace, 2 * (size_t)part->function) = 0;
    vec_foreach (site, &window->sites)
        *position_of(trace, 2 * (size_t)site->site + 1) = 0;
}
