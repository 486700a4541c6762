// A roofline, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/roofline/roofline.h"
#include "analyze/table.h"
#include "present/terminal.h"

void roofline_write_text(const struct roofline *roofline, const struct terminal *terminal);

// A row for each point, at the level that limits it.
void roofline_tabulate(const struct roofline *roofline, struct table *table);

// An object with "basis", "roofs" and "points".
json_t *json_of_roofline(const struct roofline *roofline);

// A chart with the roofs for as many cores as any point has threads.
void roofline_write_svg(const struct roofline *roofline, FILE *stream);
