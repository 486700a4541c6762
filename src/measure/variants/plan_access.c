// Changes to the way in which one access group reaches memory.
#include "measure/variants/plan.h"
#include "measure/variants/slice.h"

// A prefetch runs ahead by this many iterations, or by this many bytes if that is more.
#define AHEAD_ITERATIONS 24
#define AHEAD_BYTES 1024
#define FARTHEST_AHEAD (1 << 30)

static struct edit *edit_of(struct plan *plan, const struct subject_insn *insn)
{
    return &plan->edits[subject_index(plan->subject, insn)];
}

static const struct access *access_of(const struct plan *plan, const struct subject_insn *insn)
{
    return &plan->access_log->accesses[subject_index(plan->subject, insn)];
}

static bool are_flags_live(const struct subject *subject, uint32_t index)
{
    AUTO(slice_deinit) struct slice all = slice_of_nothing(subject);
    for (uint32_t i = 0; i < subject->insns.count; i++)
        slice_add(&all, i, NEED_ALL);
    slice_close(&all);
    return all.wanted[index] & SET_FLAGS;
}

// The load from which an access's one changing register is worked out, in a straight line and with
// no other changing input; or NULL.
static const struct subject_insn *find_index_load(const struct subject *subject,
                                                  const struct subject_insn *access)
{
    x86_reg_set index = access->address_inputs & subject->written;
    if (__builtin_popcountll(index) != 1)
        return NULL;
    for (const struct subject_insn *insn = access; insn > subject->insns.items;) {
        insn--;
        if (insn->insn.flow != X86_FLOW_NEXT || insn->next == X86_NONE)
            return NULL;
        if (!(insn->outputs & index))
            continue;
        if ((insn->outputs & ~SET_FLAGS) != index)
            return NULL;
        if (insn->memory)
            return x86_is_integer_copy(&insn->insn) && !(insn->inputs & index) ? insn : NULL;
        if (insn->inputs & subject->written & ~index)
            return NULL;
    }
    return NULL;
}

static bool prefetch_through_index(struct plan *plan, const struct access_group *group)
{
    const struct subject *subject = plan->subject;
    const struct subject_insn *load =
        find_index_load(subject, &subject->insns.items[group->leader]);
    if (!load || are_flags_live(subject, subject_index(subject, load)))
        return false;
    const struct access *indices = access_of(plan, load);
    if (!indices->group || indices->stride == ACCESS_LOG_UNKNOWN ||
        llabs(indices->stride) > LINE_BYTES)
        return false;
    edit_of(plan, load)->ahead = AHEAD_ITERATIONS * indices->stride;
    edit_of(plan, load)->indexed = group->leader;
    return true;
}

bool plan_prefetch(struct plan *plan, const struct access_group *group)
{
    int64_t stride = group->row.stride;
    if (stride == ACCESS_LOG_UNKNOWN)
        return prefetch_through_index(plan, group);
    if (llabs(stride) > FARTHEST_AHEAD / AHEAD_ITERATIONS)
        return false;
    int64_t covered = INT64_MIN;
    vec_foreach (insn, &plan->subject->insns) {
        const struct access *access = access_of(plan, insn);
        struct edit *edit = edit_of(plan, insn);
        if (access->group != group->row.number || access->offset / LINE_BYTES == covered)
            continue;
        covered = access->offset / LINE_BYTES;
        if (!edit->indexed)
            edit->ahead = stride * MAX(AHEAD_ITERATIONS, AHEAD_BYTES / llabs(stride));
    }
    return true;
}

static const struct subject_insn *earlier_twin(const struct plan *plan,
                                               const struct subject_insn *insn)
{
    const struct access *access = access_of(plan, insn);
    for (const struct subject_insn *other = plan->subject->insns.items; other < insn; other++) {
        if (access_of(plan, other)->group == access->group &&
            access_of(plan, other)->offset == access->offset &&
            access_size(other) == access_size(insn))
            return other;
    }
    return NULL;
}

// Lays the group's accesses side by side, each aligned, and gives the size of the whole.
static int64_t pack_members(struct plan *plan, uint32_t group)
{
    int64_t end = 0;
    int64_t widest = 1;
    vec_foreach (insn, &plan->subject->insns) {
        if (access_of(plan, insn)->group != group)
            continue;
        const struct subject_insn *twin = earlier_twin(plan, insn);
        struct edit *edit = edit_of(plan, insn);
        int64_t size = access_size(insn);
        edit->destination = AT_WALK;
        edit->offset = twin ? edit_of(plan, twin)->offset : roundup(end, size);
        end = MAX(end, edit->offset + size);
        widest = MAX(widest, size);
    }
    return roundup(end, widest);
}

// The memory that the group would cover once its accesses are `step` apart.
static uint64_t new_range(const struct run_access_group *group, int64_t step, bool is_packed)
{
    int64_t stride = llabs(group->stride);
    int64_t fetched = MIN(stride, roundup(step, LINE_BYTES));
    if (group->footprint != RUN_UNKNOWN)
        return (uint64_t)(is_packed ? group->footprint / fetched * step : group->footprint);
    return (uint64_t)(is_packed ? group->span / stride * step : group->span);
}

bool plan_walk(struct plan *plan, const struct access_group *group, bool is_packed)
{
    if (plan->walk_count == MOST_WALKS || !(plan->spare & X86_ALL_GPRS))
        return false;
    int64_t step = pack_members(plan, group->row.number);
    plan->walks[plan->walk_count++] = (struct walk){
        .group = group->row.number,
        .cursor = take_general_register(&plan->spare),
        .step = step,
        .low = group->low / LINE_BYTES * LINE_BYTES,
        .range = new_range(&group->row, step, is_packed),
        .overrun = (uint64_t)((group->row.span / llabs(group->row.stride) + 2) * step),
    };
    return true;
}
