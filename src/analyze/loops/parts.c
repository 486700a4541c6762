#include "analyze/loops/parts.h"

#include <math.h>

struct source_loop {
    size_t first;
    size_t count;
    double time;
    int64_t instructions;
    const struct studied_loop *main;
};

// Without a line, each loop stands alone. An outer loop on the same line is another statement.
static int compare_statements(const struct run_loop *a, const struct run_loop *b)
{
    return COMPARE(a->function, b->function) ?: COMPARE(a->inlined, b->inlined) ?: COMPARE(a->file, b->file)
           ?: COMPARE(a->line, b->line) ?: COMPARE(a->is_innermost, b->is_innermost)
           ?: (a->line && a->is_innermost ? 0 : COMPARE(a, b));
}

static double time_or_zero(const struct studied_loop *loop)
{
    return isnan(loop->time) ? 0 : loop->time;
}

// The part that does most in an iteration comes first, and of equals the one that ran.
static int by_statement_then_size(const void *left, const void *right)
{
    const struct studied_loop *a = left;
    const struct studied_loop *b = right;
    return compare_statements(a->row, b->row) ?: COMPARE(b->elements, a->elements)
           ?: COMPARE(time_or_zero(b), time_or_zero(a)) ?: COMPARE(b->counts.instructions, a->counts.instructions) ?: COMPARE(a->row->address, b->row->address);
}

static int by_cost_then_address(const void *left, const void *right)
{
    const struct source_loop *a = left;
    const struct source_loop *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(b->instructions, a->instructions) ?: COMPARE(b->main->row->is_innermost, a->main->row->is_innermost)
           ?: COMPARE(a->main->row->address, b->main->row->address) ?: COMPARE(a->first, b->first);
}

// Whether control can get from one loop to another within one iteration of the loop around them.
static bool leads_to(const struct studied_loop *from, const struct studied_loop *to)
{
    const struct x86_loops *loops = from->code->loops;
    const struct x86_cfg *cfg = loops->cfg;
    uint32_t start = x86_cfg_block_at(cfg, from->row->address);
    uint32_t goal = x86_cfg_block_at(cfg, to->row->address);
    AUTO_FREE bool *is_seen = new_array(bool, cfg->blocks.count);
    for (uint32_t loop = loops->block_loops[start]; loop != X86_NONE;
         loop = loops->loops.items[loop].parent)
        is_seen[loops->loops.items[loop].header] = true;

    AUTO_VEC struct u32_vec pending = { 0 };
    vec_push(&pending, start);
    while (pending.count) {
        const struct x86_block *block = &cfg->blocks.items[vec_pop(&pending)];
        x86_foreach_edge (next, &block->successors) {
            if (*next == goal)
                return true;
            if (!is_seen[*next])
                vec_push(&pending, *next);
            is_seen[*next] = true;
        }
    }
    return false;
}

static enum loop_part part_beside(const struct studied_loop *main, const struct studied_loop *loop)
{
    if (!main->model || !loop->model || loop->elements >= main->elements)
        return PART_VERSION;
    if (leads_to(main, loop))
        return PART_REMAINDER;
    return leads_to(loop, main) ? PART_PEELED : PART_VERSION;
}

VEC_TYPE(source_loop_vec, struct source_loop);

static void find_source_loops(const struct loop_study *study, struct source_loop_vec *sources)
{
    for (size_t i = 0; i < study->loops.count; i++) {
        const struct studied_loop *loop = &study->loops.items[i];
        if (!i || compare_statements(loop[-1].row, loop->row) != 0)
            vec_push(sources, (struct source_loop){ .first = i, .main = loop });
        vec_last(sources)->count++;
        vec_last(sources)->time += time_or_zero(loop);
        vec_last(sources)->instructions += loop->counts.instructions;
    }
}

void loop_parts_arrange(struct loop_study *study)
{
    vec_sort(&study->loops, by_statement_then_size);
    AUTO_VEC struct source_loop_vec sources = { 0 };
    find_source_loops(study, &sources);
    vec_sort(&sources, by_cost_then_address);

    __typeof__(study->loops) arranged = { 0 };
    vec_foreach (source, &sources) {
        uint32_t main = (uint32_t)arranged.count;
        for (size_t i = 0; i < source->count; i++) {
            struct studied_loop *loop = vec_push(&arranged, source->main[i]);
            loop->main = main;
            loop->source_time = study->has_time ? source->time : NAN;
            loop->source_instructions = source->instructions;
            if (source->count > 1)
                loop->part = i ? part_beside(source->main, loop) : PART_MAIN;
        }
    }
    vec_deinit(&study->loops);
    study->loops = arranged;
}
