// Turns a race into the rows of a report.
#pragma once

#include "analyze/tries.h"
#include "try/search.h"

// Fills an empty report, with the winners first and then the others from the fastest. Appends the
// candidate of each row to `order`, and the reasons to doubt the report to the scratch's notes.
void try_report_make(const struct race *race, const struct winners *winners,
                     struct try_report *report, struct candidate_vec *order);
