#include "workflow/try_symptoms.h"

#include <math.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "run/stored_code.h"
#include "x86/traits.h"

#define MATCHES(text, patterns) text_matches_any((text) ?: "", patterns, ARRAY_SIZE(patterns))
#define GUESSED_SHARE 0.2

static void add(struct symptoms *symptoms, const char *name, double share)
{
    vec_foreach (symptom, &symptoms->shares) {
        if (text_equal(symptom->name, name)) {
            symptom->share += share;
            return;
        }
    }
    vec_push(&symptoms->shares, (struct symptom){ name, share });
}

double symptoms_share(const struct symptoms *symptoms, const char *name)
{
    vec_foreach (symptom, &symptoms->shares) {
        if (text_equal(symptom->name, name))
            return fmin(symptom->share, 1);
    }
    return symptoms->suspects_all ? GUESSED_SHARE : 0;
}

void symptoms_deinit(struct symptoms *symptoms)
{
    vec_deinit(&symptoms->shares);
    vec_deinit(&symptoms->functions);
}

// These hold or do not, whatever the profile.
static void add_facts(const struct project *project, struct symptoms *symptoms)
{
    static const char *const openmp[] = { "libgomp*", "libomp.*", "libomp-*", "libiomp*" };
    size_t sources = 0;
    bool has_libraries = false;
    vec_foreach (step, &project->build.steps) {
        sources += step->sources.count;
        has_libraries |= step->is_shared;
    }
    add(symptoms, "always", 1);
    add(symptoms, "avx512", __builtin_cpu_supports("avx512f") != 0);
    add(symptoms, "sources", sources > 1);
    add(symptoms, "libraries", has_libraries);
    add(symptoms, "openmp", 0);
    vec_foreach (path, &project->run_reads.strings)
        add(symptoms, "openmp", MATCHES(path_base(*path), openmp));
}

static bool is_product(const struct project *project, const char *module)
{
    vec_foreach (product, &project->build.products) {
        if (module &&
            (text_ends_with(module, product->path) || text_ends_with(module, product->output)))
            return true;
    }
    return false;
}

static bool is_in_allocator(const struct run *run, uint32_t stack)
{
    static const char *const names[] = { "*malloc",       "*calloc",          "*realloc",
                                         "free",          "*_free",           "cfree",
                                         "operator new*", "operator delete*", "*memalign" };
    static const char *const libraries[] = { "libc.*", "libc-*", "libstdc++*", "libc++*" };
    for (; stack; stack = run->stacks.items[stack].caller) {
        const struct run_function *function = run_frame_function(run, run_stack_frame(run, stack));
        if (MATCHES(function->name, names) &&
            MATCHES(run_module_name(run, function->module), libraries))
            return true;
    }
    return false;
}

static void add_sample(const struct project *project, const struct run *run, uint32_t stack,
                       double share, struct symptoms *symptoms, double *own_shares)
{
    static const char *const math_libraries[] = { "libm.*", "libm-*", "libmvec*" };
    static const char *const complex_calls[] = { "__mul?c3", "__div?c3" };
    const struct run_frame *frame = run_stack_frame(run, stack);
    const struct run_function *function = run_frame_function(run, frame);
    if (is_product(project, run->modules.items[function->module].path)) {
        own_shares[frame->function] += share;
        add(symptoms, "code", share);
        add(symptoms, frame->loop ? "loops" : "calls", share);
        add(symptoms, "nests", run->loops.items[frame->loop].parent ? share : 0);
    }
    add(symptoms, "complex", MATCHES(function->name, complex_calls) ? share : 0);
    add(symptoms, "malloc", is_in_allocator(run, stack) ? share : 0);
    if (!MATCHES(run_module_name(run, function->module), math_libraries))
        return;
    // It is the caller's flags that may do away with the call.
    add(symptoms, "math", share);
    while (stack && !is_product(project, run->modules.items[function->module].path)) {
        stack = run->stacks.items[stack].caller;
        function = run_frame_function(run, run_stack_frame(run, stack));
    }
    own_shares[run_id(&run->functions, function)] += stack ? share : 0;
}

static void add_arithmetic(const struct run *run, uint32_t function, double share,
                           struct symptoms *symptoms)
{
    bool has_float = false;
    bool divides = false;
    run_foreach (code, &run->codes) {
        struct x86_insn insn;
        for (size_t at = 0; code->function == function && at < code->bytes.size &&
                            x86_decode(code->bytes.bytes + at, code->bytes.size - at, 0, &insn);
             at += insn.info.length) {
            struct x86_traits traits = x86_traits_of(&insn);
            has_float |= traits.is_float && (x86_is_arithmetic(traits.operation) ||
                                             traits.operation == X86_OP_COMPARE);
            divides |= traits.is_float && traits.operation == X86_OP_DIVIDE;
        }
    }
    add(symptoms, "float", has_float ? share : 0);
    add(symptoms, "divides", divides ? share : 0);
}

static int by_share(const void *left, const void *right)
{
    const struct hot_function *a = left;
    const struct hot_function *b = right;
    return COMPARE(b->share, a->share);
}

static const char *find_costliest_module(const struct run *run, uint32_t metric)
{
    AUTO_FREE int64_t *times = new_array(int64_t, run->modules.count);
    uint32_t costliest = 0;
    run_foreach (cost, &run->totals) {
        uint32_t stack = run->contexts.items[cost->context].stack;
        uint32_t module = run_frame_function(run, run_stack_frame(run, stack))->module;
        times[module] += cost->metric == metric ? cost->amount : 0;
        costliest = times[module] > times[costliest] ? module : costliest;
    }
    return run->modules.items[costliest].path;
}

static void add_profile(const struct project *project, const struct run *run,
                        struct symptoms *symptoms)
{
    uint32_t metric = run_find_metric(run, "time");
    double total = 0;
    run_foreach (cost, &run->totals)
        total += cost->metric == metric ? (double)cost->amount : 0;
    AUTO_FREE double *own_shares = new_array(double, run->functions.count);
    run_foreach (cost, &run->totals) {
        if (cost->metric == metric && cost->amount)
            add_sample(project, run, run->contexts.items[cost->context].stack,
                       (double)cost->amount / total, symptoms, own_shares);
    }
    run_foreach (function, &run->functions) {
        uint32_t id = run_id(&run->functions, function);
        if (own_shares[id] > 0) {
            vec_push(&symptoms->functions, (struct hot_function){ function->name, own_shares[id] });
            add_arithmetic(run, id, own_shares[id], symptoms);
        }
    }
    vec_sort(&symptoms->functions, by_share);
    symptoms->costliest_module = find_costliest_module(run, metric);
    const struct run_recording *recording = &run->recordings.items[1];
    if (recording->system_time > 0 && recording->user_time >= 0)
        add(symptoms, "kernel",
            (double)recording->system_time /
                (double)(recording->system_time + recording->user_time));
}

void symptoms_find(const struct project *project, const struct run *run,
                   const struct advice *advice, struct symptoms *symptoms)
{
    cpu_set_t cpus;
    symptoms->cores =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
    symptoms->suspects_all = !run || !run_has_time_samples(run);
    add_facts(project, symptoms);
    if (symptoms->suspects_all)
        return;
    run_foreach (machine, &run->machines)
        symptoms->cores = MIN(symptoms->cores, machine->cores ?: symptoms->cores);
    add_profile(project, run, symptoms);
    vec_foreach (finding, &advice->findings) {
        add(symptoms, finding->cause, finding->share);
        vec_foreach (place, &finding->places) {
            if (!text_equal(place->cause, finding->cause))
                add(symptoms, place->cause, place->share);
        }
    }
}
