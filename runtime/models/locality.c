#include "runtime/models/locality.h"

#include "runtime/models/drain.h"

#define FIRST_TOUCH_SLOTS (1u << FIRST_TOUCH_BITS)
#define FRACTION_BITS 8

// NULL if the table is full.
static struct line_run *find_run(struct first_touches *touches, uint64_t number)
{
    uint32_t mine = 0;
    for (uint64_t at = scramble(number) >> (64 - FIRST_TOUCH_BITS);; at++) {
        uint32_t *slot = &touches->slots[at % FIRST_TOUCH_SLOTS];
        uint32_t found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (!found && !mine) {
            if (__atomic_load_n(&touches->run_count, __ATOMIC_RELAXED) >= FIRST_TOUCH_RUNS)
                return NULL;
            mine = __atomic_add_fetch(&touches->run_count, 1, __ATOMIC_RELAXED);
            if (mine > FIRST_TOUCH_RUNS)
                return NULL;
            touches->runs[mine - 1].number = number;
        }
        if (!found && __atomic_compare_exchange_n(slot, &found, mine, false, __ATOMIC_RELEASE,
                                                  __ATOMIC_ACQUIRE))
            found = mine;
        if (touches->runs[found - 1].number == number)
            return &touches->runs[found - 1];
    }
}

// SITE_COMPULSORY the first time, then SITE_CAPACITY; SITE_COUNTERS if that cannot be known.
static enum site_counter kind_of_distant_miss(const struct drain *drain, uint64_t line)
{
    struct first_touches *touches = state_part(drain->shared, drain->shared->first_touches_offset);
    struct line_run *run = find_run(touches, line / FIRST_TOUCH_LINES);
    if (!run)
        return SITE_COUNTERS;
    uint64_t *word = &run->used[line % FIRST_TOUCH_LINES / 64];
    uint64_t bit = (uint64_t)1 << line % 64;
    if (__atomic_load_n(word, __ATOMIC_RELAXED) & bit)
        return SITE_CAPACITY;
    __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
    return SITE_COMPULSORY;
}

// In 256ths. A parabola through each octave is within 0.01 of the logarithm.
static uint64_t fixed_log2(uint64_t number)
{
    uint32_t zeros = (uint32_t)__builtin_clzll(number);
    uint64_t fraction = number << zeros << 1 >> (64 - FRACTION_BITS);
    uint64_t bulge = fraction * (256 - fraction) * 89 >> 2 * FRACTION_BITS;
    return ((uint64_t)(63 - zeros) << FRACTION_BITS) + fraction + bulge;
}

// Makes the line the most recent of its set.
static struct resident *bring_in(const struct cache *d1, struct locality *locality, uint64_t line,
                                 bool *was_absent)
{
    struct resident *set = &locality->residents[cache_set_of(d1, line) * d1->ways];
    uint32_t way = 0;
    while (way + 1 < d1->ways && set[way].key != line + 1)
        way++;
    *was_absent = set[way].key != line + 1;
    struct resident resident = *was_absent ? (struct resident){ .key = line + 1 } : set[way];
    for (; way; way--)
        set[way] = set[way - 1];
    set[0] = resident;
    return set;
}

struct miss {
    enum site_counter kind; // SITE_COUNTERS if there was none, or it is unknown
    uint64_t distance;      // in lines
    uint64_t weight;        // how many misses that distance stands for
};

static struct miss use_line(const struct drain *drain, struct locality *locality, uint64_t line,
                            bool misses)
{
    const struct cache *d1 = &drain->thread->caches[CACHE_D1];
    uint32_t near = reuse_stack_use(&locality->near, line, misses);
    bool is_sampled = (scramble(line) >> 24) % REUSE_SAMPLING == 0;
    uint32_t far = is_sampled ? reuse_stack_use(&locality->far, line, misses) : 0;
    if (!misses)
        return (struct miss){ .kind = SITE_COUNTERS };
    if (near != REUSE_FORGOTTEN)
        return (struct miss){ near < d1->sets * d1->ways ? SITE_CONFLICT : SITE_CAPACITY, near, 1 };

    struct miss miss = { .kind = kind_of_distant_miss(drain, line) };
    if (is_sampled && miss.kind == SITE_CAPACITY) {
        miss.distance = (uint64_t)(far == REUSE_FORGOTTEN ? REUSE_DEPTH : far) * REUSE_SAMPLING;
        miss.distance = miss.distance < REUSE_DEPTH ? REUSE_DEPTH : miss.distance;
        miss.weight = REUSE_SAMPLING;
    }
    return miss;
}

static void count_miss(uint64_t *counters, struct miss miss, uint32_t line_shift)
{
    counters[miss.kind]++;
    counters[SITE_REUSES] += miss.weight;
    counters[SITE_REUSE_BITS] += miss.weight * fixed_log2((miss.distance + 1) << line_shift);
}

// The bytes go to the site that fetched the line, whichever uses them.
static void count_use(const struct drain *drain, struct resident *resident, uint64_t bytes,
                      uint32_t line_shift)
{
    uint64_t fresh = bytes & ~resident->used;
    if (!fresh)
        return;
    resident->used |= fresh;
    uint64_t *counters = drain_site_counters(drain, resident->site);
    counters[SITE_BYTES_USED] += count_bits(fresh) << (line_shift > 6 ? line_shift - 6 : 0);
}

static void vote(struct stride_vote *vote, uint64_t address)
{
    int64_t stride = (int64_t)(address - vote->last_address);
    vote->last_address = address;
    if (vote->accesses++ == 0)
        return;
    if (stride != vote->stride && !vote->lead) {
        vote->stride = stride;
        vote->matches = 0;
    }
    vote->lead += stride == vote->stride ? 1 : UINT64_MAX;
    vote->matches += stride == vote->stride;
}

static void study_access(const struct drain *drain, uint64_t address, uint32_t tag)
{
    const struct cache *d1 = &drain->thread->caches[CACHE_D1];
    struct locality *locality = state_part(drain->thread, drain->thread->locality_offset);
    uint64_t *counters = drain_counters(drain, tag);
    vote((struct stride_vote *)&counters[SITE_COUNTERS], address);

    uint32_t shift = d1->line_shift;
    uint64_t last = trace_last_byte(address, tag);
    bool has_missed = false; // an access that spans lines is one miss, of its first's kind
    for (uint64_t line = address >> shift; line <= last >> shift; line++) {
        bool misses;
        struct resident *resident = bring_in(d1, locality, line, &misses);
        struct miss miss = use_line(drain, locality, line, misses);
        if (misses) {
            resident->site = trace_site(tag) & drain->site_mask;
            counters[SITE_BYTES_FETCHED] += (uint64_t)1 << shift;
        }
        if (miss.kind != SITE_COUNTERS && !has_missed)
            count_miss(counters, miss, shift);
        has_missed |= misses;
        uint64_t end = last_in_line(address, last, shift);
        count_use(drain, resident, line_byte_mask(address, end, shift), shift);
        address = end + 1;
    }
}

void drain_locality(const struct drain *drain)
{
    for (uint32_t i = 0; i < drain->count; i++) {
        if (!(drain->tags[i] & TRACE_FETCH))
            study_access(drain, drain->addresses[i], drain->tags[i]);
    }
}
