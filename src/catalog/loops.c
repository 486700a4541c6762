// Finds the loop statement behind a loop of machine code.
//
// Compilers give the branches that repeat or leave a loop the line of its `for` or `while`. But
// such a branch may have been inlined from an iterator, so the statement is looked for in the
// innermost inlined call that holds both that branch and most of the loop.
#include "catalog/internal.h"

#define MOST_PROBES 24
#define MOST_BRANCHES 64

VEC_TYPE(place_vec, struct catalog_place);

struct code_loop {
    struct catalog *catalog;
    struct catalog_module *module;
    const struct x86_loops *loops;
    uint32_t index;
};

// Moves `place` out to the line in `scope` that it is inlined through. False if it is not in there.
static bool project(const struct catalog *catalog, uint32_t scope, struct catalog_place *place)
{
    while (place->inlined != scope) {
        if (!place->inlined)
            return false;
        const struct run_inline *call = &catalog->inlines.items[place->inlined];
        *place = (struct catalog_place){ call->caller, call->file, call->line };
    }
    return true;
}

static void add_place(const struct code_loop *subject, uint32_t insn, struct place_vec *places)
{
    uint64_t address = subject->loops->cfg->insns.items[insn].address;
    struct catalog_place place = catalog_place_at(subject->catalog, subject->module, address);
    if (place.line)
        vec_push(places, place);
}

static void probe_body(const struct code_loop *subject, struct place_vec *places)
{
    AUTO_VEC struct u32_vec insns = { 0 };
    vec_foreach (index, &subject->loops->loops.items[subject->index].blocks) {
        const struct x86_block *block = &subject->loops->cfg->blocks.items[*index];
        for (uint32_t insn = block->first_insn; insn < x86_block_end(block); insn++)
            vec_push(&insns, insn);
    }
    size_t step = insns.count / MOST_PROBES + 1;
    for (size_t i = 0; i < insns.count; i += step)
        add_place(subject, insns.items[i], places);
}

static bool repeats_or_leaves(const struct code_loop *subject, const struct x86_block *block)
{
    for (uint32_t i = 0; i < block->successors.count; i++) {
        uint32_t next = block->successors.items[i];
        if (next == subject->loops->loops.items[subject->index].header ||
            !x86_loop_contains(subject->loops, subject->index, next))
            return true;
    }
    return false;
}

static void probe_branches(const struct code_loop *subject, struct place_vec *places)
{
    const struct x86_cfg *cfg = subject->loops->cfg;
    vec_foreach (index, &subject->loops->loops.items[subject->index].blocks) {
        const struct x86_block *block = &cfg->blocks.items[*index];
        if (!block->insn_count || places->count == MOST_BRANCHES)
            continue;
        uint32_t last = x86_block_end(block) - 1;
        if (cfg->insns.items[last].flow == X86_FLOW_BRANCH && repeats_or_leaves(subject, block))
            add_place(subject, last, places);
    }
}

static size_t count_within(const struct catalog *catalog, uint32_t scope,
                           const struct place_vec *places)
{
    size_t count = 0;
    vec_foreach (place, places) {
        struct catalog_place moved = *place;
        count += project(catalog, scope, &moved);
    }
    return count;
}

static uint32_t find_scope(const struct catalog *catalog, const struct place_vec *branches,
                           const struct place_vec *body)
{
    uint32_t scope = branches->items[0].inlined;
    while (scope && (count_within(catalog, scope, branches) < branches->count ||
                     4 * count_within(catalog, scope, body) < 3 * body->count))
        scope = catalog->inlines.items[scope].caller;
    return scope;
}

static struct catalog_place find_statement(const struct code_loop *subject)
{
    AUTO_VEC struct place_vec body = { 0 };
    AUTO_VEC struct place_vec branches = { 0 };
    probe_body(subject, &body);
    probe_branches(subject, &branches);
    const struct place_vec *clues = branches.count ? &branches : &body;
    struct catalog_place first = { 0 };
    if (!clues->count)
        return first;

    uint32_t scope = find_scope(subject->catalog, clues, &body);
    vec_foreach (place, clues) {
        project(subject->catalog, scope, place);
        if (!first.line || (place->file == first.file && place->line && place->line < first.line))
            first = *place;
    }
    return first;
}

static uint32_t describe_loop(struct catalog *catalog, struct catalog_function *function,
                              const struct x86_loops *loops, uint32_t index)
{
    if (index == X86_NONE)
        return 0;
    if (!function->loop_ids[index]) {
        const struct x86_loop *loop = &loops->loops.items[index];
        struct catalog_place place =
            find_statement(&(struct code_loop){ catalog, function->module, loops, index });
        struct run_loop row = {
            .address = loop->address,
            .function = function->id,
            .parent = describe_loop(catalog, function, loops, loop->parent),
            .inlined = place.inlined,
            .file = place.file,
            .line = place.line,
            .is_innermost = loop->is_innermost,
        };
        function->loop_ids[index] = run_writer_add(catalog->writer, RUN_LOOPS, &row);
    }
    return function->loop_ids[index];
}

uint32_t catalog_loop_id(struct catalog *catalog, struct catalog_function *function,
                         uint64_t address)
{
    const struct x86_loops *loops = code_loops(function->module->code, function->symbol);
    if (!function->loop_ids)
        function->loop_ids = arena_array(&catalog->arena, uint32_t, loops->loops.count);
    return describe_loop(catalog, function, loops, x86_loop_at(loops, address));
}
