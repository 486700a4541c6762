// The keys, metrics and views that are defined by name: those built in, then the user's own from
// ~/.payoffrc, then the project's from the nearest .payoffrc. A later one replaces an earlier.
// A zeroed set is empty and ready to use.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct formula {
    const char *name;
    const char *text;
    const char *origin; // file and line
    bool is_address;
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

VEC_TYPE(formula_vec, struct formula);

struct settings {
    struct formula_vec keys;
    struct formula_vec metrics;
    VEC(struct view) views;
    struct arena arena;
};

MUST_CHECK struct error *settings_load(struct settings *settings);
MUST_CHECK struct error *settings_load_built_in(struct settings *settings);
void settings_deinit(struct settings *settings);

// Gives `view` the parts that it lacks from the view of its name, if it has a name.
MUST_CHECK struct error *settings_complete_view(const struct settings *settings, struct view *view);

// Splits a list at the commas that are outside brackets and quotes, and trims the items.
MUST_CHECK struct error *split_list(const char *list, struct arena *arena,
                                    struct string_vec *items);
