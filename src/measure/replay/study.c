#include "measure/replay/study.h"

#include <math.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "measure/replay/costs.h"

#define WINDOWS_FOR_ALL 1200 // a function is due its share of these
#define FEWEST_WINDOWS 4
#define FEWEST_HOT_WINDOWS 40
#define MOST_WINDOWS 300
#define MOST_FAILURES 20
#define HOT_SHARE 0.01
#define LEAST_DEMAND 0.02
#define USUAL_TOUCH_COST 0.5

static double windows_due(double share)
{
    double fewest = share >= HOT_SHARE ? FEWEST_HOT_WINDOWS : FEWEST_WINDOWS;
    return fmin(fmax(WINDOWS_FOR_ALL * share, fewest), MOST_WINDOWS);
}

struct error *study_init(struct replay_study *study, struct catalog *catalog, const struct run *run,
                         const struct snapshot_list *snapshots)
{
    *study = (struct replay_study){ .catalog = catalog,
                                    .random = { clock_now() },
                                    .began = clock_now(),
                                    .began_ticks = __rdtsc(),
                                    .touch_cost = USUAL_TOUCH_COST };
    const struct user_profile *profile = &study->profile;
    TRY(user_profile_init(&study->profile, run, snapshots));
    vec_resize(&study->problems, run->functions.count);
    vec_resize(&study->searches, run->functions.count * snapshots->count);
    for (uint32_t id = 1; id < run->functions.count; id++) {
        study->problems.items[id].excuse = "no snapshot was taken while it ran";
        for (size_t phase = 0; phase < snapshots->count; phase++)
            study_search(study, phase, id)->due = windows_due(user_profile_share(profile, id)) *
                                                  user_profile_part(profile, phase, id);
    }
    return NULL;
}

void study_deinit(struct replay_study *study)
{
    user_profile_deinit(&study->profile);
    site_map_deinit(&study->sites);
    windows_deinit(&study->windows);
    vec_deinit(&study->searches);
    vec_deinit(&study->problems);
    arena_deinit(&study->arena);
}

struct function_search *study_search(const struct replay_study *study, size_t phase,
                                     uint32_t function)
{
    size_t count = study->problems.count;
    return function < count ? &study->searches.items[phase * count + function] : NULL;
}

bool study_wants_windows(const struct replay_study *study, size_t phase, uint32_t function)
{
    const struct function_search *search = study_search(study, phase, function);
    return search && search->windows < search->due &&
           search->failures < MOST_FAILURES + search->windows;
}

size_t study_reopen_disturbed(struct replay_study *study, size_t first)
{
    size_t count = 0;
    for (size_t i = first; i < study->windows.count; i++) {
        const struct window *window = &study->windows.items[i];
        struct window_costs costs;
        if (window_costs(window, study->predictor, &costs) != window_was_disturbed)
            continue;
        count++;
        vec_foreach (part, &window->parts) {
            struct function_search *search = study_search(study, window->phase, part->function);
            if (search)
                search->windows--;
        }
    }
    return count;
}

bool study_is_unseen(const struct replay_study *study, size_t phase, uint32_t function)
{
    bool is_unseen = study_wants_windows(study, phase, function);
    for (size_t other = 0; is_unseen && other < study->profile.phases.count; other++)
        is_unseen = !study_search(study, other, function)->windows;
    return is_unseen;
}

double study_windows_wanted(const struct replay_study *study, size_t phase)
{
    double count = 0;
    for (uint32_t id = 1; id < study->problems.count; id++) {
        const struct function_search *search = study_search(study, phase, id);
        count += study_wants_windows(study, phase, id) ? search->due - search->windows : 0;
    }
    return fmin(fmax(count, 1), WINDOWS_FOR_ALL);
}

double study_flatness(const struct replay_study *study)
{
    double flatness = 0;
    for (uint32_t id = 1; id < study->problems.count; id++) {
        double share = user_profile_share(&study->profile, id);
        flatness += share < HOT_SHARE ? share : 0;
    }
    return flatness;
}

double study_tick_ns(const struct replay_study *study)
{
    return (double)(clock_now() - study->began) / (double)(__rdtsc() - study->began_ticks);
}

double study_demand(const struct replay_study *study, size_t phase)
{
    double demand = 0;
    bool is_any_hot = false;
    for (uint32_t id = 1; id < study->problems.count; id++) {
        if (!study_wants_windows(study, phase, id))
            continue;
        double share =
            user_profile_share(&study->profile, id) * user_profile_part(&study->profile, phase, id);
        demand += share;
        is_any_hot |= share >= HOT_SHARE / 2;
    }
    return is_any_hot || demand >= LEAST_DEMAND ? demand : 0;
}
