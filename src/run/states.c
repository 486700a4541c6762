#include "run/states.h"

#include "base/text.h"

static const char *const names[STATE_COUNT] = {
    [STATE_USER] = "user",         [STATE_SYSTEM] = "system",   [STATE_FAULT] = "fault",
    [STATE_RUNNABLE] = "runnable", [STATE_LOCK] = "lock",       [STATE_IO] = "io",
    [STATE_SLEEP] = "sleep",       [STATE_UNKNOWN] = "unknown",
};

const char *state_name(enum thread_state state)
{
    return names[state];
}

enum thread_state state_named(const char *name)
{
    enum thread_state state = 0;
    while (state < STATE_UNKNOWN && !text_equal(names[state], name))
        state++;
    return state;
}
