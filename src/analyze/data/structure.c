#include "analyze/data/structure.h"

#include <math.h>

#include "analyze/data/sharing.h"
#include "base/text.h"

// Of the structure's cost.
#define FAIR_PART 0.02
#define LARGE_PART 0.25

#define MOST_NAMES 6
#define LEAST_SIZE_TO_SPLIT 32

static int compare_starts(const void *left, const void *right)
{
    const struct member_use *a = left, *b = right;
    return COMPARE(a->member->start, b->member->start);
}

static void list_members(struct structure *structure, const struct run *run)
{
    run_foreach (member, &run->members) {
        if (member->type == structure->type && member->start >= 0 && member->size > 0 &&
            member->size <= structure->size - member->start)
            vec_push(&structure->members, (struct member_use){ .member = member });
    }
    vec_sort(&structure->members, compare_starts);
    vec_foreach (use, &structure->members) {
        int64_t next =
            use == vec_last(&structure->members) ? structure->size : use[1].member->start;
        use->hole_after = MAX(next - use->member->start - use->member->size, 0);
        structure->hole_bytes += use->hole_after;
    }
}

static bool overlaps(const struct run_member *member, const struct run_datum *datum, uint32_t width)
{
    return datum->field && datum->start < member->start + member->size &&
           datum->start > member->start - width;
}

// A vector instruction may use several members at once.
static void mark_hot(struct structure *structure, const struct run_datum *datum)
{
    vec_foreach (use, &structure->members)
        use->is_hot |=
            datum->type == structure->type && overlaps(use->member, datum, MAX(datum->width, 1));
}

static void charge_members(struct structure *structure, const struct run *run,
                           const struct data_costs *costs)
{
    run_foreach (datum, &run->data) {
        if (datum->type != structure->type)
            continue;
        double cost = costs->user_by_datum[run_id(&run->data, datum)];
        structure->cost += cost;
        vec_foreach (use, &structure->members)
            use->cost += overlaps(use->member, datum, 1) ? cost : 0;
    }
}

// Whether the loop writes most of the structure's bytes, as one that fills or copies it does.
static bool fills(const struct structure *structure, const struct run *run, uint32_t loop)
{
    int64_t written = 0;
    vec_foreach (use, &structure->members) {
        bool is_written = false;
        run_foreach (access, &run->accesses) {
            const struct run_datum *datum = &run->data.items[access->datum];
            is_written |= access->loop == loop && datum->type == structure->type &&
                          datum->is_written && overlaps(use->member, datum, MAX(datum->width, 1));
        }
        written += is_written ? use->member->size : 0;
    }
    return 4 * written > 3 * (structure->size - structure->hole_bytes);
}

// The structure's cost in each loop, but 0 where that only sets it up. The caller frees it.
static double *cost_by_loop(struct structure *structure, const struct run *run,
                            const struct data_costs *costs)
{
    double *sums = new_array(double, run->loops.count);
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        if (run->data.items[context->datum].type == structure->type)
            sums[run_stack_frame(run, context->stack)->loop] +=
                data_user_costs_of(costs, run, total);
    }
    for (uint32_t loop = 1; loop < run->loops.count; loop++) {
        if (sums[loop] > 0 && sums[loop] < LARGE_PART * structure->cost &&
            fills(structure, run, loop))
            sums[loop] = 0;
        if (sums[loop] > fmax(sums[structure->main_loop], LARGE_PART * structure->cost))
            structure->main_loop = loop;
    }
    return sums;
}

static void find_hot_members(struct structure *structure, const struct run *run,
                             const struct data_costs *costs, uint32_t only_loop)
{
    AUTO_FREE double *loop_costs = cost_by_loop(structure, run, costs);
    double fair = FAIR_PART * structure->cost;
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        const struct run_datum *datum = &run->data.items[context->datum];
        if (datum->type != structure->type || costs->user_by_datum[context->datum] < fair)
            continue;
        uint32_t loop = run_stack_frame(run, context->stack)->loop;
        if ((only_loop ? loop == only_loop : loop_costs[loop] > 0) &&
            data_user_costs_of(costs, run, total) > 0)
            mark_hot(structure, datum);
    }
    run_foreach (access, &run->accesses) {
        if (only_loop ? access->loop == only_loop : loop_costs[access->loop] > fair)
            mark_hot(structure, &run->data.items[access->datum]);
    }
}

struct extent {
    int64_t size;
    int64_t alignment;
    unsigned hot_lines;
    int64_t next_line; // the first that no hot member has reached
};

static void place_at(struct extent *extent, const struct member_use *use, int64_t start)
{
    extent->size = start + use->member->size;
    extent->alignment = MAX(extent->alignment, use->member->alignment);
    if (!use->is_hot)
        return;
    int64_t after = (extent->size + LINE_BYTES - 1) / LINE_BYTES;
    extent->hot_lines += (unsigned)(after - MAX(start / LINE_BYTES, extent->next_line));
    extent->next_line = after;
}

static struct extent lay_out(const struct structure *structure, const struct u32_vec *order,
                             bool is_hot_only)
{
    struct extent extent = { .alignment = 1 };
    vec_foreach (position, order) {
        const struct member_use *use = &structure->members.items[*position];
        if (use->is_hot || !is_hot_only)
            place_at(&extent, use, roundup(extent.size, (int64_t)MAX(use->member->alignment, 1)));
    }
    extent.size = roundup(extent.size, extent.alignment);
    return extent;
}

// Hot members by falling alignment, then cold ones by rising, so that small ones share their holes.
static int compare_for_order(const void *left, const void *right, void *context)
{
    const struct member_use *members = context;
    const struct member_use *a = &members[*(const uint32_t *)left],
                            *b = &members[*(const uint32_t *)right];
    int by_alignment = COMPARE(a->member->alignment, b->member->alignment);
    return COMPARE(b->is_hot, a->is_hot) ?: (a->is_hot ? -by_alignment : by_alignment) ?: COMPARE(a, b);
}

static void improve(struct structure *structure)
{
    struct extent now = { 0 };
    vec_foreach (use, &structure->members) {
        place_at(&now, use, use->member->start);
        structure->hot_bytes += use->is_hot ? use->member->size : 0;
        vec_push(&structure->order, (uint32_t)(use - structure->members.items));
    }
    structure->hot_lines = now.hot_lines;
    vec_sort_with(&structure->order, compare_for_order, structure->members.items);
    int64_t split_size = lay_out(structure, &structure->order, true).size;
    if (structure->size >= LEAST_SIZE_TO_SPLIT && 2 * split_size <= structure->size &&
        structure->hot_bytes + structure->hole_bytes < structure->size)
        structure->split_size = split_size;

    struct extent ordered = lay_out(structure, &structure->order, false);
    structure->ordered_size = ordered.size;
    structure->ordered_hot_lines = ordered.hot_lines;
    if (ordered.size > structure->size || ordered.hot_lines > now.hot_lines ||
        (ordered.size == structure->size && ordered.hot_lines == now.hot_lines))
        structure->order.count = 0;
}

void structure_init(struct structure *structure, const struct run *run,
                    const struct data_costs *costs, uint32_t type, uint32_t loop)
{
    *structure = (struct structure){ .type = type,
                                     .size = MIN(MAX(run->types.items[type].size, 0), INT32_MAX) };
    list_members(structure, run);
    charge_members(structure, run, costs);
    find_hot_members(structure, run, costs, loop);
    improve(structure);
}

void structure_deinit(struct structure *structure)
{
    vec_deinit(&structure->members);
    vec_deinit(&structure->order);
}

void structure_name_members(const struct structure *structure, bool are_hot, struct strbuf *names)
{
    AUTO_VEC struct string_vec list = { 0 };
    vec_foreach (use, &structure->members) {
        bool is_compilers = text_starts_with(use->member->name ?: "", "_vptr");
        if (use->is_hot == are_hot && (are_hot || !is_compilers))
            vec_push(&list, use->member->name);
    }
    text_add_list(names, &list, MOST_NAMES);
}
