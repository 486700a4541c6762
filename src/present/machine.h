// A machine's profile, for people and for scripts.
#pragma once

#include "analyze/table.h"
#include "machine/profile.h"
#include "present/terminal.h"

void machine_write_text(const struct machine_profile *profile, const struct terminal *terminal);

// Adds the members of a JSON document that has been begun.
void machine_add_json(const struct machine_profile *profile, FILE *stream);

// Fills an empty table with a row for each ceiling.
void machine_tabulate(const struct machine_profile *profile, struct table *table);
