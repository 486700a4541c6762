// What the simulator saw a loop do.
#include <inttypes.h>
#include <math.h>

#include "present/json.h"
#include "present/loops/view.h"

#define MOST_STRIDES 8

static struct figure figure_amount(double amount)
{
    if (amount >= 100 || amount == round(amount))
        return figure_count(llround(amount));
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, amount < 0.1 ? "%.3f" : "%.3g", amount);
    return figure;
}

// Leaves out what is not known.
static void add_amount(struct strbuf *text, double amount, const char *what)
{
    if (!isnan(amount))
        strbuf_printf(text, "%s%s %s", text->count ? ", " : "", figure_amount(amount).text, what);
}

static void write_trips(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (isnan(seen->mean_trips))
        strbuf_puts(&text, "unknown: it never began again while it was simulated");
    else
        strbuf_printf(&text, "%s on average", figure_amount(seen->mean_trips).text);
    if (seen->deciles[0] == seen->deciles[DECILE_COUNT - 1]) {
        strbuf_printf(&text, "; nearly always %s", figure_amount(seen->deciles[0]).text);
    } else if (!isnan(seen->deciles[0])) {
        strbuf_puts(&text, "; from the shortest tenth to the longest:");
        array_foreach (decile, seen->deciles)
            strbuf_printf(&text, " %.0f", *decile);
    }
    write_labelled(terminal, "Trips", strbuf_text(&text));
}

static void write_work(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_amount(&text, seen->rates[RATE_INSTRUCTIONS], "instructions");
    add_amount(&text, seen->rates[RATE_FLOPS], "flops");
    add_amount(&text, seen->rates[RATE_BYTES_LOADED], "bytes loaded");
    add_amount(&text, seen->rates[RATE_BYTES_STORED], "stored");
    double branches = seen->rates[RATE_BRANCHES];
    bool is_one = strcmp(figure_amount(branches).text, "1") == 0;
    add_amount(&text, branches, is_one ? "branch" : "branches");
    add_amount(&text, seen->rates[RATE_MISPREDICTIONS], "mispredicted");
    write_labelled(terminal, "Does", strbuf_text(&text));
}

static void write_misses(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_amount(&text, seen->rates[RATE_L1_MISSES], "in L1");
    add_amount(&text, seen->rates[RATE_L2_MISSES], "in L2");
    add_amount(&text, seen->rates[RATE_LL_MISSES], "in the last level");
    if (isnan(seen->rates[RATE_LL_MISSES]))
        add_amount(&text, seen->most_ll_misses, "or fewer in the last level");
    add_amount(&text, seen->rates[RATE_TLB1_MISSES], "in the first TLB");
    add_amount(&text, seen->rates[RATE_TLB2_MISSES], "in the second");
    write_labelled(terminal, "Misses", strbuf_text(&text));
}

static void write_causes(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    double misses = seen->rates[RATE_L1_MISSES];
    if (!(misses >= NOTABLE_MISSES) || isnan(seen->line_use))
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (enum loop_rate kind = RATE_COMPULSORY; kind <= RATE_CONFLICT; kind++) {
        if (!isnan(seen->rates[kind]))
            strbuf_printf(&text, "%s%s %s", text.count ? ", " : "",
                          figure_rough_percent(seen->rates[kind] / misses).text,
                          loop_rate_name(kind));
    }
    strbuf_printf(&text, "; %s of each line that is fetched gets used",
                  figure_rough_percent(seen->line_use).text);
    write_labelled(terminal, "L1 misses", strbuf_text(&text));
}

MAP_TYPE(stride_counts, int64_t, unsigned);

static void write_strides(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    AUTO(stride_counts_deinit) struct stride_counts counts = { 0 };
    vec_foreach (stride, &seen->strides)
        ++*stride_counts_get(&counts, stride->bytes, NULL);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (size_t i = 0; i < MIN(counts.count, MOST_STRIDES); i++) {
        const struct stride_counts_entry *entry = &counts.items[i];
        strbuf_printf(&text, "%s%u ", i ? ", " : "", entry->value);
        if (entry->key == RUN_UNKNOWN)
            strbuf_puts(&text, "irregular");
        else
            strbuf_printf(&text, "by %" PRId64 " bytes", entry->key);
    }
    if (counts.count > MOST_STRIDES)
        strbuf_puts(&text, ", and others");
    write_labelled(terminal, "Strides", strbuf_text(&text));
}

void loop_write_behaviour(const struct loop_behaviour *seen, const struct terminal *terminal)
{
    if (!seen)
        return;
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM, "  ", "%s %s simulated iterations, for each of them:",
                       seen->is_estimate ? "Estimated from" : "Counted over all",
                       figure_amount(seen->iterations).text);
    write_work(seen, terminal);
    write_misses(seen, terminal);
    write_causes(seen, terminal);
    write_strides(seen, terminal);
    write_trips(seen, terminal);
}

static json_t *json_of_trips(const struct loop_behaviour *seen)
{
    json_t *deciles = isnan(seen->deciles[0]) ? json_null() : json_array();
    for (size_t i = 0; json_is_array(deciles) && i < DECILE_COUNT; i++)
        json_array_append_new(deciles, json_of_count(seen->deciles[i]));
    return json_pack("{so so}", "mean", json_of_rounded(seen->mean_trips), "deciles", deciles);
}

static json_t *json_of_strides(const struct loop_behaviour *seen)
{
    json_t *strides = json_array();
    vec_foreach (stride, &seen->strides) {
        json_t *bytes = json_of_integer(stride->bytes);
        json_array_append_new(strides, json_pack("{so so}", "address",
                                                 json_of_address(stride->address), "bytes", bytes));
    }
    return strides;
}

void json_set_behaviour(json_t *object, const struct loop_behaviour *seen)
{
    if (!seen)
        return;
    json_t *simulated = json_pack("{sb so}", "is_estimate", seen->is_estimate, "iterations",
                                  json_of_count(seen->iterations));
    for (enum loop_rate rate = 0; rate < RATE_COUNT; rate++)
        json_object_set_new(simulated, loop_rate_name(rate), json_of_real(seen->rates[rate]));
    json_object_set_new(simulated, "line_use", json_of_rounded(seen->line_use));
    json_object_set_new(simulated, "reuse_distance", json_of_count(round(seen->reuse_distance)));
    json_object_set_new(simulated, "strides", json_of_strides(seen));
    json_object_set_new(object, "simulated", simulated);
    json_object_set_new(object, "trips", json_of_trips(seen));
}
