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

struct ledger {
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

// One harvest on its way into the file.
struct posting {
    struct ledger *ledger;
    const struct sim_harvest *harvest;
    const struct ledger_window *window; // NULL for a whole run
    struct sim_count_vec counts;
    struct sim_streak_vec streaks;
    uint32_t thread;
    uint32_t region;
    struct id_map stacks; // of calling contexts
};

static uint32_t add_metric(const struct ledger *ledger, const char *name)
{
    struct run_metric metric = { .name = name, .unit = "count", .basis = ledger->models.basis };
    metric.has_callers = ledger->models.has_callers;
    return run_writer_intern(ledger->writer, RUN_METRICS, &metric);
}

struct ledger *ledger_create(struct run_writer *writer, struct catalog *catalog,
                             const struct models_plan *plan, uint32_t recording)
{
    struct ledger *ledger = new_object(struct ledger);
    *ledger = (struct ledger){ .writer = writer, .catalog = catalog, .recording = recording };
    models_metrics_init(&ledger->models, plan, writer);
    if (plan->config.models & MODEL_CALLS)
        ledger->metrics.calls = add_metric(ledger, "calls");
    ledger->metrics.bytes_loaded = add_metric(ledger, "bytes_loaded");
    ledger->metrics.bytes_stored = add_metric(ledger, "bytes_stored");
    ledger->metrics.loop_entries = add_metric(ledger, "loop_entries");
    ledger->metrics.loop_iterations = add_metric(ledger, "loop_iterations");
    ledger->metrics.flops = add_metric(ledger, "flops");
    if (plan->is_windowed)
        ledger->metrics.doubtful_ll_misses = add_metric(ledger, "doubtful_ll_misses");
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    flop_metric_map_deinit(&ledger->flops_by_kind);
    id_map_deinit(&ledger->processes);
    vec_deinit(&ledger->frames);
    id_map_deinit(&ledger->iterations);
    free(ledger);
}

bool ledger_has_counts(const struct ledger *ledger)
{
    return ledger->instruction_count > 0;
}

static uint32_t flop_metric(struct ledger *ledger, struct arithmetic kind)
{
    static const char *const precisions[] = { [2] = "half", [4] = "single", [8] = "double" };
    kind.flops = 0;
    uint32_t *id = flop_metric_map_get(&ledger->flops_by_kind, kind, NULL);
    if (*id)
        return *id;
    AUTO_FREE char *name = NULL;
    if (kind.element_bytes >= ARRAY_SIZE(precisions))
        name = xstrdup("flops_x87");
    else if (!kind.vector_bytes)
        name = xasprintf("flops_%s_scalar", precisions[kind.element_bytes]);
    else
        name = xasprintf("flops_%s_%d", precisions[kind.element_bytes], kind.vector_bytes * 8);
    return *id = add_metric(ledger, name);
}

static uint32_t add_thread(struct ledger *ledger, const struct sim_harvest *harvest)
{
    uint64_t key = (uint64_t)harvest->space << 32 | (uint32_t)harvest->pid;
    uint32_t *process = id_map_get(&ledger->processes, key, NULL);
    if (!*process) {
        struct run_process row = { harvest->process_name, harvest->command, ledger->recording,
                                   (uint32_t)harvest->pid };
        *process = run_writer_add(ledger->writer, RUN_PROCESSES, &row);
    }
    struct run_thread row = { harvest->thread_name, *process, (uint32_t)harvest->tid,
                              .began = RUN_UNKNOWN, .ended = RUN_UNKNOWN };
    return run_writer_add(ledger->writer, RUN_THREADS, &row);
}

static const struct sim_instruction *instruction_at(const struct posting *posting, uint32_t id)
{
    return &posting->harvest->inventory->instructions.items[id];
}

static struct catalog_frame frame_of(const struct posting *posting, uint32_t id)
{
    const struct sim_instruction *instruction = instruction_at(posting, id);
    return catalog_frame_at(posting->ledger->catalog, instruction->origin, instruction->address);
}

static struct frame_notes *notes_of(struct ledger *ledger, uint32_t frame)
{
    if (frame >= ledger->frames.count)
        vec_resize(&ledger->frames, frame + 1);
    return &ledger->frames.items[frame];
}

static uint32_t datum_of(const struct posting *posting, uint32_t id, uint32_t frame)
{
    const struct sim_instruction *instruction = instruction_at(posting, id);
    if (!instruction->reads && !instruction->writes)
        return 0;
    struct frame_notes *notes = notes_of(posting->ledger, frame);
    if (!notes->knows_datum) {
        notes->datum = catalog_static_datum(posting->ledger->catalog, instruction->origin,
                                            instruction->address);
        notes->knows_datum = true;
        notes->thread = 0; // any context so far had no datum
    }
    return notes->datum;
}

static uint32_t stack_of(struct posting *posting, uint32_t calling_context)
{
    struct ledger *ledger = posting->ledger;
    if (calling_context == GUEST_ROOT_CONTEXT)
        return 0;
    const uint32_t *known = id_map_find(&posting->stacks, calling_context);
    if (known)
        return *known;
    uint32_t outer = calling_context;
    uint32_t call = sim_harvest_caller(posting->harvest, &outer);
    uint32_t stack =
        call
            ? run_writer_stack(ledger->writer, stack_of(posting, outer), frame_of(posting, call).id)
            : run_writer_stack(ledger->writer, 0,
                               catalog_marker(ledger->catalog, NULL, RUN_TRUNCATED).id);
    return *id_map_get(&posting->stacks, calling_context, NULL) = stack;
}

static uint32_t lone_context(const struct posting *posting, struct run_context row, uint32_t frame)
{
    struct run_writer *writer = posting->ledger->writer;
    struct frame_notes *notes = notes_of(posting->ledger, frame);
    if (!notes->stack)
        notes->stack = run_writer_add(writer, RUN_STACKS, &(struct run_stack){ 0, frame });
    row.stack = notes->stack;
    if (row.datum != notes->datum)
        return run_writer_context(writer, row);
    if (notes->thread != row.thread || notes->region != row.region) {
        notes->thread = row.thread;
        notes->region = row.region;
        notes->context = run_writer_add(writer, RUN_CONTEXTS, &row);
    }
    return notes->context;
}

static uint32_t context_of(struct posting *posting, uint32_t calling_context, uint32_t frame,
                           uint32_t datum)
{
    struct run_context row = { .thread = posting->thread,
                               .region = posting->region,
                               .datum = datum };
    if (!posting->ledger->models.has_callers)
        return lone_context(posting, row, frame);
    struct run_writer *writer = posting->ledger->writer;
    row.stack = run_writer_stack(writer, stack_of(posting, calling_context), frame);
    return run_writer_context(writer, row);
}

static void charge(const struct ledger *ledger, uint32_t context, uint32_t metric, uint64_t amount)
{
    struct run_total cost = { .context = context, .metric = metric, .amount = (int64_t)amount };
    if (metric && amount)
        run_writer_cost(ledger->writer, &cost);
}

static void charge_instruction(struct ledger *ledger, uint32_t context,
                               const struct sim_instruction *instruction,
                               const struct sim_count *count)
{
    const uint32_t *executions = ledger->models.executions;
    charge(ledger, context, executions[SITE_FETCH], count->executions);
    if (instruction->is_conditional || instruction->is_indirect)
        charge(ledger, context,
               executions[instruction->is_conditional ? SITE_CONDITIONAL : SITE_INDIRECT],
               count->executions);

    uint64_t times = instruction->extra_work & EXTRA_ACCESSES ? count->extra : count->executions;
    charge(ledger, context, executions[SITE_READ], times * instruction->reads);
    charge(ledger, context, executions[SITE_WRITE], times * instruction->writes);
    charge(ledger, context, ledger->metrics.bytes_loaded, times * instruction->bytes_loaded);
    charge(ledger, context, ledger->metrics.bytes_stored, times * instruction->bytes_stored);

    times = instruction->extra_work & EXTRA_FLOPS ? count->extra : count->executions;
    uint64_t flops = times * instruction->arithmetic.flops;
    if (flops) {
        charge(ledger, context, ledger->metrics.flops, flops);
        charge(ledger, context, flop_metric(ledger, instruction->arithmetic), flops);
    }
}

static void charge_at(struct posting *posting, const struct counted_function *function,
                      uint64_t address, uint32_t metric, uint64_t amount)
{
    if (!amount)
        return;
    uint32_t frame = catalog_frame_at(posting->ledger->catalog, function->origin, address).id;
    charge(posting->ledger, context_of(posting, function->context, frame, 0), metric, amount);
}

static bool begins_within(const struct x86_cfg *cfg, uint32_t block, struct x86_range range)
{
    if (block == X86_NONE || !cfg->blocks.items[block].insn_count)
        return false;
    uint64_t address = cfg->insns.items[cfg->blocks.items[block].first_insn].address;
    return address >= range.start && address < range.end;
}

static void post_trip_classes(struct posting *posting, const struct counted_function *function,
                              uint32_t loop, uint32_t frame)
{
    AUTO_VEC struct trip_class_vec classes = { 0 };
    trips_classify(function, loop, &posting->streaks, posting->window, &classes);
    vec_foreach (class, &classes) {
        struct run_trip row = { frame, (int64_t) class->iterations, (int64_t) class->instances };
        run_writer_add(posting->ledger->writer, RUN_TRIPS, &row);
    }
}

// For a stretch of counts in one function and context. A function's cold part is another stretch.
static void post_trips(struct posting *posting, const struct sim_count *first,
                       const struct sim_count *last)
{
    struct ledger *ledger = posting->ledger;
    const struct sim_instruction *start = instruction_at(posting, first->instruction);
    struct x86_range range = { start->address,
                               instruction_at(posting, last->instruction)->address + 1 };
    const struct x86_loops *loops = catalog_loops_at(ledger->catalog, start->origin, range.start);
    if (!loops)
        return;
    struct counted_function function = { posting->harvest->inventory, &posting->counts,
                                         start->origin, first->context, loops };
    uint64_t calls;
    if (ledger->metrics.calls && begins_within(loops->cfg, loops->cfg->entry, range) &&
        trips_count_calls(&function, &calls)) {
        uint32_t entry = loops->cfg->blocks.items[loops->cfg->entry].first_insn;
        charge_at(posting, &function, loops->cfg->insns.items[entry].address, ledger->metrics.calls,
                  calls);
    }
    for (uint32_t id = 0; id < loops->loops.count; id++) {
        const struct x86_loop *loop = &loops->loops.items[id];
        struct trips trips;
        if (!begins_within(loops->cfg, loop->header, range) ||
            !trips_of_loop(&function, id, &trips))
            continue;
        charge_at(posting, &function, loop->address, ledger->metrics.loop_entries, trips.entries);
        charge_at(posting, &function, loop->address, ledger->metrics.loop_iterations,
                  trips.iterations);
        uint32_t frame = catalog_frame_at(ledger->catalog, function.origin, loop->address).id;
        post_trip_classes(posting, &function, id, frame);
        if (posting->window) {
            uint32_t *sum = id_map_get(&ledger->iterations, frame, NULL);
            *sum = (uint32_t)MIN(*sum + trips.iterations, UINT32_MAX);
        }
    }
}

static void clear_memory(const struct posting *posting)
{
    run_writer_store_totals(posting->ledger->writer);
    if (!posting->window && !posting->ledger->models.has_callers)
        catalog_trim(posting->ledger->catalog, MOST_GRAPHED_INSTRUCTIONS);
}

static void post_counts(struct posting *posting)
{
    struct ledger *ledger = posting->ledger;
    const struct sim_count *stretch = posting->counts.items;
    struct catalog_function *function = frame_of(posting, stretch->instruction).function;
    vec_foreach (count, &posting->counts) {
        struct catalog_frame frame = frame_of(posting, count->instruction);
        if (frame.function != function || count->context != stretch->context ||
            instruction_at(posting, count->instruction)->origin !=
                instruction_at(posting, stretch->instruction)->origin) {
            post_trips(posting, stretch, count - 1);
            stretch = count;
            function = frame.function;
        }
        if (!count->executions && !count->extra)
            continue;
        uint32_t datum = datum_of(posting, count->instruction, frame.id);
        charge_instruction(ledger, context_of(posting, count->context, frame.id, datum),
                           instruction_at(posting, count->instruction), count);
        if (!posting->window)
            catalog_charge(ledger->catalog, &frame.function, 1, count->executions);
        if (++ledger->instruction_count % INSTRUCTIONS_PER_CLEARING == 0)
            clear_memory(posting);
    }
    post_trips(posting, stretch, vec_last(&posting->counts));
}

// A line that a window sees for the first time was in use before the window began.
static struct site_counts allow_for_cold_start(const struct ledger_window *window,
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
    struct posting *posting = context;
    uint32_t frame = frame_of(posting, site.instruction).id;
    struct site_counts fair =
        posting->window ? allow_for_cold_start(posting->window, *counts) : *counts;
    const struct ledger *ledger = posting->ledger;
    uint32_t where =
        context_of(posting, calling_context, frame, datum_of(posting, site.instruction, frame));
    models_metrics_write(&ledger->models, site.role, frame, where, &fair);
    if (posting->window && !posting->window->is_filled && site.role != SITE_FETCH)
        charge(ledger, where, ledger->metrics.doubtful_ll_misses, fair.counts[SITE_LL_MISSES]);
}

static void post_bank(struct posting *posting, uint32_t mark, const struct sim_bank *bank)
{
    struct ledger *ledger = posting->ledger;
    sim_bank_counts(bank, posting->harvest->inventory, &posting->counts);
    if (!posting->counts.count)
        return;
    posting->thread = posting->thread ?: add_thread(ledger, posting->harvest);
    posting->region = marks_region(ledger->marks, mark, ledger->writer);
    post_counts(posting);
    sim_bank_sites(bank, post_site, posting);
}

void ledger_use_marks(struct ledger *ledger, struct marks *marks)
{
    ledger->marks = marks;
}

static void post_harvest(struct ledger *ledger, const struct sim_harvest *harvest,
                         const struct ledger_window *window)
{
    struct posting posting = { .ledger = ledger, .harvest = harvest, .window = window };
    sim_harvest_counts(harvest, &posting.counts);
    if (posting.counts.count) {
        posting.thread = window ? window->thread : add_thread(ledger, harvest);
        sim_harvest_streaks(harvest, &posting.streaks);
        post_counts(&posting);
        sim_harvest_sites(harvest, post_site, &posting);
    }
    vec_foreach (entry, &harvest->banks->by_mark)
        post_bank(&posting, entry->key, &entry->value);
    vec_deinit(&posting.counts);
    vec_deinit(&posting.streaks);
    id_map_deinit(&posting.stacks);
}

void ledger_add(struct ledger *ledger, const struct sim_harvest *harvest)
{
    post_harvest(ledger, harvest, NULL);
}

void ledger_add_window(struct ledger *ledger, const struct sim_harvest *harvest,
                       const struct ledger_window *window)
{
    post_harvest(ledger, harvest, window);
}

uint64_t ledger_iterations_at(const struct ledger *ledger, uint32_t frame)
{
    const uint32_t *iterations = id_map_find(&ledger->iterations, frame);
    return iterations ? *iterations : 0;
}
