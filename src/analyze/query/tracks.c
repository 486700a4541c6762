#include "analyze/query/tracks.h"

#include "base/clock.h"
#include "base/text.h"
#include "run/states.h"

// No run lasts so long, and so sums of such times cannot overflow.
#define LATEST_TIME (INT64_MAX / 4)

struct track_builder {
    struct tracks *tracks;
    uint32_t metric;
    uint32_t wait_metric;
    bool with_waits;
};

static void trace_path(struct tracks *tracks, uint32_t stack)
{
    const struct run *run = tracks->run;
    AUTO_VEC struct u32_vec inner_first = { 0 };
    for (uint32_t id = stack; id; id = run->stacks.items[id].caller) {
        struct place place = place_of_frame(run, run->stacks.items[id].frame);
        const char *module = run->modules.items[run->functions.items[place.function].module].path;
        do {
            struct track_frame frame = { place_full_name(run, &place), module };
            uint32_t position = track_frame_map_position(&tracks->frames, frame);
            if (!tracks->frames.items[position].value.frame)
                tracks->frames.items[position].value = place;
            vec_push(&inner_first, position);
        } while (place_step_out(run, &place));
    }
    tracks->paths[stack] =
        (struct tally_path){ (uint32_t)tracks->path_items.count, (uint32_t)inner_first.count };
    while (inner_first.count)
        vec_push(&tracks->path_items, vec_pop(&inner_first));
}

static int64_t times_thousand(int64_t number)
{
    return MIN(MAX(number, 0), LATEST_TIME / 1000) * 1000;
}

static enum lane lane_of(const struct track_builder *track_builder, const struct run_sample *sample)
{
    if (sample->microseconds == RUN_UNKNOWN)
        return LANE_TIMELESS;
    if (sample->metric == track_builder->wait_metric)
        return LANE_WAITS;
    return sample->is_from_clock ? LANE_CLOCKS : LANE_SAMPLES;
}

// Until the track is laid out, `start` holds the sample's moment.
static struct error *gather(void *context, const struct run_sample *sample)
{
    const struct track_builder *track_builder = context;
    struct tracks *tracks = track_builder->tracks;
    bool is_wanted = sample->metric == track_builder->metric ||
                     (track_builder->with_waits && sample->metric == track_builder->wait_metric);
    if (!is_wanted || !sample->amount)
        return NULL;
    const struct run_context *where = &tracks->run->contexts.items[sample->context];
    const struct run_thread *thread = &tracks->run->threads.items[where->thread];
    struct track_key key = { tracks->run->processes.items[thread->process].pid, thread->tid,
                             lane_of(track_builder, sample) };
    struct track *track = track_map_get(&tracks->all, key, NULL);
    track->thread = MAX(track->thread, where->thread);
    vec_push(&track->spans, (struct span){ times_thousand(sample->microseconds),
                                           .amount = sample->amount, .stack = where->stack });
    if (!tracks->paths[where->stack].count)
        trace_path(tracks, where->stack);
    return NULL;
}

static int by_moment(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

static int by_duration(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->duration, ((const struct span *)right)->duration);
}

static int by_path(const void *left, const void *right, void *tracks)
{
    size_t a_depth;
    size_t b_depth;
    const uint32_t *a = tracks_path(tracks, left, &a_depth);
    const uint32_t *b = tracks_path(tracks, right, &b_depth);
    for (size_t level = 0; level < MIN(a_depth, b_depth); level++) {
        if (a[level] != b[level])
            return COMPARE(a[level], b[level]);
    }
    return COMPARE(a_depth, b_depth);
}

// How long a sample of an event may span: twice the median gap, since more is probably a wait.
static int64_t longest_gap(const struct track *track)
{
    AUTO_VEC VEC(struct span) gaps = { 0 };
    for (size_t i = 1; i < track->spans.count; i++) {
        int64_t gap = track->spans.items[i].start - track->spans.items[i - 1].start;
        vec_push(&gaps, (struct span){ .duration = gap });
    }
    vec_sort(&gaps, by_duration);
    return gaps.count ? 2 * gaps.items[gaps.count / 2].duration : 0;
}

// Gaps of less than half a span are the timer's jitter, and are closed.
static void lay_out(struct track *track, bool is_timeless, bool is_time)
{
    int64_t longest = is_time ? 0 : longest_gap(track);
    int64_t end = 0;
    vec_foreach (span, &track->spans) {
        if (is_time)
            span->duration = MIN(span->amount, LATEST_TIME);
        else if (is_timeless)
            span->duration = times_thousand(span->amount);
        else
            span->duration = MAX(MIN(span->start - end, longest), 1);
        span->start -= span->duration;
        if (span->start - end < span->duration / 2)
            span->start = end;
        end = MIN(span->start + span->duration, LATEST_TIME);
    }
}

struct error *tracks_init(struct tracks *tracks, struct tally *tally, uint32_t metric,
                          bool with_waits)
{
    const struct run *run = tally->run;
    *tracks = (struct tracks){ run, .paths = new_array(struct tally_path, run->stacks.count) };
    struct track_builder track_builder = { tracks, metric, run_find_metric(run, RUN_WAIT_TIME),
                                           with_waits };
    TRY(tally_scan(tally, gather, &track_builder));
    vec_foreach (track, &tracks->all) {
        bool is_timeless = track->key.lane == LANE_TIMELESS;
        if (is_timeless)
            vec_sort_with(&track->value.spans, by_path, tracks);
        else
            vec_sort(&track->value.spans, by_moment);
        lay_out(&track->value, is_timeless, text_equal(run->metrics.items[metric].unit, "ns"));
    }
    return NULL;
}

void tracks_deinit(struct tracks *tracks)
{
    vec_foreach (track, &tracks->all)
        vec_deinit(&track->value.spans);
    track_map_deinit(&tracks->all);
    track_frame_map_deinit(&tracks->frames);
    vec_deinit(&tracks->path_items);
    free(tracks->paths);
}

char *tracks_name(const struct tracks *tracks, const struct track_map_entry *track)
{
    static const char *const lanes[] = {
        [LANE_SAMPLES] = "",
        [LANE_CLOCKS] = " (time that no sample saw)",
        [LANE_WAITS] = " (waiting)",
        [LANE_TIMELESS] = " (totals, not in order of time)",
    };
    const struct run *run = tracks->run;
    if (!track->value.thread)
        return xasprintf("%s%s", run->recordings.items[1].program, lanes[track->key.lane]);
    return xasprintf("%s/%u%s", run->threads.items[track->value.thread].name, track->key.tid,
                     lanes[track->key.lane]);
}
