#include "record/write/backlog.h"

#define BACKLOG_LIMIT (32 * MIB)

static size_t frame_bytes(const struct raw_sample *sample)
{
    return sample->depth * sizeof *sample->frames;
}

void backlog_deinit(struct backlog *backlog)
{
    vec_foreach (held, &backlog->held)
        free((void *)held->sample.frames);
    vec_deinit(&backlog->held);
}

void backlog_add(struct backlog *backlog, const struct raw_sample *sample, struct run_context where)
{
    struct held_sample *held = vec_push(&backlog->held, (struct held_sample){ *sample, where });
    held->sample.frames = xmemdup(sample->frames, frame_bytes(sample));
    backlog->bytes += sizeof *held + frame_bytes(sample);
}

void backlog_offer(struct backlog *backlog, backlog_taker *taker, void *context)
{
    size_t kept = 0;
    vec_foreach (held, &backlog->held) {
        if (taker(context, held, backlog->bytes > BACKLOG_LIMIT)) {
            backlog->bytes -= sizeof *held + frame_bytes(&held->sample);
            free((void *)held->sample.frames);
        } else {
            backlog->held.items[kept++] = *held;
        }
    }
    backlog->held.count = kept;
}
