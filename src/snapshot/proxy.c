#include "snapshot/proxy.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "snapshot/clone.h"
#include "snapshot/isolate.h"
#include "target/confinement.h"
#include "target/memory.h"
#include "target/wait.h"

#define ANCESTOR_PATIENCE (50 * NS_PER_MS)

// With CLONE_VFORK, the frames on which the go-between would exit last as long as it does.
#define GO_BETWEEN_FLAGS \
    (CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_VFORK | CLONE_PTRACE | CLONE_PARENT_SETTID)

#define ADOPTIVE_ANCESTOR \
    "a process that started it adopts orphans, and would become the copy's parent"

// Lists the processes between `pid` and payoff. False if payoff is no ancestor of it.
static bool list_ancestors(pid_t pid, struct pid_vec *ancestors)
{
    for (struct task_stat stat; procfs_stat(pid, 0, &stat) && stat.parent_pid;
         pid = stat.parent_pid) {
        if (stat.parent_pid == getpid())
            return true;
        vec_push(ancestors, stat.parent_pid);
    }
    vec_deinit(ancestors);
    return false;
}

static bool is_own_child(pid_t pid)
{
    struct task_stat stat;
    return procfs_stat(pid, 0, &stat) && stat.parent_pid == getpid();
}

// Only a process itself can say.
static struct error *ask_if_adoptive(struct injector *thread, bool *is_adoptive)
{
    int answer = 0;
    if (INJECT(thread, SYS_prctl, PR_GET_CHILD_SUBREAPER, thread->frames.answer) < 0)
        return error_errno("cannot ask whether it adopts orphans");
    memory_read(thread->tid, thread->frames.answer, &answer, sizeof answer);
    *is_adoptive = answer;
    return NULL;
}

static struct error *check_ancestor(pid_t pid, const struct take_client *client, bool *is_clear)
{
    struct gadgets gadgets;
    struct error *error = confinement_check(pid) ?: gadgets_find(pid, &gadgets);
    if (error)
        return error_wrap(error, "a process that started it cannot be asked if it adopts orphans");
    AUTO(freeze_deinit) struct freeze freeze = { pid, FREEZE_ONE, .tracer = client->tracer };
    AUTO(injector_deinit) struct injector thread = { 0 };
    bool is_adoptive = false;
    *is_clear = freeze_begin(&freeze, ANCESTOR_PATIENCE) == 0 && freeze.injectable.count &&
                injector_init_live(&thread, freeze.injectable.items[0], &gadgets) &&
                succeeded(ask_if_adoptive(&thread, &is_adoptive));
    return is_adoptive ? error_new(ADOPTIVE_ANCESTOR) : NULL;
}

static bool was_cleared(const struct take_client *client, pid_t pid)
{
    vec_foreach (cleared, client->cleared_ancestors) {
        if (*cleared == pid)
            return true;
    }
    return false;
}

struct error *proxy_check_ancestors(pid_t pid, const struct take_client *client, bool *is_clear)
{
    AUTO_VEC struct pid_vec ancestors = { 0 };
    list_ancestors(pid, &ancestors);
    *is_clear = true;
    vec_foreach (ancestor, &ancestors) {
        if (was_cleared(client, *ancestor))
            continue;
        struct error *error = check_ancestor(*ancestor, client, is_clear);
        client->set_state(client->context, TAKE_RUNS);
        if (error || !*is_clear)
            return error;
        vec_push(client->cleared_ancestors, *ancestor);
    }
    return NULL;
}

struct birth {
    struct injector *parent;
    pid_t child;
};

static enum wait_progress look_for_child(void *context)
{
    struct birth *birth = context;
    bool has_returned = wait_peek(birth->parent->tid).kind != WAIT_RUNNING;
    memory_read(birth->parent->tid, birth->parent->frames.child_id, &birth->child,
                sizeof birth->child);
    return has_returned || birth->child != NO_CHILD_ID ? WAIT_DONE : WAIT_SLEEP;
}

static struct error *clone_and_orphan(struct injector *go_between, const struct take_client *client,
                                      uint64_t flags, struct injector *proxy)
{
    client->made(client->context, go_between->tid);
    struct error *error = clone_create(go_between, CLONE_VM | flags, proxy);
    if (!error)
        client->made(client->context, proxy->tid);
    int was_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, true);
    clone_kill(go_between);
    prctl(PR_SET_CHILD_SUBREAPER, was_subreaper);
    return error;
}

// `parentage` is CLONE_PARENT or 0.
static struct error *spawn(struct injector *thread, const struct take_client *client,
                           uint64_t parentage, struct injector *proxy)
{
    const uint64_t arguments[6] = { GO_BETWEEN_FLAGS | parentage, thread->frames.child_stack,
                                    thread->frames.child_id };
    if (!injector_begin(thread, SYS_clone, arguments))
        return error_errno("cannot fork");
    struct birth birth = { thread, NO_CHILD_ID };
    wait_loop(look_for_child, &birth, WAIT_FOREVER);
    if (birth.child == NO_CHILD_ID) {
        injector_finish(thread);
        return error_errno("cannot fork");
    }
    struct injector go_between = { 0 };
    struct error *error = clone_adopt(birth.child, thread, &go_between);
    if (!error)
        error = clone_and_orphan(&go_between, client, parentage | isolate_clone_flags(), proxy);
    injector_finish(thread);
    if (!parentage)
        clone_reap(thread, birth.child);
    return error;
}

static struct error *spawn_from(struct injector *thread, pid_t pid,
                                const struct take_client *client, struct injector *proxy)
{
    if (is_own_child(pid))
        return spawn(thread, client, CLONE_PARENT, proxy);
    bool is_adoptive = false;
    TRY(ask_if_adoptive(thread, &is_adoptive));
    if (is_adoptive)
        return error_new("it adopts orphans, and would become the copy's parent");
    TRY(spawn(thread, client, 0, proxy));
    AUTO_VEC struct pid_vec ancestors = { 0 };
    if (list_ancestors(pid, &ancestors) && !is_own_child(proxy->tid))
        return error_new(ADOPTIVE_ANCESTOR); // since it was asked
    return NULL;
}

struct error *proxy_create(const struct freeze *freeze, const struct gadgets *gadgets,
                           const struct take_client *client, struct injector *proxy)
{
    vec_foreach (tid, &freeze->injectable) {
        TRY(confinement_check(*tid));
        AUTO(injector_deinit) struct injector thread = { 0 };
        if (injector_init_live(&thread, *tid, gadgets))
            return spawn_from(&thread, freeze->pid, client, proxy);
    }
    return NULL;
}
