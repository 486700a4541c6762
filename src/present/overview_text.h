// The lines that open a report: what ran, for how long, and how well it was observed.
#pragma once

#include "analyze/overview.h"
#include "present/terminal.h"

void overview_write_text(const struct overview *overview, const struct terminal *terminal);
