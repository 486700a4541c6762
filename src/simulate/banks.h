// What one simulated thread has counted under each mark, if its program has markers.
//
// Translated code knows nothing of regions. At each marker the thread stops, and its counts are
// moved to the bank of the mark that it leaves. A zeroed set is empty and ready to use.
#pragma once

#include "simulate/results.h"

struct bank_place {
    uint32_t instruction;
    uint32_t context;
    uint32_t role; // of a site
};

MAP_TYPE(bank_counts, struct bank_place, struct sim_count);
MAP_TYPE(bank_sites, struct bank_place, struct site_counts);

struct sim_bank {
    struct bank_counts counts;
    struct bank_sites sites;
};

MAP_TYPE(sim_bank_map, uint32_t, struct sim_bank);

struct sim_banks {
    struct sim_bank_map by_mark;
    uint32_t mark; // under which the thread is counting now
    bool is_paused;
    bool is_chosen;     // that mark has the region that --region names
    uint64_t outer_rsp; // meanwhile, the thread's region_rsp from before
};

void sim_banks_deinit(struct sim_banks *banks);

// Moves the thread's counts to its present mark, or in a pause drops them.
void sim_banks_deposit(struct sim_banks *banks, const struct sim_results *results);

// As sim_results_counts() and sim_results_sites().
void sim_bank_counts(const struct sim_bank *bank, const struct inventory *inventory,
                     struct sim_count_vec *counts);
void sim_bank_sites(const struct sim_bank *bank, sim_site_visitor *visit, void *context);
