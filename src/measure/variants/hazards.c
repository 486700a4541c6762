#include "measure/variants/hazards.h"

#include "base/map.h"

// Each costs a look-up in a hash table.
#define MOST_CELL_VISITS 400000

// Accesses come in four classes, by these bits.
enum {
    STORES = 1,
    IS_FIXED = 2,
    CLASS_COUNT = 4,
};

// The largest piece of memory that no access covers only in part. Iterations count from 1.
struct cell {
    uint32_t instance;             // the last that touched it
    uint32_t first[CLASS_COUNT];   // the iteration of that instance which first did so
    uint32_t last[CLASS_COUNT];    // and last
    uint32_t earlier[CLASS_COUNT]; // the furthest of any earlier instance in the nest
};

MAP_TYPE(cell_map, uint64_t, struct cell);

// The records of one instance of the loop, or of the part of it that a ring holds.
struct instance {
    const uint64_t *start;
    const uint64_t *end;
    uint32_t trips;
    bool is_whole;
};

struct scan {
    const struct access_log *log;
    bool is_for_swap;
    uint64_t cell_size;
    struct cell_map cells;
    uint32_t instance;
    uint32_t first_of_nest; // the instance with which the parent last began
    size_t visits;
    bool is_seen;
};

static void scan_deinit(struct scan *scan)
{
    cell_map_deinit(&scan->cells);
}

// NULL unless the record is of an access.
static const struct subject_insn *access_of(const struct access_log *log, uint64_t record)
{
    uint32_t index = record_insn(log, record);
    const struct subject_insn *insn = index == X86_NONE ? NULL : &log->subject->insns.items[index];
    return insn && subject_insn_is_logged(insn) ? insn : NULL;
}

static bool has_tag(uint64_t record, unsigned tag)
{
    return record >> RECORD_TAG_SHIFT == tag;
}

static struct scan scan_of(const struct access_log *log, bool is_for_swap)
{
    uint64_t bits = LINE_BYTES;
    vec_foreach (record, &log->records) {
        const struct subject_insn *insn = access_of(log, *record);
        bits |= insn ? record_address(*record) | access_size(insn) : 0;
    }
    return (struct scan){ log, is_for_swap, .cell_size = bits & -bits };
}

// A ring may begin and end amid an instance, and its first entry may be only the switch of copies.
static bool next_instance(const struct access_log *log, struct instance *instance)
{
    const uint64_t *records = log->records.items;
    const uint64_t *at = instance->end ?: records;
    const uint64_t *end = records + log->records.count;
    while (at < end && !*at)
        at++;
    if (at == end)
        return false;
    *instance = (struct instance){ .start = at };
    do
        instance->trips += has_tag(*at++, TAG_ITERATION);
    while (*at && !has_tag(*at, TAG_ENTRY));
    instance->end = at;
    instance->is_whole = *at && instance->start > records && instance->start[-1];
    return true;
}

static unsigned class_of(const struct scan *scan, const struct subject_insn *insn)
{
    const struct access *access = &scan->log->accesses[subject_index(scan->log->subject, insn)];
    bool is_fixed = (insn->stays || !access->stride) && (!scan->is_for_swap || !access->outer_step);
    return (insn->traits.store_bytes ? STORES : 0) | (is_fixed ? IS_FIXED : 0);
}

static void carry_over(const struct scan *scan, struct cell *cell)
{
    struct cell next = { .instance = scan->instance };
    for (unsigned kind = 0; cell->instance >= scan->first_of_nest && kind < CLASS_COUNT; kind++)
        next.earlier[kind] = MAX(cell->earlier[kind], cell->last[kind]);
    *cell = next;
}

static void visit_cell(struct scan *scan, uint64_t number, unsigned own, uint32_t iteration)
{
    struct cell *cell = cell_map_get(&scan->cells, number, NULL);
    if (cell->instance != scan->instance)
        carry_over(scan, cell);
    for (unsigned other = 0; other < CLASS_COUNT; other++) {
        bool is_ordered = (own | other) & STORES && !(own & other & IS_FIXED);
        bool is_crossed = scan->is_for_swap ? cell->earlier[other] > iteration
                                            : cell->first[other] && cell->first[other] < iteration;
        scan->is_seen |= is_ordered && is_crossed;
    }
    cell->first[own] = cell->first[own] ?: iteration;
    cell->last[own] = iteration;
    scan->visits++;
}

static bool is_over(const struct scan *scan)
{
    return scan->is_seen || scan->visits > MOST_CELL_VISITS;
}

static void visit_instance(struct scan *scan, const struct instance *instance)
{
    scan->instance++;
    uint32_t iteration = 1;
    for (const uint64_t *record = instance->start; record < instance->end; record++) {
        iteration += has_tag(*record, TAG_ITERATION);
        const struct subject_insn *insn = access_of(scan->log, *record);
        for (uint64_t offset = 0; insn && offset < access_size(insn); offset += scan->cell_size)
            visit_cell(scan, (record_address(*record) + offset) / scan->cell_size,
                       class_of(scan, insn), iteration);
    }
}

// Through a call, a gather or a string instruction. The stack's slots are no array's.
static bool has_unlogged_access(const struct subject *subject)
{
    vec_foreach (insn, &subject->insns) {
        if (insn->leaves || insn->traits.is_gather ||
            insn->insn.info.meta.category == ZYDIS_CATEGORY_STRINGOP)
            return true;
    }
    return false;
}

bool hazard_find_overlap(const struct access_log *log, struct run_hazard *row)
{
    AUTO(scan_deinit) struct scan scan = scan_of(log, false);
    *row = (struct run_hazard){ .kind = RUN_HAZARD_OVERLAP };
    for (struct instance instance = { 0 }; !is_over(&scan) && next_instance(log, &instance);) {
        visit_instance(&scan, &instance);
        row->checked += instance.trips > 1 ? instance.trips : 0;
    }
    row->is_seen = scan.is_seen;
    return row->is_seen || (row->checked && !has_unlogged_access(log->subject));
}

static uint64_t first_address(const struct instance *instance, uint32_t index,
                              const struct access_log *log)
{
    for (const uint64_t *record = instance->start; record < instance->end; record++) {
        if (record_insn(log, *record) == index)
            return record_address(*record);
    }
    return 0;
}

// It is not if the parent has begun again between them, which shows as a jump in some array.
static bool is_next_in_nest(const struct access_log *log, const struct instance *before,
                            const struct instance *after)
{
    vec_foreach (insn, &log->subject->insns) {
        uint32_t index = subject_index(log->subject, insn);
        int64_t step = log->accesses[index].outer_step;
        if (!subject_insn_is_logged(insn) || step == ACCESS_LOG_UNKNOWN)
            continue;
        uint64_t from = first_address(before, index, log);
        uint64_t to = first_address(after, index, log);
        if (from && to && (int64_t)(to - from) != step)
            return false;
    }
    return true;
}

bool hazard_find_swap(const struct access_log *log, struct run_hazard *row)
{
    AUTO(scan_deinit) struct scan scan = scan_of(log, true);
    *row = (struct run_hazard){ .kind = RUN_HAZARD_SWAP };
    struct instance before = { 0 };
    for (struct instance instance = { 0 }; !is_over(&scan) && next_instance(log, &instance);
         before = instance) {
        if (!instance.is_whole)
            continue;
        // With bounds that move, an iteration's number says nothing of its index.
        if (before.is_whole && before.trips != instance.trips)
            return false;
        if (!before.is_whole || !is_next_in_nest(log, &before, &instance))
            scan.first_of_nest = scan.instance + 1;
        else
            row->checked += scan.instance == scan.first_of_nest ? 2 : 1;
        visit_instance(&scan, &instance);
    }
    row->is_seen = scan.is_seen;
    return row->is_seen || (row->checked && !has_unlogged_access(log->subject));
}
