// The documents of a page that no command prints.
#pragma once

#include "analyze/query/query.h"

// Adds the run's breakdown as NAME and NAME-integers.
MUST_CHECK struct error *page_add_breakdown(const char *name, const struct run *run, FILE *page);

// Adds what the frames of its stacks stand for, as NAME-places and NAME-loops.
MUST_CHECK struct error *page_add_walks(const char *name, const struct run *run, FILE *page);

// Adds "timeline": each thread's states over time.
MUST_CHECK struct error *page_add_timeline(const struct run *run, FILE *page);

// Adds "machine" if the run describes one, as `payoff machine --json` would.
MUST_CHECK struct error *page_add_machine(const struct run *run, FILE *page);

// Adds the costliest functions as `payoff annotate --json` gives them, each as "listing-N", and
// their names as "listings".
MUST_CHECK struct error *page_add_listings(const struct query *query,
                                           const struct string_vec *source_map, FILE *page);
