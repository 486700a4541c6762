#include "base/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define FIRST_DRAWING (400 * NS_PER_MS)
#define BETWEEN_DRAWINGS (100 * NS_PER_MS)
#define WIPE_LINE "\r\033[K"

static bool is_enabled;
static _Thread_local bool is_muted;

void progress_enable(void)
{
    is_enabled = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

void progress_mute_thread(void)
{
    is_muted = true;
}

struct progress progress_begin(const char *activity, uint64_t total)
{
    uint64_t now = clock_now();
    return (struct progress){
        .activity = activity,
        .total = total,
        .began = now,
        .next_drawing = now + FIRST_DRAWING,
    };
}

void progress_add(struct progress *progress, uint64_t amount)
{
    progress->done += amount;
    uint64_t now = is_enabled && !is_muted ? clock_now() : 0;
    if (now < progress->next_drawing)
        return;
    if (progress->total) {
        double percent = 100 * (double)progress->done / (double)progress->total;
        fprintf(stderr, WIPE_LINE "%s: %.0f%%", progress->activity, percent);
    } else {
        double seconds = ns_to_seconds(now - progress->began);
        fprintf(stderr, WIPE_LINE "%s: %.1f s", progress->activity, seconds);
    }
    fflush(stderr);
    progress->next_drawing = now + BETWEEN_DRAWINGS;
    progress->is_drawn = true;
}

void progress_end(struct progress *progress)
{
    if (progress->is_drawn)
        fputs(WIPE_LINE, stderr);
    fflush(stderr);
    progress->is_drawn = false;
}
