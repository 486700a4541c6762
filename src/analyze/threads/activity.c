#include "analyze/threads/activity.h"

#include "analyze/ownership.h"
#include "analyze/threads/spinning.h"
#include "base/text.h"
#include "run/stored_code.h"
#include "run/user_code.h"

enum code_class {
    CLASS_OTHER,
    CLASS_SUPPORT, // the C library and its like, which any of the others may call
    CLASS_OPENMP,
    CLASS_MPI,
    CLASS_MUTEX,
    CLASS_SPIN_LOCK,
    CLASS_IDLE,
};

static const char *const mutexes[] = {
    "*pthread_mutex_*lock*", "*pthread_rwlock_*lock*", "*lll_lock_wa*", "*::lock_contended*",
    "*::read_contended*",    "*::write_contended*",    "*::lock_slow*",
};
static const char *const spin_locks[] = {
    "*pthread_spin_lock*", "GOMP_critical*start*", "GOMP_atomic_start*", "omp_set_*lock*",
    "__kmpc_critical*",    "__kmpc_set_*lock*",    "GOMP_critical*end*", "GOMP_atomic_end*",
    "omp_unset_*lock*",    "__kmpc_end_critical*",
};
static const char *const idlers[] = {
    "*pthread_cond_*wait*", "*pthread_*join*",        "sem_*wait*",
    "*_sem_*wait*",         "*pthread_barrier_wait*",
};
static const char *const mpi_calls[] = { "PMPI_*", "MPI_*", "pmpi_*", "mpi_*", "ompi_*_f" };

// What a stack's frames, from the root inwards, add up to.
struct stack_summary {
    enum code_class class;
    const char *call;
    uint32_t caller; // the stack that made that call
    uint32_t region;
    uint32_t start;
    bool has_program; // some frame is neither a runtime's nor the C library's
    bool is_thread;   // its root is the start of a thread
    bool is_in_openmp;
};

MAP_TYPE(callee_map, uint32_t, const char *);

struct classifier {
    const struct run *run;
    enum code_class *functions;
    struct stack_summary *stack_summaries; // by stack
    uint32_t *own_stacks;
    struct callee_map callees; // by frame
    bool *spins;               // by context
};

static enum code_class class_of_name(const char *name)
{
    if (text_matches_any(name, spin_locks, ARRAY_SIZE(spin_locks)))
        return CLASS_SPIN_LOCK;
    if (text_matches_any(name, mutexes, ARRAY_SIZE(mutexes)))
        return CLASS_MUTEX;
    return text_matches_any(name, idlers, ARRAY_SIZE(idlers)) ? CLASS_IDLE : CLASS_OTHER;
}

static enum code_class class_of_function(const struct run *run, const struct run_function *function)
{
    const char *module = run_module_name(run, function->module) ?: "[]";
    enum code_class class = class_of_name(function->name);
    if (class)
        return class;
    if (text_starts_with(function->name, "PMPI_") ||
        (text_starts_with(module, "libmpi") &&
         text_matches_any(function->name, mpi_calls, ARRAY_SIZE(mpi_calls))))
        return CLASS_MPI;
    if (is_openmp_module(module))
        return CLASS_OPENMP;
    return is_runtime_module(module) ? CLASS_SUPPORT : CLASS_OTHER;
}

static bool starts_thread(const char *name)
{
    return strstr(name, "clone") || text_equal(name, "start_thread");
}

static struct stack_summary extend(const struct classifier *classifier,
                                   const struct run_stack *stack)
{
    const struct run *run = classifier->run;
    uint32_t function = run->frames.items[stack->frame].function;
    const struct run_function *row = &run->functions.items[function];
    enum code_class class = classifier->functions[function];
    struct stack_summary stack_summary = classifier->stack_summaries[stack->caller];
    if (!stack->caller) // a first thread starts in the program or the loader, others in libc
        stack_summary.is_thread =
            starts_thread(row->name) ||
            text_starts_with(run_module_name(run, row->module) ?: "", "libc.so");
    if (stack_summary.class == CLASS_MPI || class == CLASS_SUPPORT)
        return stack_summary;
    if (class == CLASS_OTHER) {
        if (stack_summary.is_thread && !stack_summary.start && !is_runtime_function(row->name))
            stack_summary.start = function;
        stack_summary.has_program = true;
        stack_summary.class = CLASS_OTHER;
        stack_summary.call = NULL;
        return stack_summary;
    }
    if (class == CLASS_OPENMP && stack_summary.has_program && !stack_summary.is_in_openmp)
        stack_summary.region = run->stacks.items[stack->caller].frame;
    stack_summary.is_in_openmp |= class == CLASS_OPENMP;
    if (stack_summary.class == CLASS_OTHER ||
        (stack_summary.class == CLASS_OPENMP && class == CLASS_SPIN_LOCK)) {
        stack_summary.class = class;
        stack_summary.caller = stack->caller;
        stack_summary.call = row->name + (text_starts_with(row->name, "PMPI_") ? strlen("P") : 0);
    }
    return stack_summary;
}

// A library function that ends in a jump leaves no frame, but the user's call still names it.
static const char *callee_at(struct classifier *classifier, uint32_t frame_id)
{
    bool is_new;
    const char **callee = callee_map_get(&classifier->callees, frame_id, &is_new);
    if (is_new) {
        const struct run_frame *frame = &classifier->run->frames.items[frame_id];
        AUTO_PTR(stored_code_destroy)
        struct stored_code *code = stored_code_create(classifier->run, frame->function);
        *callee = code ? stored_code_callee(code, frame->address) : NULL;
    }
    return *callee;
}

static void consult_call(struct classifier *classifier, uint32_t own_stack,
                         struct stack_summary *stack_summary)
{
    const char *callee = callee_at(classifier, classifier->run->stacks.items[own_stack].frame);
    if (callee && class_of_name(callee)) {
        stack_summary->class = class_of_name(callee);
        stack_summary->call = callee;
    }
}

static enum role role_of(enum code_class class, enum thread_state state)
{
    if (state == STATE_RUNNABLE)
        return ROLE_QUEUED;
    if (class == CLASS_MPI)
        return ROLE_MPI;
    if (class == CLASS_OPENMP)
        return ROLE_OPENMP;
    if (class == CLASS_SPIN_LOCK || (class == CLASS_MUTEX && state != STATE_USER))
        return ROLE_MUTEX;
    if (state == STATE_LOCK)
        return ROLE_IDLE;
    return state == STATE_IO || state == STATE_SLEEP ? ROLE_OUTSIDE : ROLE_WORK;
}

static struct activity activity_of(struct classifier *classifier, const struct run_context *context)
{
    enum thread_state state = state_named(classifier->run->states.items[context->state].name);
    struct stack_summary stack_summary = classifier->stack_summaries[context->stack];
    // An MPI library that was built from source looks like the user's own code.
    uint32_t own_stack =
        classifier
            ->own_stacks[stack_summary.class == CLASS_MPI ? stack_summary.caller : context->stack];
    if (own_stack && own_stack != context->stack && stack_summary.class != CLASS_MPI &&
        (state == STATE_LOCK || stack_summary.class == CLASS_OPENMP))
        consult_call(classifier, own_stack, &stack_summary);
    bool spins = (state == STATE_USER || state == STATE_SYSTEM) &&
                 (stack_summary.class == CLASS_OPENMP || stack_summary.class == CLASS_SPIN_LOCK);
    enum role role = role_of(stack_summary.class, state);
    if (role == ROLE_WORK && classifier->spins[run_id(&classifier->run->contexts, context)]) {
        spins = true;
        role = stack_summary.class == CLASS_MUTEX ? ROLE_MUTEX : ROLE_IDLE;
    }
    return (struct activity){
        .state = spins ? STATE_LOCK : state,
        .role = role,
        .spins = spins,
        .is_in_openmp = stack_summary.is_in_openmp,
        .own_stack = own_stack,
        .region = stack_summary.region,
        .start = stack_summary.start,
        .call = stack_summary.call,
    };
}

struct activity *activities_of(const struct run *run)
{
    AUTO_FREE enum code_class *functions = new_array(enum code_class, run->functions.count);
    AUTO_FREE struct stack_summary *stack_summaries =
        new_array(struct stack_summary, run->stacks.count);
    AUTO_FREE uint32_t *own_stacks = find_own_stacks(run);
    AUTO_FREE bool *spins = find_spinning(run);
    struct classifier classifier = { run, functions, stack_summaries, own_stacks, .spins = spins };
    run_foreach (function, &run->functions)
        functions[run_id(&run->functions, function)] = class_of_function(run, function);
    run_foreach (stack, &run->stacks)
        stack_summaries[run_id(&run->stacks, stack)] = extend(&classifier, stack);
    struct activity *activities = new_array(struct activity, run->contexts.count);
    run_foreach (context, &run->contexts)
        activities[run_id(&run->contexts, context)] = activity_of(&classifier, context);
    callee_map_deinit(&classifier.callees);
    return activities;
}

bool metric_is_thread_time(const struct run *run, uint32_t metric)
{
    const char *name = run->metrics.items[metric].name;
    return text_equal(name, "time") || text_equal(name, RUN_WAIT_TIME);
}
