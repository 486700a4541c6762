// The parts of `payoff loops` that show what the experiments measured. Private to this folder.
#pragma once

#include "present/loops/view.h"

// A table of the loops that were tried, and how much of the time they cover.
void experiments_write_summary(const struct loops_view *view, const struct terminal *terminal);

void experiments_write_detail(const struct studied_loop *loop, const struct terminal *terminal);

void json_set_experiment(json_t *object, const struct studied_loop *loop);
json_t *json_of_coverage(const struct loop_study *study);
