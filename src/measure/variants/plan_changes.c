// What each change wishes for, before the loop's control has had its say.
#include "base/text.h"
#include "measure/variants/plan.h"
#include "measure/variants/slice.h"

// A table of this size stays in the L1 of any processor, if it is in constant use.
#define SMALL_TABLE (8 * 1024)

// Gives false if the instruction is one that the change is about, but must stay as it is.
typedef bool insn_change(struct plan *plan, const struct subject_insn *insn, struct edit *edit);

static const struct access *access_of(const struct plan *plan, const struct subject_insn *insn)
{
    return &plan->access_log->accesses[subject_index(plan->subject, insn)];
}

static bool is_plain_move(const struct subject_insn *insn)
{
    return insn->traits.operation == X86_OP_MOVE;
}

// The x87 stack must stay balanced, so its instructions go all together or not at all.
static bool reshape(const struct subject_insn *insn, struct edit *edit, enum form form)
{
    if (insn->traits.is_x87)
        return false;
    edit->form = form;
    return true;
}

static bool keep_control(UNUSED struct plan *plan, UNUSED const struct subject_insn *insn,
                         struct edit *edit)
{
    edit->form = FORM_DROPPED;
    return true;
}

static bool keep_accesses(UNUSED struct plan *plan, const struct subject_insn *insn,
                          struct edit *edit)
{
    if (!insn->memory)
        return reshape(insn, edit, FORM_DROPPED);
    if (is_plain_move(insn) || insn->traits.store_bytes)
        return true;
    return reshape(insn, edit, FORM_ACCESS_ONLY);
}

static bool drop_access(UNUSED struct plan *plan, const struct subject_insn *insn,
                        struct edit *edit)
{
    if (!insn->memory)
        return true;
    bool has_operand = insn->traits.load_bytes && !insn->traits.store_bytes;
    return reshape(insn, edit,
                   has_operand && !insn->traits.is_gather ? FORM_NO_ACCESS : FORM_DROPPED);
}

static bool drop_moving_access(struct plan *plan, const struct subject_insn *insn,
                               struct edit *edit)
{
    return !access_of(plan, insn)->group || drop_access(plan, insn, edit);
}

// Moving a chase also cuts its chain, which for data that are in L1 already is the whole gain.
static bool chases_within_l1(const struct plan *plan, uint32_t number)
{
    const struct run_access_group *group = &plan->access_log->groups.items[number - 1].row;
    return text_equal(group->pattern, RUN_PATTERN_CHASE) && group->span <= SMALL_TABLE;
}

static bool keep_in_l1(struct plan *plan, const struct subject_insn *insn, struct edit *edit)
{
    uint32_t group = access_of(plan, insn)->group;
    if (group && !chases_within_l1(plan, group))
        edit->destination = AT_SLOT;
    return !insn->traits.is_gather;
}

static bool align(struct plan *plan, const struct subject_insn *insn, struct edit *edit)
{
    const struct access *access = access_of(plan, insn);
    if (!access->group || !access->splits)
        return true;
    if (access->misalignment < 0)
        return false;
    edit->destination = AT_ALIGNED;
    edit->offset = -access->misalignment;
    return true;
}

static bool multiply(UNUSED struct plan *plan, const struct subject_insn *insn, struct edit *edit)
{
    edit->multiplies =
        insn->traits.operation == X86_OP_DIVIDE || insn->traits.operation == X86_OP_SQRT;
    return true;
}

static bool break_memory_chain(struct plan *plan, const struct subject_insn *store,
                               struct edit *edit)
{
    if (!store->stays)
        return true;
    for (const struct subject_insn *load = plan->subject->insns.items; load <= store; load++) {
        if (slice_store_feeds(plan->subject, store, load))
            edit->destination = AT_NO_RETURN;
    }
    return true;
}

static bool drop_store(UNUSED struct plan *plan, const struct subject_insn *insn, struct edit *edit)
{
    if (!insn->traits.store_bytes)
        return true;
    return reshape(insn, edit, insn->traits.load_bytes ? FORM_STORE_AS_LOAD : FORM_DROPPED);
}

static bool load_for_store(UNUSED struct plan *plan, const struct subject_insn *insn,
                           struct edit *edit)
{
    if (!insn->traits.store_bytes)
        return true;
    return !insn->traits.is_gather && reshape(insn, edit, FORM_STORE_AS_LOAD);
}

static insn_change *const insn_changes[CHANGE_COUNT] = {
    [CHANGE_CTRL] = keep_control,       [CHANGE_LS] = keep_accesses,
    [CHANGE_FP] = drop_access,          [CHANGE_DL1] = keep_in_l1,
    [CHANGE_DROP] = drop_moving_access, [CHANGE_ALIGNED] = align,
    [CHANGE_NO_DIV] = multiply,         [CHANGE_NO_RECUR] = break_memory_chain,
    [CHANGE_NO_STORES] = drop_store,    [CHANGE_S2L] = load_for_store,
};

static bool apply_to_insns(struct plan *plan, enum change change, unsigned group)
{
    bool is_by_group = change == CHANGE_DL1 || change == CHANGE_DROP || change == CHANGE_ALIGNED;
    bool is_whole = true;
    vec_foreach (insn, &plan->subject->insns) {
        if (insn->insn.flow != X86_FLOW_NEXT || insn->leaves || insn->is_pinned)
            continue;
        if (is_by_group && group && access_of(plan, insn)->group != group)
            continue;
        is_whole &=
            insn_changes[change](plan, insn, &plan->edits[subject_index(plan->subject, insn)]);
    }
    return is_whole;
}

static bool leaves_gaps(const struct run_access_group *group)
{
    return group->stride != ACCESS_LOG_UNKNOWN && llabs(group->stride) >= 2 * (int64_t)group->bytes;
}

static bool apply_to_groups(struct plan *plan, enum change change, unsigned only)
{
    bool is_whole = true;
    vec_foreach (group, &plan->access_log->groups) {
        if (only && group->row.number != only)
            continue;
        if (change == CHANGE_PREFETCH)
            is_whole &= plan_prefetch(plan, group);
        else if (leaves_gaps(&group->row))
            is_whole &= plan_walk(plan, group, change == CHANGE_PACKED);
    }
    return is_whole;
}

bool plan_apply(struct plan *plan, enum change change, unsigned group)
{
    if (change == CHANGE_NO_RECUR)
        plan->cleared = plan->subject->carried;
    return insn_changes[change] ? apply_to_insns(plan, change, group)
                                : apply_to_groups(plan, change, group);
}
