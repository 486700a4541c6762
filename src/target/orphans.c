#include "target/orphans.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "target/wait.h"

struct error *orphans_adopt(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1UL) < 0
               ? error_advise(error_errno("cannot adopt orphans"), "Drop --follow")
               : NULL;
}

static bool is_payoffs_fork(const struct task_stat *stat)
{
    struct task_stat own;
    return procfs_stat(getpid(), 0, &own) && own.code_start == stat->code_start &&
           own.stack_start == stat->stack_start;
}

// A tracer hears of stops too, whatever it waits for.
static bool reap(pid_t pid, struct meter *meter)
{
    siginfo_t info;
    wait_for_change(pid, WEXITED | WNOHANG | WNOWAIT, &info, NULL);
    struct rusage usage;
    if (!info.si_pid || info.si_code == CLD_TRAPPED || wait4(pid, NULL, WNOHANG, &usage) != pid)
        return false;
    meter_credit(meter, &usage);
    return true;
}

// Returns whether any had ended, in which case its children may have come too late for the list.
static bool sort_children(struct orphan_filter filter, struct meter *meter, struct pid_vec *living)
{
    AUTO_VEC struct pid_vec children = { 0 };
    procfs_children(getpid(), getpid(), &children);
    bool has_reaped = false;
    living->count = 0;
    vec_foreach (child, &children) {
        struct task_stat stat;
        if (filter.excludes(filter.context, *child) || !procfs_stat(*child, 0, &stat) ||
            is_payoffs_fork(&stat))
            continue;
        if (reap(*child, meter)) {
            has_reaped = true;
        } else {
            vec_push(living, *child);
            meter_include(meter, *child, stat.start_time);
        }
    }
    return has_reaped;
}

void orphans_update(struct orphan_filter filter, struct meter *meter, struct pid_vec *living)
{
    while (sort_children(filter, meter, living) && !living->count)
        continue;
}
