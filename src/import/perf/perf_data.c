// Imports perf.data: layout -> reader -> sorter -> replay.
#include <sys/stat.h>

#include "import/perf/layout.h"
#include "import/perf/reader.h"
#include "import/perf/replay.h"

VEC_TYPE(input_vec, struct input);

static void inputs_deinit(struct input_vec *inputs)
{
    vec_foreach (input, inputs)
        input_deinit(input);
    vec_deinit(inputs);
}

// Under --threads, each of perf's threads writes a file of bare records, which may be empty.
// Gives the first damage, having read all that it can.
static struct error *read_thread_files(struct perf_reader *reader, const char *folder,
                                       struct input_vec *inputs)
{
    struct error *first_damage = NULL;
    for (unsigned number = 0;; number++) {
        AUTO_FREE char *path = xasprintf("%s/data.%u", folder, number);
        struct stat status;
        if (stat(path, &status) != 0)
            return first_damage;
        if (!status.st_size)
            continue;
        struct input *input = vec_push(inputs, (struct input){ 0 });
        struct error *damage = input_open(path, input) ?: perf_reader_read(reader, input->bytes);
        if (first_damage)
            succeeded(damage);
        else
            first_damage = error_wrap(damage, "in data.%u", number);
    }
}

// Gives what was wrong with the records, if anything.
static struct error *play(const struct import_job *job, struct perf_reader *reader,
                          struct cursor records)
{
    AUTO(inputs_deinit) struct input_vec inputs = { 0 };
    reader->ignores_rounds = job->folder;
    struct error *damage = perf_reader_read(reader, records);
    if (job->folder && !damage)
        damage = read_thread_files(reader, job->folder, &inputs);
    sorter_finish(reader->sorter);
    return damage;
}

static void note_omissions(const struct import_job *job, const struct perf_reader *reader)
{
    if (reader->has_hardware_trace) {
        run_writer_note(job->writer, "The recording holds a hardware trace, which is left out. To "
                                     "make samples of it, use perf inject --itrace.");
    }
    if (reader->strays) {
        run_writer_note(job->writer, "%ju records belong to no event, and were left out.",
                        (uintmax_t)reader->strays);
    }
}

struct error *import_perf_data(const struct import_job *job)
{
    AUTO(perf_header_deinit) struct perf_header header = { 0 };
    struct perf_layout layout;
    TRY(perf_layout_read(job->bytes, &header, &layout));
    AUTO_PTR(error_destroy) struct error *outer_damage = layout.damage;

    struct replay *replay = replay_create(job, &header);
    struct sorter sorter = { .handle = replay_take, .context = replay };
    struct progress progress = progress_begin("Importing", job->folder ? 0 : layout.records.size);
    struct perf_reader reader = { .header = &header, .sorter = &sorter, .progress = &progress };
    AUTO_PTR(error_destroy) struct error *damage = play(job, &reader, layout.records);
    progress_end(&progress);
    damage = damage ?: take(&outer_damage);

    bool has_samples;
    TRY(replay_finish(replay, !damage, &has_samples));
    if (!has_samples) {
        return take(&damage)
                   ?: error_new("it holds no samples. Record for longer, or more often "
                                "with perf record -F");
    }
    if (damage)
        import_note_damage(job, take(&damage));
    note_omissions(job, &reader);
    return NULL;
}
