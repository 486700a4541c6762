// Reads jump tables, which often have no bounds check to say where they end.
#include "base/cursor.h"
#include "x86/cfg_builder.h"
#include "x86/jump_trace.h"

// Each round can reach the switches that are nested one level deeper.
#define ROUND_LIMIT 8
// How many entries in a row may lead to a part of the function that the caller did not know of.
#define STRAY_ENTRY_LIMIT 32

static void remove_repeats(struct u32_vec *numbers)
{
    vec_sort(numbers, compare_u32);
    size_t kept = 0;
    vec_foreach (number, numbers) {
        if (!kept || numbers->items[kept - 1] != *number)
            numbers->items[kept++] = *number;
    }
    numbers->count = kept;
}

// The table's bytes, up to its bound or else to the next thing that the function refers to.
static struct cursor table_bytes(const struct cfg_builder *builder, const struct table_use *use)
{
    const struct x86_program *program = &builder->cfg->program;
    size_t size = 0;
    const uint8_t *bytes = program->bytes_at(program->context, use->table, &size);
    if (use->count)
        return cursor_over(bytes, MIN(size, (size_t)use->count * use->entry_size));
    vec_foreach (address, &builder->data_addresses) {
        if (*address > use->table)
            size = MIN(size, *address - use->table);
    }
    return cursor_over(bytes, size);
}

// LLVM points the cases that cannot happen at the end of the function.
static bool is_range_end(const struct cfg_builder *builder, uint64_t address)
{
    vec_foreach (range, &builder->ranges) {
        if (range->end == address)
            return true;
    }
    return false;
}

// The first entry of the next function's table, read against the wrong base, falls short of that
// function by the length of this table. So it can hit this function by chance.
static bool may_begin_next_table(const struct x86_cfg *cfg, uint32_t target, size_t offset)
{
    const struct x86_cfg_insn *insn = &cfg->insns.items[target];
    return cfg->blocks.items[insn->block].first_insn != target &&
           x86_cfg_insn_at(cfg, insn->address + offset) == X86_NONE;
}

static void read_targets(const struct cfg_builder *builder, const struct table_use *use,
                         struct u32_vec *targets)
{
    const struct x86_cfg *cfg = builder->cfg;
    // Past the end of a table of offsets lie numbers that look much the same. Not so for addresses.
    bool is_doubtful = !use->count && use->base;
    struct cursor entries = table_bytes(builder, use);
    for (size_t strays = 0; cursor_left(&entries) >= use->entry_size;) {
        size_t offset = entries.offset;
        uint64_t entry =
            use->entry_size == 8 ? cursor_u64(&entries) : (uint64_t)(int32_t)cursor_u32(&entries);
        uint64_t address = use->base + entry;
        uint32_t target = x86_cfg_insn_at(cfg, address);

        if (target == X86_NONE || target == builder->entry_insn) {
            if (use->count || is_range_end(builder, address))
                continue;
            if (is_doubtful || ++strays > STRAY_ENTRY_LIMIT)
                return;
            continue;
        }
        if (cfg->insns.items[target].address != address ||
            (is_doubtful && may_begin_next_table(cfg, target, offset)))
            return;
        strays = 0;
        vec_push(targets, target);
    }
}

static bool attach_table(struct cfg_builder *builder, uint32_t jump, const struct table_use *use)
{
    vec_foreach (table, &builder->tables) {
        if (table->address == use->table) {
            vec_push(&table->jumps, jump);
            return true;
        }
    }

    struct jump_table table = { .address = use->table };
    read_targets(builder, use, &table.targets);
    if (!table.targets.count)
        return false;
    remove_repeats(&table.targets);
    vec_foreach (target, &table.targets)
        builder->notes.items[*target].is_target = true;
    vec_push(&table.jumps, jump);
    vec_push(&builder->tables, table);
    return true;
}

// Returns whether any jump was resolved.
static bool resolve_round(struct cfg_builder *builder, struct jump_tracer *tracer)
{
    size_t before = builder->open_jumps.count;
    size_t still_open = 0;
    vec_foreach (jump, &builder->open_jumps) {
        struct table_use use;
        if (!jump_tracer_find_table(tracer, *jump, &use) || !attach_table(builder, *jump, &use))
            builder->open_jumps.items[still_open++] = *jump;
    }
    builder->open_jumps.count = still_open;
    return still_open < before;
}

void cfg_resolve_jump_tables(struct cfg_builder *builder)
{
    if (!builder->open_jumps.count)
        return;
    AUTO(jump_tracer_deinit) struct jump_tracer tracer = { 0 };
    jump_tracer_init(&tracer, builder->cfg);
    for (int round = 0; round < ROUND_LIMIT && resolve_round(builder, &tracer); round++)
        cfg_link(builder);
}
