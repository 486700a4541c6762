// Finds rows by their identity: the first few fields, as schema.c says. For use inside run/ alone.
// A zeroed index is empty and ready to use.
#pragma once

#include "base/strbuf.h"
#include "run/schema.h"

struct identity_index {
    struct strset identities;
    struct u32_vec ids;
    struct strbuf scratch;
};

void identity_index_deinit(struct identity_index *index);

// Where the row's id is kept. It holds 0 for a row that is new, until the caller sets it.
uint32_t *identity_index_get(struct identity_index *index, const struct schema_table *table,
                             const void *row);
