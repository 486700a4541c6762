// Counts what one iteration does.
#include <math.h>

#include "model/draft.h"

double model_vector_ratio(const struct model_vector_use *use)
{
    return use->count ? (double)use->packed / use->count : NAN;
}

double model_vector_efficiency(const struct model_vector_use *use, double vector_bytes)
{
    return use->count && vector_bytes > 0 ? fmin(use->bytes / (use->count * vector_bytes), 1) : NAN;
}

static bool has_moving_data(const struct model_insn *insn)
{
    return insn->walk > MODEL_WALK_FIXED && model_access_bytes(insn);
}

bool model_insn_shows_width(const struct model_insn *insn)
{
    enum x86_operation operation = insn->traits.operation;
    if (insn->role == MODEL_ROLE_CONTROL || !insn->traits.vector_bytes)
        return false;
    if (has_moving_data(insn))
        return true;
    return operation != X86_OP_MOVE && operation != X86_OP_SHUFFLE &&
           (operation != X86_OP_OTHER || !insn->traits.is_float) &&
           !strstr(insn->form.name, "same");
}

static void add_use(struct model_vector_use *use, bool is_packed, unsigned bytes)
{
    use->count++;
    use->packed += is_packed;
    use->bytes += bytes;
}

static void count_vector_use(const struct model_insn *insn, struct model_mix *mix)
{
    const struct x86_traits *traits = &insn->traits;
    if (!model_insn_shows_width(insn))
        return;
    add_use(&mix->all, traits->is_packed, traits->vector_bytes);
    if (has_moving_data(insn)) {
        // A broadcast fills a vector, but loads one element.
        unsigned bytes = model_access_bytes(insn);
        bool is_packed = traits->is_packed && bytes > traits->element_bytes;
        if (traits->load_bytes)
            add_use(&mix->vector_loads, is_packed, bytes);
        if (traits->store_bytes)
            add_use(&mix->vector_stores, is_packed, bytes);
    }
    if (traits->operation == X86_OP_ADD || traits->operation == X86_OP_FMA)
        add_use(&mix->vector_adds, traits->is_packed, traits->vector_bytes);
    if (traits->operation == X86_OP_MULTIPLY || traits->operation == X86_OP_FMA)
        add_use(&mix->vector_multiplies, traits->is_packed, traits->vector_bytes);
}

static void count_arithmetic(const struct x86_traits *traits, struct model_mix *mix)
{
    enum x86_operation operation = traits->operation;
    mix->conversions += operation == X86_OP_CONVERT;
    if (!traits->is_float || !x86_is_arithmetic(operation)) {
        mix->integer_divisions += operation == X86_OP_DIVIDE;
        return;
    }
    mix->adds += operation == X86_OP_ADD;
    mix->multiplies += operation == X86_OP_MULTIPLY;
    mix->fmas += operation == X86_OP_FMA;
    mix->divisions += operation == X86_OP_DIVIDE;
    mix->roots += operation == X86_OP_SQRT;
    uint32_t lanes = traits->vector_bytes / MAX(traits->element_bytes, 1U);
    mix->flops += operation == X86_OP_FMA ? 2 * lanes : lanes;
}

static void count_insn(const struct model_insn *insn, struct model_mix *mix)
{
    const struct x86_traits *traits = &insn->traits;
    mix->code_bytes += insn->length;
    mix->calls += traits->is_call;
    mix->checks += insn->is_check;
    mix->x87 += traits->is_x87;
    mix->gathers += traits->is_gather;
    mix->data_branches += insn->role != MODEL_ROLE_CONTROL &&
                          (insn->flow == X86_FLOW_BRANCH || insn->flow == X86_FLOW_INDIRECT_JUMP);
    mix->data_exits += insn->is_exit && !insn->is_check && insn->role != MODEL_ROLE_CONTROL;
    if (insn->walk) {
        mix->load_bytes += traits->load_bytes;
        mix->store_bytes += traits->store_bytes;
        mix->spill_loads += insn->is_spill && traits->load_bytes;
        mix->spill_stores += insn->is_spill && traits->store_bytes;
    }
    count_arithmetic(traits, mix);
    count_vector_use(insn, mix);
}

// Unrolling repeats the places that each stream touches, which mix.unroll holds so far, and the
// operations too. A loop over records, such as complex numbers, rarely repeats them all evenly.
static uint32_t infer_unroll(const struct model_mix *mix)
{
    const uint32_t counts[] = {
        mix->adds + mix->fmas,  mix->multiplies + mix->fmas, mix->divisions, mix->roots,
        mix->integer_divisions, mix->vector_stores.count,
    };
    uint32_t unroll = mix->unroll ?: 1;
    array_foreach (count, counts)
        unroll = model_common_factor(unroll, *count);
    return unroll;
}

void draft_count_mix(struct draft *draft)
{
    struct model_mix *mix = &draft->path->mix;
    vec_foreach (insn, &draft->path->insns)
        count_insn(insn, mix);
    mix->unroll = infer_unroll(mix);
}
