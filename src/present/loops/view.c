#include "present/loops/view.h"

#include <inttypes.h>
#include <math.h>

#include "base/file.h"

#define PIPELINE_ROWS 32

size_t loops_view_count(const struct loops_view *view)
{
    size_t count = 0;
    for (size_t sources = 0; count < view->study->loops.count; count++) {
        sources += view->study->loops.items[count].main == count;
        if (view->limit && sources > view->limit)
            break;
    }
    return count;
}

uint32_t loops_view_iterations(const struct loops_view *view, const struct model_path *path)
{
    return view->iterations ?: (uint32_t)MIN(MAX(PIPELINE_ROWS / path->insns.count, 2), 4);
}

char *loop_label(const struct loop_study *study, const struct studied_loop *loop)
{
    const char *file = study->run->files.items[loop->place.file].path;
    if (file && loop->place.line)
        return xasprintf("%s:%u", path_base(file), loop->place.line);
    return xasprintf("0x%" PRIx64, loop->row->address);
}

struct figure figure_cycles(const struct model_estimate *estimate)
{
    struct figure figure = { "-" };
    if (estimate && estimate->cycles > 0) {
        snprintf(figure.text, sizeof figure.text, "%s%s%.2f", estimate->unknown.count ? ">=" : "",
                 estimate->is_noisy ? "~" : "", estimate->cycles);
    }
    return figure;
}

struct figure figure_rough_percent(double share)
{
    struct figure figure = { "-" };
    if (!isnan(share))
        snprintf(figure.text, sizeof figure.text, "%.0f%%", 100 * share);
    return figure;
}

void write_labelled(const struct terminal *terminal, const char *label, const char *text)
{
    AUTO_FREE char *lead = xasprintf("  %-*s", LABEL_WIDTH, label);
    if (text[0])
        terminal_paragraph(terminal, STYLE_PLAIN, lead, "%s", text);
}

#define COUNT(name)                             \
    {                                           \
#name, offsetof(struct model_mix, name) \
    }

const struct mix_count mix_counts[] = {
    COUNT(flops),
    COUNT(load_bytes),
    COUNT(store_bytes),
    COUNT(adds),
    COUNT(multiplies),
    COUNT(fmas),
    COUNT(divisions),
    COUNT(roots),
    COUNT(integer_divisions),
    COUNT(conversions),
    COUNT(x87),
    COUNT(gathers),
    COUNT(calls),
    COUNT(spill_loads),
    COUNT(spill_stores),
    COUNT(data_branches),
    COUNT(code_bytes),
    COUNT(unroll),
    { 0 },
};

uint32_t mix_count_in(const struct mix_count *count, const struct model_mix *mix)
{
    return *(const uint32_t *)((const char *)mix + count->offset);
}
