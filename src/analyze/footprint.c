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
    struct footprints *footprints;
};

void footprints_deinit(struct footprints *footprints)
{
    vec_foreach (entry, &footprints->lines)
        vec_deinit(&entry->value);
    footprint_lines_deinit(&footprints->lines);
    vec_foreach (entry, &footprints->stretches) {
        vec_deinit(&entry->value.lines);
        vec_deinit(&entry->value.bytes);
    }
    footprint_stretches_deinit(&footprints->stretches);
}

static void extend_stretch(struct stretches *stretches, uint64_t line)
{
    vec_push(&stretches->lines, line);
    if (stretches->lines.count == STRETCH_SAMPLES) {
        vec_push(&stretches->bytes, (uint64_t)footprint_of_lines(&stretches->lines));
        stretches->lines.count = 0;
    }
}

static struct error *add_sample(void *context, const struct run_sample *sample)
{
    const struct scan *scan = context;
    struct footprints *all = scan->footprints;
    const struct run_context *where = &scan->run->contexts.items[sample->context];
    uint64_t frame = scan->run->stacks.items[where->stack].frame;
    uint64_t loop = scan->run->frames.items[frame].loop;
    if (!loop || sample->addr == RUN_UNKNOWN)
        return NULL;
    uint64_t line = (uint64_t)sample->addr / LINE_BYTES;
    struct u64_vec *lines = footprint_lines_get(&all->lines, loop << 32 | where->thread, NULL);
    if (lines->count < MOST_ADDRESSES)
        vec_push(lines, line);
    extend_stretch(footprint_stretches_get(&all->stretches, frame << 32 | where->thread, NULL),
                   line);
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

static void scan_once(struct footprints *footprints, const struct run *run)
{
    if (!footprints->is_scanned) // a failure leaves the footprints unknown
        succeeded(run_scan_samples(run, add_sample, &(struct scan){ run, footprints }));
    footprints->is_scanned = true;
}

double footprints_of_loop(struct footprints *footprints, const struct run *run, uint32_t loop)
{
    scan_once(footprints, run);
    struct u64_vec *most = NULL;
    vec_foreach (entry, &footprints->lines) {
        if (entry->key >> 32 == loop && (!most || entry->value.count > most->count))
            most = &entry->value;
    }
    return most ? footprint_of_lines(most) : NAN;
}

static bool sizes_vary(struct u64_vec *sizes, double cache_bytes)
{
    if (sizes->count < LEAST_STRETCHES)
        return false;
    vec_sort(sizes, compare_lines);
    size_t part = (size_t)ceil(GOOD_PART * (double)sizes->count);
    return (double)sizes->items[part] <= cache_bytes &&
           (double)sizes->items[sizes->count - 1 - part] >= FAR_MORE * cache_bytes;
}

bool footprints_vary(struct footprints *footprints, const struct run *run, uint32_t loop,
                     double cache_bytes)
{
    scan_once(footprints, run);
    vec_foreach (entry, &footprints->stretches) {
        if (run->frames.items[entry->key >> 32].loop == loop &&
            sizes_vary(&entry->value.bytes, cache_bytes))
            return true;
    }
    return false;
}
