#include "analyze/footprint.h"

#include <math.h>

#include "base/granules.h"

#define LEAST_ADDRESSES 5
#define MOST_ADDRESSES 8192
#define LEAST_REPEATS 5
// A gap this many times the usual one lies between two arrays, not within one.
#define WIDEST_GAP 8

#define STRETCH_SAMPLES 24
#define LEAST_STRETCHES 6
#define GOOD_PART 0.15
#define FAR_MORE 32

struct scan {
    const struct run *run;
    struct footprint_lines *lines;
};

void footprints_deinit(struct footprints *footprints)
{
    vec_foreach (entry, &footprints->lines) {
        vec_deinit(&entry->value.first);
        vec_deinit(&entry->value.stretch);
        vec_deinit(&entry->value.stretch_bytes);
    }
    footprint_lines_deinit(&footprints->lines);
}

static void add_line(struct sampled_lines *lines, uint64_t line)
{
    if (lines->first.count < MOST_ADDRESSES)
        vec_push(&lines->first, line);
    vec_push(&lines->stretch, line);
    if (lines->stretch.count == STRETCH_SAMPLES) {
        vec_push(&lines->stretch_bytes, (uint64_t)footprint_of_lines(&lines->stretch));
        lines->stretch.count = 0;
    }
}

static struct error *add_sample(void *context, const struct run_sample *sample)
{
    const struct scan *scan = context;
    const struct run_context *where = &scan->run->contexts.items[sample->context];
    uint64_t loop = run_stack_frame(scan->run, where->stack)->loop;
    if (loop && sample->addr != RUN_UNKNOWN)
        add_line(footprint_lines_get(scan->lines, loop << 32 | where->thread, NULL),
                 (uint64_t)sample->addr / LINE_BYTES);
    return NULL;
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// The lines that lie between the samples, taking arrays to be gone through whole.
static double lines_spanned(const struct u64_vec *lines)
{
    AUTO_VEC struct u64_vec gaps = { 0 };
    for (size_t i = 1; i < lines->count; i++) {
        if (lines->items[i] != lines->items[i - 1])
            vec_push(&gaps, lines->items[i] - lines->items[i - 1]);
    }
    vec_sort(&gaps, compare_lines);
    double spanned = 1;
    vec_foreach (gap, &gaps) {
        uint64_t usual = gaps.items[gaps.count / 2];
        spanned += (double)(*gap / WIDEST_GAP > usual ? usual : *gap);
    }
    return spanned;
}

// Chao's estimate of a population, from how many were seen once and twice. It needs some repeats.
static double lines_recaptured(const struct u64_vec *lines)
{
    double distinct = 0, once = 0, twice = 0;
    for (size_t i = 0, end = 0; i < lines->count; i = end) {
        while (end < lines->count && lines->items[end] == lines->items[i])
            end++;
        distinct++;
        once += end - i == 1;
        twice += end - i == 2;
    }
    if (distinct - once < LEAST_REPEATS)
        return INFINITY;
    return distinct + once * (once - 1) / (2 * (twice + 1));
}

double footprint_of_lines(struct u64_vec *lines)
{
    if (lines->count < LEAST_ADDRESSES)
        return NAN;
    vec_sort(lines, compare_lines);
    double spanned = lines_spanned(lines);
    // Samples favour the first line of each page, where prefetching stops, and then repeat far more
    // often than chance would have them. So repeats count only if nearly all lines have them.
    double recaptured = lines_recaptured(lines);
    return LINE_BYTES *
           (recaptured < (double)lines->count / 2 ? fmin(spanned, recaptured) : spanned);
}

// Those of the thread with the most samples there, or NULL.
static struct sampled_lines *lines_of(struct footprints *footprints, const struct run *run,
                                      uint32_t loop)
{
    if (!footprints->is_scanned) // a failure leaves the footprints unknown
        succeeded(run_scan_samples(run, add_sample, &(struct scan){ run, &footprints->lines }));
    footprints->is_scanned = true;
    struct sampled_lines *most = NULL;
    vec_foreach (entry, &footprints->lines) {
        if (entry->key >> 32 == loop && (!most || entry->value.first.count > most->first.count))
            most = &entry->value;
    }
    return most;
}

double footprints_of_loop(struct footprints *footprints, const struct run *run, uint32_t loop)
{
    struct sampled_lines *lines = lines_of(footprints, run, loop);
    return lines ? footprint_of_lines(&lines->first) : NAN;
}

bool footprints_vary(struct footprints *footprints, const struct run *run, uint32_t loop,
                     double cache_bytes)
{
    struct sampled_lines *lines = lines_of(footprints, run, loop);
    if (!lines || lines->stretch_bytes.count < LEAST_STRETCHES)
        return false;
    struct u64_vec *sizes = &lines->stretch_bytes;
    vec_sort(sizes, compare_lines);
    size_t part = (size_t)ceil(GOOD_PART * (double)sizes->count);
    double small = (double)sizes->items[part];
    double large = (double)sizes->items[sizes->count - 1 - part];
    return small <= cache_bytes && large >= FAR_MORE * cache_bytes;
}
