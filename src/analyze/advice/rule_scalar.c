// `scalar`: a loop does floating-point arithmetic on consecutive elements, one at a time.
#include "analyze/advice/hot_loop.h"
#include "analyze/advice/rule.h"
#include "base/text.h"

// With less arithmetic than this for each access, vectors would only wait for memory sooner.
#define LEAST_OPERATIONS_AN_ACCESS 0.5

struct shape {
    unsigned operations;
    unsigned element_bytes;
    unsigned streams;
    bool is_reduction;
    bool has_obstacle;
};

static void add_access(struct shape *shape, const struct hot_loop *loop, const struct hot_insn *hot)
{
    int64_t size = MAX(hot->traits.load_bytes, hot->traits.store_bytes);
    int64_t stride;
    if (!size)
        return;
    if (!x86_find_stride(loop->flow, hot->index, &stride) || llabs(stride) > 4 * size)
        shape->has_obstacle = true;
    else
        shape->streams += stride != 0;
}

static void add_operation(struct shape *shape, const struct hot_loop *loop,
                          const struct hot_insn *hot)
{
    if (!hot->traits.is_float || !x86_is_arithmetic(hot->traits.operation))
        return;
    shape->operations++;
    shape->element_bytes = hot->traits.element_bytes;
    shape->has_obstacle |= hot->traits.is_packed || hot->traits.is_x87;
    if (x86_is_carried(loop->flow, hot->index)) {
        shape->is_reduction = true;
        shape->has_obstacle |= hot->traits.operation != X86_OP_ADD &&
                               hot->traits.operation != X86_OP_FMA; // a true recurrence
    }
}

static bool examine(struct evidence *evidence, const struct hot_loop *loop, void *advice)
{
    if (!loop->flow || !evidence->run->loops.items[loop->id].is_innermost)
        return false;
    struct shape shape = { 0 };
    vec_foreach (hot, &loop->insns) {
        shape.has_obstacle |= hot->traits.is_call;
        add_access(&shape, loop, hot);
        add_operation(&shape, loop, hot);
    }
    if (shape.has_obstacle || !shape.operations || !shape.streams ||
        shape.operations < LEAST_OPERATIONS_AN_ACCESS * shape.streams)
        return false;

    struct finding *finding = advice_add(advice, evidence, "scalar", &loop->suspect);
    advice_explain(advice, finding,
                   "The loop walks through consecutive elements, but its %u floating-point "
                   "operation%s take %u bytes at a time, where a vector holds 16 to 64.",
                   shape.operations, text_plural(shape.operations), shape.element_bytes);
    if (shape.is_reduction) {
        advice_explain(advice, finding,
                       "It adds into one sum, which the compiler may not reorder.");
        finding->advice =
            "Allow the reordering with an omp simd reduction (-fopenmp-simd) or "
            "-ffast-math, and build with -O3 -march=native. The sum's rounding changes.";
    } else {
        finding->advice =
            "Build with -O3 -march=native, which ties the program to this kind of "
            "processor. The iterations must be independent: mark pointers that do not "
            "overlap as restrict.";
    }
    return true;
}

void advise_scalar(struct evidence *evidence, struct advice *advice)
{
    hot_loops_visit(evidence, examine, advice);
}
