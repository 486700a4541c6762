// Turns what the user asked for into the hardware to model.
#pragma once

#include "base/error.h"
#include "runtime/models/config.h"

// The text of each option, or NULL where it was not given.
struct models_options {
    const char *models;               // --models
    const char *caches[CACHE_LEVELS]; // --I1, --D1, --L2, --LL
    const char *tlbs[TLB_LEVELS];     // --ITLB, --DTLB, --STLB
    const char *huge_pages;           // --huge-pages: auto, none or all
    const char *cache_sim;            // --cache-sim: yes or no
    const char *branch_sim;           // --branch-sim: yes or no
};

enum huge_pages {
    HUGE_PAGES_AUTO, // where the program's mappings allow them
    HUGE_PAGES_NONE,
    HUGE_PAGES_ALL,
};

struct models_plan {
    struct models_config config;
    enum huge_pages huge_pages;
    uint32_t trace_limit;    // see trace.h
    uint32_t guessed_caches; // a bit for each level that neither the user nor the host described
    uint32_t guessed_tlbs;
    bool is_windowed; // only moments of the program are simulated
};

// What was not given is as on this machine.
MUST_CHECK struct error *models_plan_init(const struct models_options *options,
                                          struct models_plan *plan);
