#include "analyze/data/study.h"

#include <inttypes.h>

#include "analyze/data/tables.h"
#include "base/suggest.h"
#include "base/text.h"

// A structure with less of the cost is shown only on request.
#define LEAST_SHARE 0.01

static const char *without_keyword(const char *name)
{
    static const char *const keywords[] = { "struct ", "class ", "union ", "enum " };
    array_foreach (keyword, keywords) {
        if (text_starts_with(name, *keyword))
            return name + strlen(*keyword);
    }
    return name;
}

static struct error *choose_types(const struct run *run, const char *wanted, bool *types)
{
    AUTO_VEC struct string_vec names = { 0 };
    bool is_found = !wanted;
    types[0] = !wanted;
    run_foreach (type, &run->types) {
        const char *name = without_keyword(type->name);
        bool is_wanted = !wanted || text_equal(name, without_keyword(wanted));
        types[run_id(&run->types, type)] = is_wanted;
        is_found |= is_wanted;
        vec_push(&names, name);
    }
    if (is_found)
        return NULL;
    struct error *error = error_new("no sampled code touches a type called '%s'", wanted);
    if (!names.count)
        return error_advise(error, "This run has no types at all: build with -g and record again");
    return error_advise(error_suggest(error, wanted, &names), "payoff report --by type lists them");
}

static int compare_structures(const void *left, const void *right)
{
    const struct structure *a = left, *b = right;
    return COMPARE(b->cost, a->cost) ?: COMPARE(a->type, b->type);
}

static void find_structures(struct data_study *study, const bool *types)
{
    const struct run *run = study->run;
    AUTO_FREE double *costs = new_array(double, run->types.count);
    run_foreach (datum, &run->data)
        costs[datum->type] += study->costs.user_by_datum[run_id(&run->data, datum)];
    for (uint32_t type = 1; type < run->types.count; type++) {
        if (!types[type] || (types[0] && costs[type] <= LEAST_SHARE * study->costs.whole))
            continue;
        struct structure structure;
        structure_init(&structure, run, &study->costs, type, 0);
        if (structure.members.count)
            vec_push(&study->structures, structure);
    }
    vec_sort(&study->structures, compare_structures);
}

static bool involves(const struct run *run, const struct contention *contention, const bool *types)
{
    vec_foreach (sharer, &contention->sharers) {
        if (types[sharer_datum(run, sharer)->type])
            return true;
    }
    return false;
}

static void keep_sharing(struct data_study *study, const bool *types)
{
    size_t kept = 0;
    vec_foreach (contention, &study->sharing) {
        if (involves(study->run, contention, types))
            study->sharing.items[kept++] = *contention;
        else
            vec_deinit(&contention->sharers);
    }
    study->sharing.count = kept;
}

static void add_notes(const struct data_study *study, struct strset *notes)
{
    const struct run *run = study->run;
    if (study->costs.basis == BASIS_SIMULATED) {
        strset_printf(notes, "A simulation keeps no addresses, so it has types and fields, but "
                             "objects only where the code names a global variable.");
    } else if (run->heap_uses.count <= 1) {
        strset_printf(notes,
                      "No heap blocks were tracked, so any are shown by mapping and type. "
                      "payoff tracks them in programs that it starts, unless they are linked "
                      "statically, have their allocator built in or use a sanitizer, or "
                      "--no-heap is given.");
    }
    if (run->types.count <= 1 && study->memory_cost > 0)
        strset_printf(notes, "No types or fields are known. Build with -g to get them.");
}

struct error *data_study_init(struct data_study *study, const struct run *run, const char *type,
                              struct strset *notes)
{
    *study = (struct data_study){ .run = run };
    data_costs_init(&study->costs, run);
    AUTO_FREE bool *types = new_array(bool, run->types.count);
    TRY(choose_types(run, type, types));
    TRY(sharing_find(run, &study->sharing));
    keep_sharing(study, types);
    run_foreach (datum, &run->data) {
        double cost = study->costs.by_datum[run_id(&run->data, datum)];
        study->memory_cost += cost;
        study->unattributed_cost += datum->object ? 0 : cost;
    }
    tabulate_objects(study, types, &study->objects);
    tabulate_heap(study, types, &study->heap);
    find_structures(study, types);
    add_notes(study, notes);
    return NULL;
}

void data_study_deinit(struct data_study *study)
{
    data_costs_deinit(&study->costs);
    table_deinit(&study->objects);
    table_deinit(&study->heap);
    vec_foreach (structure, &study->structures)
        structure_deinit(structure);
    vec_deinit(&study->structures);
    sharing_deinit(&study->sharing);
}

static bool is_contended(const struct data_study *study, const struct structure *structure)
{
    AUTO_FREE bool *types = new_array(bool, study->run->types.count);
    types[structure->type] = true;
    vec_foreach (contention, &study->sharing) {
        if (involves(study->run, contention, types))
            return true;
    }
    return false;
}

static void suggest_order(const struct structure *structure, struct strbuf *text)
{
    strbuf_join(text, " ", structure->split_size ? "Or order" : "Order");
    strbuf_puts(text, " the members as ");
    vec_foreach (position, &structure->order)
        strbuf_printf(text, "%s%s", position == structure->order.items ? "" : ", ",
                      structure->members.items[*position].member->name);
    strbuf_printf(text, ": it then has %" PRId64 " bytes, and the hot ones lie in %u line%s.",
                  structure->ordered_size, structure->ordered_hot_lines,
                  text_plural(structure->ordered_hot_lines));
}

// Whether a tenth of the cost of the objects that hold the structure has no field.
static bool has_unnamed_accesses(const struct data_study *study, const struct structure *structure)
{
    const struct run *run = study->run;
    AUTO_FREE bool *holds = new_array(bool, run->objects.count);
    run_foreach (datum, &run->data)
        holds[datum->object] |= datum->object && datum->type == structure->type;
    double unnamed = 0;
    run_foreach (datum, &run->data) {
        if (holds[datum->object] && !datum->field)
            unnamed += study->costs.user_by_datum[run_id(&run->data, datum)];
    }
    return 10 * unnamed > unnamed + structure->cost;
}

// A `layout` finding speaks of one loop. Advice for all the hot members would then contradict it.
static bool suggest_for_main_loop(const struct data_study *study, const struct structure *structure,
                                  struct strbuf *text)
{
    if (!structure->main_loop)
        return false;
    AUTO(structure_deinit) struct structure used;
    structure_init(&used, study->run, &study->costs, structure->type, structure->main_loop);
    if (!used.split_size || used.hot_bytes >= structure->hot_bytes)
        return false;
    strbuf_puts(text, "Its costliest loop uses only ");
    structure_name_members(&used, true, text);
    strbuf_printf(text,
                  ", and other code uses more. If there are many, keep those %" PRId64
                  " bytes in an array of their own, or keep one array for each field.",
                  used.split_size);
    return true;
}

void data_study_suggest(const struct data_study *study, const struct structure *structure,
                        struct strbuf *text)
{
    if (is_contended(study, structure)) {
        strbuf_puts(text, "Threads contend for its lines, so do not pack it more tightly.");
        return;
    }
    if (suggest_for_main_loop(study, structure, text))
        return;
    if (structure->split_size) {
        strbuf_puts(text, "If there are many, keep ");
        structure_name_members(structure, true, text);
        strbuf_printf(text, " in a structure of %" PRId64 " bytes, and move the rest to another.",
                      structure->split_size);
        if (has_unnamed_accesses(study, structure))
            strbuf_puts(text,
                        " But many accesses to it have no known field: check what those use.");
    }
    // Beside a split, an order that only closes holes would seem to be as good.
    if (structure->order.count &&
        (!structure->split_size || structure->ordered_hot_lines < structure->hot_lines))
        suggest_order(structure, text);
}
