#include "measure/replay/groups.h"

#include <math.h>

#define FEWEST_GROUP_WINDOWS 12
#define WEIGHING_ROUNDS 12
#define FITTING_ROUNDS 30
#define WIDEST_CORRECTION 4.0
#define MOST_WEIGHT 4.0 // over the mean, lest a few windows speak for much of the run

// With so many samples or windows, they and the first estimate are trusted alike.
#define EVEN_TRUST 8.0

void groups_deinit(struct groups *groups)
{
    vec_foreach (group, &groups->all)
        member_map_deinit(&group->value.members);
    group_map_deinit(&groups->all);
    vec_deinit(&groups->results);
}

static uint64_t key_of(uint32_t phase, uint64_t function)
{
    return (uint64_t)phase << 32 | function;
}

static uint32_t lead_of(const struct window *window)
{
    const struct window_part *lead = window->parts.items;
    vec_foreach (part, &window->parts)
        lead = part->instructions > lead->instructions ? part : lead;
    return lead->function;
}

static void add_window(struct group *group, const struct window *window,
                       const struct window_costs *costs)
{
    AUTO_VEC struct claim_vec claims = { 0 };
    claims_make(window, &claims);
    for (size_t i = 0; i < claims.count; i++) {
        struct member *member =
            member_map_get(&group->members, window->parts.items[i].function, NULL);
        double own[CAUSE_COUNT];
        claim_costs(&claims.items[i], costs, own);
        for (unsigned cause = 0; cause < CAUSE_COUNT; cause++) {
            member->costs[cause] += own[cause];
            group->costs[cause] += own[cause];
        }
        member->windows++;
    }
    group->phase = window->phase;
    group->windows++;
    group->weight = 1;
}

static void gather(const struct replay_study *study, struct groups *groups)
{
    AUTO(id_map_deinit) struct id_map leads = { 0 };
    vec_foreach (window, &study->windows) {
        struct window_result *result = vec_push(&groups->results, (struct window_result){ 0 });
        result->problem = window_costs(window, study->predictor, &result->costs);
        *id_map_get(&leads, key_of(window->phase, lead_of(window)), NULL) += !result->problem;
    }
    vec_foreach (window, &study->windows) {
        struct window_result *result = &groups->results.items[window - study->windows.items];
        if (result->problem)
            continue;
        uint64_t key = key_of(window->phase, lead_of(window));
        bool is_rare = *id_map_find(&leads, key) < FEWEST_GROUP_WINDOWS;
        result->group = group_map_position(&groups->all, is_rare ? key_of(window->phase, 0) : key);
        add_window(&groups->all.items[result->group].value, window, &result->costs);
    }
}

// Noise takes some costs below 0. Fetching is what is left of the cost of a first run, so what it
// lacks comes from the branches.
static void settle_noise(double costs[CAUSE_COUNT])
{
    double total = causes_total(costs);
    double first_run = fmax(costs[CAUSE_BRANCHES] + costs[CAUSE_FETCH], 0);
    costs[CAUSE_BRANCHES] = fmin(fmax(costs[CAUSE_BRANCHES], 0), first_run);
    costs[CAUSE_FETCH] = first_run - costs[CAUSE_BRANCHES];
    costs[CAUSE_MEMORY] = fmax(costs[CAUSE_MEMORY], 0);
    double scale = total > 0 ? total / causes_total(costs) : 1;
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
        costs[cause] *= scale;
}

// What the windows of a phase say of one function.
struct estimate {
    double samples;
    uint32_t windows;
};

MAP_TYPE(estimate_map, uint64_t, struct estimate);

static void estimate_samples(const struct groups *groups, struct estimate_map *estimates)
{
    vec_foreach (entry, estimates)
        entry->value = (struct estimate){ 0 };
    vec_foreach (entry, &groups->all) {
        const struct group *group = &entry->value;
        vec_foreach (member, &group->members) {
            struct estimate *estimate =
                estimate_map_get(estimates, key_of(group->phase, member->key), NULL);
            estimate->samples += group->weight * causes_total(member->value.costs);
            estimate->windows += member->value.windows;
        }
    }
}

// A step towards the weight of greatest likelihood. It keeps at least a sample in all.
static void reweigh(const struct replay_study *study, const struct estimate_map *estimates,
                    struct group *group)
{
    double samples = 0;
    vec_foreach (member, &group->members) {
        double all = estimate_map_find(estimates, key_of(group->phase, member->key))->samples;
        double part = all > 0 ? group->weight * causes_total(member->value.costs) / all : 0;
        samples +=
            part * user_profile_samples(&study->profile, group->phase, (uint32_t)member->key);
    }
    group->weight = fmax(samples, 1) / group->windows;
}

static void set_targets(const struct replay_study *study, const struct estimate_map *estimates,
                        struct group *group)
{
    vec_foreach (member, &group->members) {
        const struct estimate *estimate =
            estimate_map_find(estimates, key_of(group->phase, member->key));
        double seen = user_profile_samples(&study->profile, group->phase, (uint32_t)member->key);
        double ratio = (seen + EVEN_TRUST) / (estimate->samples + EVEN_TRUST);
        double trust = estimate->windows / (estimate->windows + EVEN_TRUST);
        ratio = fmin(fmax(ratio, 1 / WIDEST_CORRECTION), WIDEST_CORRECTION);
        member->value.target = causes_total(member->value.costs) * pow(ratio, trust);
    }
}

// How readily each cause moves between functions. The core's time follows the instructions closely,
// so a function with more samples than expected has probably waited.
static const double elasticities[CAUSE_COUNT] = {
    [CAUSE_MEMORY] = 1,
    [CAUSE_BRANCHES] = 0.7,
    [CAUSE_FETCH] = 0.7,
    [CAUSE_CORE] = 0.35,
};

// Iterative proportional fitting. It ends with the causes, as their totals were measured.
static void fit(struct group *group)
{
    for (unsigned round = 0; round < FITTING_ROUNDS; round++) {
        double sums[CAUSE_COUNT] = { 0 };
        vec_foreach (member, &group->members) {
            double scale = member->value.target / causes_total(member->value.costs);
            for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
                sums[cause] += member->value.costs[cause] *=
                    isfinite(scale) ? pow(scale, elasticities[cause]) : 1;
        }
        vec_foreach (member, &group->members) {
            for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
                member->value.costs[cause] *=
                    sums[cause] > 0 ? group->costs[cause] / sums[cause] : 0;
        }
    }
}

static void limit_weights(struct groups *groups)
{
    double samples = 0, windows = 0;
    vec_foreach (group, &groups->all) {
        samples += group->value.weight * group->value.windows;
        windows += group->value.windows;
    }
    vec_foreach (group, &groups->all)
        group->value.weight = fmin(group->value.weight, MOST_WEIGHT * samples / windows);
}

void groups_make(const struct replay_study *study, struct groups *groups)
{
    gather(study, groups);
    vec_foreach (group, &groups->all) {
        settle_noise(group->value.costs);
        vec_foreach (member, &group->value.members)
            settle_noise(member->value.costs);
    }
    AUTO(estimate_map_deinit) struct estimate_map estimates = { 0 };
    estimate_samples(groups, &estimates);
    for (unsigned round = 0; round < WEIGHING_ROUNDS; round++) {
        vec_foreach (group, &groups->all)
            reweigh(study, &estimates, &group->value);
        estimate_samples(groups, &estimates);
    }
    vec_foreach (group, &groups->all) {
        set_targets(study, &estimates, &group->value);
        fit(&group->value);
    }
    limit_weights(groups);
}
