// A study of a run's data, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/data/study.h"
#include "present/terminal.h"

// Shows at most `limit` structures, contended objects and sides of each; with 0, all.
void data_write_text(const struct data_study *study, size_t limit, const struct terminal *terminal);

// A new object with the members that docs/reference.md lists.
json_t *json_of_data(const struct data_study *study);
