#include "analyze/loops/evidence.h"

#include <math.h>

#include "analyze/overview.h"
#include "analyze/ownership.h"
#include "base/clock.h"
#include "base/text.h"
#include "run/user_code.h"

const struct stored_code *evidence_code(struct evidence *evidence, uint32_t function)
{
    bool is_new;
    struct stored_code **code = stored_code_map_get(&evidence->codes, function, &is_new);
    if (is_new)
        *code = stored_code_create(evidence->run, function);
    return *code;
}

double evidence_time_at(const struct evidence *evidence, const struct stored_code *code,
                        uint32_t index)
{
    uint64_t address = code->cfg->insns.items[index].address;
    uint32_t frame = stored_code_frame_at(code, address);
    return evidence->run->frames.items[frame].address == address ? evidence->frame_time[frame] : 0;
}

// The compiler puts the constructors and destructors that it writes on their class's first line.
static bool is_implicit_member(const struct run *run, const struct place *place)
{
    const char *text = run_source_line(run, place->file, place->line) ?: "";
    text += strspn(text, " \t");
    return (text_starts_with(text, "struct ") || text_starts_with(text, "class ")) &&
           !strpbrk(text, "(=") && strstr(place_function_name(run, place) ?: "", "::");
}

struct place evidence_place(const struct evidence *evidence, uint32_t stack)
{
    const struct run *run = evidence->run;
    struct place place = place_of_frame(run, run->stacks.items[stack].frame);
    place_find_user(run, &place);
    while (is_implicit_member(run, &place)) {
        struct place outer = place;
        if (!place_step_out(run, &outer)) {
            stack = run->stacks.items[stack].caller;
            outer = place_of_frame(run, run->stacks.items[stack].frame);
        }
        if (!place_find_user(run, &outer))
            break;
        place = outer;
    }
    return place;
}

double evidence_speedup(const struct evidence *evidence, double saved)
{
    // What took less than one sample's worth of time went unseen, but is still there.
    double unseen = evidence->time / (double)MAX(evidence->samples, 1);
    return evidence->span / MAX(evidence->span - saved, unseen);
}

// What is known about one function or one call instruction.
struct verdict {
    bool is_made;
    const struct library_family *family;
    const char *name;
};

struct classifier {
    struct evidence *evidence;
    struct verdict *functions;
    struct verdict *calls; // by frame
};

static struct verdict judge(const char *name)
{
    return (struct verdict){ true, name ? library_family_of(name) : NULL, name };
}

// The library's function that was inlined into the user's line, or NULL.
static const char *inlined_callee(const struct run *run, uint32_t frame)
{
    const char *callee = NULL;
    struct place place = place_of_frame(run, frame);
    for (; place.inlined && !run->files.items[place.file].is_user; place_step_out(run, &place))
        callee = place_function_name(run, &place);
    return run->files.items[place.file].is_user ? callee : NULL;
}

// The call names a function as the user wrote it. What then runs may have another name, or none.
static struct verdict judge_call(struct classifier *classifier, uint32_t frame_id)
{
    const struct run_frame *frame = &classifier->evidence->run->frames.items[frame_id];
    if (!classifier->calls[frame_id].is_made) {
        const struct stored_code *code = evidence_code(classifier->evidence, frame->function);
        struct verdict called = judge(code ? stored_code_callee(code, frame->address) : NULL);
        struct verdict written = judge(inlined_callee(classifier->evidence->run, frame_id));
        classifier->calls[frame_id] =
            (struct verdict){ true, written.family ?: called.family, written.name ?: called.name };
    }
    return classifier->calls[frame_id];
}

// From the outermost frame below the user's. A template's code is there to be seen through. What a
// runtime does inside is its own affair, but for allocating; and what another library does, all.
static struct verdict judge_inside(struct classifier *classifier, const struct cost_row *cost_row)
{
    const struct run *run = classifier->evidence->run;
    uint32_t own_module =
        run_frame_function(run, run_stack_frame(run, cost_row->own_stack))->module;
    struct verdict found = { 0 };
    for (uint32_t id = cost_row->stack; id != cost_row->own_stack;
         id = run->stacks.items[id].caller) {
        uint32_t function = run_stack_frame(run, id)->function;
        const struct run_function *row = &run->functions.items[function];
        if (!classifier->functions[function].is_made)
            classifier->functions[function] = judge(row->name);
        bool allocates = found.family && (found.family->allocates || found.family->frees);
        bool is_clear = !row->module || row->module == own_module ||
                        (allocates && is_runtime_module(run->modules.items[row->module].path));
        found.family = classifier->functions[function].family ?: is_clear ? found.family : NULL;
        found.name = row->name;
    }
    return found;
}

static void find_family(struct classifier *classifier, struct cost_row *cost_row)
{
    if (cost_row->stack == cost_row->own_stack)
        return;
    struct verdict called =
        judge_call(classifier, classifier->evidence->run->stacks.items[cost_row->own_stack].frame);
    struct verdict inside = called.family ? called : judge_inside(classifier, cost_row);
    cost_row->family = inside.family;
    cost_row->callee = called.name ?: inside.name;
}

static void find_families(struct evidence *evidence)
{
    const struct run *run = evidence->run;
    AUTO_FREE struct verdict *functions = new_array(struct verdict, run->functions.count);
    AUTO_FREE struct verdict *calls = new_array(struct verdict, run->frames.count);
    struct classifier classifier = { evidence, functions, calls };
    vec_foreach (cost_row, &evidence->cost_rows)
        find_family(&classifier, cost_row);
}

// Gives the time in which threads were spinning.
static double find_cost_rows(struct evidence *evidence)
{
    double spin_time = 0;
    const struct run *run = evidence->run;
    uint32_t metric = run_find_metric(run, "time");
    AUTO_FREE uint32_t *own_stacks = find_own_stacks(run);
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        if (total->metric != metric || total->amount <= 0 ||
            text_equal(run->states.items[context->state].name, "idle"))
            continue;
        struct cost_row cost_row = {
            .time = ns_to_seconds((uint64_t)total->amount),
            .samples = total->samples,
            .context = total->context,
            .process = run->threads.items[context->thread].process,
            .stack = context->stack,
            .own_stack = own_stacks[context->stack],
        };
        spin_time += evidence->activities[total->context].spins ? cost_row.time : 0;
        evidence->frame_time[run->stacks.items[cost_row.stack].frame] += cost_row.time;
        if (cost_row.own_stack)
            vec_push(&evidence->cost_rows, cost_row);
    }
    return spin_time;
}

static double own_time(const struct run *run)
{
    double time = 0;
    run_foreach (recording, &run->recordings)
        time += ns_to_seconds((uint64_t)MAX(recording->own_time, 0));
    return time;
}

void evidence_init(struct evidence *evidence, const struct run *run)
{
    struct overview overview = overview_of(run);
    *evidence = (struct evidence){
        .run = run,
        .time = overview.time,
        .activities = activities_of(run),
        .samples = overview.samples,
        .frame_time = new_array(double, run->frames.count),
    };
    behaviours_init(&evidence->behaviours, run);
    double spin_time = find_cost_rows(evidence);
    evidence->span = fmax(overview.time - spin_time + overview.blocked_time,
                          overview.elapsed - overview.contended_time - own_time(run));
    find_families(evidence);
    stored_costs_load(run, &evidence->costs);
    stored_machine_load(run, &evidence->machine);
}

void evidence_deinit(struct evidence *evidence)
{
    cost_table_deinit(&evidence->costs);
    machine_profile_deinit(&evidence->machine);
    footprints_deinit(&evidence->footprints);
    behaviours_deinit(&evidence->behaviours);
    vec_foreach (entry, &evidence->codes) {
        if (entry->value)
            stored_code_destroy(entry->value);
    }
    stored_code_map_deinit(&evidence->codes);
    free(evidence->activities);
    vec_deinit(&evidence->cost_rows);
    free(evidence->frame_time);
}
