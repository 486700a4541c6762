// Groups a path's accesses into streams, and tells from them how the loop was unrolled.
#include "model/draft.h"

// Accesses further apart than this, beyond one stride, are streams of their own.
#define STREAM_REACH 128
#define LEAST_VECTOR_BYTES 16

struct access {
    struct model_insn *insn;
    struct traced_value address;
    struct traced_value step;
    int64_t offset; // from the stream's first access
};

VEC_TYPE(access_vec, struct access);

static struct traced_value difference(struct traced_value a, struct traced_value b)
{
    return (struct traced_value){ a.unknown - b.unknown, a.constant - b.constant };
}

static uint64_t magnitude(uint64_t number)
{
    return MIN(number, -number);
}

static struct access access_of(struct model_insn *insn, const struct draft_insn *drafted)
{
    const struct traced_value *last = &drafted->addresses[DRAFT_ROUNDS - 1];
    struct traced_value step = difference(last[0], last[-1]);
    struct traced_value change = difference(step, difference(last[-1], last[-2]));
    if (change.unknown || change.constant || insn->traits.is_gather)
        insn->walk = MODEL_WALK_IRREGULAR;
    else if (step.unknown)
        insn->walk = MODEL_WALK_VARIABLE;
    else
        insn->walk = step.constant ? MODEL_WALK_STRIDED : MODEL_WALK_FIXED;
    return (struct access){ insn, *last, step, 0 };
}

static bool move_together(const struct access *a, const struct access *b)
{
    struct traced_value gap = difference(a->address, b->address);
    if (gap.unknown || a->step.unknown != b->step.unknown || a->step.constant != b->step.constant)
        return false;
    return a->insn->walk == MODEL_WALK_FIXED ||
           magnitude(gap.constant) <= STREAM_REACH + magnitude(a->step.constant);
}

// The offset within one period; with none, the offset itself.
static uint64_t phase(int64_t offset, uint64_t period)
{
    if (!period)
        return (uint64_t)offset;
    uint64_t rest = magnitude((uint64_t)offset) % period;
    return offset < 0 && rest ? period - rest : rest;
}

// How many distinct places within one period are accessed, and the bytes at those.
static uint32_t count_places(const struct access_vec *stream, uint64_t period, uint32_t *bytes)
{
    uint32_t places = 0;
    *bytes = 0;
    vec_foreach (access, stream) {
        const struct access *first = stream->items;
        while (phase(first->offset, period) != phase(access->offset, period))
            first++;
        if (first == access) {
            places++;
            *bytes += model_access_bytes(access->insn);
        }
    }
    return places;
}

// Where an array begins is not known. Taking the commonest phase to be aligned errs least.
static void mark_unaligned(const struct access_vec *stream, uint64_t period)
{
    const struct access *aligned = NULL;
    size_t most = 0;
    vec_foreach (access, stream) {
        unsigned bytes = model_access_bytes(access->insn);
        size_t votes = 0;
        vec_foreach (other, stream)
            votes += bytes >= LEAST_VECTOR_BYTES && !phase(other->offset - access->offset, bytes);
        if (votes > most) {
            most = votes;
            aligned = access;
        }
    }
    vec_foreach (access, stream) {
        unsigned bytes = model_access_bytes(access->insn);
        if (aligned && bytes >= LEAST_VECTOR_BYTES &&
            (period % bytes || phase(access->offset - aligned->offset, bytes)))
            insn_form_make_unaligned(&access->insn->form);
    }
}

uint32_t model_common_factor(uint32_t a, uint32_t b)
{
    return b ? model_common_factor(b, a % b) : a;
}

static void add_stream(struct model_path *path, const struct access_vec *accesses)
{
    const struct access *first = accesses->items;
    struct model_stream stream = {
        .walk = first->insn->walk,
        .first_insn = (uint32_t)(first->insn - path->insns.items),
    };
    if (stream.walk == MODEL_WALK_STRIDED)
        stream.stride = (int64_t)first->step.constant;
    uint64_t period = magnitude((uint64_t)stream.stride);
    uint32_t places = count_places(accesses, period, &stream.used_bytes);
    if (period) {
        stream.used_bytes = (uint32_t)MIN(stream.used_bytes, period);
        if (stream.used_bytes == period)
            stream.walk = MODEL_WALK_UNIT;
        path->mix.unroll = model_common_factor(path->mix.unroll, places);
        mark_unaligned(accesses, period);
    }
    vec_foreach (access, accesses) {
        access->insn->walk = stream.walk;
        access->insn->stream = (uint32_t)path->streams.count;
        access->insn->is_spill &= stream.walk == MODEL_WALK_FIXED;
        stream.loads += access->insn->traits.load_bytes > 0;
        stream.stores += access->insn->traits.store_bytes > 0;
    }
    vec_push(&path->streams, stream);
}

void draft_find_streams(struct draft *draft)
{
    struct model_path *path = draft->path;
    AUTO_VEC struct access_vec left = { 0 };
    for (size_t i = 0; i < path->insns.count; i++) {
        if (draft->insns[i].memory)
            vec_push(&left, access_of(&path->insns.items[i], &draft->insns[i]));
    }
    while (left.count) {
        AUTO_VEC struct access_vec stream = { 0 };
        struct access first = left.items[0];
        size_t kept = 0;
        vec_foreach (access, &left) {
            access->offset = (int64_t)(access->address.constant - first.address.constant);
            if (move_together(&first, access))
                vec_push(&stream, *access);
            else
                left.items[kept++] = *access;
        }
        left.count = kept;
        add_stream(path, &stream);
    }
}

void model_path_set_stride(struct model_path *path, uint32_t number, int64_t stride)
{
    struct model_stream *stream = &path->streams.items[number];
    stream->stride = stride;
    stream->walk =
        stream->used_bytes >= magnitude((uint64_t)stride) ? MODEL_WALK_UNIT : MODEL_WALK_STRIDED;
    vec_foreach (insn, &path->insns) {
        if (insn->walk && insn->stream == number)
            insn->walk = stream->walk;
    }
}
