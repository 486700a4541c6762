#include "import/perf/event_names.h"

#include "base/clock.h"
#include "base/text.h"

#define MODIFIERS "ukhIGHpPSDWebR"

// The upper half of a generic event's code chooses among a hybrid processor's kinds of core.
#define GENERIC_CODE(config) ((uint32_t)(config))

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

static bool is_software(const struct recorded_event *event, uint64_t code)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == code;
}

bool perf_event_is_dummy(const struct recorded_event *event)
{
    return is_software(event, PERF_COUNT_SW_DUMMY);
}

// For a recording that was cut off before its names.
static const char *name_from_code(struct arena *arena, const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE && GENERIC_CODE(attr->config) < ARRAY_SIZE(hardware_names))
        return hardware_names[GENERIC_CODE(attr->config)];
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_names))
        return software_names[attr->config];
    if (attr->type == PERF_TYPE_RAW)
        return arena_printf(arena, "r%llx", attr->config);
    return arena_printf(arena, "type%u/config=0x%llx/", attr->type, attr->config);
}

// "cycles:ppp", "cpu_core/cycles/u" and "cpu_core/cycles:ppp/" all have them.
static const char *without_modifiers(struct arena *arena, const char *name)
{
    size_t length = strlen(name);
    const char *slash = strrchr(name, '/');
    bool has_unit = slash && !slash[1 + strspn(slash + 1, MODIFIERS)];
    if (has_unit)
        length = (size_t)(slash - name);
    const char *colon = memrchr(name, ':', length);
    if (colon && colon > name && colon + 1 + strspn(colon + 1, MODIFIERS) == name + length)
        length = (size_t)(colon - name);
    return arena_printf(arena, "%.*s%s", (int)length, name, has_unit ? "/" : "");
}

static bool is_taken(const struct perf_header *header, const char *name)
{
    vec_foreach (event, &header->events) {
        if (text_equal((*event)->sampled.name, name))
            return true;
    }
    return false;
}

static const char *choose_name(struct perf_header *header, size_t position,
                               const struct string_vec *plain_names)
{
    const char *name = plain_names->items[position];
    for (size_t other = 0; other < plain_names->count; other++) {
        if (other != position && text_equal(plain_names->items[other], name)) {
            name = header->events.items[position]->name ?: name;
            break;
        }
    }
    return is_taken(header, name) ? arena_printf(&header->arena, "%s#%zu", name, position + 1)
                                  : name;
}

static bool has_timer(const struct perf_header *header)
{
    vec_foreach (event, &header->events) {
        if ((*event)->sampled.is_timer)
            return true;
    }
    return false;
}

static struct sample_event describe(const struct perf_header *header,
                                    const struct recorded_event *event, const char *name)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_clock =
        is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK);
    uint64_t period = attr->sample_period;
    if (attr->freq) // the kernel gives a clock a fixed period
        period = is_clock && attr->sample_freq ? NS_PER_S / attr->sample_freq : 0;
    return (struct sample_event){
        .name = name,
        .period = period <= INT64_MAX ? period : 0,
        .precision = attr->type == PERF_TYPE_SOFTWARE ? 0 : attr->precise_ip,
        .is_time = is_clock,
        .is_timer = is_clock && !has_timer(header),
        .has_callers = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
    };
}

void perf_events_describe(struct perf_header *header)
{
    struct arena *arena = &header->arena;
    AUTO_VEC struct string_vec plain_names = { 0 };
    vec_foreach (event, &header->events) {
        vec_push(&plain_names, (*event)->name ? without_modifiers(arena, (*event)->name)
                                              : name_from_code(arena, &(*event)->attr));
    }
    for (size_t i = 0; i < header->events.count; i++) {
        struct recorded_event *event = header->events.items[i];
        if (!event->sampled.name)
            event->sampled = describe(header, event, choose_name(header, i, &plain_names));
    }
}
