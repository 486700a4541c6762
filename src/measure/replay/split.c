#include "measure/replay/split.h"

#include <math.h>

#define ALONE_SHARE 0.9

// A sample may land beside the access that it waited for.
#define SAMPLE_SLACK 0.02
#define FEWEST_SITE_SAMPLES 30

void split_deinit(struct split *split)
{
    groups_deinit(&split->groups);
    vec_deinit(&split->functions);
    vec_deinit(&split->sites);
    stall_map_deinit(&split->stalls);
}

static void add_moments(struct moments *moments, const double costs[CAUSE_COUNT], double weight)
{
    double time = weight * causes_total(costs);
    moments->time_square += time * time;
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++) {
        double cost = weight * costs[cause];
        moments->costs[cause] += cost;
        moments->squares[cause] += cost * cost;
        moments->products[cause] += cost * time;
    }
}

double function_split_error(const struct function_split *function)
{
    const struct moments *moments = &function->moments;
    double time = causes_total(moments->costs);
    double largest = 0;
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++) {
        double share = moments->costs[cause] / time;
        largest = fmax(largest, moments->squares[cause] - 2 * share * moments->products[cause] +
                                    share * share * moments->time_square);
    }
    return time > 0 ? sqrt(largest) / time : NAN;
}

static void add_parts(struct split *split, const struct window *window,
                      const struct window_costs *costs, double weight)
{
    AUTO_VEC struct claim_vec claims = { 0 };
    claims_make(window, &claims);
    vec_foreach (part, &window->parts) {
        const struct claim *claim = &claims.items[part - window->parts.items];
        struct function_split *function = &split->functions.items[part->function];
        double own[CAUSE_COUNT];
        claim_costs(claim, costs, own);
        add_moments(&function->moments, own, weight);
        function->windows++;
        function->instructions += weight * part->instructions / costs->cycles;
        function->chain += weight * part->chain / costs->cycles;
        function->contention += weight * claim->contention * costs->contention;
        function->unprobed += window->has_company && window->contention.code == 0;
        if (causes_total(own) >= ALONE_SHARE)
            function->alone_time += weight * causes_total(own);
    }
}

static void add_sites(struct split *split, const struct window *window,
                      const struct window_costs *costs, double weight)
{
    double rate = weight / costs->cycles;
    vec_foreach (own, &window->sites) {
        struct site_split *site = &split->sites.items[own->site];
        site->executions += rate * own->executions;
        site->mispredictions += rate * own->mispredictions;
        site->chases += rate * own->chases;
    }
    vec_foreach (stall, &window->stalls)
        *stall_map_get(&split->stalls, (struct stall_key){ stall->site, stall->function }, NULL) +=
            rate;
    vec_foreach (line, &window->lines) {
        struct site_split *site = &split->sites.items[window->sites.items[line->site].site];
        site->lines += rate;
        site->delay += weight * window_line_weight(line) / costs->ticks;
        if (window_line_missed(line, costs)) {
            site->misses += rate;
            site->miss_ticks += rate * line->delay;
        }
    }
}

static void add_window(struct split *split, const struct window *window,
                       const struct window_result *result)
{
    if (result->problem) {
        vec_foreach (part, &window->parts) {
            split->functions.items[part->function].dropped +=
                result->problem != window_was_disturbed;
            split->functions.items[part->function].problem = result->problem;
        }
        return;
    }
    double weight = split->groups.all.items[result->group].value.weight;
    add_parts(split, window, &result->costs, weight);
    add_sites(split, window, &result->costs, weight);
}

static void add_group(struct split *split, const struct group *group)
{
    vec_foreach (member, &group->members) {
        for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
            split->functions.items[member->key].costs[cause] +=
                group->weight * member->value.costs[cause];
    }
}

// Fitting has moved the cost for memory, and contention is a part of that.
static void rescale_contention(struct function_split *function)
{
    double before = function->moments.costs[CAUSE_MEMORY];
    double part = before > 0 ? fmin(function->contention / before, 1) : 0;
    function->contention = part * function->costs[CAUSE_MEMORY];
}

// The share of its function's samples that a site had; NAN if those are too few.
static double sampled_share(const struct user_profile *profile, const struct site_map_entry *site)
{
    if (user_profile_share(profile, site->value) <= 0 ||
        profile->functions[site->value].samples < FEWEST_SITE_SAMPLES)
        return NAN;
    uint32_t frame = user_profile_frame(profile, site->value, site->key.address);
    return frame
               ? (double)profile->frames[frame].time / (double)profile->functions[site->value].time
               : 0;
}

// An access can cost no more than the time that was sampled at it, nor than its lines' delays and
// what other threads add to those.
static void share_among_accesses(const struct replay_study *study, struct split *split)
{
    const struct user_profile *profile = &study->profile;
    AUTO_FREE double *sums = new_array(double, split->functions.count);
    vec_foreach (site, &split->sites) {
        const struct site_map_entry *place = &study->sites.items[site - split->sites.items];
        const struct function_split *function = &split->functions.items[place->value];
        double time = causes_total(function->costs);
        if (time <= 0 || site->lines <= 0)
            continue;
        site->memory = fmin((fmax(site->delay, 0) + function->contention) / time,
                            sampled_share(profile, place) + SAMPLE_SLACK);
        sums[place->value] += site->memory;
    }
    vec_foreach (site, &split->sites) {
        uint32_t id = study->sites.items[site - split->sites.items].value;
        const double *costs = split->functions.items[id].costs;
        if (site->memory > 0)
            site->memory *= costs[CAUSE_MEMORY] / causes_total(costs) / sums[id];
    }
}

static void share_among_branches(struct split *split)
{
    AUTO_FREE double *sums = new_array(double, split->functions.count);
    vec_foreach (stall, &split->stalls)
        sums[stall->key.function] += stall->value;
    vec_foreach (stall, &split->stalls) {
        const double *costs = split->functions.items[stall->key.function].costs;
        stall->value *= costs[CAUSE_BRANCHES] / causes_total(costs) / sums[stall->key.function];
    }
}

void split_make(const struct replay_study *study, struct split *split)
{
    size_t count = study->profile.run->functions.count;
    vec_foreach (site, &study->sites)
        count = MAX(count, (size_t)site->value + 1);
    vec_resize(&split->functions, count);
    vec_resize(&split->sites, study->sites.count);
    groups_make(study, &split->groups);
    for (size_t i = 0; i < study->windows.count; i++)
        add_window(split, &study->windows.items[i], &split->groups.results.items[i]);
    vec_foreach (group, &split->groups.all)
        add_group(split, &group->value);
    vec_foreach (function, &split->functions)
        rescale_contention(function);
    share_among_accesses(study, split);
    share_among_branches(split);
}
