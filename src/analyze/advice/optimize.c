// `unoptimized`: hot code that was built without optimisation.
#include "analyze/advice/effort.h"
#include "analyze/advice/remedies.h"
#include "base/text.h"
#include "x86/unoptimized.h"

// The compiler may vectorise too, or be held back by aliasing.
#define OPTIMIZING_ERROR 2

// A compiler's loop is seldom quite as lean as the model's.
#define COMPILER_SLACK 1.2

// Inlining removes most of a standard library's checks and indirections.
#define LIBRARY_WORK_KEPT 0.25

// Rust's smallest library functions are left as calls only in a debug build.
static bool is_always_inlined(const char *name)
{
    static const char *const names[] = { "core::ptr::*_ptr::*", "core::ptr::non_null::*",
                                         "core::num::<impl *>::checked_*", "*::spec_next" };
    return text_matches_any(name, names, ARRAY_SIZE(names));
}

static bool looks_unoptimized(const struct facts *facts, uint32_t function)
{
    const struct stored_code *stored = evidence_code(facts->evidence, function);
    return is_always_inlined(facts->run->functions.items[function].name) ||
           (stored && x86_looks_unoptimized(stored->cfg));
}

// A function that is too short to tell was built as its neighbours on the stack were.
static bool has_unoptimized_neighbour(const struct hot_code *code, const struct u32_vec *rows)
{
    const struct run *run = code->facts->run;
    const struct run_function *own = &run->functions.items[code->function];
    AUTO(id_map_deinit) struct id_map asked = { 0 };
    vec_foreach (position, rows) {
        const struct cost_row *row = facts_row(code->facts, *position);
        uint32_t stack = rows == &code->rows->own ? row->own_stack : row->stack;
        uint32_t function = run_stack_frame(run, stack)->function;
        const struct run_function *other = &run->functions.items[function];
        bool is_new;
        id_map_get(&asked, function, &is_new);
        if (is_new && other->producer && other->producer == own->producer &&
            !(run->files.items[other->file].is_user && run->files.items[own->file].is_user) &&
            looks_unoptimized(code->facts, function))
            return true;
    }
    return false;
}

// A pragma or an attribute can override the flags, and then the function keeps no frame pointer.
bool is_unoptimized(const struct hot_code *code)
{
    char level = compiler_optimization(&code->compiler);
    if (level == '0' && !strstr(code->compiler.name, "GIMPLE"))
        return !code->stored || x86_has_frame_pointer(code->stored->cfg);
    if (level && level != '0')
        return false;
    return looks_unoptimized(code->facts, code->function) ||
           has_unoptimized_neighbour(code, &code->rows->own) ||
           has_unoptimized_neighbour(code, &code->rows->callees);
}

static struct forecast forecast_optimized(const struct hot_code *code)
{
    if (code->path && code->model->path_count < 2) {
        struct rewriting lean = { .outcome = model_what_if(code->path, MODEL_OPTIMIZED,
                                                           code->facts->costs) };
        lean.outcome.cycles *= COMPILER_SLACK;
        double ratio = forecast_of_rewriting(code, lean).ratio;
        if (ratio > 0)
            return forecast_about(BASIS_MODELLED, ratio, OPTIMIZING_ERROR);
    }
    struct effort effort = { 0 };
    if (code->stored)
        effort_add_loop(&effort, code->facts->evidence, code->stored, code->loop, 1);
    if (!(effort.time > 0))
        return forecast_at_best(0);
    double left = fmin((effort.work + effort.sums + effort.branches) / effort.all, 1);
    const struct run *run = code->facts->run;
    uint32_t file = run->functions.items[code->function].file;
    if (file && !run->files.items[file].is_user)
        left *= LIBRARY_WORK_KEPT;
    double dividing = effort.dividing / effort.time;
    return forecast_of_core(code, dividing + (1 - dividing) * left, OPTIMIZING_ERROR);
}

// One flag mends all the code, so even what would gain little is a part of the finding.
void optimize(const struct hot_code *code, struct proposals *proposals)
{
    struct proposal *proposal =
        propose(proposals, code, "unoptimized", ODDS_SURE, forecast_at_best(0));
    proposal->forecast = forecast_optimized(code);
    // Helpers that optimising would inline are blamed on the loop that calls them.
    proposal->place = hot_code_calling_loop(code);
    proposal->flags = FLAG_OPTIMIZE;
    say(proposal, "The code was built without optimisation, so every variable is stored to memory "
                  "and loaded again at each use, and no call is inlined.");
    if (code->compiler.flags)
        say(proposal, "Its compiler and flags: %s %s.", code->compiler.name, code->compiler.flags);
}
