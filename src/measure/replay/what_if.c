#include "measure/replay/what_if.h"

#include <math.h>

#define LEAST_MEMORY_SHARE 0.1 // of a function's time
#define LEAST_SITE_SHARE 0.005 // of all user time
#define FEWEST_WINDOWS 10
#define ELEMENT_LINES 1 // on each side of an access's line, that may hold the rest of its element

// A loop fetches its data again if it comes back to regions of this size that it had left.
#define REGION_SHIFT 18
#define LEAST_RETURNS 0.05 // for each window

// The costliest instruction of the access that is the costliest of its function.
struct target {
    double share; // of all user time
    uint32_t windows;
    uint32_t returns;
    struct id_map regions; // gives one more than the last of its windows that touched one
};

MAP_TYPE(target_map, uint64_t, struct target);

static void targets_deinit(struct target_map *targets)
{
    vec_foreach (target, targets)
        id_map_deinit(&target->value.regions);
    target_map_deinit(targets);
}

// What-ifs are timed with one thread, so they say nothing of contention.
static double own_memory_share(const struct function_split *function)
{
    return (function->costs[CAUSE_MEMORY] - function->contention) / causes_total(function->costs);
}

// The instructions of one access in the source, which unrolling may have copied, share a key.
struct access_key {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint32_t object;
    uint64_t address; // only if the line is not known
};

struct access_cost {
    double share;  // of its function's time
    uint32_t site; // its costliest
};

MAP_TYPE(access_map, struct access_key, struct access_cost);

static struct access_key access_of(const struct replay_study *study, uint32_t site)
{
    const struct site_map_entry *place = &study->sites.items[site];
    const struct run *run = study->profile.run;
    uint32_t id = user_profile_frame(&study->profile, place->value, place->key.address);
    const struct run_frame *frame = &run->frames.items[id];
    if (!frame->line)
        return (struct access_key){ .function = place->value, .address = place->key.address };
    return (struct access_key){ place->value, frame->file, frame->line,
                                run->data.items[study->profile.data[id]].object, 0 };
}

static void sum_accesses(const struct replay_study *study, const struct split *split,
                         struct access_map *accesses)
{
    for (uint32_t site = 0; site < split->sites.count; site++) {
        double share = split->sites.items[site].memory;
        if (!(share > 0))
            continue;
        struct access_cost *cost = access_map_get(accesses, access_of(study, site), NULL);
        if (cost->share == 0 || share > split->sites.items[cost->site].memory)
            cost->site = site;
        cost->share += share;
    }
}

static int compare_accesses(const void *a, const void *b)
{
    return COMPARE(((const struct access_map_entry *)b)->value.share,
                   ((const struct access_map_entry *)a)->value.share);
}

static void find_targets(const struct replay_study *study, struct target_map *targets)
{
    AUTO(split_deinit) struct split split = { 0 };
    split_make(study, &split);
    AUTO(access_map_deinit) struct access_map accesses = { 0 };
    sum_accesses(study, &split, &accesses);
    vec_sort(&accesses, compare_accesses);            // it is a map no more
    AUTO(id_map_deinit) struct id_map counts = { 0 }; // by function
    vec_foreach (access, &accesses) {
        uint32_t function = access->key.function;
        double share = access->value.share * user_profile_share(&study->profile, function);
        if (!(*id_map_get(&counts, function, NULL))++ && share >= LEAST_SITE_SHARE &&
            own_memory_share(&split.functions.items[function]) >= LEAST_MEMORY_SHARE)
            target_map_get(targets, access->value.site, NULL)->share = share;
    }
}

// The costliest that runs in the window, unless it has had far more than its due. May be NULL.
static struct target_map_entry *target_in(struct target_map *targets, const struct window *window)
{
    struct target_map_entry *best = NULL;
    vec_foreach (site, &window->sites) {
        if (!target_map_find(targets, site->site))
            continue;
        struct target_map_entry *entry = &targets->items[target_map_position(targets, site->site)];
        if (!best || entry->value.share / (entry->value.windows + FEWEST_WINDOWS) >
                         best->value.share / (best->value.windows + FEWEST_WINDOWS))
            best = entry;
    }
    return best;
}

static void note_regions(struct target *target, uint32_t site, const struct window *window)
{
    target->windows++;
    bool has_returned = false;
    vec_foreach (line, &window->lines) {
        if (window->sites.items[line->site].site != site)
            continue;
        uint32_t *last = id_map_get(&target->regions, line->address >> REGION_SHIFT, NULL);
        has_returned |= *last && *last + 1 < target->windows;
        *last = target->windows;
    }
    target->returns += has_returned;
}

static uint32_t loop_of(const struct replay_study *study, uint32_t site)
{
    const struct site *place = &study->sites.items[site].key;
    const struct x86_loops *loops = catalog_loops_at(study->catalog, place->origin, place->address);
    return loops ? x86_loop_at(loops, place->address) : X86_NONE;
}

static void choose_loops_lines(const struct replay_study *study, struct window *window)
{
    uint32_t function = study->sites.items[window->chosen_site].value;
    uint32_t loop = loop_of(study, window->chosen_site);
    vec_foreach (line, &window->lines) {
        uint32_t site = window->sites.items[line->site].site;
        if (study->sites.items[site].value == function && loop_of(study, site) == loop)
            line->address |= REPLAY_LINE_CHOSEN;
    }
}

// Whoever prefetches an element prefetches all of it that is about to be used.
static void choose_accesses_lines(const struct replay_study *study, struct window *window)
{
    struct access_key chosen = access_of(study, window->chosen_site);
    AUTO(id_map_deinit) struct id_map near = { 0 };
    vec_foreach (line, &window->lines) {
        struct access_key own = access_of(study, window->sites.items[line->site].site);
        uint64_t first = line->address / REPLAY_LINE_BYTES - ELEMENT_LINES;
        for (unsigned i = 0; !memcmp(&own, &chosen, sizeof own) && i <= 2 * ELEMENT_LINES; i++)
            id_map_get(&near, first + i, NULL);
    }
    vec_foreach (line, &window->lines)
        line->address |=
            id_map_find(&near, line->address / REPLAY_LINE_BYTES) ? REPLAY_LINE_CHOSEN : 0;
}

bool what_ifs_plan(struct replay_study *study, size_t first, struct u32_vec *treatments)
{
    AUTO(targets_deinit) struct target_map targets = { 0 };
    find_targets(study, &targets);
    struct window *windows = study->windows.items;
    for (size_t i = first; i < study->windows.count; i++) {
        struct window_costs costs;
        struct target_map_entry *target = window_costs(&windows[i], study->predictor, &costs)
                                              ? NULL
                                              : target_in(&targets, &windows[i]);
        vec_push(treatments, target ? REPLAY_PREFETCHED : REPLAY_SKIPPED);
        if (target)
            note_regions(&target->value, windows[i].chosen_site = (uint32_t)target->key,
                         &windows[i]);
    }
    bool is_any = false;
    for (size_t i = first; i < study->windows.count; i++) {
        uint32_t *treatment = &treatments->items[i - first];
        if (*treatment == REPLAY_SKIPPED)
            continue;
        const struct target *target = target_map_find(&targets, windows[i].chosen_site);
        if (target->returns > LEAST_RETURNS * target->windows &&
            loop_of(study, windows[i].chosen_site) != X86_NONE && random_below(&study->random, 2))
            *treatment = REPLAY_IN_L2;
        (*treatment == REPLAY_IN_L2 ? choose_loops_lines : choose_accesses_lines)(study,
                                                                                  &windows[i]);
        is_any = true;
    }
    return is_any;
}

// Over the windows of one what-if: the shares of their time that it saved, and that its function
// lost to memory.
struct sums {
    double saved;
    double lost;
    double saved_square;
    double lost_square;
    double product;
    uint32_t count;
};

MAP_TYPE(sums_map, uint64_t, struct sums);

static double memory_claim(const struct window *window, uint32_t function)
{
    AUTO_VEC struct claim_vec claims = { 0 };
    claims_make(window, &claims);
    vec_foreach (part, &window->parts) {
        if (part->function == function)
            return claims.items[part - window->parts.items].fractions[CAUSE_MEMORY];
    }
    return 0;
}

static void add_window(const struct replay_study *study, const struct split *split,
                       const struct window *window, enum replay_treatment treatment,
                       struct sums_map *map)
{
    const struct window_result *result =
        &split->groups.results.items[window - study->windows.items];
    double ticks = result->problem ? NAN : window_saving(window, treatment);
    if (isnan(ticks))
        return;
    double weight = split->groups.all.items[result->group].value.weight;
    double saved = weight * ticks / result->costs.ticks;
    double lost = weight * (result->costs.shares[CAUSE_MEMORY] - result->costs.contention) *
                  memory_claim(window, study->sites.items[window->chosen_site].value);
    struct sums *sums = sums_map_get(map, (uint64_t)window->chosen_site << 32 | treatment, NULL);
    sums->saved += saved;
    sums->lost += lost;
    sums->saved_square += saved * saved;
    sums->lost_square += lost * lost;
    sums->product += saved * lost;
    sums->count++;
}

void what_ifs_conclude(const struct replay_study *study, const struct split *split,
                       struct what_if_gain_vec *gains)
{
    AUTO(sums_map_deinit) struct sums_map map = { 0 };
    vec_foreach (window, &study->windows) {
        add_window(study, split, window, REPLAY_PREFETCHED, &map);
        add_window(study, split, window, REPLAY_IN_L2, &map);
    }
    vec_foreach (entry, &map) {
        const struct sums *sums = &entry->value;
        uint32_t site = (uint32_t)(entry->key >> 32);
        const struct function_split *function =
            &split->functions.items[study->sites.items[site].value];
        if (sums->count < FEWEST_WINDOWS || sums->lost <= 0)
            continue;
        double memory = own_memory_share(function);
        double ratio = sums->saved / sums->lost;
        double variance =
            sums->saved_square - 2 * ratio * sums->product + ratio * ratio * sums->lost_square;
        vec_push(gains, (struct what_if_gain){
                            site, (uint32_t)entry->key, memory * fmin(fmax(ratio, 0), 1),
                            memory * sqrt(fmax(variance, 0)) / sums->lost, sums->count });
    }
}
