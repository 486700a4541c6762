// The function that --region names, in every file that has one by that name. Until one has, the
// name also stands for all that it is short for.
#pragma once

#include "base/cleanup.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "catalog/maps/origin.h"

struct sim_region;

// Borrows the name.
struct sim_region *sim_region_create(const char *name);
void sim_region_destroy(struct sim_region *region);

const char *sim_region_name(const struct sim_region *region);

// Where it and its clones begin in `origin`. Valid until the next call.
const struct u64_vec *sim_region_entries(struct sim_region *region,
                                         const struct code_origin *origin);

// Whether any file that was asked about has it.
bool sim_region_exists(const struct sim_region *region);

// Appends the full name of each function that was found, or else the name as given.
void sim_region_describe(const struct sim_region *region, struct strbuf *text);
