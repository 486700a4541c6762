#include "analyze/advice/hot_spots.h"

void hot_spots_deinit(struct hot_spots *hot_spots)
{
    hot_spot_map_deinit(&hot_spots->all);
    hot_spot_site_map_deinit(&hot_spots->sites);
    vec_deinit(&hot_spots->notable);
}

void hot_spots_add(struct hot_spots *hot_spots, uint64_t key, const struct cost_row *cost_row,
                   struct place place, double weight)
{
    struct hot_spot *hot_spot = hot_spot_map_get(&hot_spots->all, key, NULL);
    hot_spot->key = key;
    hot_spot->time += cost_row->time;
    hot_spot->samples += cost_row->samples;

    struct hot_spot_site site = { key, place.file, place.line, place.function, cost_row->process };
    double *site_time = hot_spot_site_map_get(&hot_spots->sites, site, NULL);
    *site_time += cost_row->time * weight;
    if (weight > 0 && *site_time >= hot_spot->place_time) {
        hot_spot->place = place;
        hot_spot->process = cost_row->process;
        hot_spot->callee = cost_row->callee;
        hot_spot->place_time = *site_time;
    }
}

void hot_spots_pick(struct hot_spots *hot_spots, const struct evidence *evidence)
{
    if (evidence->samples < LEAST_SAMPLES_IN_RUN)
        return;
    vec_foreach (entry, &hot_spots->all) {
        const struct hot_spot *hot_spot = &entry->value;
        double least_share = hot_spot->is_loop ? LEAST_LOOP_SHARE : LEAST_SHARE;
        if (hot_spot->samples >= LEAST_SAMPLES && hot_spot->time >= least_share * evidence->time)
            vec_push(&hot_spots->notable, *hot_spot);
    }
}
