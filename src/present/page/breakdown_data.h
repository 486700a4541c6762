// A breakdown as the page reads it, in two parts. web/src/model/breakdown.js describes both.
#pragma once

#include "analyze/query/breakdown.h"

// Adds the names and the counts to a JSON document that has been begun.
void breakdown_add_json(const struct breakdown *breakdown, FILE *stream);

// Writes the stacks and the cells, of which there may be millions, in LEB128.
void breakdown_write_integers(const struct breakdown *breakdown, FILE *stream);
