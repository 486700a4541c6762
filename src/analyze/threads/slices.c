#include "analyze/threads/slices.h"

#include <math.h>

#include "analyze/threads/activity.h"
#include "base/clock.h"

struct slice_scan {
    const struct slices *slices;
    bool *is_thread_time; // by metric
    slice_visitor *visit;
    void *context;
};

static double seconds(int64_t ns)
{
    return ns_to_seconds((uint64_t)MAX(ns, 0));
}

static const struct run_recording *recording_of(const struct run *run, uint32_t thread)
{
    const struct run_process *process = &run->processes.items[run->threads.items[thread].process];
    return &run->recordings.items[process->recording];
}

static double offset_of(const struct slices *slices, const struct run_recording *recording)
{
    bool is_lined_up = recording->ranks && recording->started > 0;
    return is_lined_up ? seconds(recording->started - slices->first_start) : 0;
}

// A recording that was cut off does not know how long it lasted. Its busiest thread has an idea.
static double longest_thread_time(const struct run *run)
{
    AUTO_FREE double *times = new_array(double, run->threads.count);
    run_foreach (total, &run->totals) {
        if (metric_is_thread_time(run, total->metric))
            times[run->contexts.items[total->context].thread] += seconds(total->amount);
    }
    double longest = 0;
    run_foreach (thread, &run->threads) {
        double end = seconds(thread->began) + times[run_id(&run->threads, thread)];
        longest = fmax(longest, fmax(end, seconds(thread->ended)));
    }
    return longest;
}

static double span_of(const struct run_recording *recording)
{
    return seconds(recording->elapsed) + seconds(recording->paused_time) +
           seconds(recording->snapshot_time);
}

struct slices slices_of(const struct run *run, size_t most, double least_length)
{
    struct slices slices = { .run = run, .first_start = INT64_MAX };
    run_foreach (recording, &run->recordings) {
        if (recording->ranks && recording->started > 0)
            slices.first_start = MIN(slices.first_start, recording->started);
    }
    double span = 0;
    run_foreach (recording, &run->recordings) {
        if (recording->elapsed != RUN_UNKNOWN)
            span = fmax(span, offset_of(&slices, recording) + span_of(recording));
    }
    span = fmax(span > 0 ? span : longest_thread_time(run), 1e-6);
    slices.count = (size_t)fmax(fmin((double)most, floor(span / least_length)), 1);
    slices.length = span / (double)slices.count;
    return slices;
}

struct lifetime slices_lifetime(const struct slices *slices, uint32_t thread)
{
    const struct run_thread *row = &slices->run->threads.items[thread];
    const struct run_recording *recording = recording_of(slices->run, thread);
    double offset = offset_of(slices, recording);
    double last = slices->length * (double)slices->count;
    if (recording->elapsed != RUN_UNKNOWN)
        last = offset + span_of(recording);
    double ended = row->ended == RUN_UNKNOWN ? last : fmin(offset + seconds(row->ended), last);
    return (struct lifetime){ fmin(offset + seconds(row->began), ended), ended };
}

// A sample stands for the time that led up to it. What the clocks report may come after its
// thread's end, and is moved back.
static struct error *deal(void *context, const struct run_sample *sample)
{
    const struct slice_scan *slice_scan = context;
    const struct slices *slices = slice_scan->slices;
    uint32_t thread = slices->run->contexts.items[sample->context].thread;
    if (!slice_scan->is_thread_time[sample->metric] || !thread || sample->microseconds < 0)
        return NULL;
    double offset = offset_of(slices, recording_of(slices->run, thread));
    double end =
        fmin(offset + (double)sample->microseconds / 1e6, slices_lifetime(slices, thread).ended);
    size_t slice = (size_t)fmin(end / slices->length, (double)slices->count - 1);
    for (double left = seconds(sample->amount); left > 0; slice--) {
        double start = (double)slice * slices->length;
        double part = slice ? fmin(left, fmax(end - start, 0)) : left;
        slice_scan->visit(slice_scan->context, sample, slice, part);
        left -= part;
        end = start;
    }
    return NULL;
}

struct error *slices_scan(const struct slices *slices, slice_visitor *visit, void *context)
{
    const struct run *run = slices->run;
    AUTO_FREE bool *is_thread_time = new_array(bool, run->metrics.count);
    for (uint32_t metric = 1; metric < run->metrics.count; metric++)
        is_thread_time[metric] = metric_is_thread_time(run, metric);
    return run_scan_samples(run, deal,
                            &(struct slice_scan){ slices, is_thread_time, visit, context });
}
