#include "analyze/run_kinds.h"

#include "base/text.h"
#include "run/states.h"

// payoff's samplers add the metric at the first wait, so in their runs its absence is a true 0.
static bool watches_waits(const struct run *run, const struct run_part *part)
{
    const struct run_recording *recording = &run->recordings.items[run_id(&run->parts, part)];
    return text_equal(recording->collector, "perf") || text_equal(recording->collector, "ptrace");
}

bool run_part_has_metric(const struct run *run, const struct run_part *part, uint32_t metric)
{
    vec_foreach (own, &part->metrics) {
        if (*own == metric)
            return true;
    }
    return text_equal(run->metrics.items[metric].name, RUN_WAIT_TIME) && watches_waits(run, part);
}

// A letter for each metric, by id. The caller frees it.
static char *spell_kind(const struct run *run, const struct run_part *part)
{
    char *letters = new_array(char, run->metrics.count + 1);
    letters[0] = 'n';
    for (uint32_t id = 1; id < run->metrics.count; id++) {
        letters[id] = run_part_has_metric(run, part, id) ? 'y' : 'n';
        if (letters[id] == 'y' && run->metrics.items[id].is_sampled)
            letters[0] = 'y';
    }
    return letters;
}

struct error *run_kinds_init(struct run_kinds *kinds, const struct run *run)
{
    *kinds = (struct run_kinds){ 0 };
    AUTO(strset_deinit) struct strset spellings = { 0 };
    vec_resize(&kinds->of_part, 1);
    run_foreach (part, &run->parts) {
        AUTO_FREE char *spelling = spell_kind(run, part);
        vec_push(&kinds->of_part, strset_add(&spellings, spelling, NULL));
    }
    if (spellings.strings.count > MOST_RUN_KINDS)
        return error_new("these runs collected more than %d different sets of metrics. Read fewer "
                         "together",
                         MOST_RUN_KINDS);
    kinds->count = spellings.strings.count > 1 ? spellings.strings.count : 0;
    vec_resize(&kinds->holders, run->metrics.count);
    for (size_t kind = 0; kind < kinds->count; kind++) {
        for (size_t id = 0; id < run->metrics.count; id++)
            kinds->holders.items[id] |= (uint64_t)(spellings.strings.items[kind][id] == 'y')
                                        << kind;
    }
    return NULL;
}

void run_kinds_deinit(struct run_kinds *kinds)
{
    vec_deinit(&kinds->of_part);
    vec_deinit(&kinds->holders);
}
