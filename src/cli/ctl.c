#include <limits.h>

#include "base/text.h"
#include "cli/options.h"
#include "control/control.h"

static struct error *ctl(struct invocation *call)
{
    TRY(options_parse(call, (const struct option[]){ { 0 } }));
    if (call->operands.count != 2)
        return error_usage("say what to do and to which recorder, as in: payoff ctl pause 1234");
    const char *action = call->operands.items[0];
    const char *recorder = call->operands.items[1];
    bool is_pause = text_equal(action, "pause");
    if (!is_pause && !text_equal(action, "resume"))
        return error_usage("ctl can pause or resume, not '%s'", action);
    unsigned pid;
    if (!text_to_unsigned(recorder, &pid) || !pid || pid > INT_MAX)
        return error_usage("ctl needs the process id of a recording payoff, not '%s'", recorder);
    return control_ask((pid_t)pid, is_pause ? CONTROL_PAUSE : CONTROL_RESUME);
}

const struct command ctl_command = {
    .name = "ctl",
    .operands = "pause|resume PID",
    .summary = "Pause or resume a recording that is going on",
    .details = "PID is the id of payoff itself, not of its program. The command returns once the "
               "change has taken effect. Only the recorder's own user, or root, may use it.",
    .examples = "payoff record --paused ./server &\n"
                "payoff ctl resume $!; ./load-test; payoff ctl pause $!",
    .run = ctl,
};
