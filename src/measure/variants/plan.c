#include "measure/variants/plan.h"

#include "measure/variants/slice.h"

// A branch that was reached less often than this is not known to go only one way.
#define LEAST_ARRIVALS 200

static bool alters_result(const struct edit *edit)
{
    return edit->form != FORM_WHOLE || edit->destination != AT_REAL || edit->multiplies;
}

static bool uses_real_address(const struct subject_insn *insn, const struct edit *edit)
{
    if (!insn->memory)
        return false;
    if (edit->form == FORM_DROPPED || edit->form == FORM_NO_ACCESS)
        return edit->ahead;
    return edit->ahead || (edit->destination != AT_SLOT && edit->destination != AT_WALK);
}

// Whether wrong inputs could make it fault: an integer division, or an access under a mask.
static bool is_fragile(const struct subject_insn *insn, const struct edit *edit)
{
    if (edit->form == FORM_DROPPED)
        return false;
    if (insn->traits.operation == X86_OP_DIVIDE && !insn->traits.is_float)
        return !edit->multiplies;
    bool is_masked = insn->insn.info.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED ||
                     strstr(ZydisMnemonicGetString(insn->insn.info.mnemonic), "maskmov");
    return uses_real_address(insn, edit) && (is_masked || insn->traits.is_gather);
}

static void add_what_remains(const struct plan *plan, struct slice *slice)
{
    vec_foreach (insn, &plan->subject->insns) {
        uint32_t index = subject_index(plan->subject, insn);
        if (is_fragile(insn, &plan->edits[index]))
            slice_add(slice, index, NEED_ALL);
        else if (uses_real_address(insn, &plan->edits[index]))
            slice_add(slice, index, NEED_ADDRESS);
    }
    slice_close(slice);
}

static void undo(struct edit *edit)
{
    *edit = (struct edit){ .ahead = edit->ahead, .indexed = edit->indexed };
}

// Moving some of a group's accesses is pointless while others still fetch its lines.
static void undo_moves(struct plan *plan, uint32_t group)
{
    for (size_t i = 0; group && i < plan->subject->insns.count; i++) {
        if (plan->access_log->accesses[i].group == group)
            plan->edits[i].destination = AT_REAL;
    }
}

static bool undo_needed(struct plan *plan, const struct slice *slice)
{
    bool has_undone = false;
    for (size_t i = 0; i < plan->subject->insns.count; i++) {
        struct edit *edit = &plan->edits[i];
        if (slice->needs[i] != NEED_ALL || !alters_result(edit))
            continue;
        if (edit->destination != AT_REAL)
            undo_moves(plan, plan->access_log->accesses[i].group);
        undo(edit);
        has_undone = true;
    }
    return has_undone;
}

static bool depends_on_data(const struct access_log *access_log, uint32_t branch)
{
    AUTO(slice_deinit) struct slice slice = slice_of_nothing(access_log->subject);
    slice_add(&slice, branch, NEED_ALL);
    slice_close(&slice);
    vec_foreach (insn, &access_log->subject->insns) {
        uint32_t index = subject_index(access_log->subject, insn);
        if (slice.needs[index] == NEED_ALL &&
            (access_log->accesses[index].group || insn->traits.is_float))
            return true;
    }
    return false;
}

static bool is_exit(const struct subject_insn *branch)
{
    return branch->next == X86_NONE || branch->taken == X86_NONE;
}

static enum form settled_form(const struct access *branch)
{
    if (branch->arrivals < LEAST_ARRIVALS)
        return FORM_WHOLE;
    if (!branch->falls)
        return FORM_ALWAYS_TAKEN;
    return branch->falls >= branch->arrivals ? FORM_DROPPED : FORM_WHOLE;
}

// Leaves in `forms` how each one-way branch on data can be fixed, such that the loop still ends.
static void find_settled_branches(const struct access_log *access_log, enum form *forms)
{
    bool has_true_exit = false;
    vec_foreach (insn, &access_log->subject->insns) {
        uint32_t index = subject_index(access_log->subject, insn);
        if (insn->insn.flow != X86_FLOW_BRANCH || insn->leaves)
            continue;
        forms[index] = settled_form(&access_log->accesses[index]);
        if (forms[index] && !depends_on_data(access_log, index))
            forms[index] = FORM_WHOLE;
        has_true_exit |= is_exit(insn) && !forms[index] && access_log->accesses[index].arrivals;
    }
    vec_foreach (insn, &access_log->subject->insns) {
        if (!has_true_exit && is_exit(insn))
            forms[subject_index(access_log->subject, insn)] = FORM_WHOLE;
    }
}

static bool is_in_the_way(const struct plan *plan, const enum form *settled)
{
    AUTO(slice_deinit) struct slice slice = slice_of_nothing(plan->subject);
    for (uint32_t i = 0; i < plan->subject->insns.count; i++)
        slice_add(&slice, i, settled[i] ? NEED_ALL : NEED_NONE);
    slice_close(&slice);
    for (size_t i = 0; i < plan->subject->insns.count; i++) {
        if (slice.needs[i] == NEED_ALL && alters_result(&plan->edits[i]))
            return true;
    }
    return plan->cleared & slice.wanted[plan->subject->header];
}

static void fix_settled_branches(struct plan *plan, struct slice *control)
{
    AUTO_FREE enum form *settled = new_array(enum form, plan->subject->insns.count);
    find_settled_branches(plan->access_log, settled);
    if (!is_in_the_way(plan, settled))
        return;
    vec_foreach (insn, &plan->subject->insns) {
        uint32_t index = subject_index(plan->subject, insn);
        if (settled[index]) {
            control->needs[index] = NEED_NONE;
            plan->edits[index].form = settled[index];
        }
    }
}

static void keep_control(struct plan *plan)
{
    AUTO(slice_deinit) struct slice slice = slice_of_control(plan->subject);
    fix_settled_branches(plan, &slice);
    do
        add_what_remains(plan, &slice);
    while (undo_needed(plan, &slice));
    plan->cleared &= ~slice.wanted[plan->subject->header];
}

// How many of the things that a change is about it has altered.
static size_t count_alterations(const struct plan *plan, enum change change)
{
    size_t count = (size_t)__builtin_popcountll(plan->cleared);
    vec_foreach (insn, &plan->subject->insns) {
        uint32_t index = subject_index(plan->subject, insn);
        const struct edit *edit = &plan->edits[index];
        // The loads of counters and bounds are no loss to a change that is about the data's.
        bool is_data = plan->access_log->accesses[index].group || !insn->memory;
        if (insn->insn.flow == X86_FLOW_NEXT)
            count += (alters_result(edit) || edit->ahead) && (is_data || change != CHANGE_FP);
    }
    return count;
}

static struct plan unchanged(const struct access_log *access_log)
{
    const struct subject *subject = access_log->subject;
    struct plan plan = {
        .subject = subject,
        .access_log = access_log,
        .edits = new_array(struct edit, subject->insns.count),
        .spare = subject->spare,
    };
    if (!subject->counter)
        plan.counter = take_general_register(&plan.spare);
    return plan;
}

// Tries the change by itself, to see how much of it can be made.
static unsigned judge_change(const struct access_log *access_log, enum change change,
                             unsigned group)
{
    AUTO(plan_deinit) struct plan plan = unchanged(access_log);
    bool is_whole = plan_apply(&plan, change, group);
    size_t wished = count_alterations(&plan, change);
    keep_control(&plan);
    size_t granted = count_alterations(&plan, change);

    // These are defined as whatever loop control leaves of them.
    if (change == CHANGE_LS && !granted)
        return judge_change(access_log, CHANGE_CTRL, 0);
    if (change == CHANGE_CTRL || change == CHANGE_LS)
        return granted ? (is_whole ? PLAN_WHOLE : PLAN_PARTIAL) : PLAN_BLOCKED;
    if (change == CHANGE_NO_RECUR)
        return granted ? PLAN_WHOLE : PLAN_EMPTY;
    if (!granted)
        return wished || !is_whole ? PLAN_BLOCKED : PLAN_EMPTY;
    return granted < wished || !is_whole ? PLAN_PARTIAL : PLAN_WHOLE;
}

static int64_t take_slot(int64_t *end, unsigned size)
{
    int64_t alignment = size > 8 ? MIN(LINE_BYTES, roundup((int64_t)size, 16)) : 8;
    int64_t slot = roundup(*end, alignment);
    if (slot + size > SLOT_BYTES)
        slot = 0;
    *end = slot + size;
    return slot;
}

static void assign_slots(struct plan *plan)
{
    int64_t end = 0;
    bool needs_temporary = false;
    vec_foreach (insn, &plan->subject->insns) {
        struct edit *edit = &plan->edits[subject_index(plan->subject, insn)];
        needs_temporary |= edit->form == FORM_STORE_AS_LOAD;
        if (edit->destination != AT_SLOT && edit->destination != AT_NO_RETURN)
            continue;
        edit->offset = edit->store_offset = take_slot(&end, access_size(insn));
        if (insn->traits.load_bytes && insn->traits.store_bytes) {
            edit->store_offset = take_slot(&end, access_size(insn));
            needs_temporary = true;
        }
    }
    if (needs_temporary)
        plan->temporary = take_general_register(&plan->spare);
    if (end)
        plan->slot_base = take_general_register(&plan->spare);
}

static bool is_walked(const struct plan *plan, uint32_t group)
{
    return plan->edits[plan->access_log->groups.items[group - 1].leader].destination == AT_WALK;
}

static void drop_idle_walks(struct plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->walk_count; i++) {
        if (is_walked(plan, plan->walks[i].group))
            plan->walks[kept++] = plan->walks[i];
    }
    plan->walk_count = kept;
}

struct plan plan_make(const struct access_log *access_log, struct recipe recipe)
{
    struct plan plan = unchanged(access_log);
    for (unsigned change = 0; change < CHANGE_COUNT; change++) {
        if (!(recipe.changes & CODE_CHANGES & 1U << change))
            continue;
        unsigned outcome = judge_change(access_log, change, recipe.group);
        plan.outcome = MAX(plan.outcome, outcome);
        plan_apply(&plan, change, recipe.group);
    }
    keep_control(&plan);
    drop_idle_walks(&plan);
    assign_slots(&plan);
    return plan;
}

void plan_deinit(struct plan *plan)
{
    free(take(&plan->edits));
}

bool plan_scribbles(const struct plan *plan)
{
    vec_foreach (insn, &plan->subject->insns) {
        const struct edit *edit = &plan->edits[subject_index(plan->subject, insn)];
        if (edit->destination == AT_WALK && insn->traits.store_bytes)
            return true;
    }
    return false;
}
