#include "machine/costs/table.h"

#include "base/text.h"

// No instruction that is measured takes longer, so a greater figure comes from a damaged file.
#define MOST_CYCLES 10000
#define LATENCY_PREFIX "latency "

static const char *const unit_names[UNIT_COUNT] = {
    [UNIT_INTEGER] = "integer",
    [UNIT_SHIFT] = "shift",
    [UNIT_SELECT] = "select",
    [UNIT_INTEGER_MULTIPLY] = "integer-multiply",
    [UNIT_BRANCH] = "branch",
    [UNIT_LOAD] = "load",
    [UNIT_VECTOR_LOAD] = "vector-load",
    [UNIT_STORE] = "store",
    [UNIT_VECTOR_STORE] = "vector-store",
    [UNIT_ADDRESS] = "address",
    [UNIT_FLOAT_ADD] = "float-add",
    [UNIT_FLOAT_MULTIPLY] = "float-multiply",
    [UNIT_SHUFFLE] = "shuffle",
    [UNIT_VECTOR_SHIFT] = "vector-shift",
    [UNIT_CONVERT] = "convert",
    [UNIT_VECTOR] = "vector",
    [UNIT_REGISTER_READ] = "register-read",
    [UNIT_FLOAT_DIVIDER] = "float-divider",
    [UNIT_INTEGER_DIVIDER] = "integer-divider",
    [UNIT_OTHER] = "other",
};

// clang-format off
#define CORE_FIELD(member) { #member, offsetof(struct core_costs, member) }
// clang-format on

static const struct {
    const char *name;
    size_t offset;
} core_fields[] = {
    CORE_FIELD(issue_width),       CORE_FIELD(issue_rounding),      CORE_FIELD(taken_branch),
    CORE_FIELD(line_crossing),     CORE_FIELD(compare_fusion),      CORE_FIELD(arithmetic_fusion),
    CORE_FIELD(load_latency),      CORE_FIELD(vector_load_latency), CORE_FIELD(fixed_forwarding),
    CORE_FIELD(moving_forwarding), CORE_FIELD(vector_forwarding),   CORE_FIELD(vector_bytes),
    CORE_FIELD(has_fma),           CORE_FIELD(fetch_width),
};

const char *cost_unit_name(enum cost_unit unit)
{
    return unit_names[unit];
}

void cost_table_deinit(struct cost_table *table)
{
    strset_deinit(&table->names);
    vec_deinit(&table->costs);
    *table = (struct cost_table){ 0 };
}

const struct form_cost *cost_table_find(const struct cost_table *table, const char *form)
{
    uint32_t at = strset_find(&table->names, form);
    return at == HASH_ABSENT ? NULL : &table->costs.items[at];
}

struct form_cost form_cost_of_nothing(void)
{
    struct form_cost cost = { 0 };
    array_foreach (latency, cost.latencies)
        *latency = COST_NO_DEPENDENCY;
    return cost;
}

struct form_cost *cost_table_get(struct cost_table *table, const char *form)
{
    bool is_new;
    uint32_t at = strset_add(&table->names, form, &is_new);
    if (is_new)
        vec_push(&table->costs, form_cost_of_nothing());
    return &table->costs.items[at];
}

static void list_form(const char *form, const struct form_cost *cost, cost_fact_visitor *visit,
                      void *context)
{
    bool is_noisy = cost->is_noisy;
    visit(context, &(struct cost_fact){ form, "throughput", cost->throughput, is_noisy });
    visit(context, &(struct cost_fact){ form, "slots", cost->slots, is_noisy });
    for (size_t unit = 0; unit < UNIT_COUNT; unit++) {
        if (cost->units[unit] > 0)
            visit(context,
                  &(struct cost_fact){ form, unit_names[unit], cost->units[unit], is_noisy });
    }
    for (size_t i = 0; i < COST_OPERAND_LIMIT; i++) {
        AUTO_FREE char *quantity = xasprintf(LATENCY_PREFIX "%zu", i);
        if (cost->latencies[i] >= 0)
            visit(context, &(struct cost_fact){ form, quantity, cost->latencies[i], is_noisy });
    }
}

void cost_table_list(const struct cost_table *table, cost_fact_visitor *visit, void *context)
{
    if (cost_table_is_empty(table))
        return;
    array_foreach (field, core_fields) {
        struct cost_fact fact = { COST_CORE, field->name, .is_noisy = table->core.is_noisy };
        memcpy(&fact.value, (const char *)&table->core + field->offset, sizeof fact.value);
        visit(context, &fact);
    }
    for (size_t i = 0; i < table->costs.count; i++)
        list_form(table->names.strings.items[i], &table->costs.items[i], visit, context);
}

static bool learn_core(struct core_costs *core, const struct cost_fact *fact)
{
    array_foreach (field, core_fields) {
        if (text_equal(field->name, fact->quantity)) {
            memcpy((char *)core + field->offset, &fact->value, sizeof fact->value);
            core->is_noisy |= fact->is_noisy;
            return true;
        }
    }
    return false;
}

static double *find_quantity(struct form_cost *cost, const char *quantity)
{
    if (text_equal(quantity, "throughput"))
        return &cost->throughput;
    if (text_equal(quantity, "slots"))
        return &cost->slots;
    for (size_t unit = 0; unit < UNIT_COUNT; unit++) {
        if (text_equal(quantity, unit_names[unit]))
            return &cost->units[unit];
    }
    unsigned operand;
    if (text_starts_with(quantity, LATENCY_PREFIX) &&
        text_to_unsigned(quantity + strlen(LATENCY_PREFIX), &operand) &&
        operand < COST_OPERAND_LIMIT)
        return &cost->latencies[operand];
    return NULL;
}

bool cost_table_learn(struct cost_table *table, const struct cost_fact *fact)
{
    if (!(fact->value >= 0 && fact->value <= MOST_CYCLES))
        return false;
    if (text_equal(fact->form, COST_CORE))
        return learn_core(&table->core, fact);
    if (!find_quantity(&(struct form_cost){ 0 }, fact->quantity))
        return false;
    struct form_cost *cost = cost_table_get(table, fact->form);
    *find_quantity(cost, fact->quantity) = fact->value;
    cost->is_noisy |= fact->is_noisy;
    return true;
}
