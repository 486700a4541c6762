// Imports the gmon.out of a program that was built with -pg: a histogram of sampled addresses,
// and a count of the calls from each site to each function.
#include "base/clock.h"
#include "base/file.h"
#include "binary/image.h"
#include "import/job.h"

#define MAGIC "gmon"
#define MAGIC_SIZE 4
#define VERSION 1
#define SPARE_SIZE 12
#define UNIT_NAME_SIZE 16

// Each takes a row of the run file. These are eleven days of CPU time at the usual rate.
#define MOST_SAMPLES 100000000

#define CALL_DIRECT 0xe8
#define CALL_INDIRECT 0xff

#define REMEDY "Give --binary the very program that wrote it"

enum tag {
    TAG_HISTOGRAM,
    TAG_ARC,
    TAG_BLOCK_COUNTS
};

struct gmon {
    struct run_writer *writer;
    struct catalog *catalog;
    struct code_origin origin;
    uint32_t time_metric;
    uint32_t calls_metric;
    uint32_t rate;
    uint64_t samples;
    size_t arcs;
    size_t misfits; // arcs that no call in the binary could have made
};

struct histogram {
    struct address_range range;
    uint32_t bins;
    uint32_t rate;
    struct cursor counts;
};

bool is_gmon(struct cursor bytes)
{
    return bytes.size >= MAGIC_SIZE && memcmp(bytes.base, MAGIC, MAGIC_SIZE) == 0;
}

static uint32_t context_of(struct gmon *gmon, uint32_t caller, uint32_t frame)
{
    uint32_t stack = run_writer_stack(gmon->writer, caller, frame);
    return run_writer_context(gmon->writer, (struct run_context){ .stack = stack });
}

static void add_time_metric(struct gmon *gmon, uint32_t rate)
{
    struct run_metric time = { "time", .unit = "ns", .basis = BASIS_MEASURED, .is_sampled = true,
                               .period = (int64_t)(NS_PER_S / rate) };
    gmon->time_metric = run_writer_add(gmon->writer, RUN_METRICS, &time);
    gmon->rate = rate;
}

// A bin is a few bytes wide. Its middle is likeliest to be in the instruction that was sampled.
static void add_bins(struct gmon *gmon, struct histogram *histogram)
{
    int64_t period = (int64_t)(NS_PER_S / histogram->rate);
    double width = (double)(histogram->range.end - histogram->range.start) / histogram->bins;
    for (uint32_t bin = 0; bin < histogram->bins; bin++) {
        uint16_t count = cursor_u16(&histogram->counts);
        if (!count)
            continue;
        uint64_t address = histogram->range.start + (uint64_t)((bin + 0.5) * width);
        struct catalog_frame frame = catalog_frame_at(gmon->catalog, &gmon->origin, address);
        catalog_charge(gmon->catalog, &frame.function, 1, (uint64_t)(count * period));
        struct run_sample sample = {
            .microseconds = RUN_UNKNOWN,
            .context = context_of(gmon, 0, frame.id),
            .metric = gmon->time_metric,
            .cpu = RUN_UNKNOWN,
            .addr = RUN_UNKNOWN,
            .amount = period,
        };
        while (count--)
            run_writer_sample(gmon->writer, &sample);
    }
}

static uint64_t sum_of(struct cursor counts)
{
    uint64_t sum = 0;
    while (cursor_left(&counts))
        sum += cursor_u16(&counts);
    return sum;
}

static bool read_histogram(struct gmon *gmon, struct cursor *bytes)
{
    struct histogram histogram;
    histogram.range.start = cursor_u64(bytes);
    histogram.range.end = cursor_u64(bytes);
    histogram.bins = cursor_u32(bytes);
    histogram.rate = cursor_u32(bytes);
    cursor_take(bytes, UNIT_NAME_SIZE);
    size_t size = histogram.bins * sizeof(uint16_t);
    histogram.counts = cursor_over(cursor_take(bytes, size), size);
    if (bytes->failed || !histogram.bins || !histogram.rate || histogram.rate > NS_PER_S ||
        histogram.range.end - histogram.range.start > UINT32_MAX)
        return false;
    gmon->samples += sum_of(histogram.counts);
    if (gmon->samples > MOST_SAMPLES)
        return false;
    if (!gmon->time_metric)
        add_time_metric(gmon, histogram.rate);
    gmon->misfits += !range_holds(histogram.range, image_entry(gmon->origin.image));
    add_bins(gmon, &histogram);
    return true;
}

// An arc ends where its function's call to mcount() returns.
static bool follows_call(const struct image *image, uint64_t address)
{
    size_t size;
    const uint8_t *code = image_bytes(image, address - 6, &size);
    return code && size > 6 && (code[0] == CALL_INDIRECT || code[1] == CALL_DIRECT);
}

static bool read_arc(struct gmon *gmon, struct cursor *bytes)
{
    uint64_t from = cursor_u64(bytes);
    uint64_t to = cursor_u64(bytes);
    uint32_t count = cursor_u32(bytes);
    if (bytes->failed || !gmon->time_metric)
        return false;
    gmon->arcs++;
    gmon->misfits += !follows_call(gmon->origin.image, to);
    if (!gmon->calls_metric) {
        struct run_metric calls = { "calls", .unit = "count", .basis = BASIS_MEASURED,
                                    .period = RUN_UNKNOWN };
        gmon->calls_metric = run_writer_add(gmon->writer, RUN_METRICS, &calls);
    }
    uint32_t caller = catalog_frame_at(gmon->catalog, &gmon->origin, from).id;
    uint32_t callee = catalog_frame_at(gmon->catalog, &gmon->origin, to - 1).id;
    uint32_t context = context_of(gmon, run_writer_stack(gmon->writer, 0, caller), callee);
    run_writer_cost(gmon->writer,
                    &(struct run_total){ context, gmon->calls_metric, .amount = count });
    return true;
}

static bool read_record(struct gmon *gmon, struct cursor *bytes)
{
    switch (cursor_u8(bytes)) {
    case TAG_HISTOGRAM:
        return read_histogram(gmon, bytes);
    case TAG_ARC:
        return read_arc(gmon, bytes);
    case TAG_BLOCK_COUNTS: // no compiler writes them any more
        return cursor_take(bytes, (size_t)cursor_u32(bytes) * 2 * sizeof(uint64_t));
    default:
        return false;
    }
}

static struct error *read_records(struct gmon *gmon, struct cursor bytes)
{
    cursor_take(&bytes, MAGIC_SIZE);
    if (cursor_u32(&bytes) != VERSION || !cursor_take(&bytes, SPARE_SIZE))
        return error_new("its header, at offset %d, is not that of version 1", MAGIC_SIZE);
    while (cursor_left(&bytes)) {
        size_t offset = bytes.offset;
        if (!read_record(gmon, &bytes)) {
            return error_new("the record at offset %zu %s", offset,
                             bytes.failed ? "is cut off" : "makes no sense");
        }
    }
    return NULL;
}

static struct error *open_program(const struct import_job *job, struct image **image)
{
    if (job->options->binaries.count != 1) {
        return error_usage("a gmon.out has only addresses. Name the one program that wrote it "
                           "with --binary");
    }
    const char *path = job->options->binaries.items[0];
    AUTO_FREE char *real = realpath(path, NULL);
    TRY(image_open(real ?: path, image));
    return image_is_x86_64(*image) ? NULL : error_new("%s is not for x86-64. " REMEDY, path);
}

struct error *import_gmon(const struct import_job *job)
{
    AUTO_PTR(image_destroy) struct image *image = NULL;
    TRY(open_program(job, &image));
    struct run_recording recording = import_recording(job, "gprof");
    recording.program = path_base(image_path(image));
    recording.command = image_path(image);
    uint32_t recording_id = run_writer_add(job->writer, RUN_RECORDINGS, &recording);

    AUTO_PTR(catalog_destroy)
    struct catalog *catalog = catalog_create(job->writer, &job->options->catalog);
    struct gmon gmon = { job->writer, catalog,
                         .origin = { CODE_FILE, image_path(image), .image = image } };
    AUTO_PTR(error_destroy) struct error *damage = read_records(&gmon, job->bytes);
    if (!gmon.time_metric)
        return take(&damage) ?: error_new("it holds no samples");
    if (gmon.misfits > gmon.arcs / 4)
        return error_new("its addresses do not fit %s. " REMEDY, image_path(image));

    catalog_store_code(catalog, true);
    recording.rate = gmon.rate;
    recording.is_complete = !damage;
    run_writer_replace(job->writer, RUN_RECORDINGS, recording_id, &recording);
    run_writer_note(job->writer, "gprof samples only the program's own code, with no stacks: time "
                                 "in shared libraries and in the kernel is left out.");
    if (damage)
        import_note_damage(job, take(&damage));
    return NULL;
}
