#include "simulate/banks.h"

void sim_banks_deinit(struct sim_banks *banks)
{
    vec_foreach (entry, &banks->by_mark) {
        bank_counts_deinit(&entry->value.counts);
        bank_sites_deinit(&entry->value.sites);
    }
    sim_bank_map_deinit(&banks->by_mark);
    *banks = (struct sim_banks){ 0 };
}

static void deposit_count(struct sim_bank *bank, const struct sim_count *count)
{
    struct bank_place place = { count->instruction, count->context, 0 };
    struct sim_count *sum = bank_counts_get(&bank->counts, place, NULL);
    sum->instruction = count->instruction;
    sum->context = count->context;
    sum->executions += count->executions;
    sum->not_taken += count->not_taken;
    sum->extra += count->extra;
}

static void deposit_site(void *context, struct sim_site site, uint32_t calling_context,
                         const struct site_counts *counts)
{
    struct sim_bank *bank = context;
    struct bank_place place = { site.instruction, calling_context, site.role };
    struct site_counts *sum = bank_sites_get(&bank->sites, place, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(sum->counts); i++)
        sum->counts[i] += counts->counts[i];
    if (counts->steps > sum->steps) {
        sum->stride_kind = counts->stride_kind;
        sum->stride = counts->stride;
        sum->steps = counts->steps;
    }
}

void sim_banks_deposit(struct sim_banks *banks, const struct sim_results *results)
{
    if (!banks->is_paused) {
        struct sim_bank *bank = sim_bank_map_get(&banks->by_mark, banks->mark, NULL);
        AUTO_VEC struct sim_count_vec counts = { 0 };
        sim_results_counts(results, &counts);
        vec_foreach (count, &counts)
            deposit_count(bank, count);
        sim_results_sites(results, deposit_site, bank);
    }
    sim_results_reset(results);
}

void sim_bank_counts(const struct sim_bank *bank, const struct inventory *inventory,
                     struct sim_count_vec *counts)
{
    counts->count = 0;
    vec_foreach (entry, &bank->counts)
        vec_push(counts, entry->value);
    sim_sort_counts(inventory, counts);
}

void sim_bank_sites(const struct sim_bank *bank, sim_site_visitor *visit, void *context)
{
    vec_foreach (entry, &bank->sites) {
        struct sim_site site = { .instruction = entry->key.instruction, .role = entry->key.role };
        visit(context, site, entry->key.context, &entry->value);
    }
}
