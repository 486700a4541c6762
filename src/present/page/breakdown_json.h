// A breakdown as the page reads it. web/src/model/profile.js describes the members.
#pragma once

#include "analyze/query/breakdown.h"

// Adds the members of a JSON document that has been begun.
void breakdown_add_json(const struct breakdown *breakdown, FILE *stream);
