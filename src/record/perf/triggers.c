#include "record/perf/triggers.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "pmu/access.h"
#include "record/perf/skid.h"

// Faults come in bursts, which a rate follows badly. A prime keeps step with no loop.
#define SOFTWARE_PERIOD 7
#define LEAST_RATE 100

// An event with a fixed period may come at any rate, so its samples are kept small.
#define SMALL_STACK_COPY (4 * KIB)

// Above this, what is missing is the time that it takes to switch counters on.
#define WHOLE_SHARE 0.99

struct trigger {
    int fd;
    uint32_t counter;
    uint64_t anchor;
};

MAP_TYPE(trigger_map, uint64_t, struct trigger);

// The samples of an event that is only for accesses to memory.
struct yield {
    uint64_t taken;
    uint64_t kept;
};

struct triggers {
    const struct event_plan *plan;
    unsigned rate;
    bool has_varying_periods;
    bool has_precise_events;
    struct yield *yields;        // by event
    struct sample_event *events; // as in the plan
    struct trigger_map opened;   // by id
    size_t site_count;
    struct id_map threads;
};

struct trigger_reading {
    uint64_t count;
    uint64_t enabled;
    uint64_t running;
    uint64_t lost;
};

// 0 if the kernel is to vary it.
static uint64_t period_of(const struct triggers *triggers, const struct counter *counter)
{
    const struct planned_event *event = &triggers->plan->events.items[counter->event];
    if (counter->attr.sample_period || event->is_hardware)
        return counter->attr.sample_period;
    return event->is_time ? NS_PER_S / triggers->rate : SOFTWARE_PERIOD;
}

struct triggers *triggers_create(const struct event_plan *plan, unsigned rate)
{
    struct triggers *triggers = new_object(struct triggers);
    *triggers =
        (struct triggers){ plan, rate, .events = new_array(struct sample_event, plan->events.count),
                           .yields = new_array(struct yield, plan->events.count) };
    vec_foreach (counter, &plan->counters) {
        const struct planned_event *event = &plan->events.items[counter->event];
        uint64_t period = period_of(triggers, counter);
        triggers->has_varying_periods |= !period;
        triggers->has_precise_events |= counter->attr.precise_ip || counter->has_late_regs;
        triggers->events[counter->event] = (struct sample_event){
            .name = event->name,
            .period = period * counter->weight,
            .precision = event->precision,
            .is_time = event->is_time,
            .has_callers = true,
        };
    }
    return triggers;
}

static void close_all(struct triggers *triggers)
{
    vec_foreach (entry, &triggers->opened)
        close(entry->value.fd);
    trigger_map_deinit(&triggers->opened);
}

void triggers_destroy(struct triggers *triggers)
{
    close_all(triggers);
    id_map_deinit(&triggers->threads);
    free(triggers->events);
    free(triggers->yields);
    free(triggers);
}

// With the period among the fields, the kernel samples every software event, whatever its period.
uint64_t triggers_fields(const struct triggers *triggers)
{
    return PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC |
           (triggers->has_varying_periods ? PERF_SAMPLE_PERIOD : 0) |
           (triggers->has_precise_events ? PERF_SAMPLE_CALLCHAIN : 0);
}

static struct perf_event_attr attr_for(const struct triggers *triggers,
                                       const struct counter *counter,
                                       const struct perf_event_attr *model)
{
    struct perf_event_attr attr = counter_attr(counter, model);
    attr.exclude_idle = model->exclude_idle && attr.type == PERF_TYPE_SOFTWARE;
    attr.sample_period = period_of(triggers, counter);
    if (counter->has_late_regs) {
        attr.exclude_callchain_user = false;
        attr.sample_max_stack = attr.exclude_kernel ? 1 : 0;
    }
    if (!counter->weight) {
        attr.sample_period = 0;
    } else if (!attr.sample_period) {
        attr.freq = true;
        attr.sample_freq =
            MAX(triggers->rate / triggers->plan->term_count, MIN(triggers->rate, LEAST_RATE));
    } else if (!triggers->plan->events.items[counter->event].is_time) {
        attr.sample_stack_user = MIN(attr.sample_stack_user, SMALL_STACK_COPY);
    }
    return attr;
}

bool triggers_open(struct triggers *triggers, const struct trigger_site *site)
{
    uint64_t anchor;
    if (ioctl(site->anchor_fd, PERF_EVENT_IOC_ID, &anchor) < 0)
        return false;
    triggers->site_count++;
    id_map_get(&triggers->threads, (uint64_t)site->tid, NULL);
    int fds[PLAN_MOST_COUNTERS];
    for (uint32_t i = 0; i < triggers->plan->counters.count; i++) {
        const struct counter *counter = &triggers->plan->counters.items[i];
        if (!counter_runs_on(counter, site->cpu))
            continue;
        struct perf_event_attr attr = attr_for(triggers, counter, site->model);
        AUTO_FD int fd = perf_open_in_group(&attr, site->tid, (int)site->cpu,
                                            counter->leader < i ? fds[counter->leader] : -1);
        uint64_t id;
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, site->ring_fd) < 0 ||
            ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
            return false;
        fds[i] = take_fd(&fd);
        *trigger_map_get(&triggers->opened, id, NULL) = (struct trigger){ fds[i], i, anchor };
    }
    return true;
}

void triggers_set_collecting(struct triggers *triggers, bool is_on)
{
    // Last to first, so that a group starts whole when its leader does.
    for (size_t i = triggers->opened.count; i--;)
        ioctl(triggers->opened.items[i].value.fd,
              is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t triggers_anchor(const struct triggers *triggers, uint64_t id)
{
    const struct trigger *trigger = trigger_map_find(&triggers->opened, id);
    return trigger ? trigger->anchor : id;
}

static bool touches_memory(const struct perf_sample *sample)
{
    return sample->data_address ||
           (sample->data_source >> PERF_MEM_OP_SHIFT & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE));
}

bool triggers_take(struct triggers *triggers, struct dispatcher *dispatcher,
                   const struct perf_record *record)
{
    const struct trigger *trigger = trigger_map_find(&triggers->opened, record->id);
    if (!trigger || record->type != PERF_RECORD_SAMPLE)
        return false;
    const struct counter *counter = &triggers->plan->counters.items[trigger->counter];
    if (counter->is_memory_only) {
        triggers->yields[counter->event].taken++;
        if (!touches_memory(&record->sample))
            return true;
        triggers->yields[counter->event].kept++;
    }
    struct sample_cause cause = {
        .event = &triggers->events[counter->event],
        .count = counter->weight * (record->sample.period ?: period_of(triggers, counter)),
        .skid = perf_sample_skid(&counter->attr, record->misc),
        .has_late_regs = counter->has_late_regs,
    };
    dispatcher_take_event_sample(dispatcher, record, &cause);
    return true;
}

// A kernel that does not count losses leaves `lost` 0.
static struct trigger_reading read_trigger(const struct trigger *trigger)
{
    struct trigger_reading reading = { 0 };
    return read(trigger->fd, &reading, sizeof reading) < 0 ? (struct trigger_reading){ 0 }
                                                           : reading;
}

uint64_t triggers_lost(const struct triggers *triggers)
{
    uint64_t lost = 0;
    vec_foreach (entry, &triggers->opened)
        lost += read_trigger(&entry->value).lost;
    return lost;
}

void triggers_announce(struct triggers *triggers, struct feed *feed)
{
    for (size_t i = 0; i < triggers->plan->events.count; i++) {
        if (triggers->events[i].name)
            feed_event(feed, &triggers->events[i]);
    }
    AUTO_VEC struct string_vec sentences = { 0 };
    AUTO(arena_deinit) struct arena arena = { 0 };
    event_plan_explain(triggers->plan, &arena, &sentences);
    vec_foreach (sentence, &sentences)
        feed_note(feed, "%s", *sentence);
}

// A thread's event on one CPU is enabled wherever the thread runs, but runs only there.
static double counted_share(const struct triggers *triggers, uint32_t event)
{
    double enabled = 0;
    double running = 0;
    vec_foreach (entry, &triggers->opened) {
        const struct counter *counter = &triggers->plan->counters.items[entry->value.counter];
        if (counter->event != event || !counter->weight)
            continue;
        struct trigger_reading reading = read_trigger(&entry->value);
        enabled += (double)reading.enabled;
        running += (double)reading.running;
    }
    if (triggers->plan->use != EVENTS_SAMPLED_SYSTEM_WIDE)
        enabled *= (double)triggers->threads.count / (double)triggers->site_count;
    return enabled > 0 ? running / enabled : 1;
}

void triggers_finish(struct triggers *triggers, struct feed *feed)
{
    for (uint32_t i = 0; i < triggers->plan->events.count; i++) {
        const struct planned_event *event = &triggers->plan->events.items[i];
        if (event->absence || !event->is_hardware || event->is_partial)
            continue;
        if (triggers->yields[i].taken && !triggers->yields[i].kept)
            feed_note(feed,
                      "%s is not known: the kernel named no sampled operation as a load or a "
                      "store. That takes Linux 6.1.",
                      event->name);
        double share = counted_share(triggers, i);
        if (share == 0) {
            feed_note(feed,
                      "%s never got a counter, so its lack of samples means nothing. Make its "
                      "group smaller, or stop what else uses the counters.",
                      event->name);
        } else if (share < WHOLE_SHARE) {
            triggers->events[i].counted_share = share;
            feed_event(feed, &triggers->events[i]);
        }
    }
    close_all(triggers);
}
