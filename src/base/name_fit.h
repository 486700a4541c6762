// Shortens the names in a list to fit a column, but keeps what tells them apart.
// A zeroed list is empty and ready to use.
#pragma once

#include "base/strbuf.h"
#include "base/strset.h"

struct name_list {
    struct strset names;
    struct strset stems;    // the last part of a name, without its arguments
    struct u32_vec stem_of; // by name
};

void name_list_deinit(struct name_list *list);
void name_list_add(struct name_list *list, const char *name);

// Appends one of the list's names without its template arguments and parameters and then, while it
// has more than `width` bytes, without its outer scopes. A word stays if it is the first in which
// the name differs from a like one: sort<..double..>. The result may still be too wide.
void name_list_shorten(const struct name_list *list, const char *name, size_t width,
                       struct strbuf *result);
