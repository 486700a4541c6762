#include "model/rewrite.h"

#include "base/text.h"
#include "model/draft.h"

#define LEAST_VECTOR_BYTES 16U
#define ANY_VECTORS (MODEL_VECTORIZED | MODEL_VECTOR_ARITHMETIC)

enum fusion {
    FUSION_NONE,
    FUSION_MULTIPLY, // disappears into an add
    FUSION_ADD,      // becomes an FMA
};

struct rewriter {
    const struct model_path *path;
    unsigned changes;
    const struct core_costs *core;
    enum fusion *fusions;
    unsigned vector_bytes;
    double lanes; // how many times wider the vectors become
};

static bool is_float_operation(const struct model_insn *insn, enum x86_operation operation)
{
    return insn->traits.is_float && !insn->traits.is_x87 && insn->traits.operation == operation;
}

// A multiply fuses with an add that alone takes its result.
static bool find_fusions(struct rewriter *rewriter)
{
    const struct model_insn_vec *insns = &rewriter->path->insns;
    AUTO_FREE uint32_t *takers = new_array(uint32_t, insns->count);
    vec_foreach (insn, insns) {
        model_foreach_input (input, insn)
            takers[input->producer] += !input->is_false;
    }
    bool has_any = false;
    for (size_t i = 0; i < insns->count; i++) {
        model_foreach_input (input, &insns->items[i]) {
            if (!is_float_operation(&insns->items[i], X86_OP_ADD) || rewriter->fusions[i] ||
                !is_float_operation(&insns->items[input->producer], X86_OP_MULTIPLY) ||
                input->is_false || input->distance || takers[input->producer] != 1)
                continue;
            rewriter->fusions[i] = FUSION_ADD;
            rewriter->fusions[input->producer] = FUSION_MULTIPLY;
            has_any = true;
        }
    }
    return has_any;
}

// A constant that one iteration leaves for the next, like a carry, is a branch's outcome. No chain
// of instructions shows that it depends on the data.
static bool takes_a_decision(const struct model_path *path, const struct model_insn *insn)
{
    model_foreach_input (input, insn) {
        const struct model_insn *producer = &path->insns.items[input->producer];
        if (input->distance && !input->is_false && !producer->input_count &&
            !producer->traits.load_bytes && !producer->traits.is_call && path->mix.data_branches)
            return true;
    }
    return false;
}

bool model_carries_a_decision(const struct model_path *path)
{
    vec_foreach (insn, &path->insns) {
        if (takes_a_decision(path, insn))
            return true;
    }
    return false;
}

static const char *obstacle_in(const struct model_path *path, const struct model_insn *insn,
                               unsigned changes)
{
    if (insn->traits.is_call)
        return "the loop calls a function";
    if (text_starts_with(insn->form.name, "lock ") ||
        (insn->mnemonic == ZYDIS_MNEMONIC_XCHG && insn->walk))
        return "the loop updates memory atomically";
    if (insn->traits.is_x87)
        return "the loop uses x87 arithmetic";
    if ((insn->role == MODEL_ROLE_RECURRENCE || takes_a_decision(path, insn)) &&
        !(changes & MODEL_NO_CHAIN))
        return "each iteration needs a result of the one before";
    bool may_leave = insn->is_exit && !(changes & MODEL_LATE_EXIT);
    if (insn->role != MODEL_ROLE_CONTROL && !insn->is_check &&
        (may_leave || insn->flow == X86_FLOW_INDIRECT_JUMP))
        return "the data decide where the loop goes";
    if (insn->traits.store_bytes && insn->walk == MODEL_WALK_IRREGULAR)
        return "the loop stores to places that may coincide";
    return NULL;
}

const char *model_vector_obstacle(const struct model_path *path)
{
    const char *obstacle = NULL;
    vec_foreach (insn, &path->insns)
        obstacle = obstacle ?: obstacle_in(path, insn, 0);
    return obstacle;
}

// Languages promote narrow integers to 32 bits, and vectorisers narrow them again as far as sums
// and products allow.
static unsigned needed_width(const struct model_path *path, const struct model_insn *insn)
{
    unsigned width = insn->traits.vector_bytes;
    if (insn->uses_vectors || width != sizeof(uint32_t) || !path->mix.vector_stores.count)
        return width;
    unsigned data = 0;
    vec_foreach (other, &path->insns)
        data = MAX(data, other->walk > MODEL_WALK_FIXED ? model_access_bytes(other) : 0);
    return MIN(width, MAX(data, sizeof(uint16_t)));
}

static const char *widen(struct rewriter *rewriter)
{
    unsigned widest = 0;
    vec_foreach (insn, &rewriter->path->insns) {
        const char *obstacle = obstacle_in(rewriter->path, insn, rewriter->changes);
        if (obstacle)
            return obstacle;
        if (model_insn_shows_width(insn))
            widest = MAX(widest, needed_width(rewriter->path, insn));
    }
    if (!widest)
        return "the loop only counts";
    rewriter->lanes = (double)rewriter->vector_bytes / widest;
    return rewriter->lanes > 1 ? NULL : "the loop already uses the widest vectors";
}

static bool is_double(const struct model_insn *insn)
{
    return insn->traits.is_float && insn->traits.element_bytes == 8;
}

static bool loses_divider(const struct model_insn *insn, unsigned changes)
{
    enum x86_operation operation = insn->traits.operation;
    if (changes & MODEL_NO_DIVIDER)
        return operation == X86_OP_DIVIDE || operation == X86_OP_SQRT;
    return changes & MODEL_RECIPROCALS && insn->has_fixed_divisor;
}

static enum stand_in_kind integer_kind(const struct model_insn *insn)
{
    const char *name = ZydisMnemonicGetString(insn->mnemonic);
    if (insn->traits.operation == X86_OP_MULTIPLY)
        return STAND_IN_INTEGER_MULTIPLY;
    static const char *const shifts[] = { "shl", "shr", "sar", "rol", "ror", "psl", "psr" };
    array_foreach (shift, shifts) {
        if (strstr(name, *shift))
            return STAND_IN_INTEGER_SHIFT;
    }
    return STAND_IN_INTEGER_ADD;
}

// The vector instruction that does the same work, apart from any load or store.
static enum stand_in_kind vector_kind(const struct model_insn *insn)
{
    static const enum stand_in_kind kinds[] = {
        [X86_OP_OTHER] = STAND_IN_LOGIC,       [X86_OP_ADD] = STAND_IN_ADD,
        [X86_OP_MULTIPLY] = STAND_IN_MULTIPLY, [X86_OP_FMA] = STAND_IN_FMA,
        [X86_OP_DIVIDE] = STAND_IN_DIVIDE,     [X86_OP_SQRT] = STAND_IN_ROOT,
        [X86_OP_CONVERT] = STAND_IN_CONVERT,   [X86_OP_COMPARE] = STAND_IN_COMPARE,
        [X86_OP_SHUFFLE] = STAND_IN_SHUFFLE,
    };
    enum x86_operation operation = insn->traits.operation;
    if (strstr(insn->form.name, "same")) // vectors have no false dependency to break
        return STAND_IN_NOTHING;
    if (operation == X86_OP_MOVE && !strstr(insn->form.name, "cmov"))
        return insn->walk || insn->uses_vectors ? STAND_IN_NOTHING : STAND_IN_COPY;
    if (insn->traits.is_float || operation == X86_OP_CONVERT || operation == X86_OP_SHUFFLE)
        return kinds[operation];
    return integer_kind(insn);
}

static struct recipe_part *add_part(const struct rewriter *rewriter, struct recipe *recipe,
                                    enum stand_in_kind kind, unsigned bytes, double count)
{
    struct recipe_part *part = &recipe->parts[recipe->part_count];
    *part = (struct recipe_part){
        .stand_in = { kind, MAX(bytes, LEAST_VECTOR_BYTES),
                      .has_avx = rewriter->vector_bytes > LEAST_VECTOR_BYTES },
        .count = count,
    };
    recipe->part_count += kind != STAND_IN_NOTHING;
    return part;
}

// In a stencil, most loads are a few elements off the others.
static bool overlaps_neighbours(const struct model_path *path, const struct model_insn *insn)
{
    const struct model_stream *stream = &path->streams.items[insn->stream];
    return insn->walk == MODEL_WALK_UNIT && insn != &path->insns.items[stream->first_insn] &&
           stream->loads * insn->traits.load_bytes > stream->used_bytes;
}

// Data that do not lie side by side are moved an element at a time, and packed or unpacked.
static void add_accesses(const struct rewriter *rewriter, const struct model_insn *insn,
                         unsigned bytes, struct recipe *recipe)
{
    bool is_whole = rewriter->lanes <= 1 || insn->walk == MODEL_WALK_FIXED ||
                    (insn->walk == MODEL_WALK_UNIT && rewriter->changes & MODEL_VECTORIZED);
    double count = is_whole ? 1 : rewriter->lanes;
    unsigned width = is_whole ? bytes : insn->traits.vector_bytes;
    bool has_operation = recipe->part_count;
    if (insn->traits.load_bytes) {
        bool is_off =
            is_whole && bytes > LEAST_VECTOR_BYTES && overlaps_neighbours(rewriter->path, insn);
        add_part(rewriter, recipe, is_off ? STAND_IN_UNALIGNED_LOAD : STAND_IN_LOAD, width, count)
            ->is_folded = is_whole && has_operation;
    }
    if (insn->traits.store_bytes)
        add_part(rewriter, recipe, STAND_IN_STORE, width, count);
    if (!is_whole)
        add_part(rewriter, recipe, STAND_IN_SHUFFLE, LEAST_VECTOR_BYTES, count - 1);
}

// Dividing by a constant is a multiply and a shift; the remainder takes another, and a subtract.
static struct recipe integer_division(const struct rewriter *rewriter,
                                      const struct model_insn *insn)
{
    struct recipe recipe = { 0 };
    if (loses_divider(insn, rewriter->changes)) {
        add_part(rewriter, &recipe, STAND_IN_SCALAR_MULTIPLY, 0, 2 * rewriter->lanes);
        add_part(rewriter, &recipe, STAND_IN_SCALAR_ADD, 0, 2 * rewriter->lanes);
    } else {
        recipe.copies = rewriter->lanes;
    }
    if (rewriter->lanes > 1)
        add_part(rewriter, &recipe, STAND_IN_SHUFFLE, 0, 2 * rewriter->lanes);
    return recipe;
}

// With no instruction for it, a product of 64-bit lanes is put together from their halves.
static struct recipe long_multiplication(const struct rewriter *rewriter,
                                         const struct model_insn *insn)
{
    struct recipe recipe = { 0 };
    unsigned bytes = rewriter->vector_bytes;
    add_part(rewriter, &recipe, STAND_IN_INTEGER_MULTIPLY, bytes, 3);
    add_part(rewriter, &recipe, STAND_IN_INTEGER_SHIFT, bytes, 3);
    add_part(rewriter, &recipe, STAND_IN_INTEGER_ADD, bytes, 2);
    if (insn->walk)
        add_accesses(rewriter, insn, bytes, &recipe);
    return recipe;
}

static bool is_part_of_check(const struct model_insn *insn)
{
    return insn->is_check ||
           (insn->can_fuse && insn[1].is_check && insn->traits.operation == X86_OP_COMPARE);
}

// All that is left of the loop's control is one step and one branch.
static struct recipe optimized(const struct rewriter *rewriter, const struct model_insn *insn)
{
    struct recipe recipe = { 0 };
    bool is_copy = insn->traits.operation == X86_OP_MOVE && insn->walk <= MODEL_WALK_FIXED;
    if (insn->role != MODEL_ROLE_CONTROL) {
        recipe.copies = !is_copy && !is_part_of_check(insn);
    } else if (insn->is_exit && !insn->is_check) {
        recipe.copies = 1;
        add_part(rewriter, &recipe, STAND_IN_SCALAR_ADD, 0, 1);
    }
    return recipe;
}

static struct recipe recipe_for(const struct rewriter *rewriter, size_t place)
{
    const struct model_insn *insn = &rewriter->path->insns.items[place];
    unsigned changes = rewriter->changes;
    if (changes & MODEL_OPTIMIZED)
        return optimized(rewriter, insn);
    if (changes & ANY_VECTORS && is_part_of_check(insn))
        return (struct recipe){ 0 };
    if (changes & MODEL_NO_SPILLS && insn->is_spill && insn->traits.operation == X86_OP_MOVE)
        return (struct recipe){ 0 };
    if (insn->role == MODEL_ROLE_CONTROL)
        return (struct recipe){ .copies = 1 };
    if (insn->traits.operation == X86_OP_DIVIDE && !insn->traits.is_float)
        return integer_division(rewriter, insn);

    enum stand_in_kind kind = vector_kind(insn);
    if (kind == STAND_IN_INTEGER_MULTIPLY && insn->traits.element_bytes == sizeof(uint64_t) &&
        rewriter->lanes > 1)
        return long_multiplication(rewriter, insn);
    bool is_narrowed = changes & MODEL_SINGLE_PRECISION && is_double(insn) &&
                       (kind == STAND_IN_DIVIDE || kind == STAND_IN_ROOT);
    if (loses_divider(insn, changes))
        kind = STAND_IN_MULTIPLY;
    else if (rewriter->fusions[place])
        kind = rewriter->fusions[place] == FUSION_ADD ? STAND_IN_FMA : STAND_IN_NOTHING;
    else if (rewriter->lanes <= 1 && !is_narrowed)
        return (struct recipe){ .copies = 1 };

    struct recipe recipe = { 0 };
    unsigned bytes = rewriter->lanes > 1 ? rewriter->vector_bytes : insn->traits.vector_bytes;
    add_part(rewriter, &recipe, kind, bytes, 1)->stand_in.is_double =
        is_double(insn) && !is_narrowed;
    if (insn->walk)
        add_accesses(rewriter, insn, bytes, &recipe);
    return recipe;
}

// What a path has that the changes can act on.
struct opportunities {
    bool has_doubles;
    bool has_packed_doubles;
    bool has_divider;
    bool has_chain;
    bool has_spills;
    bool has_forwarding;
};

static struct opportunities find_opportunities(const struct model_path *path, unsigned changes)
{
    struct opportunities found = { 0 };
    vec_foreach (insn, &path->insns) {
        bool computes_doubles = is_double(insn) && x86_is_arithmetic(insn->traits.operation);
        found.has_doubles |= computes_doubles;
        found.has_packed_doubles |= computes_doubles && insn->traits.is_packed;
        found.has_divider |= loses_divider(insn, changes);
        found.has_spills |= insn->is_spill;
        model_foreach_input (input, insn) {
            found.has_forwarding |= input->kind == MODEL_INPUT_STORED;
            found.has_chain |=
                input->distance && path->insns.items[input->producer].role != MODEL_ROLE_CONTROL;
        }
    }
    return found;
}

// Of a combination, it is enough that one change applies, unless vectors were asked for.
static const char *find_obstacle(struct rewriter *rewriter,
                                 const struct opportunities *opportunities)
{
    unsigned changes = rewriter->changes;
    bool has_fma = rewriter->core->has_fma > 0;
    bool fuses = changes & MODEL_FMA && has_fma && find_fusions(rewriter);
    if (changes & ANY_VECTORS)
        return widen(rewriter);
    const struct {
        unsigned changes;
        bool applies;
        const char *obstacle;
    } checks[] = {
        { MODEL_SINGLE_PRECISION, opportunities->has_doubles, "the loop computes no doubles" },
        { MODEL_FMA, fuses, has_fma ? "no multiply feeds an add" : "the processor has no FMA" },
        { MODEL_NO_DIVIDER, opportunities->has_divider, "the loop does not divide" },
        { MODEL_RECIPROCALS, opportunities->has_divider, "no divisor stays the same" },
        { MODEL_NO_CHAIN, opportunities->has_chain, "only loop control is carried" },
        { MODEL_NO_SPILLS, opportunities->has_spills, "the loop spills nothing" },
        { MODEL_NO_FORWARDING, opportunities->has_forwarding, "nothing stored is loaded again" },
        { MODEL_UNROLLED | MODEL_OPTIMIZED | MODEL_HALF_WIDTH, true, NULL },
    };
    const char *obstacle = NULL;
    array_foreach (check, checks) {
        if (changes & check->changes && check->applies)
            return NULL;
        if (changes & check->changes)
            obstacle = check->obstacle;
    }
    return obstacle;
}

unsigned rewrite_vector_bytes(const struct core_costs *core, unsigned changes)
{
    unsigned bytes = (unsigned)core->vector_bytes;
    return changes & MODEL_HALF_WIDTH ? MIN(bytes, WIDEST_VECTOR_BYTES / 2) : bytes;
}

void rewrite_init(struct rewrite *rewrite, const struct model_path *path, unsigned changes,
                  const struct core_costs *core)
{
    AUTO_FREE enum fusion *fusions = new_array(enum fusion, path->insns.count);
    struct rewriter rewriter = {
        path, changes, core, fusions, rewrite_vector_bytes(core, changes), .lanes = 1
    };
    struct opportunities opportunities = find_opportunities(path, changes);
    *rewrite = (struct rewrite){ .obstacle = find_obstacle(&rewriter, &opportunities) };
    if (rewrite->obstacle)
        return;

    bool has_packed_doubles =
        changes & ANY_VECTORS ? opportunities.has_doubles : opportunities.has_packed_doubles;
    rewrite->iterations =
        rewriter.lanes * (changes & MODEL_SINGLE_PRECISION && has_packed_doubles ? 2 : 1);
    rewrite->recipes = new_array(struct recipe, path->insns.count);
    for (size_t i = 0; i < path->insns.count; i++)
        rewrite->recipes[i] = recipe_for(&rewriter, i);
}

void rewrite_deinit(struct rewrite *rewrite)
{
    free(rewrite->recipes);
}
