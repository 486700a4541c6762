// What one path of a loop does, in words. None of it needs instruction costs.
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "present/loops/view.h"

// Adds "3 things" to a list, unless there are none.
static void add_count(struct strbuf *list, uint32_t count, const char *one, const char *many)
{
    AUTO_FREE char *item = xasprintf("%u %s", count, count == 1 ? one : many);
    if (count)
        strbuf_join(list, ", ", item);
}

static void write_work(const struct model_path *path, const struct terminal *terminal)
{
    const struct model_mix *mix = &path->mix;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_count(&text, (uint32_t)path->insns.count, "instruction", "instructions");
    strbuf_printf(&text, " in %u bytes", mix->code_bytes);
    if (mix->unroll > 1)
        strbuf_printf(&text, ", unrolled %u times", mix->unroll);
    strbuf_printf(&text, "; %u flop%s; %u bytes loaded and %u stored", mix->flops,
                  text_plural(mix->flops), mix->load_bytes, mix->store_bytes);
    if (mix->flops && mix->load_bytes + mix->store_bytes)
        strbuf_printf(&text, "; %.2f flops a byte",
                      (double)mix->flops / (mix->load_bytes + mix->store_bytes));
    write_labelled(terminal, "Work", strbuf_text(&text));
}

static void write_arithmetic(const struct model_mix *mix, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_count(&text, mix->adds, "add", "adds");
    add_count(&text, mix->multiplies, "multiply", "multiplies");
    add_count(&text, mix->fmas, "FMA", "FMAs");
    add_count(&text, mix->divisions, "division", "divisions");
    add_count(&text, mix->roots, "square root", "square roots");
    write_labelled(terminal, "Floating", strbuf_text(&text));
}

static void add_vector_use(struct strbuf *list, const char *kind,
                           const struct model_vector_use *use, unsigned vector_bytes)
{
    if (!use->count)
        return;
    double efficiency = vector_bytes ? model_vector_efficiency(use, vector_bytes) : NAN;
    const char *format = list->count ? "; %s %s/%s" : "%s%s packed/%s full";
    strbuf_printf(list, format, kind, figure_rough_percent(model_vector_ratio(use)).text,
                  figure_rough_percent(efficiency).text);
}

static void write_vectors(const struct model_mix *mix, unsigned vector_bytes,
                          const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_vector_use(&text, "", &mix->all, vector_bytes);
    add_vector_use(&text, "loads", &mix->vector_loads, vector_bytes);
    add_vector_use(&text, "stores", &mix->vector_stores, vector_bytes);
    add_vector_use(&text, "adds", &mix->vector_adds, vector_bytes);
    add_vector_use(&text, "multiplies", &mix->vector_multiplies, vector_bytes);
    write_labelled(terminal, "Vectors", strbuf_text(&text));
}

static void describe_stream(const struct model_stream *stream, struct strbuf *text)
{
    strbuf_puts(text, stream->loads && stream->stores ? "updated"
                      : stream->stores                ? "written"
                                                      : "read");
    if (stream->walk == MODEL_WALK_FIXED)
        strbuf_puts(text, " in place");
    else if (stream->walk == MODEL_WALK_UNIT)
        strbuf_printf(text, " in sequence, %+" PRId64 " bytes an iteration", stream->stride);
    else if (stream->walk == MODEL_WALK_STRIDED)
        strbuf_printf(text, " with a stride of %+" PRId64 " bytes, using %u", stream->stride,
                      stream->used_bytes);
    else if (stream->walk == MODEL_WALK_VARIABLE)
        strbuf_puts(text, " with a stride that is set at run time");
    else
        strbuf_puts(text, " at irregular addresses");
}

static void write_streams(const struct model_path *path, const struct terminal *terminal)
{
    AUTO(strset_deinit) struct strset kinds = { 0 };
    AUTO_VEC struct u32_vec counts = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (stream, &path->streams) {
        describe_stream(stream, &text);
        uint32_t kind = strset_add(&kinds, strbuf_text(&text), NULL);
        vec_resize(&counts, kinds.strings.count);
        counts.items[kind]++;
        text.count = 0;
    }
    for (size_t kind = 0; kind < counts.count; kind++)
        strbuf_printf(&text, "%s%u %s", kind ? "; " : "", counts.items[kind],
                      kinds.strings.items[kind]);
    write_labelled(terminal, "Streams", strbuf_text(&text));
}

static void write_cost_rows(const struct model_mix *mix, const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    add_count(&text, mix->calls, "call", "calls");
    add_count(&text, mix->data_branches, "branch on data", "branches on data");
    add_count(&text, mix->integer_divisions, "integer division", "integer divisions");
    add_count(&text, mix->spill_stores, "spill to the stack", "spills to the stack");
    add_count(&text, mix->spill_loads, "reload from the stack", "reloads from the stack");
    add_count(&text, mix->conversions, "conversion", "conversions");
    add_count(&text, mix->gathers, "gather or scatter", "gathers or scatters");
    add_count(&text, mix->x87, "x87 instruction", "x87 instructions");
    write_labelled(terminal, "Burdens", strbuf_text(&text));
}

void path_write_metrics(const struct model_path *path, unsigned vector_bytes,
                        const struct terminal *terminal)
{
    write_work(path, terminal);
    write_arithmetic(&path->mix, terminal);
    write_vectors(&path->mix, vector_bytes, terminal);
    write_streams(path, terminal);
    write_cost_rows(&path->mix, terminal);
}
