#include "measure/variants/access_log.h"

// A step is an access's stride if this share of its steps agree.
#define REGULAR_SHARE 0.8

// A load can be mistaken for any store that is still in the store buffer.
#define RECENT_STORES 16
#define ALIAS_PERIOD 4096

#define HEAP_ALIGNMENT 16

struct access_log access_log_of(const struct subject *subject)
{
    return (struct access_log){ subject,
                                .accesses = new_array(struct access, subject->insns.count) };
}

void access_log_deinit(struct access_log *access_log)
{
    vec_deinit(&access_log->records);
    vec_deinit(&access_log->groups);
    free(take(&access_log->accesses));
}

void access_log_add_ring(struct access_log *access_log, const uint64_t ring[static RING_RECORDS],
                         size_t position)
{
    for (size_t i = 0; i < RING_RECORDS; i++) {
        uint64_t record = ring[(position + i) % RING_RECORDS];
        if (record)
            vec_push(&access_log->records, record);
    }
    vec_push(&access_log->records, 0);
}

// Finds a majority in two passes: the first elects a candidate, and the second counts its votes.
struct ballot {
    int64_t candidate;
    uint64_t lead;
    uint64_t agreeing;
    uint64_t total;
};

static void vote(struct ballot *ballot, int64_t value, bool is_recount)
{
    if (is_recount) {
        ballot->agreeing += value == ballot->candidate;
        ballot->total++;
    } else if (!ballot->lead) {
        *ballot = (struct ballot){ .candidate = value, .lead = 1 };
    } else if (value == ballot->candidate) {
        ballot->lead++;
    } else {
        ballot->lead--;
    }
}

static int64_t winner(const struct ballot *ballot, double share)
{
    bool has_won = ballot->total && (double)ballot->agreeing >= share * (double)ballot->total;
    return has_won ? ballot->candidate : ACCESS_LOG_UNKNOWN;
}

// An instruction's steps. Instances of the loop are numbered so that those of different rings are
// never neighbours.
struct steps {
    uint64_t instance; // the last in which it ran
    uint64_t first;    // its first address in that instance; 0 if the start was not seen
    uint64_t last;
    struct ballot inner;
    struct ballot outer;
    uint64_t pitch; // the greatest divisor of all its steps, within instances and between them
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

// An instance may be too long for a ring to hold its start. But if its addresses have shifted by
// less than the heap's alignment at other times, it walks other columns of the same table.
static int64_t find_outer_step(const struct steps *steps, int64_t stride)
{
    bool has_other_columns =
        !steps->outer.total && stride != ACCESS_LOG_UNKNOWN && llabs(stride) >= LINE_BYTES &&
        steps->inner.agreeing == steps->inner.total && steps->pitch < HEAP_ALIGNMENT &&
        stride % (int64_t)(2 * steps->pitch) == 0;
    return has_other_columns ? (int64_t)steps->pitch : winner(&steps->outer, 0.5);
}

static void step_to(struct steps *steps, uint64_t address, uint64_t instance, bool is_whole,
                    bool is_recount)
{
    if (steps->instance == instance) {
        vote(&steps->inner, (int64_t)(address - steps->last), is_recount);
    } else {
        if (steps->instance + 1 == instance && steps->first && is_whole)
            vote(&steps->outer, (int64_t)(address - steps->first), is_recount);
        steps->instance = instance;
        steps->first = is_whole ? address : 0;
    }
    if (steps->last)
        steps->pitch =
            common_divisor(steps->pitch, (uint64_t)llabs((int64_t)(address - steps->last)));
    steps->last = address;
}

static void count_steps(const struct access_log *access_log, struct steps *steps, bool is_recount)
{
    uint64_t instance = is_recount ? access_log->records.count * 4 : 2;
    // The first entry of a ring may be only the switch to this copy, amid an instance.
    bool is_at_ring_start = true;
    bool is_whole = false;
    vec_foreach (record, &access_log->records) {
        uint32_t index = record_insn(access_log, *record);
        if (index != X86_NONE) {
            step_to(&steps[index], record_address(*record), instance, is_whole, is_recount);
        } else if (*record >> RECORD_TAG_SHIFT != TAG_ITERATION) {
            instance += *record ? 1 : 2;
            is_whole = *record && !is_at_ring_start;
        }
        is_at_ring_start = !*record;
    }
}

static void find_strides(struct access_log *access_log)
{
    AUTO_FREE struct steps *steps = new_array(struct steps, access_log->subject->insns.count);
    count_steps(access_log, steps, false);
    count_steps(access_log, steps, true);
    for (size_t i = 0; i < access_log->subject->insns.count; i++) {
        access_log->accesses[i].stride = winner(&steps[i].inner, REGULAR_SHARE);
        access_log->accesses[i].outer_step =
            find_outer_step(&steps[i], access_log->accesses[i].stride);
    }
}

static void note_address(struct access *access, uint64_t address, unsigned size)
{
    int misalignment = (int)(address % size);
    if (!access->count++)
        *access = (struct access){ .count = 1, .low = address, .misalignment = misalignment };
    access->last = address;
    access->low = MIN(access->low, address);
    access->high = MAX(access->high, address + size);
    access->splits += address % LINE_BYTES + size > LINE_BYTES;
    if (misalignment != access->misalignment)
        access->misalignment = -1;
}

static bool is_aliased(const uint64_t stores[static RECENT_STORES], uint64_t load, unsigned size)
{
    for (size_t i = 0; i < RECENT_STORES; i++) {
        uint64_t distance = stores[i] - load;
        if (stores[i] && distance >= size && distance % ALIAS_PERIOD < size)
            return true;
    }
    return false;
}

void access_log_follow_accesses(struct access_log *access_log)
{
    uint64_t stores[RECENT_STORES] = { 0 };
    size_t store_count = 0;
    vec_foreach (record, &access_log->records) {
        access_log->iterations += *record >> RECORD_TAG_SHIFT == TAG_ITERATION;
        uint32_t index = record_insn(access_log, *record);
        if (index == X86_NONE)
            continue;
        const struct subject_insn *insn = &access_log->subject->insns.items[index];
        struct access *access = &access_log->accesses[index];
        uint64_t address = record_address(*record);
        if (!subject_insn_is_logged(insn))
            *(address ? &access->falls : &access->arrivals) += 1;
        if (!subject_insn_moves(insn))
            continue;
        note_address(access, address, access_size(insn));
        if (insn->traits.load_bytes)
            access->aliased += is_aliased(stores, address, insn->traits.load_bytes);
        if (insn->traits.store_bytes)
            stores[store_count++ % RECENT_STORES] = address;
    }
    find_strides(access_log);
}
