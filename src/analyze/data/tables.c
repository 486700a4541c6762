#include "analyze/data/tables.h"

#include "analyze/place.h"

// An object's row names the variables that have this much of its cost.
#define NAMED_PART 0.1

struct object_sum {
    double cost;
    double estimated;
    double top_cost;
    uint32_t top_datum; // the costliest that has a type
};

static void add_columns(struct table *table, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_add_column(table, columns[i]);
}

static void add_datum(struct object_sum *sum, const struct data_study *study, uint32_t id)
{
    const struct run_datum *datum = &study->run->data.items[id];
    double cost = study->costs.by_datum[id];
    sum->cost += cost;
    sum->estimated += datum->is_estimate ? cost : 0;
    if (datum->type && cost > sum->top_cost) {
        sum->top_cost = cost;
        sum->top_datum = id;
    }
}

static struct object_sum *sum_objects(const struct data_study *study, const bool *types)
{
    const struct run *run = study->run;
    struct object_sum *sums = new_array(struct object_sum, run->objects.count);
    run_foreach (datum, &run->data) {
        if (types[datum->type])
            add_datum(&sums[datum->object], study, run_id(&run->data, datum));
    }
    return sums;
}

// One line may allocate several arrays, and one array may go by several names.
static struct value variables_of(const struct data_study *study, uint32_t object,
                                 struct object_sum sum, struct table *table)
{
    const struct run *run = study->run;
    const char *top = run->data.items[sum.top_datum].variable;
    if (!object || !top || run->objects.items[object].variable)
        return value_text(run->objects.items[object].variable ?: top);
    AUTO(strset_deinit) struct strset names = { 0 };
    strset_add(&names, top, NULL);
    run_foreach (datum, &run->data) {
        if (datum->object == object && datum->variable &&
            study->costs.by_datum[run_id(&run->data, datum)] >= NAMED_PART * sum.cost)
            strset_add(&names, datum->variable, NULL);
    }
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    vec_foreach (name, &names.strings)
        strbuf_join(&list, ", ", *name);
    return table_keep(table, value_text(strbuf_text(&list)));
}

static void add_object_row(const struct data_study *study, uint32_t id, struct object_sum sum,
                           struct table *table)
{
    const struct run *run = study->run;
    const struct run_object *object = &run->objects.items[id];
    const struct run_datum *top = &run->data.items[sum.top_datum];
    const struct value values[] = {
        data_costs_value(&study->costs, sum.cost),
        value_text(object->name ?: "[unattributed]"),
        value_text(object->kind),
        value_text(run->types.items[top->type].name),
        variables_of(study, id, sum, table),
        id ? value_if_known(object->size) : (struct value){ 0 },
        value_text(2 * sum.estimated > sum.cost ? "estimated" : NULL),
        value_text(run->functions.items[object->function].name),
        value_text(run->files.items[object->file].path),
        value_line(object->line),
    };
    memcpy(table_add_row(table), values, sizeof values);
}

// Data of no known object has a row for each type.
static void add_objectless_rows(const struct data_study *study, const bool *types,
                                struct table *table)
{
    const struct run *run = study->run;
    AUTO_FREE struct object_sum *sums = new_array(struct object_sum, run->types.count);
    run_foreach (datum, &run->data) {
        if (!datum->object && types[datum->type])
            add_datum(&sums[datum->type], study, run_id(&run->data, datum));
    }
    for (uint32_t type = 0; type < run->types.count; type++) {
        if (sums[type].cost > 0)
            add_object_row(study, 0, sums[type], table);
    }
}

void tabulate_objects(const struct data_study *study, const bool *types, struct table *table)
{
    const struct column columns[] = {
        data_costs_column(&study->costs),
        { .name = "object" },
        { .name = "kind" },
        { "type", COLUMN_FUNCTION, .is_optional = true },
        { "variable", .is_optional = true },
        { "size", .is_optional = true },
        { "attribution", .is_optional = true },
        { "function", .is_detail = true },
        { "file", .is_detail = true },
        { "line", .is_detail = true },
    };
    add_columns(table, columns, ARRAY_SIZE(columns));
    AUTO_FREE struct object_sum *sums = sum_objects(study, types);
    for (uint32_t id = 1; id < study->run->objects.count; id++) {
        if (sums[id].cost > 0)
            add_object_row(study, id, sums[id], table);
    }
    add_objectless_rows(study, types, table);
    table_sort(table, 0);
}

void tabulate_heap(const struct data_study *study, const bool *types, struct table *table)
{
    static const struct column columns[] = {
        { "peak", COLUMN_COUNT, .basis = BASIS_MEASURED },
        { "at_peak", COLUMN_COUNT, .basis = BASIS_MEASURED },
        { "bytes", COLUMN_COUNT, .basis = BASIS_MEASURED },
        { "blocks", COLUMN_COUNT, .basis = BASIS_MEASURED },
        { .name = "tracking" },
        { .name = "site" },
    };
    add_columns(table, columns, ARRAY_SIZE(columns));
    const struct run *run = study->run;
    AUTO_FREE struct object_sum *sums = sum_objects(study, types);
    AUTO_FREE struct run_heap_use *sites = new_array(struct run_heap_use, run->objects.count);
    run_foreach (use, &run->heap_uses) {
        struct run_heap_use *site = &sites[use->object];
        site->object = use->object;
        site->blocks += MIN(MAX(use->blocks, 0), INT64_MAX - site->blocks);
        site->bytes += MIN(MAX(use->bytes, 0), INT64_MAX - site->bytes);
        site->peak = MAX(site->peak, use->peak);
        site->at_peak = MAX(site->at_peak, use->at_peak);
        site->is_estimate |= use->is_estimate;
    }
    for (const struct run_heap_use *site = sites; site < sites + run->objects.count; site++) {
        const struct value values[] = {
            value_integer(site->peak),
            value_integer(site->at_peak),
            value_integer(site->bytes),
            value_integer(site->blocks),
            value_text(site->is_estimate ? "estimated" : "exact"),
            value_text(run->objects.items[site->object].name),
        };
        if (site->object && (types[0] || sums[site->object].cost > 0))
            memcpy(table_add_row(table), values, sizeof values);
    }
    table_sort(table, 0);
}

struct side_key {
    uint32_t thread;
    uint32_t start;
    uint32_t datum;
    uint32_t frame;
};

MAP_TYPE(side_map, struct side_key, double);

static void add_side_row(const struct run *run, struct side_key side, double time,
                         struct table *table)
{
    const struct run_datum *datum = &run->data.items[side.datum];
    const struct run_thread *thread = &run->threads.items[side.thread];
    struct place place = place_of_frame(run, side.frame);
    place_find_user(run, &place);
    const struct value values[] = {
        value_real(time),
        value_text(strset_printf(&table->strings, "%s/%u", thread->name ?: "", thread->tid)),
        value_text(datum->is_atomic    ? "atomic"
                   : datum->is_written ? "write"
                                       : "read"),
        value_integer(side.start),
        datum->width ? value_integer(datum->width) : (struct value){ 0 },
        value_text(run->objects.items[datum->object].name),
        value_text(datum->field),
        value_text(place_function_name(run, &place)),
        value_text(run->files.items[place.file].path),
        value_line(place.line),
    };
    memcpy(table_add_row(table), values, sizeof values);
}

// A row names a line, so the instructions of one line share it.
static uint32_t first_frame_of_line(const struct run *run, const struct contention *contention,
                                    uint32_t id)
{
    const struct run_frame *frame = &run->frames.items[id];
    vec_foreach (sharer, &contention->sharers) {
        const struct run_frame *other =
            run_stack_frame(run, run->contexts.items[sharer->context].stack);
        if (other->function == frame->function && other->inlined == frame->inlined &&
            other->file == frame->file && other->line == frame->line)
            return run_id(&run->frames, other);
    }
    return id;
}

void data_study_sides(const struct data_study *study, const struct contention *contention,
                      struct table *table)
{
    const struct column columns[] = {
        { "time", COLUMN_SECONDS, .basis = BASIS_MEASURED },
        { .name = "thread" },
        { .name = "access" },
        { .name = "offset" },
        { .name = "size" },
        { "object", .is_optional = true },
        { "field", .is_optional = true },
        { "function", .kind = COLUMN_FUNCTION },
        { "file", COLUMN_PATH, .is_optional = true },
        { "line", .is_optional = true },
    };
    add_columns(table, columns, ARRAY_SIZE(columns));
    const struct run *run = study->run;
    AUTO(side_map_deinit) struct side_map sides = { 0 };
    vec_foreach (sharer, &contention->sharers) {
        const struct run_context *context = &run->contexts.items[sharer->context];
        struct side_key key = { context->thread, sharer->start, context->datum,
                                first_frame_of_line(run, contention,
                                                    run->stacks.items[context->stack].frame) };
        *side_map_get(&sides, key, NULL) += sharer->time;
    }
    vec_foreach (side, &sides)
        add_side_row(run, side->key, side->value, table);
    table_sort(table, 0);
}
