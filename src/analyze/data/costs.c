#include "analyze/data/costs.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/states.h"

#define MISSES "D1_misses"

double data_costs_of(const struct data_costs *costs, const struct run *run,
                     const struct run_total *total)
{
    const char *metric = run->metrics.items[total->metric].name;
    if (text_equal(run->states.items[run->contexts.items[total->context].state].name, "idle"))
        return 0;
    if (text_equal(costs->name, MISSES))
        return text_equal(metric, "D1mr") || text_equal(metric, "D1mw") ? (double)total->amount : 0;
    if (!text_equal(metric, costs->name))
        return 0;
    return costs->is_time ? ns_to_seconds((uint64_t)total->amount) : (double)total->amount;
}

double data_user_costs_of(const struct data_costs *costs, const struct run *run,
                          const struct run_total *total)
{
    enum thread_state state =
        state_named(run->states.items[run->contexts.items[total->context].state].name);
    return state == STATE_SYSTEM || state == STATE_FAULT ? 0 : data_costs_of(costs, run, total);
}

// 0 if the run has none.
static uint32_t choose_metric(const struct run *run)
{
    uint32_t first = run->metrics.count > 1 ? 1 : 0;
    return run_find_metric(run, "time") ?: run_find_metric(run, "D1mr") ?: first;
}

void data_costs_init(struct data_costs *costs, const struct run *run)
{
    uint32_t id = choose_metric(run);
    const struct run_metric *metric = &run->metrics.items[id];
    *costs = (struct data_costs){
        .name = text_equal(metric->name, "D1mr") ? MISSES : metric->name ?: "time",
        .basis = metric->basis ?: BASIS_MEASURED,
        .is_time = !id || text_equal(metric->unit, "ns"),
        .by_datum = new_array(double, run->data.count),
        .user_by_datum = new_array(double, run->data.count),
    };
    run_foreach (total, &run->totals) {
        double cost = data_costs_of(costs, run, total);
        uint32_t datum = run->contexts.items[total->context].datum;
        costs->by_datum[datum] += cost;
        if (datum)
            costs->user_by_datum[datum] += data_user_costs_of(costs, run, total);
        costs->whole += cost;
    }
}

void data_costs_deinit(struct data_costs *costs)
{
    free(costs->by_datum);
    free(costs->user_by_datum);
}

struct column data_costs_column(const struct data_costs *costs)
{
    return (struct column){ costs->name, costs->is_time ? COLUMN_SECONDS : COLUMN_COUNT,
                            costs->basis, .whole = costs->whole };
}

struct value data_costs_value(const struct data_costs *costs, double cost)
{
    return costs->is_time ? value_real(cost) : value_integer(llround(cost));
}
