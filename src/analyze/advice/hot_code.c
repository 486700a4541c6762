#include "analyze/advice/hot_code.h"

#include <math.h>

// An interpreter's main loop is far longer, and no fix to a loop applies to it.
#define MOST_INSTRUCTIONS 2000

#define LEAST_MAIN_SHARE 0.95

// A vector loop may skip some elements, such as the other fields of a small record.
#define LEAST_USED_SHARE 0.25

struct place hot_code_place_at(const struct hot_code *code, uint64_t address)
{
    return why_place(code->facts->run, stored_code_frame_at(code->stored, address));
}

struct place hot_code_calling_loop(const struct hot_code *code)
{
    const struct run *run = code->facts->run;
    uint32_t module = run->functions.items[code->function].module;
    uint32_t first =
        code->rows->own.count ? facts_row(code->facts, code->rows->own.items[0])->own_stack : 0;
    for (uint32_t id = first; id; id = run->stacks.items[id].caller) {
        struct place place = place_of_frame(run, run->stacks.items[id].frame);
        if (run->functions.items[place.function].module != module)
            break;
        if (place.loop && (!place.file || place_find_user(run, &place)))
            return place_of_loop(run, place.loop);
    }
    return code->place;
}

const struct hot_insn *hot_code_insn_at(const struct hot_code *code, uint64_t address)
{
    vec_foreach (hot, &code->insns) {
        if (hot->insn.address == address)
            return hot;
    }
    return NULL;
}

bool stream_is_scattered(const struct model_stream *stream)
{
    return stream->walk > MODEL_WALK_STRIDED ||
           (stream->walk == MODEL_WALK_STRIDED && llabs(stream->stride) >= LINE_BYTES);
}

bool walks_through_neighbours(const struct model_path *path)
{
    bool has_stream = false;
    vec_foreach (stream, &path->streams) {
        if (stream_is_scattered(stream) ||
            stream->used_bytes < LEAST_USED_SHARE * (double)llabs(stream->stride))
            return false;
        has_stream |= stream->stride != 0;
    }
    return has_stream;
}

bool follows_links(const struct model_path *path)
{
    vec_foreach (insn, &path->insns) {
        model_foreach_input (input, insn) {
            if (input->kind == MODEL_INPUT_ADDRESS && input->distance &&
                path->insns.items[input->producer].walk == MODEL_WALK_IRREGULAR)
                return true;
        }
    }
    return false;
}

static bool is_within(const struct model_path *part, const struct model_path *whole)
{
    size_t matched = 0;
    vec_foreach (insn, &whole->insns)
        matched += matched < part->insns.count && part->insns.items[matched].index == insn->index;
    return matched == part->insns.count;
}

// Samples cannot tell how often a branch skips a part of the main path.
bool takes_many_paths(const struct model_loop *model)
{
    for (size_t i = 1; i < model->paths.count; i++) {
        if (is_within(&model->paths.items[i], model_main_path(model)))
            return true;
    }
    return model->main_share < LEAST_MAIN_SHARE;
}

static void locate(struct hot_code *code)
{
    const struct facts *facts = code->facts;
    AUTO(place_times_deinit) struct place_times times = { 0 };
    vec_foreach (position, &code->rows->own) {
        const struct cost_row *row = facts_row(facts, *position);
        place_times_add(&times, facts->run,
                        (struct place_time){ evidence_place(facts->evidence, row->own_stack),
                                             row->process, .time = row->time });
    }
    struct place_time hottest = place_times_costliest(&times);
    struct place statement = place_of_loop(facts->run, code->loop);
    bool is_users = facts->run->files.items[statement.file].is_user;
    code->place = is_users || !times.count ? statement : hottest.place;
    code->process = hottest.process;
}

static void decode(struct hot_code *code)
{
    const struct stored_code *stored = code->stored;
    for (uint32_t i = 0; i < stored->cfg->insns.count; i++) {
        uint32_t frame = stored_code_frame_at(stored, stored->cfg->insns.items[i].address);
        struct hot_insn hot = { .index = i };
        if (stored->run->frames.items[frame].loop != code->loop ||
            !x86_cfg_decode(stored->cfg, i, &hot.insn))
            continue;
        if (code->insns.count == MOST_INSTRUCTIONS) {
            vec_deinit(&code->insns);
            return;
        }
        hot.time = evidence_time_at(code->facts->evidence, stored, i);
        hot.traits = x86_traits_of(&hot.insn);
        vec_push(&code->insns, hot);
    }
}

// The rebuilt graph lacks jump tables, so it may not have the loop that was recorded.
static void follow_values(struct hot_code *code)
{
    const struct x86_loops *loops = code->stored->loops;
    code->index = x86_loop_at(loops, code->insns.items[0].insn.address);
    vec_foreach (hot, &code->insns) {
        if (x86_loop_at(loops, hot->insn.address) != code->index)
            code->index = X86_NONE;
    }
    if (code->index != X86_NONE && loops->loops.items[code->index].blocks.count < MOST_INSTRUCTIONS)
        code->flow = x86_dataflow_create(loops, code->index);
}

// RUN_UNKNOWN if neither the simulator nor an experiment saw the instruction take even steps.
static int64_t seen_stride(const struct hot_code *code, uint64_t address)
{
    for (size_t i = 0; code->seen && i < code->seen->strides.count; i++) {
        if (code->seen->strides.items[i].address == address)
            return code->seen->strides.items[i].bytes;
    }
    vec_foreach (group, &code->measured.groups) {
        if ((*group)->address == address)
            return (*group)->stride;
    }
    return RUN_UNKNOWN;
}

// A step that the code leaves open, as it does for a Fortran array of assumed shape, is usually 1.
static void learn_strides(struct hot_code *code)
{
    struct model_path *path = code->model->paths.items;
    vec_foreach (insn, &path->insns) {
        int64_t stride = insn->walk == MODEL_WALK_VARIABLE ? seen_stride(code, insn->address) : 0;
        if (stride && stride != RUN_UNKNOWN) {
            model_path_set_stride(path, insn->stream, stride);
            code->has_open_strides = true;
        }
    }
}

static void read_instructions(struct hot_code *code)
{
    decode(code);
    if (code->loop && code->insns.count)
        follow_values(code);
    code->model = code->flow ? stored_model_create(code->stored, code->loop) : NULL;
    code->path = code->model ? model_main_path(code->model) : NULL;
    if (!code->path)
        return;
    learn_strides(code);
    model_estimate_init(&code->estimate, code->path, code->facts->costs);
}

static double count_trips(const struct hot_code *code)
{
    if (code->measured.experiment && code->measured.experiment->trips > 0)
        return code->measured.experiment->trips;
    return code->seen ? code->seen->mean_trips : NAN;
}

void hot_code_init(struct hot_code *code, struct facts *facts, uint64_t key)
{
    static const struct code_rows no_rows;
    *code = (struct hot_code){
        .facts = facts,
        .function = (uint32_t)(key >> 32),
        .loop = (uint32_t)key,
        .rows = code_rows_map_find(&facts->codes, key) ?: &no_rows,
        .index = X86_NONE,
        .estimate.cycles = NAN,
    };
    code->time = code->rows->time;
    code->stored = evidence_code(facts->evidence, code->function);
    code->compiler = compiler_of_function(facts->run, code->function);
    code->measured = measured_loop_of(facts->run, code->loop);
    code->seen = loop_behaviours_find(&facts->evidence->behaviours, code->loop);
    code->trips = count_trips(code);
    code->cycles = measured_cycles(&code->measured);
    locate(code);
    if (code->stored)
        read_instructions(code);
    if (code->time > 0)
        why_of_loop(&facts->why, code->function, code->loop, &code->replayed);

    code->level = code->loop && code->time > 0 ? traffic_level(code) : 0;
    if (code->level > 1)
        code->memory_cycles =
            fmax(traffic_cycles(code, traffic_bytes(code, 2), 2),
                 traffic_cycles(code, traffic_bytes(code, code->level), code->level));
    code->diagnosis = diagnosis_of(code);
    double modelled = code->estimate.cycles / code->diagnosis.parts[WHY_CORE];
    if (isnan(code->cycles) && isfinite(modelled))
        code->cycles = fmax(modelled, code->memory_cycles);
}

struct hot_code hot_code_widen(const struct hot_code *code, const struct code_rows *rows)
{
    const struct why_code *replayed = why_of_function(&code->facts->why, code->function);
    struct hot_code whole = {
        .facts = code->facts,
        .function = code->function,
        .loop = code->loop,
        .place = code->place,
        .process = code->process,
        .is_whole_function = true,
        .rows = rows,
        .time = rows->time,
        .stored = code->stored,
        .estimate.cycles = NAN,
        .trips = NAN,
        .cycles = NAN,
        .replayed = replayed ? *replayed : code->replayed,
    };
    whole.diagnosis = diagnosis_of(&whole);
    return whole;
}

void hot_code_deinit(struct hot_code *code)
{
    if (code->flow)
        x86_dataflow_destroy(code->flow);
    if (code->model)
        model_loop_destroy(code->model);
    model_estimate_deinit(&code->estimate);
    measured_loop_deinit(&code->measured);
    why_code_deinit(&code->replayed);
    vec_deinit(&code->insns);
}
