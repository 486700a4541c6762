#include "cli/job_summary.h"

#include <signal.h>
#include <unistd.h>

#include "analyze/job.h"
#include "base/file.h"
#include "base/text.h"
#include "run/paths.h"
#include "target/mpi_rank.h"

#define POLL_MICROSECONDS 100000

static bool is_being_written(const char *path)
{
    AUTO_PTR(run_destroy) struct run *run = NULL;
    return succeeded(run_load_head(path, RUN_NOTES, &run)) &&
           (run->recordings.count < 2 || !run->recordings.items[1].is_complete);
}

static void await(const struct string_vec *paths, double patience)
{
    vec_foreach (path, paths) {
        while (patience > 0 && is_being_written(*path)) {
            usleep(POLL_MICROSECONDS);
            patience -= POLL_MICROSECONDS / 1e6;
        }
    }
}

static struct error *show_folder(const char *folder, double patience, recording_epilogue *epilogue)
{
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    TRY(run_paths_in_folder(folder, &arena, &paths));
    await(&paths, patience);

    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(job_load(&paths, &notes, &run));
    struct terminal terminal = terminal_on(stderr);
    terminal_notes(&terminal, &notes);
    return epilogue(run, folder, &terminal);
}

struct error *job_summary_show(const char *path, double patience, recording_epilogue *epilogue)
{
    struct job_rank place = job_rank_here();
    if (place.rank)
        return NULL;
    signal(SIGPIPE, SIG_IGN); // as in recording_show()
    if (text_ends_with(path, "/rank.0.payoff")) {
        AUTO_FREE char *folder = xasprintf("%.*s", (int)(path_base(path) - path), path);
        return show_folder(folder, patience, epilogue);
    }
    TRY(recording_show(path, epilogue));
    struct terminal terminal = terminal_on(stderr);
    terminal_paragraph(&terminal, STYLE_PLAIN, "",
                       "This is the first of %u ranks. For all together, name a folder: -o job/",
                       place.ranks);
    return NULL;
}
