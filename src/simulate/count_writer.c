#include "simulate/count_writer.h"

#include "catalog/data.h"

#include "simulate/banks.h"
#include "simulate/trips.h"

// Counts come in order of address, so what was needed for earlier ones can be freed as they go by.
#define INSTRUCTIONS_PER_CLEARING 2048
#define MOST_GRAPHED_INSTRUCTIONS 300000

MAP_TYPE(flop_metric_map, struct arithmetic, uint32_t);

// What is kept of a frame: its datum, and for when it has no callers, its stack and the context in
// which it was last charged. Frames come in order of id, so this is much faster than hash tables.
struct frame_notes {
    bool knows_datum;
    uint32_t datum;
    uint32_t stack;
    uint32_t thread;
    uint32_t region;
    uint32_t context;
};

struct count_writer {
    struct run_writer *writer;
    struct catalog *catalog;
    uint32_t recording;
    struct marks *marks;
    struct models_metrics models;
    struct {
        uint32_t bytes_loaded;
        uint32_t bytes_stored;
        uint32_t flops;
        uint32_t loop_entries;
        uint32_t loop_iterations;
        uint32_t calls;              // 0 without that model
        uint32_t doubtful_ll_misses; // 0 but for windows
    } metrics;
    struct flop_metric_map flops_by_kind;
    struct id_map processes;        // by space and pid
    struct id_map iterations;       // by frame; of windows only
    VEC(struct frame_notes) frames; // by id
    uint64_t instruction_count;
};

// One thread's results on their way into the file.
struct write_state {
    struct count_writer *count_writer;
    const struct sim_results *results;
    const struct count_writer_window *window; // NULL for a whole run
    struct sim_count_vec counts;
    struct sim_streak_vec streaks;
    uint32_t thread;
    uint32_t region;
    struct id_map stacks; // of calling contexts
};

static uint32_t add_metric(const struct count_writer *count_writer, const char *name)
{
    struct run_metric metric = { .name = name,
                                 .unit = "count",
                                 .basis = count_writer->models.basis };
    metric.has_callers = count_writer->models.has_callers;
    return run_writer_intern(count_writer->writer, RUN_METRICS, &metric);
}

struct count_writer *count_writer_create(struct run_writer *writer, struct catalog *catalog,
                                         const struct models_plan *plan, uint32_t recording)
{
    struct count_writer *count_writer = new_object(struct count_writer);
    *count_writer =
        (struct count_writer){ .writer = writer, .catalog = catalog, .recording = recording };
    models_metrics_init(&count_writer->models, plan, writer);
    if (plan->config.models & MODEL_CALLS)
        count_writer->metrics.calls = add_metric(count_writer, "calls");
    count_writer->metrics.bytes_loaded = add_metric(count_writer, "bytes_loaded");
    count_writer->metrics.bytes_stored = add_metric(count_writer, "bytes_stored");
    count_writer->metrics.loop_entries = add_metric(count_writer, "loop_entries");
    count_writer->metrics.loop_iterations = add_metric(count_writer, "loop_iterations");
    count_writer->metrics.flops = add_metric(count_writer, "flops");
    if (plan->is_windowed)
        count_writer->metrics.doubtful_ll_misses = add_metric(count_writer, "doubtful_ll_misses");
    return count_writer;
}

void count_writer_destroy(struct count_writer *count_writer)
{
    flop_metric_map_deinit(&count_writer->flops_by_kind);
    id_map_deinit(&count_writer->processes);
    vec_deinit(&count_writer->frames);
    id_map_deinit(&count_writer->iterations);
    free(count_writer);
}

bool count_writer_has_counts(const struct count_writer *count_writer)
{
    return count_writer->instruction_count > 0;
}

static uint32_t flop_metric(struct count_writer *count_writer, struct arithmetic kind)
{
    static const char *const precisions[] = { [2] = "half", [4] = "single", [8] = "double" };
    kind.flops = 0;
    uint32_t *id = flop_metric_map_get(&count_writer->flops_by_kind, kind, NULL);
    if (*id)
        return *id;
    AUTO_FREE char *name = NULL;
    if (kind.element_bytes >= ARRAY_SIZE(precisions))
        name = xstrdup("flops_x87");
    else if (!kind.vector_bytes)
        name = xasprintf("flops_%s_scalar", precisions[kind.element_bytes]);
    else
        name = xasprintf("flops_%s_%d", precisions[kind.element_bytes], kind.vector_bytes * 8);
    return *id = add_metric(count_writer, name);
}

static uint32_t add_thread(struct count_writer *count_writer, const struct sim_results *results)
{
    uint64_t key = (uint64_t)results->space << 32 | (uint32_t)results->pid;
    uint32_t *process = id_map_get(&count_writer->processes, key, NULL);
    if (!*process) {
        struct run_process row = { results->process_name, results->command, count_writer->recording,
                                   (uint32_t)results->pid };
        *process = run_writer_add(count_writer->writer, RUN_PROCESSES, &row);
    }
    struct run_thread row = { results->thread_name, *process, (uint32_t)results->tid,
                              .began = RUN_UNKNOWN, .ended = RUN_UNKNOWN };
    return run_writer_add(count_writer->writer, RUN_THREADS, &row);
}

static const struct sim_instruction *instruction_at(const struct write_state *write_state,
                                                    uint32_t id)
{
    return &write_state->results->inventory->instructions.items[id];
}

static struct catalog_frame frame_of(const struct write_state *write_state, uint32_t id)
{
    const struct sim_instruction *instruction = instruction_at(write_state, id);
    return catalog_frame_at(write_state->count_writer->catalog, instruction->origin,
                            instruction->address);
}

static struct frame_notes *notes_of(struct count_writer *count_writer, uint32_t frame)
{
    if (frame >= count_writer->frames.count)
        vec_resize(&count_writer->frames, frame + 1);
    return &count_writer->frames.items[frame];
}

static uint32_t datum_of(const struct write_state *write_state, uint32_t id, uint32_t frame)
{
    const struct sim_instruction *instruction = instruction_at(write_state, id);
    if (!instruction->reads && !instruction->writes)
        return 0;
    struct frame_notes *notes = notes_of(write_state->count_writer, frame);
    if (!notes->knows_datum) {
        notes->datum = catalog_static_datum(write_state->count_writer->catalog, instruction->origin,
                                            instruction->address);
        notes->knows_datum = true;
        notes->context = 0; // any context so far had no datum
    }
    return notes->datum;
}

static uint32_t stack_of(struct write_state *write_state, uint32_t calling_context)
{
    struct count_writer *count_writer = write_state->count_writer;
    if (calling_context == GUEST_ROOT_CONTEXT)
        return 0;
    const uint32_t *known = id_map_find(&write_state->stacks, calling_context);
    if (known)
        return *known;
    uint32_t outer = calling_context;
    uint32_t call = sim_results_caller(write_state->results, &outer);
    uint32_t stack =
        call ? run_writer_stack(count_writer->writer, stack_of(write_state, outer),
                                frame_of(write_state, call).id)
             : run_writer_stack(count_writer->writer, 0,
                                catalog_marker(count_writer->catalog, NULL, RUN_TRUNCATED).id);
    return *id_map_get(&write_state->stacks, calling_context, NULL) = stack;
}

static uint32_t lone_context(const struct write_state *write_state, struct run_context row,
                             uint32_t frame)
{
    struct run_writer *writer = write_state->count_writer->writer;
    struct frame_notes *notes = notes_of(write_state->count_writer, frame);
    if (!notes->stack)
        notes->stack = run_writer_add(writer, RUN_STACKS, &(struct run_stack){ 0, frame });
    row.stack = notes->stack;
    if (row.datum != notes->datum)
        return run_writer_context(writer, row);
    if (!notes->context || notes->thread != row.thread || notes->region != row.region) {
        notes->thread = row.thread;
        notes->region = row.region;
        notes->context = run_writer_add(writer, RUN_CONTEXTS, &row);
    }
    return notes->context;
}

static uint32_t context_of(struct write_state *write_state, uint32_t calling_context,
                           uint32_t frame, uint32_t datum)
{
    struct run_context row = { .thread = write_state->thread,
                               .region = write_state->region,
                               .datum = datum };
    if (!write_state->count_writer->models.has_callers)
        return lone_context(write_state, row, frame);
    struct run_writer *writer = write_state->count_writer->writer;
    row.stack = run_writer_stack(writer, stack_of(write_state, calling_context), frame);
    return run_writer_context(writer, row);
}

static void charge(const struct count_writer *count_writer, uint32_t context, uint32_t metric,
                   uint64_t amount)
{
    struct run_total cost = { .context = context, .metric = metric, .amount = (int64_t)amount };
    if (metric && amount)
        run_writer_cost(count_writer->writer, &cost);
}

static void charge_instruction(struct count_writer *count_writer, uint32_t context,
                               const struct sim_instruction *instruction,
                               const struct sim_count *count)
{
    const uint32_t *executions = count_writer->models.executions;
    charge(count_writer, context, executions[SITE_FETCH], count->executions);
    if (instruction->is_conditional || instruction->is_indirect)
        charge(count_writer, context,
               executions[instruction->is_conditional ? SITE_CONDITIONAL : SITE_INDIRECT],
               count->executions);

    uint64_t times = instruction->extra_work & EXTRA_ACCESSES ? count->extra : count->executions;
    charge(count_writer, context, executions[SITE_READ], times * instruction->reads);
    charge(count_writer, context, executions[SITE_WRITE], times * instruction->writes);
    charge(count_writer, context, count_writer->metrics.bytes_loaded,
           times * instruction->bytes_loaded);
    charge(count_writer, context, count_writer->metrics.bytes_stored,
           times * instruction->bytes_stored);

    times = instruction->extra_work & EXTRA_FLOPS ? count->extra : count->executions;
    uint64_t flops = times * instruction->arithmetic.flops;
    if (flops) {
        charge(count_writer, context, count_writer->metrics.flops, flops);
        charge(count_writer, context, flop_metric(count_writer, instruction->arithmetic), flops);
    }
}

static void charge_at(struct write_state *write_state, const struct counted_function *function,
                      uint64_t address, uint32_t metric, uint64_t amount)
{
    if (!amount)
        return;
    uint32_t frame =
        catalog_frame_at(write_state->count_writer->catalog, function->origin, address).id;
    charge(write_state->count_writer, context_of(write_state, function->context, frame, 0), metric,
           amount);
}

static bool begins_within(const struct x86_cfg *cfg, uint32_t block, struct x86_range range)
{
    if (block == X86_NONE || !cfg->blocks.items[block].insn_count)
        return false;
    uint64_t address = cfg->insns.items[cfg->blocks.items[block].first_insn].address;
    return address >= range.start && address < range.end;
}

static void post_trip_classes(struct write_state *write_state,
                              const struct counted_function *function, uint32_t loop,
                              uint32_t frame)
{
    AUTO_VEC struct trip_class_vec classes = { 0 };
    trips_classify(function, loop, &write_state->streaks, write_state->window, &classes);
    vec_foreach (class, &classes) {
        struct run_trip row = { frame, (int64_t) class->iterations, (int64_t) class->instances };
        run_writer_add(write_state->count_writer->writer, RUN_TRIPS, &row);
    }
}

// For a stretch of counts in one function and context. A function's cold part is another stretch.
static void post_trips(struct write_state *write_state, const struct sim_count *first,
                       const struct sim_count *last)
{
    struct count_writer *count_writer = write_state->count_writer;
    const struct sim_instruction *start = instruction_at(write_state, first->instruction);
    struct x86_range range = { start->address,
                               instruction_at(write_state, last->instruction)->address + 1 };
    const struct x86_loops *loops =
        catalog_loops_at(count_writer->catalog, start->origin, range.start);
    if (!loops)
        return;
    struct counted_function function = { write_state->results->inventory, &write_state->counts,
                                         start->origin, first->context, loops };
    uint64_t calls;
    if (count_writer->metrics.calls && begins_within(loops->cfg, loops->cfg->entry, range) &&
        trips_count_calls(&function, &calls)) {
        uint32_t entry = loops->cfg->blocks.items[loops->cfg->entry].first_insn;
        charge_at(write_state, &function, loops->cfg->insns.items[entry].address,
                  count_writer->metrics.calls, calls);
    }
    for (uint32_t id = 0; id < loops->loops.count; id++) {
        const struct x86_loop *loop = &loops->loops.items[id];
        struct trips trips;
        if (!begins_within(loops->cfg, loop->header, range) ||
            !trips_of_loop(&function, id, &trips))
            continue;
        charge_at(write_state, &function, loop->address, count_writer->metrics.loop_entries,
                  trips.entries);
        charge_at(write_state, &function, loop->address, count_writer->metrics.loop_iterations,
                  trips.iterations);
        uint32_t frame = catalog_frame_at(count_writer->catalog, function.origin, loop->address).id;
        post_trip_classes(write_state, &function, id, frame);
        if (write_state->window) {
            uint32_t *sum = id_map_get(&count_writer->iterations, frame, NULL);
            *sum = (uint32_t)MIN(*sum + trips.iterations, UINT32_MAX);
        }
    }
}

static void clear_memory(const struct write_state *write_state)
{
    if (!write_state->window && !write_state->count_writer->models.has_callers)
        catalog_trim(write_state->count_writer->catalog, MOST_GRAPHED_INSTRUCTIONS);
}

static void post_counts(struct write_state *write_state)
{
    struct count_writer *count_writer = write_state->count_writer;
    const struct sim_count *stretch = write_state->counts.items;
    struct catalog_function *function = frame_of(write_state, stretch->instruction).function;
    vec_foreach (count, &write_state->counts) {
        struct catalog_frame frame = frame_of(write_state, count->instruction);
        if (frame.function != function || count->context != stretch->context ||
            instruction_at(write_state, count->instruction)->origin !=
                instruction_at(write_state, stretch->instruction)->origin) {
            post_trips(write_state, stretch, count - 1);
            stretch = count;
            function = frame.function;
        }
        if (!count->executions && !count->extra)
            continue;
        uint32_t datum = datum_of(write_state, count->instruction, frame.id);
        charge_instruction(count_writer, context_of(write_state, count->context, frame.id, datum),
                           instruction_at(write_state, count->instruction), count);
        if (!write_state->window)
            catalog_charge(count_writer->catalog, &frame.function, 1, count->executions);
        if (++count_writer->instruction_count % INSTRUCTIONS_PER_CLEARING == 0)
            clear_memory(write_state);
    }
    post_trips(write_state, stretch, vec_last(&write_state->counts));
}

// A line that a window sees for the first time was in use before the window began.
static struct site_counts allow_for_cold_start(const struct count_writer_window *window,
                                               struct site_counts seen)
{
    uint64_t *counts = seen.counts;
    counts[SITE_CAPACITY] += counts[SITE_COMPULSORY];
    if (window->fits_last_level)
        counts[SITE_LL_MISSES] = 0;
    return seen;
}

static void post_site(void *context, struct sim_site site, uint32_t calling_context,
                      const struct site_counts *counts)
{
    struct write_state *write_state = context;
    uint32_t frame = frame_of(write_state, site.instruction).id;
    struct site_counts fair =
        write_state->window ? allow_for_cold_start(write_state->window, *counts) : *counts;
    const struct count_writer *count_writer = write_state->count_writer;
    uint32_t where = context_of(write_state, calling_context, frame,
                                datum_of(write_state, site.instruction, frame));
    models_metrics_write(&count_writer->models, site.role, frame, where, &fair);
    if (write_state->window && !write_state->window->is_filled && site.role != SITE_FETCH)
        charge(count_writer, where, count_writer->metrics.doubtful_ll_misses,
               fair.counts[SITE_LL_MISSES]);
}

static void post_bank(struct write_state *write_state, uint32_t mark, const struct sim_bank *bank)
{
    struct count_writer *count_writer = write_state->count_writer;
    sim_bank_counts(bank, write_state->results->inventory, &write_state->counts);
    if (!write_state->counts.count)
        return;
    write_state->thread = write_state->thread ?: add_thread(count_writer, write_state->results);
    write_state->region = marks_region(count_writer->marks, mark, count_writer->writer);
    post_counts(write_state);
    sim_bank_sites(bank, post_site, write_state);
}

void count_writer_use_marks(struct count_writer *count_writer, struct marks *marks)
{
    count_writer->marks = marks;
}

static void post_results(struct count_writer *count_writer, const struct sim_results *results,
                         const struct count_writer_window *window)
{
    struct write_state write_state = { .count_writer = count_writer,
                                       .results = results,
                                       .window = window };
    sim_results_counts(results, &write_state.counts);
    if (write_state.counts.count) {
        write_state.thread = window ? window->thread : add_thread(count_writer, results);
        sim_results_streaks(results, &write_state.streaks);
        post_counts(&write_state);
        sim_results_sites(results, post_site, &write_state);
    }
    vec_foreach (entry, &results->banks->by_mark)
        post_bank(&write_state, entry->key, &entry->value);
    vec_deinit(&write_state.counts);
    vec_deinit(&write_state.streaks);
    id_map_deinit(&write_state.stacks);
}

void count_writer_add(struct count_writer *count_writer, const struct sim_results *results)
{
    post_results(count_writer, results, NULL);
}

void count_writer_add_window(struct count_writer *count_writer, const struct sim_results *results,
                             const struct count_writer_window *window)
{
    post_results(count_writer, results, window);
}

uint64_t count_writer_iterations_at(const struct count_writer *count_writer, uint32_t frame)
{
    const uint32_t *iterations = id_map_find(&count_writer->iterations, frame);
    return iterations ? *iterations : 0;
}
