#include "base/text.h"
#include "present/tries.h"

#define WIPE_LINE "\r\033[K"

void try_progress_begin(struct try_progress *progress, const char *build, double budget)
{
    *progress = (struct try_progress){ terminal_on(stderr), .is_live = isatty(STDERR_FILENO) };
    terminal_paragraph(&progress->terminal, STYLE_DIM, "",
                       "payoff will %srun the program many times, for up to %g s in all. The runs "
                       "are in a scratch copy of this folder, but whatever they do over a network "
                       "happens each time. Ctrl-C keeps what has been learnt.",
                       build ? "run your build once, then rebuild and " : "", budget);
}

void try_progress_show(struct try_progress *progress, const struct try_status *status)
{
    const struct terminal *terminal = &progress->terminal;
    if (!terminal->stream)
        return;
    if (status->leader && !text_equal(status->leader, progress->leader)) {
        try_progress_end(progress);
        progress->leader = xstrdup(status->leader);
        terminal_paragraph(terminal, STYLE_DIM, "", "Best so far: about %.2fx, with %s",
                           status->speedup, status->leader);
    }
    if (!progress->is_live)
        return;
    AUTO_FREE char *line =
        xasprintf("[%.0f s left] %s %s", status->seconds_left, status->activity, status->subject);
    fputs(WIPE_LINE, terminal->stream);
    terminal_write_cut(terminal, STYLE_DIM, line, terminal->width - 1, false);
    fflush(terminal->stream);
    progress->is_drawn = true;
}

void try_progress_end(struct try_progress *progress)
{
    if (progress->is_drawn) {
        fputs(WIPE_LINE, progress->terminal.stream);
        fflush(progress->terminal.stream);
    }
    progress->is_drawn = false;
    free(take(&progress->leader));
}
