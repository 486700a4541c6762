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
struct scc {
    enum combiner combiner;
    bool is_cycle;
    bool is_watched; // something outside takes its values
    bool takes_data;
};

struct mark {
    uint32_t order; // from 1
    uint32_t lowest;
    uint32_t scc; // the place of its root; X86_NONE until it is known
};

struct scc_finder {
    const struct model_insn *insns;
    struct mark *marks;
    struct u32_vec unplaced;
    uint32_t clock;
};

// Tarjan's algorithm.
static void find_sccs(struct scc_finder *finder, uint32_t place)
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
            find_sccs(finder, input->producer);
        if (other->scc == X86_NONE)
            mark->lowest = MIN(mark->lowest, other->lowest);
    }
    while (mark->lowest == mark->order && mark->scc == X86_NONE)
        finder->marks[vec_pop(&finder->unplaced)].scc = place;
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

static void join(struct scc *scc, enum combiner combiner)
{
    scc->is_cycle = true;
    if (scc->combiner == COMBINER_COPY)
        scc->combiner = combiner;
    else if (combiner != COMBINER_COPY && combiner != scc->combiner)
        scc->combiner = COMBINER_NONE;
}

// Keeping a sum in memory up to date is not looking at it.
static bool only_saves(const struct model_insn *insn)
{
    return insn->traits.store_bytes && insn->walk == MODEL_WALK_FIXED;
}

static void describe(const struct draft *draft, uint32_t place, const struct mark *marks,
                     struct scc *sccs)
{
    const struct model_insn *insn = &draft->path->insns.items[place];
    struct scc *scc = &sccs[marks[place].scc];
    unsigned inner_inputs = 0;
    scc->takes_data |= insn->traits.load_bytes && insn->walk != MODEL_WALK_FIXED;
    model_foreach_input (input, insn) {
        struct scc *source = &sccs[marks[input->producer].scc];
        if (input->is_false)
            continue;
        if (source == scc) {
            join(scc, combiner_of(insn, &draft->insns[place].insn, input));
            inner_inputs++;
        } else {
            source->is_watched |= !only_saves(insn);
            scc->takes_data = true;
        }
    }
    if (inner_inputs > 1 && scc->combiner != COMBINER_EXTREME)
        scc->combiner = COMBINER_NONE;
}

static enum model_role role_in(const struct scc *scc, const struct model_insn *insn)
{
    bool is_vector_of_counters = scc->combiner <= COMBINER_ADD && !scc->takes_data &&
                                 insn->traits.is_packed && scc->is_watched;
    if (!scc->is_cycle || is_vector_of_counters)
        return MODEL_ROLE_WORK;
    return scc->combiner == COMBINER_NONE || scc->is_watched ? MODEL_ROLE_RECURRENCE
                                                             : MODEL_ROLE_REDUCTION;
}

void draft_find_carried_roles(struct draft *draft)
{
    const struct model_insn_vec *insns = &draft->path->insns;
    AUTO_FREE struct mark *marks = new_array(struct mark, insns->count);
    AUTO_FREE struct scc *sccs = new_array(struct scc, insns->count);
    struct scc_finder finder = { .insns = insns->items, .marks = marks };
    for (uint32_t i = 0; i < insns->count; i++) {
        if (!marks[i].order)
            find_sccs(&finder, i);
    }
    vec_deinit(&finder.unplaced);

    for (uint32_t i = 0; i < insns->count; i++)
        describe(draft, i, marks, sccs);
    for (uint32_t i = 0; i < insns->count; i++) {
        if (insns->items[i].role != MODEL_ROLE_CONTROL)
            insns->items[i].role = role_in(&sccs[marks[i].scc], &insns->items[i]);
    }
}
