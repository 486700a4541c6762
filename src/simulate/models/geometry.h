// The shapes of the modelled caches and TLBs: from the user's words, or from the host.
#pragma once

#include "base/error.h"
#include "machine/topology.h"
#include "runtime/models/config.h"

// "I1", "DTLB" and so on, as in their options.
extern const char *const geometry_cache_names[CACHE_LEVELS];
extern const char *const geometry_tlb_names[TLB_LEVELS];

// SIZE,WAYS,LINE. The size may end in K, M or G.
MUST_CHECK struct error *geometry_parse_cache(const char *text, struct level_shape *shape);

// ENTRIES,WAYS.
MUST_CHECK struct error *geometry_parse_tlb(const char *text, struct level_shape *shape);

// The level as `topology` has it, which for L2 may be absent. False if it does not say.
bool geometry_of_host(const struct topology *topology, enum cache_level level,
                      struct level_shape *shape);

// As on a server processor of about 2020.
struct level_shape geometry_typical_cache(enum cache_level level);
struct level_shape geometry_typical_tlb(enum tlb_level level);
