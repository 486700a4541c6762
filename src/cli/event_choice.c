#include "cli/event_choice.h"

#define SAMPLING_ALTERNATIVE                                                                       \
    "Nothing was recorded. Leave out -e to sample time, or count misses and branches with payoff " \
    "sim"

void event_choice_begin(const struct settings *settings, enum event_use use,
                        struct event_plan *plan)
{
    event_plan_init(plan, use);
    vec_foreach (event, &settings->events)
        vec_push(&plan->vocabulary.aliases,
                 (struct event_alias){ event->name, event->text, event->scope, event->origin });
}

struct error *event_choice_add_named(struct event_plan *plan, const struct string_vec *lists,
                                     const char *alternative)
{
    vec_foreach (list, lists)
        TRY(event_plan_add(plan, *list));
    vec_foreach (event, &plan->events) {
        if (event->absence)
            return error_new("the event %s is not available: %s. %s", event->name, event->absence,
                             alternative);
    }
    return NULL;
}

struct error *event_choice_add_set(struct event_plan *plan, const struct event_set *set)
{
    if (!set->events)
        return error_usage("%s: %s has no events. Add a line events = ...", set->origin, set->name);
    return error_wrap(event_plan_add(plan, set->events), "%s", set->origin);
}

void sampling_choice_deinit(struct sampling_choice *choice)
{
    vec_deinit(&choice->lists);
    vec_deinit(&choice->presets);
    vec_deinit(&choice->groups);
    event_plan_deinit(&choice->plan);
    settings_deinit(&choice->settings);
    strset_deinit(&choice->notes);
}

static struct error *add_preset(struct sampling_choice *choice, const char *name, bool is_group)
{
    struct event_plan *plan = &choice->plan;
    const struct event_set *preset;
    size_t former_events = plan->events.count;
    size_t former_counters = plan->counters.count;
    TRY(settings_find_set(&choice->settings, name, is_group, &preset));
    TRY(event_choice_add_set(plan, preset));
    if (plan->counters.count > former_counters ||
        (former_counters && choice->presets.count + choice->groups.count > 1) ||
        plan->events.count == former_events)
        return NULL;
    return error_new("none of the events of the %s %s is available: %s. Nothing was recorded. "
                     "Simulate them with payoff sim --models %s, which fills the same views",
                     is_group ? "group" : "preset", preset->name,
                     plan->events.items[former_events].absence, preset->models ?: "cache");
}

struct error *sampling_choice_plan(struct sampling_choice *choice, bool is_system_wide)
{
    TRY(settings_load(&choice->settings, &choice->notes));
    event_choice_begin(&choice->settings,
                       is_system_wide ? EVENTS_SAMPLED_SYSTEM_WIDE : EVENTS_SAMPLED, &choice->plan);
    TRY(event_choice_add_named(&choice->plan, &choice->lists, SAMPLING_ALTERNATIVE));
    vec_foreach (name, &choice->presets)
        TRY(add_preset(choice, *name, false));
    vec_foreach (name, &choice->groups)
        TRY(add_preset(choice, *name, true));
    return NULL;
}
