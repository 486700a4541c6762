#include "pmu/plan.h"

#include <errno.h>

#include "base/text.h"
#include "pmu/access.h"

// IBS takes only multiples of 16.
#define TRIAL_PERIOD 0x100000

// From Sapphire Rapids and Alder Lake on, all events of the highest precision share one counter.
#define USUAL_PRECISION 2

// Intel's event for the latency of loads.
#define LOAD_LATENCY_CODE 0x01cd
#define LOAD_LATENCY_HELPER "mem-loads-aux"

// The events of one list that are being tried. Their counters stay open until all are, so that a
// group that cannot fit is found out.
struct trial {
    struct event_plan *plan;
    int fds[PLAN_MOST_COUNTERS];
    unsigned groups[PLAN_MOST_COUNTERS];
};

void event_plan_init(struct event_plan *plan, enum event_use use)
{
    *plan = (struct event_plan){ .use = use };
    pmus_init(&plan->vocabulary.pmus);
}

void event_plan_deinit(struct event_plan *plan)
{
    pmus_deinit(&plan->vocabulary.pmus);
    vec_deinit(&plan->vocabulary.aliases);
    vec_deinit(&plan->events);
    vec_deinit(&plan->counters);
    arena_deinit(&plan->arena);
}

struct perf_event_attr counter_attr(const struct counter *counter,
                                    const struct perf_event_attr *model)
{
    struct perf_event_attr attr = *model;
    attr.size = sizeof attr;
    attr.type = counter->attr.type;
    attr.config = counter->attr.config;
    attr.config1 = counter->attr.config1;
    attr.config2 = counter->attr.config2;
    attr.precise_ip = counter->attr.precise_ip;
    attr.exclude_user = counter->attr.exclude_user;
    attr.exclude_kernel = counter->attr.exclude_kernel;
    attr.exclude_hv = counter->attr.exclude_hv;
    attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attr;
}

bool counter_runs_on(const struct counter *counter, uint32_t cpu)
{
    return !counter->core || !counter->core->cpu_list || CPU_ISSET(cpu, &counter->core->cpus);
}

static bool is_software(const struct perf_event_attr *attr, uint64_t one, uint64_t other)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == one || attr->config == other);
}

// User code alone, so that root and others get the same figures; but some events have no other
// place than the kernel. IBS can tell the two apart only with the kernel's help.
static void choose_modes(const struct pmus *pmus, const struct event_spec *spec,
                         const struct event_code *code, struct perf_event_attr *attr)
{
    bool is_kernel_event =
        is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS);
    attr->exclude_user = spec->in_kernel && !spec->in_user;
    attr->exclude_kernel = !spec->in_kernel && !is_kernel_event;
    attr->exclude_hv = !code->is_ibs;
    vec_foreach (pmu, &pmus->all) {
        if (code->is_ibs && pmu->type == attr->type &&
            !succeeded(pmu_apply_term(pmus, pmu, "swfilt", attr)))
            attr->exclude_user = attr->exclude_kernel = false;
    }
}

static int open_for_trial(const struct trial *trial, const struct counter *counter, size_t position)
{
    enum event_use use = trial->plan->use;
    struct perf_event_attr attr = counter->attr;
    attr.size = sizeof attr;
    attr.disabled = true;
    attr.sample_period = use == EVENTS_COUNTED ? 0 : attr.sample_period ?: TRIAL_PERIOD;
    uint32_t cpu = 0;
    while (!counter_runs_on(counter, cpu))
        cpu++;
    int leader = counter->leader < position ? trial->fds[counter->leader] : -1;
    if (use == EVENTS_SAMPLED_SYSTEM_WIDE)
        return perf_open_in_group(&attr, -1, (int)cpu, leader);
    return perf_open_in_group(&attr, 0, -1, leader);
}

// Unasked, a grouped event gets no precision, for on AMD that would take it out of its group.
static int open_with_best_precision(const struct trial *trial, const struct event_spec *spec,
                                    struct counter *counter, size_t position)
{
    bool can_be_precise = counter->core && counter->weight && trial->plan->use != EVENTS_COUNTED;
    bool wants_best = spec->precision == SPEC_BEST_PRECISION || (!spec->precision && !spec->group);
    unsigned highest = wants_best && !spec->precision
                           ? USUAL_PRECISION
                           : MIN(spec->precision, SPEC_HIGHEST_PRECISION);
    for (unsigned level = can_be_precise ? highest : 0;; level--) {
        counter->attr.precise_ip = level & 3;
        int fd = open_for_trial(trial, counter, position);
        if (fd >= 0 || !level || !wants_best)
            return fd;
    }
}

static struct error *explain_refusal(const struct counter *counter, size_t position, int errnum)
{
    struct perf_access access;
    TRY(perf_probe(&access));
    if ((errnum == EACCES || errnum == EPERM) && !counter->attr.exclude_kernel)
        return error_new("it is counted in the kernel too, which takes root or "
                         "kernel.perf_event_paranoid=1");
    if (errnum == EACCES || errnum == EPERM || errnum == EMFILE)
        return perf_refusal(errnum);
    if (counter->attr.precise_ip)
        return error_new("the processor does not offer it with that precision; :P takes the best "
                         "that it does");
    if (counter->leader < position && errnum == EINVAL)
        return error_new("it does not fit in its group; make the group smaller");
    return error_new("the kernel does not offer it on %s (%s)",
                     counter->core && counter->core->cpu_list ? counter->core->name
                                                              : "this machine",
                     strerror(errnum));
}

// A group is split by kind of core, and its software events keep to themselves.
static uint32_t find_leader(const struct trial *trial, unsigned group, const struct pmu *core)
{
    const struct event_plan *plan = trial->plan;
    uint32_t leader = 0;
    while (leader < plan->counters.count) {
        const struct counter *other = &plan->counters.items[leader];
        if (group && trial->groups[leader] == group && other->core == core)
            return other->leader;
        leader++;
    }
    return leader;
}

static struct error *try_counter(struct trial *trial, const struct event_spec *spec,
                                 struct counter counter)
{
    struct event_plan *plan = trial->plan;
    size_t position = plan->counters.count;
    if (position == PLAN_MOST_COUNTERS)
        return error_usage("these events need more than %d counters. Choose fewer",
                           PLAN_MOST_COUNTERS);
    int fd = open_with_best_precision(trial, spec, &counter, position);
    if (fd < 0) {
        struct error *error = explain_refusal(&counter, position, errno);
        error->errnum = ENODEV;
        return error;
    }
    trial->fds[position] = fd;
    trial->groups[position] = spec->group;
    vec_push(&plan->counters, counter);
    return NULL;
}

// From Sapphire Rapids on, load latency works only in a group that another event leads.
static struct error *try_helper(struct trial *trial, const struct event_spec *spec,
                                struct counter counter)
{
    const struct pmus *pmus = &trial->plan->vocabulary.pmus;
    if (!counter.core || (counter.attr.config & 0xffff) != LOAD_LATENCY_CODE ||
        !pmu_has_event(pmus, counter.core, LOAD_LATENCY_HELPER))
        return NULL;
    counter.weight = counter.attr.config = counter.attr.config1 = 0;
    TRY(pmu_apply_term(pmus, counter.core, LOAD_LATENCY_HELPER, &counter.attr));
    return try_counter(trial, spec, counter);
}

static struct error *try_code(struct trial *trial, const struct event_spec *spec,
                              const struct event_code *code, uint32_t term)
{
    struct event_plan *plan = trial->plan;
    struct counter counter = {
        .attr = code->attr,
        .event = (uint32_t)plan->events.count - 1,
        .term = term,
        .leader = find_leader(trial, spec->group, code->core),
        .weight = code->weight,
        .core = code->core,
        .is_memory_only = code->is_memory_only,
    };
    if (code->is_ibs && plan->use == EVENTS_COUNTED) {
        struct error *error = error_new("IBS can only sample; use payoff record");
        error->errnum = ENODEV;
        return error;
    }
    choose_modes(&plan->vocabulary.pmus, spec, code, &counter.attr);
    TRY(try_helper(trial, spec, counter));
    TRY(try_counter(trial, spec, counter));

    struct planned_event *event = vec_last(&plan->events);
    struct counter *opened = vec_last(&plan->counters);
    opened->has_late_regs =
        code->is_ibs || (opened->attr.precise_ip && opened->core->has_late_regs);
    unsigned granted = code->is_ibs ? SPEC_HIGHEST_PRECISION : opened->attr.precise_ip;
    event->precision = MIN(event->precision, granted);
    event->is_time = is_software(&code->attr, PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK);
    event->is_hardware |= code->attr.type != PERF_TYPE_SOFTWARE;
    return NULL;
}

static struct error *advise_on_cores(struct error *error, const struct pmus *pmus, size_t kind)
{
    if (!error || error->errnum != ENODEV || !kind)
        return error;
    return error_advise(error, "Keep the program to %s with taskset -c %s",
                        pmus->cores.items[0]->name, pmus->cores.items[0]->cpu_list);
}

static struct error *try_event(struct trial *trial, const struct event_spec *spec)
{
    struct event_plan *plan = trial->plan;
    const struct pmus *pmus = &plan->vocabulary.pmus;
    bool is_partial = text_starts_with(spec->base, "cpu_") && spec->terms;
    vec_last(&plan->events)->is_partial = is_partial;
    size_t terms = 0;
    for (size_t kind = 0; kind < (is_partial ? 1 : MAX(pmus->cores.count, 1)); kind++) {
        const struct pmu *core = pmus->cores.count ? pmus->cores.items[kind] : NULL;
        AUTO_VEC struct event_code_vec codes = { 0 };
        struct error *error = event_encode(&plan->vocabulary, spec, core, &codes);
        if (!error && kind && codes.count != terms)
            error = error_usage("it must have as many terms on each kind of core");
        terms = codes.count;
        for (uint32_t i = 0; !error && i < terms; i++) {
            if (!kind || codes.items[i].core == core)
                error = try_code(trial, spec, &codes.items[i], plan->term_count + i);
        }
        TRY(advise_on_cores(error, pmus, kind));
    }
    plan->term_count += (uint32_t)terms;
    return NULL;
}

static struct planned_event *find_event(const struct event_plan *plan, const char *name)
{
    vec_foreach (event, &plan->events) {
        if (strcasecmp(event->name, name) == 0)
            return event;
    }
    return NULL;
}

static struct error *add_event(struct trial *trial, const struct event_spec *spec)
{
    struct event_plan *plan = trial->plan;
    static const char *const taken[] = { "time", "*_time", "samples", "count", "calls" };
    if (text_matches_any(spec->title, taken, ARRAY_SIZE(taken)))
        return error_usage("%s is one of payoff's own metrics. Give the event another name",
                           spec->title);
    if (find_event(plan, spec->title))
        return NULL;
    size_t first = plan->counters.count;
    struct planned_event *event = vec_push(
        &plan->events, (struct planned_event){ spec->title, .precision = SPEC_HIGHEST_PRECISION });
    AUTO_PTR(error_destroy) struct error *error = try_event(trial, spec);
    if (!error || error->errnum != ENODEV)
        return error_wrap(take(&error), "event %s", spec->title);
    event->absence = arena_strdup(&plan->arena, error->message);
    while (plan->counters.count > first)
        close(trial->fds[--plan->counters.count]);
    return NULL;
}

struct error *event_plan_add(struct event_plan *plan, const char *list)
{
    AUTO_VEC struct event_spec_vec specs = { 0 };
    TRY(event_specs_parse(list, &plan->arena, &specs));
    struct trial trial = { .plan = plan };
    size_t first = plan->counters.count;
    struct error *error = NULL;
    for (size_t i = 0; !error && i < specs.count; i++)
        error = add_event(&trial, &specs.items[i]);
    for (size_t i = first; i < plan->counters.count; i++)
        close(trial.fds[i]);
    return error;
}

void event_plan_explain(const struct event_plan *plan, struct arena *arena,
                        struct string_vec *sentences)
{
    vec_foreach (event, &plan->events) {
        AUTO(strbuf_deinit) struct strbuf names = { 0 };
        const struct planned_event *first = NULL;
        vec_foreach (other, &plan->events) {
            if (!event->absence || !text_equal(other->absence, event->absence))
                continue;
            first = first ?: other;
            strbuf_join(&names, ", ", other->name);
        }
        if (first == event)
            vec_push(sentences, arena_printf(arena, "Not available: %s (%s).", strbuf_text(&names),
                                             event->absence));
    }
}
