#include "analyze/advice/hot_spots.h"

void suspects_deinit(struct suspects *suspects)
{
    suspect_map_deinit(&suspects->all);
    suspect_site_map_deinit(&suspects->sites);
    vec_deinit(&suspects->notable);
}

void suspects_add(struct suspects *suspects, uint64_t key, const struct burden *burden,
                  struct place place, double weight)
{
    struct suspect *suspect = suspect_map_get(&suspects->all, key, NULL);
    suspect->key = key;
    suspect->time += burden->time;
    suspect->samples += burden->samples;

    struct suspect_site site = { key, place.file, place.line, place.function, burden->process };
    double *site_time = suspect_site_map_get(&suspects->sites, site, NULL);
    *site_time += burden->time * weight;
    if (weight > 0 && *site_time >= suspect->place_time) {
        suspect->place = place;
        suspect->process = burden->process;
        suspect->callee = burden->callee;
        suspect->place_time = *site_time;
    }
}

void suspects_pick(struct suspects *suspects, const struct evidence *evidence)
{
    if (evidence->samples < LEAST_SAMPLES_IN_RUN)
        return;
    vec_foreach (entry, &suspects->all) {
        const struct suspect *suspect = &entry->value;
        double least_share = suspect->is_loop ? LEAST_LOOP_SHARE : LEAST_SHARE;
        if (suspect->samples >= LEAST_SAMPLES && suspect->time >= least_share * evidence->time)
            vec_push(&suspects->notable, *suspect);
    }
}
