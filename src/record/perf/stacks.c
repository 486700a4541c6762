#include "record/perf/stacks.h"

#include "base/clock.h"
#include "base/granules.h"
#include "base/map.h"
#include "base/random.h"
#include "record/perf/chain.h"
#include "target/memory.h"

// How many of the copy's outermost return addresses must still be in live memory.
#define ANCHOR_COUNT 4

// The bounds on the mean pause between rounds while some thread is deep.
#define MIN_DEEP_PAUSE (1 * NS_PER_MS)
#define MAX_DEEP_PAUSE (5 * NS_PER_MS)

// Rounds stay short for so long after the last deep sample.
#define DEEP_LINGER (20 * NS_PER_MS)

// The recorder waits no longer than this for a sample's callers to prove steady.
#define LONGEST_TRIAL (200 * NS_PER_MS)

#define MIN_WINDOW_SIZE (2 * KIB)
#define MAX_WINDOW_SIZE (64 * KIB)

// A return address is read first, and then the saved registers just below it.
#define SAVED_REGS_ROOM 64

struct stack_copy {
    uint64_t start;
    struct cursor bytes;
};

// A walk moves one way, so the piece of live memory that was read last is all the cache it needs.
struct live_window {
    pid_t tid;
    struct stack_copy held;
    uint8_t buffer[MAX_WINDOW_SIZE];
};

MAP_TYPE(chain_map, pid_t, struct chain);

// A sample that has been posted without its outer frames.
struct pending_sample {
    pid_t tid;
    struct chain_claim claim;
    uint64_t deadline;
    struct queued_sample *queued;
};

struct stacks {
    struct feed *feed;
    bool reads_live_memory;
    struct chain_map chains;       // of the threads that have been deep
    struct link_vec copied;        // the current sample's frames in the copy, innermost first
    struct link_vec live;          // and beyond it
    struct pending_sample current; // its claim is empty unless it is undecided
    VEC(struct pending_sample) pending;
    struct frame_vec callers;
    struct overflows overflows;
    struct random random;
    uint64_t first_round_time;
    uint64_t round_time;
    uint64_t deep_time; // of the last round with a deep sample
    uint64_t patience;  // the least that a chain had in that round
};

struct stacks *stacks_create(struct feed *feed, bool reads_live_memory)
{
    struct stacks *stacks = new_object(struct stacks);
    stacks->feed = feed;
    stacks->reads_live_memory = reads_live_memory;
    return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
    vec_foreach (entry, &stacks->chains)
        chain_deinit(&entry->value);
    chain_map_deinit(&stacks->chains);
    vec_deinit(&stacks->copied);
    vec_deinit(&stacks->live);
    vec_deinit(&stacks->pending);
    vec_deinit(&stacks->callers);
    free(stacks);
}

void stacks_forget(struct stacks *stacks, pid_t tid)
{
    struct chain *chain = chain_map_find(&stacks->chains, tid);
    if (!chain)
        return;
    chain_deinit(chain);
    chain_map_remove(&stacks->chains, tid);
}

void stacks_begin_round(struct stacks *stacks)
{
    stacks->round_time = clock_now();
    if (!stacks->first_round_time)
        stacks->first_round_time = stacks->round_time;
}

static void append_callers(const struct chain *chain, size_t count, struct frame_vec *frames)
{
    vec_reserve(frames, frames->count + count);
    while (count > 0)
        frames->items[frames->count++] = chain->links.items[--count].frame;
}

// Returns false if it must wait for more looks.
static bool settle(struct stacks *stacks, const struct pending_sample *pending, bool is_due)
{
    const struct chain *chain = chain_map_find(&stacks->chains, pending->tid);
    enum chain_verdict verdict = chain ? chain_judge(chain, &pending->claim) : CHAIN_REJECTED;
    if (verdict == CHAIN_UNDECIDED && !is_due)
        return false;
    stacks->callers.count = 0;
    if (verdict == CHAIN_ACCEPTED)
        append_callers(chain, pending->claim.count, &stacks->callers);
    else
        stacks->overflows.truncated++;
    feed_complete(stacks->feed, pending->queued, stacks->callers.items, stacks->callers.count);
    return true;
}

void stacks_end_round(struct stacks *stacks, bool is_last)
{
    size_t kept = 0;
    vec_foreach (pending, &stacks->pending) {
        if (!settle(stacks, pending, is_last || stacks->round_time > pending->deadline))
            stacks->pending.items[kept++] = *pending;
    }
    stacks->pending.count = kept;
}

void stacks_post(struct stacks *stacks, const struct raw_sample *sample)
{
    struct pending_sample pending = stacks->current;
    stacks->current.claim.count = 0;
    if (!pending.claim.count || !sample->is_truncated)
        feed_sample(stacks->feed, sample);
    else if ((pending.queued = feed_incomplete_sample(stacks->feed, sample)))
        vec_push(&stacks->pending, pending);
}

struct overflows stacks_overflows(const struct stacks *stacks)
{
    return stacks->overflows;
}

// The pauses vary, so that a program with a steady beat cannot look the same every time.
uint64_t stacks_pause(struct stacks *stacks, uint64_t usual)
{
    if (stacks->round_time - stacks->deep_time > DEEP_LINGER) {
        // A thread that goes deep at once loses the samples from before the first look.
        uint64_t age = stacks->round_time - stacks->first_round_time;
        return MIN(usual, MAX(age / 2, MIN_DEEP_PAUSE));
    }
    uint64_t mean = MAX(stacks->patience, MIN_DEEP_PAUSE);
    return MIN(usual, mean / 2 + random_below(&stacks->random, mean));
}

static bool read_copy(void *context, uint64_t address, uint64_t *value)
{
    const struct stack_copy *copy = context;
    uint64_t offset = address - copy->start;
    if (offset > copy->bytes.size || copy->bytes.size - offset < sizeof *value)
        return false;
    memcpy(value, copy->bytes.base + offset, sizeof *value);
    return true;
}

static bool read_live(void *context, uint64_t address, uint64_t *value)
{
    struct live_window *window = context;
    if (read_copy(&window->held, address, value))
        return true;

    // Small frames lead from one window straight to the next, and then larger reads pay.
    size_t held_size = window->held.bytes.size;
    bool is_next = address - (window->held.start + held_size) < MIN_WINDOW_SIZE;
    size_t wanted = is_next ? MIN(2 * held_size, MAX_WINDOW_SIZE) : MIN_WINDOW_SIZE;
    uint64_t start = address - SAVED_REGS_ROOM;
    size_t size = memory_read(window->tid, start, window->buffer, wanted);
    window->held = (struct stack_copy){ start, cursor_over(window->buffer, size) };
    return read_copy(&window->held, address, value);
}

static struct link link_at(const struct unwind_walk *walk)
{
    return (struct link){ .sp = walk->frame.regs.gpr[X86_RSP], .frame = unwind_frame(walk) };
}

// Whether the frames at the outer end of the copy seem still to be there.
static bool is_anchored(const struct link_vec *copied, struct stack_copy *copy,
                        struct live_window *window)
{
    for (size_t i = copied->count - MIN(copied->count, ANCHOR_COUNT); i < copied->count; i++) {
        uint64_t slot = copied->items[i].sp - sizeof slot;
        uint64_t then;
        uint64_t now;
        if (copied->items[i].frame.is_return && read_copy(copy, slot, &then) &&
            (!read_live(window, slot, &now) || now != then))
            return false;
    }
    return true;
}

// Walks on through live memory, as far as the root or a link that this round has already seen.
// Gives the number of the chain's links that lie further out. False if the walk breaks off.
static bool walk_live(struct stacks *stacks, struct unwind_walk *walk, const struct chain *chain,
                      size_t *shared)
{
    stacks->live.count = 0;
    *shared = 0;
    enum unwind_result result;
    while ((result = unwind_step(walk)) == UNWIND_STEPPED) {
        struct link link = link_at(walk);
        *shared = chain_find_fresh(chain, &link);
        if (*shared)
            return true;
        vec_push(&stacks->live, link);
    }
    return result == UNWIND_ROOT;
}

// A copy that had room to spare ends at a page that is not in memory.
static bool is_cut(const struct stack_copy *copy)
{
    return (copy->start + copy->bytes.size) % PAGE_BYTES != 0;
}

// Such a page may be the unused part of a wide frame. Reading it maps the shared page of zeros
// there, at no cost in memory, and later copies go past it.
static void fill_holes(const struct stack_copy *copy, const struct link_vec *live,
                       struct live_window *window)
{
    uint64_t start = copy->start + copy->bytes.size, end = start;
    for (size_t i = 0; i < live->count && live->items[i].frame.is_return; i++)
        end = MAX(end, MIN(live->items[i].sp, copy->start + MAX_WINDOW_SIZE));
    memory_read(window->tid, start, window->buffer, end - start);
}

static bool complete(struct stacks *stacks, const struct perf_record *record,
                     struct unwind_walk *walk, struct frame_vec *frames)
{
    struct live_window window;
    window.tid = record->tid;
    window.held = (struct stack_copy){ 0 };
    if (stacks->deep_time != stacks->round_time)
        stacks->patience = MAX_DEEP_PAUSE;
    stacks->deep_time = stacks->round_time;
    struct stack_copy *copy = walk->stack.context;
    if (!is_anchored(&stacks->copied, copy, &window))
        return false;

    struct chain *chain = chain_map_get(&stacks->chains, record->tid, NULL);
    chain_begin_look(chain, stacks->round_time);
    walk->stack = (struct stack_reader){ read_live, &window };
    size_t shared;
    if (!walk_live(stacks, walk, chain, &shared)) {
        chain_doubt(chain);
        return false;
    }
    if (!is_cut(copy))
        fill_holes(copy, &stacks->live, &window);
    chain_update(chain, shared, &stacks->live, &stacks->copied);

    size_t outer = shared + stacks->live.count;
    stacks->patience = MIN(stacks->patience, chain_patience(chain, outer));
    struct chain_claim claim = chain_claim(chain, outer, record->time);
    enum chain_verdict verdict = chain_judge(chain, &claim);
    if (verdict == CHAIN_ACCEPTED)
        append_callers(chain, outer, frames);
    else if (verdict == CHAIN_UNDECIDED)
        stacks->current = (struct pending_sample){ record->tid, claim,
                                                   .deadline = stacks->round_time + LONGEST_TRIAL };
    return verdict == CHAIN_ACCEPTED;
}

bool stacks_unwind(struct stacks *stacks, const struct perf_record *record,
                   struct address_space *space, struct frame_vec *frames)
{
    const struct perf_sample *sample = &record->sample;
    struct stack_copy copy = { sample->regs.gpr[X86_RSP], sample->stack };
    struct unwind_walk walk = unwind_begin(&(struct unwind_start){
        .regs = &sample->regs,
        .known_regs = sample->known_regs,
        .is_32_bit = sample->regs_abi == PERF_SAMPLE_REGS_ABI_32,
        .space = space,
        .stack = { read_copy, &copy },
    });
    stacks->copied.count = 0;
    enum unwind_result result;
    do {
        struct link link = link_at(&walk);
        vec_push(&stacks->copied, link);
        vec_push(frames, link.frame);
        result = unwind_step(&walk);
    } while (result == UNWIND_STEPPED);

    if (result != UNWIND_UNREADABLE)
        return result == UNWIND_ROOT;
    bool is_whole = stacks->reads_live_memory && complete(stacks, record, &walk, frames);
    stacks->overflows.count += is_cut(&copy);
    stacks->overflows.truncated += is_cut(&copy) && !is_whole && !stacks->current.claim.count;
    return is_whole;
}
