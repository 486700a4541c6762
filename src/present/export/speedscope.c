// speedscope's own format, with a profile for each track.
#include <inttypes.h>

#include "analyze/query/tracks.h"
#include "base/text.h"
#include "present/export/export.h"
#include "present/json.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static void write_frames(const struct tracks *tracks, FILE *stream)
{
    const struct run *run = tracks->run;
    vec_foreach (frame, &tracks->frames) {
        const struct run_function *compiled = &run->functions.items[frame->value.function];
        uint32_t file = frame->value.inlined ? frame->value.file : compiled->file;
        const char *path = run->files.items[file].path ?: frame->key.module;
        fputs(frame == tracks->frames.items ? "\n{\"name\":" : ",\n{\"name\":", stream);
        json_write_text(frame->key.name, stream);
        if (path) {
            fputs(",\"file\":", stream);
            json_write_text(path, stream);
        }
        if (file && !frame->value.inlined && compiled->line)
            fprintf(stream, ",\"line\":%u", compiled->line);
        fputc('}', stream);
    }
}

static void write_stacks(const struct tracks *tracks, const struct track *track, FILE *stream)
{
    vec_foreach (span, &track->spans) {
        size_t depth;
        const uint32_t *path = tracks_path(tracks, span, &depth);
        fputs(span == track->spans.items ? "[" : ",[", stream);
        for (size_t level = 0; level < depth; level++)
            fprintf(stream, "%s%u", level ? "," : "", path[level]);
        fputc(']', stream);
    }
}

static void write_profile(const struct tracks *tracks, const struct track *track, const char *name,
                          const char *unit, FILE *stream)
{
    fprintf(stream, "\n{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", unit);
    json_write_text(name, stream);
    fputs(",\"samples\":[", stream);
    write_stacks(tracks, track, stream);
    fputs("],\"weights\":[", stream);
    int64_t sum = 0;
    vec_foreach (span, &track->spans) {
        fprintf(stream, "%s%" PRId64, sum ? "," : "", span->amount);
        sum += span->amount;
    }
    fprintf(stream, "],\"startValue\":0,\"endValue\":%" PRId64 "}", sum);
}

// Gives the position of the profile with the most in it.
static size_t write_profiles(const struct tracks *tracks, const char *unit, FILE *stream)
{
    size_t fullest = 0;
    for (size_t i = 0; i < tracks->all.count; i++) {
        const struct track *track = &tracks->all.items[i].value;
        AUTO_FREE char *name = tracks_name(tracks, &tracks->all.items[i]);
        fputs(i ? "," : "", stream);
        write_profile(tracks, track, name, unit, stream);
        if (track->spans.count > tracks->all.items[fullest].value.spans.count)
            fullest = i;
    }
    if (!tracks->all.count) // speedscope opens no file that has none
        write_profile(tracks, &(struct track){ 0 }, "No costs", unit, stream);
    return fullest;
}

struct error *export_speedscope(const struct export_request *request, FILE *stream)
{
    uint32_t metric;
    TRY(export_choose_metric(request, &metric));
    AUTO(tally_deinit) struct tally tally = { 0 };
    TRY(export_tally(request, &tally));
    AUTO(tracks_deinit) struct tracks tracks = { 0 };
    TRY(tracks_init(&tracks, &tally, metric, false));

    AUTO_FREE char *title = export_title(request, metric);
    fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"payoff " PAYOFF_VERSION "\",\"name\":",
          stream);
    json_write_text(title, stream);
    fputs(",\n\"shared\":{\"frames\":[", stream);
    write_frames(&tracks, stream);
    fputs("]},\n\"profiles\":[", stream);
    bool is_time = text_equal(request->run->metrics.items[metric].unit, "ns");
    size_t fullest = write_profiles(&tracks, is_time ? "nanoseconds" : "none", stream);
    fprintf(stream, "],\n\"activeProfileIndex\":%zu}\n", fullest);
    return NULL;
}
