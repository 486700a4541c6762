#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "import/job.h"
#include "import/temp_files.h"
#include "run/database.h"
#include "run/paths.h"

static const struct format {
    bool (*recognises)(struct cursor bytes);
    struct error *(*import)(const struct import_job *job);
    enum source_claim source_claim;
} formats[] = {
    { is_perf_data, import_perf_data, CLAIMED_BY_PROFILE },
    { is_gmon, import_gmon, CLAIMED_BY_BINARY },
    { is_valgrind_profile, import_valgrind_profile, CLAIMED_BY_PROFILE },
    { is_sqlite_file, import_run_file, CLAIMED_BY_PROFILE },
};

struct run_recording import_recording(const struct import_job *job, const char *collector)
{
    return (struct run_recording){
        .program = path_base(job->name),
        .command = "",
        .label = job->options->label,
        .collector = collector,
        .version = PAYOFF_VERSION,
        .started = RUN_UNKNOWN,
        .elapsed = RUN_UNKNOWN,
        .paused_time = RUN_UNKNOWN,
        .user_time = RUN_UNKNOWN,
        .system_time = RUN_UNKNOWN,
        .other_time = RUN_UNKNOWN,
        .steal_time = RUN_UNKNOWN,
        .status = RUN_UNKNOWN,
        .is_complete = true,
    };
}

void import_note_damage(const struct import_job *job, struct error *damage)
{
    run_writer_note(job->writer, "%s is damaged: %s. What came before was imported.", job->name,
                    damage->message);
    error_destroy(damage);
}

static struct error *explain_unknown_format(const struct import_job *job)
{
    static const struct {
        const char *magic;
        const char *explanation;
    } signs[] = {
        { "\177ELF", "it is a program, not a profile. To profile it, use payoff run" },
        { "\x1f\x8b",
          "it is compressed. Unpack it first, or pipe it in: zcat FILE | payoff import -" },
        { "\xff\xfe", "it is UTF-16 text. Convert it first: iconv -f UTF-16 -t UTF-8" },
        { "\xfe\xff", "it is UTF-16 text. Convert it first: iconv -f UTF-16 -t UTF-8" },
    };
    array_foreach (sign, signs) {
        size_t size = strlen(sign->magic);
        if (job->bytes.size >= size && memcmp(job->bytes.base, sign->magic, size) == 0)
            return error_new("%s", sign->explanation);
    }
    return error_new("it is not perf.data, gmon.out, or a profile from Cachegrind or Callgrind");
}

static const struct format *format_of(struct cursor bytes)
{
    array_foreach (format, formats) {
        if (format->recognises(bytes))
            return format;
    }
    return NULL;
}

static struct error *write_run(const struct format *format, struct import_job job, const char *path)
{
    struct import_options options = *job.options;
    options.catalog.source_claim = format->source_claim;
    job.options = &options;
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = NULL;
    TRY(run_writer_create(path, &writer));
    job.writer = writer;
    TRY(format->import(&job));
    return run_writer_finish(writer);
}

// The run gets its name only once it is whole, so that a failure replaces nothing.
static struct error *write_and_rename(const struct format *format, const struct import_job *job,
                                      const char *draft, const char *path)
{
    TRY(write_run(format, *job, draft));
    AUTO_FREE char *old_journal = database_journal_path(path);
    unlink(old_journal); // which would be played back into the new file
    return rename(draft, path) == 0 ? NULL : error_errno("cannot write %s", path);
}

static struct error *claim_and_write(const struct format *format, const struct import_job *job,
                                     const char *stem, struct run_path *claim)
{
    temp_files_expect();
    struct error *error = run_path_claim(job->options->output, stem, claim);
    AUTO_FREE char *draft = xasprintf("%s.%d" RUN_DRAFT_SUFFIX, claim->path, getpid());
    AUTO_FREE char *draft_journal = database_journal_path(draft);
    const char *temp_files[] = { draft, draft_journal, claim->path };
    struct string_vec paths = { .items = temp_files, .count = claim->is_placeholder ? 3 : 2 };
    temp_files_watch(&paths);
    error = error ?: write_and_rename(format, job, draft, claim->path);
    temp_files_forget();
    unlink(draft);
    return error;
}

static struct error *import_file(struct import_job *job, const char *file, char **path)
{
    AUTO(input_deinit) struct input input = { 0 };
    TRY(input_open(file, &input));
    job->bytes = input.bytes;
    job->modified = input.modified;
    const struct format *format = format_of(job->bytes);
    if (!format)
        return explain_unknown_format(job);

    AUTO(run_path_release) struct run_path claim = { 0 };
    TRY(claim_and_write(format, job, text_equal(file, "-") ? "imported" : job->name, &claim));
    *path = xstrdup(claim.path);
    return NULL;
}

struct error *import_profile(const struct import_options *options, char **path)
{
    bool is_piped = text_equal(options->input, "-");
    AUTO_FREE char *name =
        is_piped ? xstrdup("standard input") : path_resolve(NULL, options->input);
    struct import_job job = { options, .name = name };
    AUTO_FREE char *inside = xasprintf("%s/data", options->input);
    if (!is_piped && access(inside, F_OK) == 0)
        job.folder = options->input;
    struct error *error = import_file(&job, job.folder ? inside : options->input, path);
    return error_wrap(error, "cannot import %s", name);
}
