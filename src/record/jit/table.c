#include "record/jit/table.h"

#include "base/granules.h"

#define LARGE_CODE (64 * KIB)

void jit_table_deinit(struct jit_table *table)
{
    vec_foreach (page, &table->pages)
        vec_deinit(&page->value);
    jit_pages_deinit(&table->pages);
    vec_deinit(&table->codes);
    vec_deinit(&table->large);
    strset_deinit(&table->strings);
    arena_deinit(&table->arena);
}

bool jit_table_add(struct jit_table *table, struct jit_code code)
{
    uint64_t last = code.start + code.size - 1;
    if (!code.size || last < code.start)
        return false;
    uint32_t position = (uint32_t)table->codes.count;
    code.name = strset_intern(&table->strings, code.name);
    vec_push(&table->codes, code);
    if (code.size > LARGE_CODE) {
        vec_push(&table->large, position);
        return true;
    }
    for (uint64_t page = code.start >> PAGE_BITS; page <= last >> PAGE_BITS; page++) {
        struct u32_vec *positions = jit_pages_get(&table->pages, page, NULL);
        vec_push(positions, position);
    }
    return true;
}

VEC_TYPE(code_vec, const struct jit_code *);

static void add_holders(const struct jit_table *table, const struct u32_vec *positions,
                        uint64_t address, struct code_vec *holders)
{
    vec_foreach (position, positions) {
        const struct jit_code *code = &table->codes.items[*position];
        if (address - code->start < code->size)
            vec_push(holders, code);
    }
}

// The last that was surely there by `time`, or else the first of all.
static const struct jit_code *likeliest(const struct code_vec *holders, uint64_t time)
{
    const struct jit_code *first = holders->items[0];
    const struct jit_code *last_sure = NULL;
    vec_foreach (code, holders) {
        first = MIN(first, *code);
        if ((*code)->latest <= time && (!last_sure || *code > last_sure))
            last_sure = *code;
    }
    return last_sure ? last_sure : first;
}

struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time)
{
    AUTO_VEC struct code_vec holders = { 0 };
    const struct u32_vec *small = jit_pages_find(&table->pages, address >> PAGE_BITS);
    if (small)
        add_holders(table, small, address, &holders);
    add_holders(table, &table->large, address, &holders);
    if (!holders.count)
        return (struct jit_match){ 0 };

    // Code that was reported late may have come before `time`, and so may all that came with it.
    struct jit_match match = { .code = likeliest(&holders, time) };
    uint64_t horizon = MAX(time, match.code->earliest);
    vec_foreach (rival, &holders) {
        match.is_ambiguous |= *rival > match.code && (*rival)->earliest <= horizon &&
                              (*rival)->name != match.code->name;
    }
    return match;
}

const struct jit_line *jit_code_line(const struct jit_code *code, uint64_t address)
{
    size_t low = 0;
    size_t high = code->line_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (code->lines[middle].offset <= address - code->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &code->lines[low - 1] : NULL;
}
