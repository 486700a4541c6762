// The keys, metrics, views and events that have names: those built in, then the user's own from
// ~/.payoffrc, then the project's from the nearest .payoffrc. A later one replaces an earlier.
// A zeroed set is empty and ready to use.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/strset.h"

struct formula {
    const char *name;
    const char *text;
    const char *origin; // file and line
    bool is_address;
    const char *scope; // of an event: the patterns in its heading, or NULL
};

// What to report. A part that is NULL or 0 has its default.
struct view {
    const char *name;
    const char *about;
    const char *by;
    const char *where;
    const char *metrics;
    const char *sort;
    unsigned limit;
    const char *also_where; // the named view's condition, if `where` is another
};

// A preset for sampling, or a group for counting. A part that was not given is NULL.
struct event_set {
    const char *name;
    const char *origin;
    bool is_group;
    const char *about;
    const char *events;
    const char *metrics;
    const char *models; // of the simulator, which stand in for the events
};

VEC_TYPE(formula_vec, struct formula);

// A change for `payoff try`, which gives its parts their meaning.
struct remedy_section {
    const char *name;
    const char *origin;
    struct formula_vec parts;
};

struct settings {
    struct formula_vec keys;
    struct formula_vec metrics;
    VEC(struct view) views;
    struct formula_vec events; // every definition, in order
    VEC(struct event_set) sets;
    VEC(struct remedy_section) remedies;
    struct arena arena;
};

// Adds a note for a file that changes something built in, and for another user's, which it ignores.
MUST_CHECK struct error *settings_load(struct settings *settings, struct strset *notes);
MUST_CHECK struct error *settings_load_built_in(struct settings *settings);
MUST_CHECK struct error *settings_load_text(struct settings *settings, const char *built_in);
void settings_deinit(struct settings *settings);

// Gives `view` the parts that it lacks from the view of its name, if it has a name.
MUST_CHECK struct error *settings_complete_view(const struct settings *settings, struct view *view);

// The error suggests the nearest names.
MUST_CHECK struct error *settings_find_set(const struct settings *settings, const char *name,
                                           bool is_group, const struct event_set **set);

// Splits a list at the commas that are outside brackets and quotes, and trims the items.
MUST_CHECK struct error *split_list(const char *list, struct arena *arena,
                                    struct string_vec *items);
