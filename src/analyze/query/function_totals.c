#include "analyze/query/function_totals.h"

// Gives the tuple of each stored identity, plus 1, or NULL unless they pair off one to one.
// The caller frees it.
static uint32_t *pair_off(const struct tally *tally)
{
    const struct run *run = tally->run;
    AUTO_FREE uint32_t *identities = new_array(uint32_t, run->functions.count);
    vec_foreach (total, &run->function_totals)
        identities[total->function] = total->identity;
    AUTO_FREE uint32_t *tuples = new_array(uint32_t, run->functions.count);
    AUTO_FREE uint32_t *owners = new_array(uint32_t, tuples_count(&tally->inner));
    for (uint32_t frame = 1; frame < run->frames.count; frame++) {
        uint32_t identity = identities[run->frames.items[frame].function];
        if (!identity)
            continue;
        size_t count;
        uint32_t tuple = *tally_path(tally, frame, &count);
        tuples[identity] = tuples[identity] ?: tuple + 1;
        owners[tuple] = owners[tuple] ?: identity;
        if (count > 1 || tuples[identity] != tuple + 1 || owners[tuple] != identity)
            return NULL;
    }
    return take(&tuples);
}

bool function_totals_fill(const struct tally *tally, struct sums *inclusive,
                          struct u32_vec *charged)
{
    if (!tally->run->is_folded || tally->outer.width || tally->filters.count ||
        tally->place_filters.count)
        return false;
    AUTO_FREE uint32_t *tuples = pair_off(tally);
    AUTO_FREE bool *is_charged = new_array(bool, tuples_count(&tally->inner));
    for (size_t i = 0; tuples && i < tally->run->function_totals.count; i++) {
        const struct run_function_total *total = &tally->run->function_totals.items[i];
        if (total->function != total->identity || !tuples[total->identity])
            continue;
        uint32_t tuple = tuples[total->identity] - 1;
        int64_t *sums = sums_row(inclusive, tuple);
        sums[0] += total->samples;
        sums[total->metric] = total->amount;
        if (!is_charged[tuple])
            vec_push(charged, tuple);
        is_charged[tuple] = true;
    }
    return tuples;
}
