#include "catalog/mpi_job.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "runtime/preload/messages.h"

#define DIGITS "0123456789"

static bool names_folder(const char *output)
{
    struct stat status;
    return text_ends_with(output, "/") || (stat(output, &status) == 0 && S_ISDIR(status.st_mode));
}

// As a whole run of digits: "v10" has 10, and neither 1 nor 0.
static bool has_number(const char *text, unsigned number)
{
    for (char *rest = strpbrk(text, DIGITS); rest; rest = strpbrk(rest, DIGITS)) {
        if (strtoull(rest, &rest, 10) == number)
            return true;
    }
    return false;
}

// A script may have given each rank a name of its own.
static struct error *check_file_name(const char *output, struct job_rank place)
{
    if (place.ranks <= 1 || has_number(output, place.rank))
        return NULL;
    return error_usage("all %u ranks would write to %s. Name a folder, as in: -o job/", place.ranks,
                       output);
}

static struct error *choose_output(const char *output, const char *program, char **path)
{
    struct job_rank place = job_rank_here();
    *path = NULL;
    if (!output)
        return NULL;
    if (!names_folder(output)) {
        *path = xstrdup(output);
        return check_file_name(output, place);
    }
    if (mkdir(output, 0777) < 0 && errno != EEXIST)
        return error_advise(error_errno("cannot make the folder %s", output),
                            "Name another with -o");
    const char *slash = text_ends_with(output, "/") ? "" : "/";
    AUTO_FREE char *folder = xasprintf("%s%s", output, slash);
    *path = place.ranks ? xasprintf("%srank.%u.payoff", folder, place.rank)
                        : run_path_next(folder, program);
    return NULL;
}

struct error *job_claim_output(const char *output, const char *program, struct run_path *claim)
{
    AUTO_FREE char *path = NULL;
    TRY(choose_output(output, program, &path));
    return run_path_claim(path, program, claim);
}

#define NAME_OF(name, ...) "MPI_" #name,

void job_write_messages(struct run_writer *writer, const struct message_tallies *tallies)
{
    static const char *const names[] = { MESSAGE_CALLS(NAME_OF) };
    for (enum message_call call = 0; call < MESSAGE_CALL_COUNT; call++) {
        for (unsigned size_class = 0; size_class < MESSAGE_SIZE_CLASSES; size_class++) {
            const struct message_tally *tally = &tallies->of[call][size_class];
            struct run_message row = { 1, names[call], INT64_C(1) << size_class,
                                       (int64_t)tally->count, (int64_t)tally->bytes };
            if (row.count > 0)
                run_writer_add(writer, RUN_MESSAGES, &row);
        }
    }
}
