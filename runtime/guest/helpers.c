// The work that is too rare or too long to be done inline by translated code. It runs in the
// simulated program, with no library and only the general registers. entries.s calls it.
#include <stdatomic.h>

#include "runtime/guest/state.h"

#define USUAL_WAYS 8 // of an I1

#define SPINS_BEFORE_YIELDING 1000
#define CALL_SCHED_YIELD 24

#define TELL_ASSEMBLER(name, value) __asm__(".equ " name ", %c0" : : "i"(value))
#define TELL_LOCAL(member) TELL_ASSEMBLER("LOCAL_" #member, GUEST_LOCAL(member))
#define TELL_CONSTANT(name) TELL_ASSEMBLER(#name, name)

__attribute__((used)) static void include_entries(void)
{
    TELL_LOCAL(r10);
    TELL_LOCAL(r11);
    TELL_LOCAL(borrowed);
    TELL_LOCAL(cursor);
    TELL_LOCAL(must_stop);
    TELL_LOCAL(rsp);
    TELL_LOCAL(helper_stack);
    TELL_LOCAL(self);
    TELL_LOCAL(address);
    TELL_LOCAL(attention);
    TELL_LOCAL(trap);
    TELL_LOCAL(trap_rax);
    TELL_LOCAL(trap_rcx);
    TELL_LOCAL(trap_rsi);
    TELL_LOCAL(trap_rdi);
    TELL_CONSTANT(GUEST_TRAP_MISSING);
    TELL_CONSTANT(GUEST_TRAP_ATTENTION);
    TELL_CONSTANT(GUEST_TRAP_STALE);
    TELL_CONSTANT(GUEST_TRAP_CALL);
    TELL_ASSEMBLER("CODE_is_call_supervised", offsetof(struct guest_code, is_call_supervised));
    __asm__(".include \"runtime/guest/entries.s\"");
}

extern const char guest_missing[] __attribute__((visibility("hidden")));

// Gives the code that an indirect jump to `address` should go to.
uint64_t guest_find(struct guest_thread *thread, uint64_t address)
{
    struct guest_locals *locals = &thread->locals;
    if (locals->rsp > locals->region_rsp)
        locals->region_rsp = 0;
    uint64_t key = locals->region_rsp ? address | GUEST_INSIDE : address;

    const struct guest_code *code = (const struct guest_code *)locals->code;
    for (uint32_t at = code->buckets[guest_bucket_of(key)]; at;) {
        const struct guest_translation *found = (const void *)(locals->code + at);
        if (found->key == key) {
            if (!locals->region_rsp)
                thread->jumps[address % GUEST_JUMP_SLOTS] = locals->code + found->entry;
            return locals->code + found->entry;
        }
        at = found->next;
    }
    return (uint64_t)guest_missing;
}

static void drain_chunk(struct guest_thread *thread, uint64_t number, uint64_t size)
{
    void (*drain)(void *, uint32_t, uint32_t) = (void *)thread->locals.drain;
    drain(guest_trace(thread), number % TRACE_CHUNKS, (uint32_t)size);
}

// For what a drainer has left behind.
static bool drain_oldest(struct guest_thread *thread)
{
    struct guest_queue *queue = &thread->queue;
    if (atomic_exchange(&queue->is_locked, true))
        return false;
    uint64_t number = queue->drained;
    if (number != queue->filled) {
        drain_chunk(thread, number, queue->sizes[number % TRACE_CHUNKS]);
        queue->drained = number + 1;
    }
    queue->is_locked = false;
    return true;
}

// The drainer may be waiting for this very CPU.
static void wait_a_moment(unsigned spins)
{
    long call = CALL_SCHED_YIELD;
    if (spins < SPINS_BEFORE_YIELDING)
        __builtin_ia32_pause();
    else
        __asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11", "memory");
}

// Gives true once the next chunk is free and there is a drainer, or false once all are drained.
static bool await_room(struct guest_thread *thread)
{
    struct guest_queue *queue = &thread->queue;
    for (unsigned spins = 0;; spins++) {
        bool has_drainer = queue->has_drainer;
        if (queue->filled - queue->drained < (has_drainer ? TRACE_CHUNKS - 1 : 1))
            return has_drainer;
        if (has_drainer || !drain_oldest(thread))
            wait_a_moment(spins);
    }
}

static void hand_over_chunk(struct guest_thread *thread, uint64_t size)
{
    struct guest_queue *queue = &thread->queue;
    uint64_t number = queue->filled;
    queue->sizes[number % TRACE_CHUNKS] = (uint16_t)size;
    atomic_store_explicit(&queue->filled, number + 1, memory_order_release);
    guest_set_limit(&thread->locals, guest_cursor_at(thread, thread->locals.trace_limit));
    atomic_thread_fence(memory_order_seq_cst); // before must_stop is read
}

void guest_drain(struct guest_thread *thread)
{
    volatile struct guest_locals *locals = &thread->locals;
    struct guest_queue *queue = &thread->queue;
    uint64_t size = guest_entry_count(thread, locals->cursor);
    // Going back to the same chunk ages every stamp, which a short chunk does not pay for.
    bool goes_on = await_room(thread) || locals->trace_limit < locals->stamp_count;
    locals->is_draining = true;
    if (goes_on)
        hand_over_chunk(thread, size);
    else
        drain_chunk(thread, queue->filled, size);
    guest_begin_chunk(thread);
    atomic_signal_fence(memory_order_seq_cst);
    locals->is_draining = false;
    if (locals->trace_limit < TRACE_LIMIT) // other threads must see it at once
        await_room(thread);
    atomic_store_explicit(&queue->activity, queue->activity + 1, memory_order_relaxed);
}

static void add_entry(struct guest_thread *thread, uint64_t address, uint32_t tag)
{
    uint64_t at = guest_entry_index(thread->locals.cursor);
    guest_trace(thread)->addresses[at] = address;
    guest_trace(thread)->tags[at] = tag;
    thread->locals.cursor += GUEST_CURSOR_STEP;
}

// The way goes in the low bits, so that finding the oldest takes no branch.
static int64_t rank_of(const int64_t *stamps, uint32_t way)
{
    return stamps[way] * GUEST_MAX_WAYS + way;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t least_of_four(const int64_t *stamps, uint32_t first)
{
    return least(least(rank_of(stamps, first), rank_of(stamps, first + 1)),
                 least(rank_of(stamps, first + 2), rank_of(stamps, first + 3)));
}

static uint32_t oldest_way(const int64_t *stamps, uint32_t ways)
{
    int64_t oldest = INT64_MAX;
    if (__builtin_expect(ways == USUAL_WAYS, 1)) {
        oldest = least(least_of_four(stamps, 0), least_of_four(stamps, 4));
    } else {
        for (uint32_t way = 0; way < ways; way++)
            oldest = least(oldest, rank_of(stamps, way));
    }
    return (uint64_t)oldest % GUEST_MAX_WAYS;
}

// Puts a line in I1, for the caller to stamp. Gives the code to go back to.
__attribute__((flatten)) uint64_t guest_fetch(struct guest_thread *thread,
                                              const struct guest_fetch *fetch)
{
    uint32_t tag_base = fetch->has_context ? (uint32_t)thread->locals.tag_base : 0;
    uint32_t line = fetch->line;
    size_t slot = fetch->first_way;
    uint32_t ways = fetch->ways;
    uint64_t resume = thread->locals.code + fetch->resume;
    add_entry(thread, fetch->address, fetch->tag + tag_base);
    slot += oldest_way(&thread->stamps[slot], ways);
    uint32_t victim = thread->residents[slot];
    thread->residents[slot] = line;
    thread->stamp_places[victim] = 0;
    thread->stamp_places[line] = GUEST_AT(stamps) + (int32_t)(slot * sizeof(int64_t));
    return resume;
}

static bool are_nodes_scarce(const struct guest_calls *calls)
{
    return calls->node_count >= GUEST_NODE_LIMIT || calls->site_count >= GUEST_CONTEXT_SITE_LIMIT;
}

static uint32_t *node_bucket(struct guest_calls *calls, uint32_t context, uint32_t id)
{
    return &calls->buckets[(context * 0x9e3779b1 + id) % GUEST_NODE_BUCKETS];
}

static uint32_t find_node(struct guest_calls *calls, uint32_t context, uint32_t id)
{
    uint32_t at = *node_bucket(calls, context, id);
    while (at && (calls->nodes[at].context != context || calls->nodes[at].id != id))
        at = calls->nodes[at].next;
    return at;
}

static uint32_t add_node(struct guest_calls *calls, uint32_t context, uint32_t id, uint32_t sites)
{
    uint32_t *bucket = node_bucket(calls, context, id);
    uint32_t at = GUEST_FIRST_NODE + calls->node_count;
    calls->nodes[at] = (struct guest_node){
        .context = context,
        .id = id,
        .next = *bucket,
        .first_site = GUEST_FIRST_CONTEXT_SITE + calls->site_count,
    };
    calls->site_count += sites;
    calls->node_count++;
    return *bucket = at;
}

static struct guest_node *block_node(struct guest_calls *calls, uint32_t block, uint32_t sites)
{
    uint32_t context = calls->context;
    uint32_t at = find_node(calls, context, block);
    if (!at && are_nodes_scarce(calls)) {
        context = GUEST_TRUNCATED_CONTEXT;
        at = find_node(calls, context, block);
    }
    return &calls->nodes[at ? at : add_node(calls, context, block, sites)];
}

// Going by the stack pointer notices a return, an exception and a longjmp alike.
static uint32_t current_context(struct guest_calls *calls, uint64_t stack_pointer)
{
    while (calls->depth && calls->frames[calls->depth - 1].stack_pointer < stack_pointer)
        calls->depth--;
    return calls->depth ? calls->frames[calls->depth - 1].context : GUEST_ROOT_CONTEXT;
}

// The argument is the block, with its number of sites in the upper half.
void guest_enter_block(struct guest_thread *thread, uint64_t argument)
{
    struct guest_calls *calls = &thread->calls;
    calls->context = current_context(calls, thread->locals.rsp);
    struct guest_node *node = block_node(calls, (uint32_t)argument, (uint32_t)(argument >> 32));
    node->count++;
    calls->block_context = node->context;
    thread->locals.tag_base = node->first_site << TRACE_SITE_SHIFT;
}

static bool is_within(const struct guest_calls *calls, uint32_t context, uint32_t id)
{
    while (context >= GUEST_FIRST_NODE && calls->nodes[context].id != id)
        context = calls->nodes[context].context;
    return context >= GUEST_FIRST_NODE;
}

// Recursion is folded: a call that is on the stack already stays in the context only until the
// next call. So every function on the real stack is in the context, and so is the true caller.
static uint32_t callee_context(struct guest_calls *calls, uint32_t id)
{
    uint32_t base = calls->context;
    if (base >= GUEST_FIRST_NODE)
        base = calls->nodes[base].base;
    uint32_t at = find_node(calls, base, id);
    if (at)
        return at;
    if (are_nodes_scarce(calls))
        return GUEST_TRUNCATED_CONTEXT;
    at = add_node(calls, base, id, 0);
    calls->nodes[at].base = is_within(calls, base, id) ? base : at;
    return at;
}

// Called just after a call instruction has pushed its return address.
void guest_enter_callee(struct guest_thread *thread, uint64_t instruction)
{
    struct guest_calls *calls = &thread->calls;
    uint32_t context = callee_context(calls, GUEST_CALL_NODE | (uint32_t)instruction);
    if (calls->depth == GUEST_MAX_DEPTH - 1)
        context = GUEST_TRUNCATED_CONTEXT; // for all that is deeper, too
    if (calls->depth < GUEST_MAX_DEPTH)
        calls->frames[calls->depth++] = (struct guest_frame){ thread->locals.rsp, context };
}

static uint64_t lane_address(const struct guest_locals *locals, const struct guest_lanes *lanes,
                             int lane)
{
    int64_t index = lane;
    if (lanes->index_bytes == sizeof(int32_t))
        index = locals->lane_indices.narrow[lane];
    else if (lanes->index_bytes == sizeof(int64_t))
        index = locals->lane_indices.wide[lane];
    return locals->lane_base + (uint64_t)index * lanes->scale;
}

void guest_count_lanes(struct guest_thread *thread, const struct guest_lanes *lanes)
{
    struct guest_locals *locals = &thread->locals;
    // tag_base is 0 without the calls model, and the block is 0 outside a region.
    uint64_t *count = locals->tag_base && lanes->block
                          ? &block_node(&thread->calls, lanes->block, 0)->count
                          : &thread->counts[lanes->block];
    uint32_t tag = lanes->tag + (lanes->block ? (uint32_t)locals->tag_base : 0);
    int rank = 0;
    for (uint64_t mask = locals->lane_mask & lanes->all; mask; mask &= mask - 1, rank++) {
        ++*count;
        int lane = lanes->is_compact ? rank : __builtin_ctzll(mask);
        if (lanes->is_traced)
            add_entry(thread, lane_address(locals, lanes, lane), tag);
    }
}
