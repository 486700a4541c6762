// A timeline as the page reads it. web/src/views/timeline.js describes the members.
#pragma once

#include <stdio.h>

#include "analyze/threads/timeline.h"

// Adds the members of a JSON document that has been begun.
void timeline_add_json(const struct timeline *timeline, FILE *stream);
