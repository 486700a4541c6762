// A breakdown and its walks as the page reads them. web/src/model/breakdown.js describes each part.
#pragma once

#include "analyze/query/breakdown.h"
#include "analyze/query/walk.h"

// Adds the names and the counts to a JSON document that has been begun.
void breakdown_add_json(const struct breakdown *breakdown, FILE *stream);

void walk_add_json(const struct walk *walk, FILE *stream);

// Writes the stacks and the cells, of which there may be millions, in LEB128.
void breakdown_write_integers(const struct breakdown *breakdown, FILE *stream);
