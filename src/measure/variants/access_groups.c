// Gathers an access log's accesses into groups that move together, and describes each.
#include <math.h>

#include "base/map.h"
#include "measure/variants/access_log.h"
#include "measure/variants/slice.h"

// Accesses that keep closer than this, or than their stride, are of one array or record.
#define NEAR_BYTES 256

// A group has been seen whole once the last ring shows no more new lines than this.
#define SETTLED_SHARE 0.05

static bool moves(const struct access *access)
{
    return access->count && access->stride != 0;
}

// The addresses of a few iterations, spread over the access log: `count` for each instruction.
struct address_samples {
    uint64_t *addresses;
    size_t count;
};

static struct address_samples take_address_samples(const struct access_log *access_log)
{
    struct address_samples address_samples = { .count = 32 };
    address_samples.addresses =
        new_array(uint64_t, address_samples.count * access_log->subject->insns.count);
    for (size_t glimpse = 0; glimpse < address_samples.count; glimpse++) {
        unsigned marks = 0;
        size_t at = glimpse * access_log->records.count / address_samples.count;
        for (; at < access_log->records.count && marks < 2; at++) {
            uint64_t record = access_log->records.items[at];
            uint32_t index = record_insn(access_log, record);
            if (index != X86_NONE && marks)
                address_samples.addresses[index * address_samples.count + glimpse] =
                    record_address(record);
            else if (index == X86_NONE && (marks || record >> RECORD_TAG_SHIFT == TAG_ITERATION))
                marks++;
        }
    }
    return address_samples;
}

// Whether two instructions were seen together, and always the same distance apart.
static bool keep_distance(const struct address_samples *address_samples, uint32_t from, uint32_t to,
                          int64_t *distance)
{
    bool were_seen = false;
    for (size_t glimpse = 0; glimpse < address_samples->count; glimpse++) {
        uint64_t a = address_samples->addresses[from * address_samples->count + glimpse];
        uint64_t b = address_samples->addresses[to * address_samples->count + glimpse];
        if (!a || !b)
            continue;
        if (were_seen && *distance != (int64_t)(b - a))
            return false;
        *distance = (int64_t)(b - a);
        were_seen = true;
    }
    return were_seen;
}

// Whether two accesses have one address but for the displacement, with no change to it between.
static bool share_registers(const struct subject *subject, uint32_t from, uint32_t to,
                            int64_t *distance)
{
    const ZydisDecodedOperand *a = subject->insns.items[from].memory;
    const ZydisDecodedOperand *b = subject->insns.items[to].memory;
    *distance = b->mem.disp.value - a->mem.disp.value;
    for (uint32_t i = from; i < to; i++) {
        if (subject->insns.items[i].outputs & subject->insns.items[to].address_inputs)
            return false;
    }
    return a->mem.base == b->mem.base && a->mem.index == b->mem.index &&
           a->mem.scale == b->mem.scale;
}

static bool belongs_with(const struct access_log *access_log,
                         const struct address_samples *address_samples, uint32_t leader,
                         uint32_t index, int64_t *offset)
{
    int64_t stride = access_log->accesses[leader].stride;
    int64_t reach = stride == ACCESS_LOG_UNKNOWN ? NEAR_BYTES : MAX(llabs(stride), NEAR_BYTES);
    return (keep_distance(address_samples, leader, index, offset) ||
            share_registers(access_log->subject, leader, index, offset)) &&
           llabs(*offset) < reach;
}

static void join_group(struct access_log *access_log, const struct address_samples *address_samples,
                       uint32_t index)
{
    struct access *access = &access_log->accesses[index];
    vec_foreach (group, &access_log->groups) {
        if (belongs_with(access_log, address_samples, group->leader, index, &access->offset)) {
            access->group = group->row.number;
            return;
        }
    }
    access->offset = 0;
    access->group = (uint32_t)access_log->groups.count + 1;
    vec_push(&access_log->groups,
             (struct access_group){ .row.number = access->group, .leader = index });
}

static const char *pattern_of(const struct access_log *access_log, const struct access_group *group)
{
    if (access_log->accesses[group->leader].stride != ACCESS_LOG_UNKNOWN)
        return RUN_PATTERN_STRIDED;
    AUTO(slice_deinit) struct slice slice = slice_of_nothing(access_log->subject);
    slice_add(&slice, group->leader, NEED_ADDRESS);
    slice_close(&slice);

    const char *pattern = RUN_PATTERN_IRREGULAR;
    vec_foreach (insn, &access_log->subject->insns) {
        uint32_t index = subject_index(access_log->subject, insn);
        uint32_t source = access_log->accesses[index].group;
        if (slice.needs[index] != NEED_ALL || !insn->traits.load_bytes || !source)
            continue;
        if (source == group->row.number)
            return RUN_PATTERN_CHASE;
        pattern = RUN_PATTERN_INDIRECT;
    }
    return pattern;
}

static uint32_t count_used_bytes(const struct access_log *access_log, uint32_t group)
{
    AUTO(id_map_deinit) struct id_map used = { 0 };
    vec_foreach (insn, &access_log->subject->insns) {
        const struct access *access =
            &access_log->accesses[subject_index(access_log->subject, insn)];
        for (unsigned byte = 0; access->group == group && byte < access_size(insn); byte++)
            id_map_get(&used, (uint64_t)access->offset + byte, NULL);
    }
    return (uint32_t)used.count;
}

static void sum_members(const struct access_log *access_log, const struct slice *control,
                        struct access_group *group)
{
    struct run_access_group *row = &group->row;
    uint64_t high = 0;
    double count = 0;
    double load_count = 0;
    group->low = UINT64_MAX;
    vec_foreach (insn, &access_log->subject->insns) {
        uint32_t index = subject_index(access_log->subject, insn);
        const struct access *access = &access_log->accesses[index];
        if (access->group != row->number)
            continue;
        bool loads = insn->traits.load_bytes;
        group->low = MIN(group->low, access->low);
        high = MAX(high, access->high);
        count += (double)access->count;
        load_count += loads ? (double)access->count : 0;
        row->loads += loads;
        row->stores += insn->traits.store_bytes > 0;
        row->split += (double)access->splits;
        row->aliased += (double)access->aliased;
        row->rate = fmax(row->rate, (double)access->count / (double)access_log->iterations);
        row->steers |= loads && control->needs[index] == NEED_ALL;
    }
    row->span = (int64_t)(high - group->low);
    row->split /= count;
    row->aliased /= fmax(load_count, 1);
    row->rate = fmin(row->rate, 1);
}

struct coverage {
    struct id_map lines;
    struct id_map pages;
    uint64_t last_line;
    uint64_t late_visits; // to a line other than the last, in the last ring
    uint64_t late_novelties;
};

static void cover(struct coverage *coverage, uint64_t address, bool is_late)
{
    uint64_t line = address / LINE_BYTES;
    if (line == coverage->last_line)
        return;
    coverage->last_line = line;
    bool is_new;
    id_map_get(&coverage->lines, line, &is_new);
    if (is_new)
        id_map_get(&coverage->pages, address >> PAGE_BITS, NULL);
    coverage->late_visits += is_late;
    coverage->late_novelties += is_late && is_new;
}

static size_t start_of_last_ring(const struct u64_vec *records)
{
    size_t start = records->count - 1;
    while (start && records->items[start - 1])
        start--;
    return start;
}

static void find_footprints(struct access_log *access_log)
{
    AUTO_FREE struct coverage *coverages = new_array(struct coverage, access_log->groups.count + 1);
    size_t late = start_of_last_ring(&access_log->records);
    for (size_t i = 0; i < access_log->records.count; i++) {
        uint64_t record = access_log->records.items[i];
        uint32_t index = record_insn(access_log, record);
        if (index != X86_NONE && access_log->accesses[index].group)
            cover(&coverages[access_log->accesses[index].group], record_address(record), i >= late);
    }
    vec_foreach (group, &access_log->groups) {
        struct coverage *seen = &coverages[group->row.number];
        // Lines that the last ring alone went back to must not pass for old ones.
        double repeats = (double)MIN(seen->late_visits, seen->lines.count);
        bool is_settled = late && (double)seen->late_novelties <= SETTLED_SHARE * repeats;
        group->row.footprint = is_settled ? (int64_t)seen->lines.count * LINE_BYTES : RUN_UNKNOWN;
        group->row.pages = (int64_t)seen->pages.count;
        id_map_deinit(&seen->lines);
        id_map_deinit(&seen->pages);
    }
}

void access_log_form_groups(struct access_log *access_log)
{
    if (!access_log->iterations)
        return;
    const struct subject *subject = access_log->subject;
    struct address_samples address_samples = take_address_samples(access_log);
    for (uint32_t i = 0; i < subject->insns.count; i++) {
        if (moves(&access_log->accesses[i]))
            join_group(access_log, &address_samples, i);
    }
    free(address_samples.addresses);

    AUTO(slice_deinit) struct slice control = slice_of_control(subject);
    slice_close(&control);
    vec_foreach (group, &access_log->groups) {
        group->row.address = subject->insns.items[group->leader].insn.address - subject->bias;
        group->row.pattern = pattern_of(access_log, group);
        group->row.stride = access_log->accesses[group->leader].stride;
        group->row.outer_step = access_log->accesses[group->leader].outer_step;
        group->row.bytes = count_used_bytes(access_log, group->row.number);
        sum_members(access_log, &control, group);
    }
    find_footprints(access_log);
}
