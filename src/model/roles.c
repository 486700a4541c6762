// Finds the values that go round the loop, and tells reductions from recurrences. A reduction only
// gathers terms with one associative operation, and nothing else looks at it on the way.
#include "base/text.h"
#include "model/draft.h"

enum combiner {
    COMBINER_COPY,
    COMBINER_ADD,
    COMBINER_MULTIPLY,
    COMBINER_EXTREME,
    COMBINER_AND,
    COMBINER_OR,
    COMBINER_XOR,
    COMBINER_NONE,
};

// A strongly connected component of the true dependencies.
struct knot {
    enum combiner combiner;
    bool is_cycle;
    bool is_watched; // something outside takes its values
    bool takes_data;
};

struct mark {
    uint32_t order; // from 1
    uint32_t lowest;
    uint32_t knot; // the place of its root; X86_NONE until it is known
};

struct knot_finder {
    const struct model_insn *insns;
    struct mark *marks;
    struct u32_vec unplaced;
    uint32_t clock;
};

// Tarjan's algorithm.
static void find_knots(struct knot_finder *finder, uint32_t place)
{
    struct mark *mark = &finder->marks[place];
    finder->clock++;
    *mark = (struct mark){ finder->clock, finder->clock, X86_NONE };
    vec_push(&finder->unplaced, place);
    model_foreach_input (input, &finder->insns[place]) {
        const struct mark *other = &finder->marks[input->producer];
        if (input->is_false)
            continue;
        if (!other->order)
            find_knots(finder, input->producer);
        if (other->knot == X86_NONE)
            mark->lowest = MIN(mark->lowest, other->lowest);
    }
    while (mark->lowest == mark->order && mark->knot == X86_NONE)
        finder->marks[vec_pop(&finder->unplaced)].knot = place;
}

// The digits of an FMA's name say which operands are multiplied, and last which is added.
static bool is_addend(const struct x86_insn *insn, unsigned operand)
{
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    unsigned last = insn->info.operand_count_visible - 1U;
    if (strstr(name, "231"))
        return operand == 0;
    return operand == (strstr(name, "132") ? last - 1 : last);
}

static enum combiner bitwise_combiner(const char *name)
{
    name += name[0] == 'v';
    name += name[0] == 'p';
    if (text_starts_with(name, "xor"))
        return COMBINER_XOR;
    if (text_starts_with(name, "or"))
        return COMBINER_OR;
    return text_starts_with(name, "and") && name[3] != 'n' ? COMBINER_AND : COMBINER_NONE;
}

// What the instruction does to the value that comes in by `input`.
static enum combiner combiner_of(const struct model_insn *insn, const struct x86_insn *decoded,
                                 const struct model_input *input)
{
    const char *name = ZydisMnemonicGetString(insn->mnemonic);
    if (input->kind == MODEL_INPUT_ADDRESS ||
        (input->kind == MODEL_INPUT_STORED && insn->walk != MODEL_WALK_FIXED))
        return COMBINER_NONE;
    if (text_starts_with(name, "cmov"))
        return COMBINER_EXTREME;
    if (insn->mnemonic == ZYDIS_MNEMONIC_LEA)
        return decoded->operands[1].mem.scale > 1 ? COMBINER_NONE : COMBINER_ADD;
    switch (insn->traits.operation) {
    case X86_OP_MOVE:
        return COMBINER_COPY;
    case X86_OP_ADD:
        return COMBINER_ADD;
    case X86_OP_FMA:
        return is_addend(decoded, input->operand) ? COMBINER_ADD : COMBINER_NONE;
    case X86_OP_MULTIPLY:
        return COMBINER_MULTIPLY;
    case X86_OP_COMPARE:
        return COMBINER_EXTREME;
    default:
        return bitwise_combiner(name);
    }
}

static void join(struct knot *knot, enum combiner combiner)
{
    knot->is_cycle = true;
    if (knot->combiner == COMBINER_COPY)
        knot->combiner = combiner;
    else if (combiner != COMBINER_COPY && combiner != knot->combiner)
        knot->combiner = COMBINER_NONE;
}

// Keeping a sum in memory up to date is not looking at it.
static bool only_saves(const struct model_insn *insn)
{
    return insn->traits.store_bytes && insn->walk == MODEL_WALK_FIXED;
}

static void describe(const struct draft *draft, uint32_t place, const struct mark *marks,
                     struct knot *knots)
{
    const struct model_insn *insn = &draft->path->insns.items[place];
    struct knot *knot = &knots[marks[place].knot];
    unsigned inner_inputs = 0;
    knot->takes_data |= insn->traits.load_bytes && insn->walk != MODEL_WALK_FIXED;
    model_foreach_input (input, insn) {
        struct knot *source = &knots[marks[input->producer].knot];
        if (input->is_false)
            continue;
        if (source == knot) {
            join(knot, combiner_of(insn, &draft->insns[place].insn, input));
            inner_inputs++;
        } else {
            source->is_watched |= !only_saves(insn);
            knot->takes_data = true;
        }
    }
    if (inner_inputs > 1 && knot->combiner != COMBINER_EXTREME)
        knot->combiner = COMBINER_NONE;
}

static enum model_role role_in(const struct knot *knot, const struct model_insn *insn)
{
    bool is_vector_of_counters = knot->combiner <= COMBINER_ADD && !knot->takes_data &&
                                 insn->traits.is_packed && knot->is_watched;
    if (!knot->is_cycle || is_vector_of_counters)
        return MODEL_ROLE_WORK;
    return knot->combiner == COMBINER_NONE || knot->is_watched ? MODEL_ROLE_RECURRENCE
                                                               : MODEL_ROLE_REDUCTION;
}

void draft_find_carried_roles(struct draft *draft)
{
    const struct model_insn_vec *insns = &draft->path->insns;
    AUTO_FREE struct mark *marks = new_array(struct mark, insns->count);
    AUTO_FREE struct knot *knots = new_array(struct knot, insns->count);
    struct knot_finder finder = { .insns = insns->items, .marks = marks };
    for (uint32_t i = 0; i < insns->count; i++) {
        if (!marks[i].order)
            find_knots(&finder, i);
    }
    vec_deinit(&finder.unplaced);

    for (uint32_t i = 0; i < insns->count; i++)
        describe(draft, i, marks, knots);
    for (uint32_t i = 0; i < insns->count; i++) {
        if (insns->items[i].role != MODEL_ROLE_CONTROL)
            insns->items[i].role = role_in(&knots[marks[i].knot], &insns->items[i]);
    }
}
