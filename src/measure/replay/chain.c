#include "measure/replay/chain.h"

#define LOAD_LATENCY 4

static struct chain_value later(struct chain_value a, struct chain_value b)
{
    return (struct chain_value){ MAX(a.ready, b.ready), MAX(a.source, b.source) };
}

static struct chain_value latest(const struct chain *chain, x86_reg_set registers)
{
    struct chain_value value = { 0 };
    for (; registers; registers &= registers - 1)
        value = later(value, chain->registers[__builtin_ctzll(registers)]);
    return value;
}

uint32_t chain_address_source(const struct chain *chain, const struct step *step)
{
    return latest(chain, step->address_reads).source;
}

uint32_t chain_add(struct chain *chain, const struct step *step, uint64_t address, uint32_t source)
{
    uint32_t *retired = &chain->retired[chain->count++ % CHAIN_LOOKAHEAD];
    struct chain_store *store = &chain->stores[address / 4 % CHAIN_STORES];
    struct chain_value value =
        later(latest(chain, step->reads), (struct chain_value){ *retired, 0 });
    if (step->access_count && step->accesses[0].is_read) {
        struct chain_value loaded = { MAX(latest(chain, step->address_reads).ready, *retired),
                                      source };
        if (store->address == address)
            loaded =
                (struct chain_value){ MAX(loaded.ready, store->value.ready), store->value.source };
        loaded.ready += LOAD_LATENCY;
        value = later(value, loaded);
    }
    value.ready += step->latency;
    for (x86_reg_set registers = step->writes; registers; registers &= registers - 1)
        chain->registers[__builtin_ctzll(registers)] = value;
    if (step->access_count && step->accesses[0].is_written)
        *store = (struct chain_store){ address, value };

    uint32_t before = chain->now;
    chain->now = *retired = MAX(before, value.ready);
    return chain->now - before;
}
