// Chrome's trace format, for Perfetto. A function is a slice for as long as successive spans have
// it on their stacks.
#include <inttypes.h>

#include "analyze/query/tracks.h"
#include "base/file.h"
#include "base/text.h"
#include "present/export/export.h"
#include "present/json.h"

// A thread's other lanes need ids of their own. The kernel's stay below this.
#define IDS_PER_LANE (UINT32_C(1) << 22)

struct slice {
    uint32_t frame;
    int64_t amount_before; // of the track
};

struct track_writer {
    FILE *stream;
    const struct tracks *tracks;
    uint32_t pid;
    uint32_t tid;
    bool follows_event;
    bool shows_counts;      // which the slices' lengths do not
    VEC(struct slice) open; // outermost first
    int64_t end;            // of the last span
    int64_t amount;         // so far
};

static void begin_event(struct track_writer *writer, char phase, const char *name)
{
    fprintf(writer->stream,
            "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":", writer->follows_event ? "," : "",
            phase, writer->pid, writer->tid);
    writer->follows_event = true;
    json_write_text(name, writer->stream);
}

static void write_name(struct track_writer *writer, const char *kind, const char *name)
{
    begin_event(writer, 'M', kind);
    fputs(",\"args\":{\"name\":", writer->stream);
    json_write_text(name, writer->stream);
    fputs("}}", writer->stream);
}

static void write_time(int64_t ns, FILE *stream)
{
    fprintf(stream, ",\"ts\":%" PRId64 ".%03" PRId64, ns / 1000, ns % 1000);
}

static void open_slice(struct track_writer *writer, uint32_t frame, int64_t start)
{
    const struct track_frame *function = &writer->tracks->frames.items[frame].key;
    begin_event(writer, 'B', function->name);
    fputs(",\"cat\":", writer->stream);
    json_write_text(path_base(function->module ?: "payoff"), writer->stream);
    write_time(start, writer->stream);
    fputc('}', writer->stream);
    vec_push(&writer->open, (struct slice){ frame, writer->amount });
}

static void close_slices(struct track_writer *writer, size_t kept)
{
    while (writer->open.count > kept) {
        struct slice slice = vec_pop(&writer->open);
        begin_event(writer, 'E', writer->tracks->frames.items[slice.frame].key.name);
        write_time(writer->end, writer->stream);
        if (writer->shows_counts) {
            fprintf(writer->stream, ",\"args\":{\"count\":%" PRId64 "}",
                    writer->amount - slice.amount_before);
        }
        fputc('}', writer->stream);
    }
}

static void write_span(struct track_writer *writer, const struct span *span)
{
    size_t depth;
    const uint32_t *path = tracks_path(writer->tracks, span, &depth);
    size_t level = 0;
    while (span->start == writer->end && level < MIN(depth, writer->open.count) &&
           writer->open.items[level].frame == path[level])
        level++;
    close_slices(writer, level);
    for (; level < depth; level++)
        open_slice(writer, path[level], span->start);
    writer->end = span->start + span->duration;
    writer->amount += span->amount;
}

static void write_track(const struct tracks *tracks, const struct track_map_entry *track,
                        bool is_time, FILE *stream)
{
    const struct run *run = tracks->run;
    struct track_writer writer = { stream,
                                   tracks,
                                   track->key.pid,
                                   track->key.tid + track->key.lane * IDS_PER_LANE,
                                   .follows_event = track != tracks->all.items,
                                   .shows_counts = !is_time && track->key.lane != LANE_TIMELESS };
    const char *process =
        run->processes.items[run->threads.items[track->value.thread].process].name;
    AUTO_FREE char *name = tracks_name(tracks, track);
    write_name(&writer, "process_name", process ?: run->recordings.items[1].program);
    write_name(&writer, "thread_name", name);
    vec_foreach (span, &track->value.spans)
        write_span(&writer, span);
    close_slices(&writer, 0);
    vec_deinit(&writer.open);
}

static void note_meaning(const struct export_request *request, const struct run_metric *metric)
{
    if (!metric->is_sampled) {
        strset_printf(request->notes, "%s has no moments, so the trace shows totals%s.",
                      metric->name,
                      text_equal(metric->unit, "ns") ? "" : ", with a microsecond for each count");
    }
}

struct error *export_trace(const struct export_request *request, FILE *stream)
{
    uint32_t id;
    TRY(export_choose_metric(request, &id));
    const struct run_metric *metric = &request->run->metrics.items[id];
    AUTO(tally_deinit) struct tally tally = { 0 };
    TRY(export_tally(request, &tally));
    AUTO(tracks_deinit) struct tracks tracks = { 0 };
    TRY(tracks_init(&tracks, &tally, id, !request->metric && text_equal(metric->name, "time")));
    note_meaning(request, metric);

    AUTO_FREE char *title = export_title(request, id);
    fputs("{\"otherData\":{\"shows\":", stream);
    json_write_text(title, stream);
    fputs("},\n\"traceEvents\":[", stream);
    vec_foreach (track, &tracks.all)
        write_track(&tracks, track, text_equal(metric->unit, "ns"), stream);
    fputs("\n]}\n", stream);
    return NULL;
}
