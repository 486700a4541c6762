#include "control/watch.h"

#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "target/orphans.h"

// A running process can vanish with its clocks, so they are read often, if that is cheap.
#define LOOK_INTERVAL (100 * NS_PER_MS)
#define LOOK_COST_FACTOR 100

// No signal tells of an adoption.
#define ORPHAN_INTERVAL (10 * NS_PER_MS)

#define MOST_SOURCES 8

DEFINE_AUTO_PTR(struct watch, watch_destroy)

void watch_add_source(struct watch *watch, int fd)
{
    if (fd >= 0)
        epoll_ctl(watch->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } });
}

static void close_source(int *fd)
{
    fd_release(fd);
    *fd = -1;
}

static struct error *open_sources(struct watch *watch)
{
    watch->fd = epoll_create1(EPOLL_CLOEXEC);
    watch->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (watch->fd < 0 || watch->timer < 0)
        return error_advise(error_errno("cannot make a timer"), "Raise ulimit -n");
    watch_add_source(watch, watch->timer);
    watch_add_source(watch, watch->program ? program_fd(watch->program) : watch->signals->fd);
    if (watch->running)
        watch_add_source(watch, watch->running->end_fd);
    return NULL;
}

static struct error *open_listeners(struct watch *watch)
{
    for (enum control_request request = 0; request < CONTROL_REQUEST_COUNT; request++) {
        TRY(control_listen(request, &watch->listeners[request]));
        watch_add_source(watch, watch->listeners[request]);
    }
    return NULL;
}

static struct error *open_subject(struct watch *watch, const struct watch_options *options)
{
    if (options->pid == getpid() && !options->is_system_wide)
        return error_new("process %d is payoff itself. Name another", options->pid);
    if (options->pid)
        TRY(running_create(options->pid, &watch->running));
    if (options->follows)
        TRY(orphans_adopt());
    TRY(options->argv ? program_create(options->argv, options->before_exec, &watch->program)
                      : own_signals_create(&watch->signals));
    if (options->is_system_wide)
        watch->scope = WATCH_SYSTEM;
    else
        watch->scope = options->pid ? WATCH_PROCESS : WATCH_PROGRAM;
    watch->root = watch->scope == WATCH_PROGRAM ? watch->program->pid : options->pid;
    watch->meter.root = watch->root;
    return NULL;
}

struct error *watch_create(const struct watch_options *options, struct error **problem,
                           struct watch **result)
{
    AUTO_PTR(watch_destroy) struct watch *watch = new_object(struct watch);
    *watch = (struct watch){
        .starts_at_once = !options->when.delay && !options->when.is_paused,
        .give_way_time = TIMETABLE_NEVER,
        .when = options->when,
        .follows = options->follows,
        .fd = -1,
        .timer = -1,
        .listeners = { -1, -1 },
        .client = -1,
    };
    TRY(open_subject(watch, options));
    TRY(open_sources(watch));
    *problem = open_listeners(watch);
    if (*problem && options->when.is_paused)
        return error_advise(take(problem), "Nothing could end the pause; use --delay instead");
    *result = take(&watch);
    return NULL;
}

void watch_destroy(struct watch *watch)
{
    fd_release(&watch->client);
    array_foreach (listener, watch->listeners)
        fd_release(listener);
    fd_release(&watch->timer);
    fd_release(&watch->fd);
    meter_deinit(&watch->meter);
    made_processes_deinit(&watch->disowned);
    pid_set_deinit(&watch->born);
    vec_deinit(&watch->orphans);
    watch_return_signals(watch);
    if (watch->program)
        program_destroy(watch->program);
    if (watch->running)
        running_destroy(watch->running);
    free(watch);
}

void watch_begin(struct watch *watch)
{
    watch->start_time = clock_now();
    watch->timetable = timetable_begin(watch->when, watch->start_time);
    watch->next_look_time = watch->running ? watch->start_time + LOOK_INTERVAL : TIMETABLE_NEVER;
    if (watch->follows)
        watch->next_look_time = watch->start_time + ORPHAN_INTERVAL;
}

// Setting the timer also clears it.
static void set_alarm(struct watch *watch)
{
    uint64_t time = MIN(timetable_next_change(&watch->timetable), watch->next_look_time);
    time = MIN(time, watch->give_way_time);
    struct itimerspec setting = { 0 };
    if (time != TIMETABLE_NEVER && !watch->end_time)
        setting.it_value = ns_to_timespec(time);
    timerfd_settime(watch->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void end(struct watch *watch)
{
    if (watch->end_time)
        return;
    watch->end_time = clock_now();
    array_foreach (listener, watch->listeners)
        close_source(listener);
    if (watch->running)
        close_source(&watch->running->end_fd);
    set_alarm(watch);
}

static void look_at_running(struct watch *watch)
{
    uint64_t start = clock_now();
    if (running_has_ended(watch->running))
        end(watch);
    else if (watch->timetable.is_on)
        meter_count(&watch->meter);
    watch->next_look_time = start + MAX(LOOK_INTERVAL, LOOK_COST_FACTOR * (clock_now() - start));
    set_alarm(watch);
}

static bool is_no_orphan(void *context, pid_t pid)
{
    struct watch *watch = context;
    return pid == watch->program->pid || watch_has_disowned(watch, pid, 0);
}

static void look_at_orphans(struct watch *watch)
{
    uint64_t start = clock_now();
    orphans_update((struct orphan_filter){ is_no_orphan, watch }, &watch->meter, &watch->orphans);
    if (watch->program->has_ended && !watch->orphans.count)
        end(watch);
    watch->next_look_time = start + MAX(ORPHAN_INTERVAL, LOOK_COST_FACTOR * (clock_now() - start));
    set_alarm(watch);
}

// With the program gone, signals are payoff's own. After Ctrl-C the user wants no more.
static bool begin_following(struct watch *watch)
{
    if (!watch->follows || watch->end_time || watch->program->fatal_signal == SIGINT ||
        !succeeded(own_signals_create(&watch->signals)))
        return false;
    watch_add_source(watch, watch->signals->fd);
    watch->next_look_time = 0;
    return true;
}

static void take_request(struct watch *watch, enum control_request request)
{
    if (watch->client >= 0)
        return;
    watch->client = control_accept(watch->listeners[request]);
    watch->request = request;
    if (watch->client >= 0)
        timetable_request(&watch->timetable, request == CONTROL_RESUME, clock_now());
}

static void check_sources(struct watch *watch)
{
    struct epoll_event ready[MOST_SOURCES];
    int count = epoll_wait(watch->fd, ready, MOST_SOURCES, 0);
    for (int i = 0; i < count; i++) {
        int fd = ready[i].data.fd;
        if (fd == watch->listeners[CONTROL_PAUSE])
            take_request(watch, CONTROL_PAUSE);
        else if (fd == watch->listeners[CONTROL_RESUME])
            take_request(watch, CONTROL_RESUME);
        else if (watch->running && fd == watch->running->end_fd)
            end(watch);
    }
}

// A program is seen to its end, whatever the duration.
static bool has_reason_to_end(struct watch *watch, uint64_t now)
{
    if (!watch->signals)
        return program_check(watch->program) && !begin_following(watch);
    own_signals_read(watch->signals);
    return watch->signals->end_requests || timetable_is_used_up(&watch->timetable, now);
}

bool watch_check(struct watch *watch)
{
    uint64_t now = clock_now();
    if (has_reason_to_end(watch, now))
        end(watch);
    if (!watch->end_time && now >= watch->next_look_time)
        (watch->follows ? look_at_orphans : look_at_running)(watch);
    check_sources(watch);
    return watch->end_time || watch->client >= 0 || now >= watch->give_way_time ||
           watch_wants_collection(watch) != watch->timetable.is_on;
}

bool watch_wants_collection(const struct watch *watch)
{
    return !watch->end_time && timetable_wants(&watch->timetable, clock_now());
}

void watch_note_switch(struct watch *watch, bool is_on)
{
    uint64_t now = watch->end_time ?: clock_now();
    timetable_switch(&watch->timetable, is_on, now);
    if (watch->root)
        (is_on ? meter_skip : meter_count)(&watch->meter);
}

void watch_settle(struct watch *watch)
{
    set_alarm(watch);
    if (watch->client < 0)
        return;
    bool is_done = watch->timetable.is_on == (watch->request == CONTROL_RESUME);
    control_answer(take_fd(&watch->client), is_done ? CONTROL_DONE : CONTROL_TOO_LATE);
}

void watch_give_way_at(struct watch *watch, uint64_t time)
{
    watch->give_way_time = time;
    set_alarm(watch);
}

void watch_disown(struct watch *watch, pid_t pid)
{
    *made_processes_get(&watch->disowned, pid, NULL) = clock_now();
}

bool watch_has_disowned(struct watch *watch, pid_t pid, uint64_t fork_time)
{
    const uint64_t *made = made_processes_find(&watch->disowned, pid);
    if (made && fork_time > *made) {
        made_processes_remove(&watch->disowned, pid);
        return false;
    }
    return made;
}

void watch_expect_births(struct watch *watch)
{
    watch->hears_of_births = watch->scope == WATCH_PROGRAM;
}

void watch_note_birth(struct watch *watch, pid_t pid)
{
    if (watch->hears_of_births)
        pid_set_get(&watch->born, pid, NULL);
}

bool watch_must_stop(const struct watch *watch)
{
    return watch->signals ? watch->signals->must_stop : watch->program->is_stopped;
}

void watch_stop(struct watch *watch)
{
    if (watch->signals)
        own_signals_stop(watch->signals);
    else
        program_poll(watch->program);
}

unsigned watch_end_requests(const struct watch *watch)
{
    return watch->signals ? watch->signals->end_requests : 0;
}

void watch_return_signals(struct watch *watch)
{
    if (watch->signals)
        own_signals_destroy(take(&watch->signals));
}

static void shorten(struct timeval *time, uint64_t by)
{
    struct timeval part = { (time_t)(by / NS_PER_S), (suseconds_t)(by % NS_PER_S / NS_PER_US) };
    if (timercmp(time, &part, >))
        timersub(time, &part, time);
    else
        timerclear(time);
}

void watch_discount(struct watch *watch, struct cpu_usage usage)
{
    uint64_t system = MIN(usage.system, usage.total);
    struct cpu_usage *sum = &watch->meter.sum;
    sum->total -= MIN(sum->total, usage.total);
    sum->system -= MIN(sum->system, system);
    if (watch->scope == WATCH_PROGRAM) {
        shorten(&watch->program->usage.ru_stime, system);
        shorten(&watch->program->usage.ru_utime, usage.total - system);
    }
}

char *watch_describe_survivors(struct watch *watch)
{
    if (watch->scope != WATCH_PROGRAM || watch->follows)
        return NULL;
    vec_foreach (entry, &watch->disowned)
        pid_set_remove(&watch->born, entry->key);
    AUTO_VEC struct pid_vec survivors = { 0 };
    survivors_list(watch->program, watch->hears_of_births ? &watch->born : NULL, &survivors);
    return survivors_describe(&survivors);
}

bool watch_saw_whole_program(const struct watch *watch)
{
    const struct timetable *timetable = &watch->timetable;
    return watch->scope == WATCH_PROGRAM && !watch->follows && watch->starts_at_once &&
           timetable->stretches == 1 && timetable->switch_time == watch->end_time;
}

bool watch_usage(const struct watch *watch, struct rusage *usage)
{
    *usage = watch_saw_whole_program(watch) ? watch->program->usage : meter_usage(&watch->meter);
    return watch->root && !watch->meter.has_lost_root;
}
