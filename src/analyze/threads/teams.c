// The balance of OpenMP regions, and of threads that run one function side by side.
#include "analyze/threads/scan.h"

#include <math.h>

// Threads that wait for a CPU fall behind by turns, which says nothing about their work.
#define HARMLESS_QUEUE_SHARE 0.05

// Threads make a team if all began within this share of the time for which they ran.
#define LATEST_START 0.25

struct draft {
    struct team team;
    double critical_work; // the sum over the slices of the most that one thread did in each
    bool has_body;        // the program's code was seen inside it
    struct lifetime span;
    double last_start;
};

struct member {
    double work;
    double time; // all that it spent in the region
};

MAP_TYPE(draft_map, struct pair, struct draft);   // by process, and frame or function
MAP_TYPE(member_map, struct pair, struct member); // by draft and thread

struct team_state {
    struct draft_map regions;
    struct member_map members;
    struct pair_sums work; // by member and slice
};

static uint32_t find_body(const struct run *run, uint32_t stack)
{
    for (; stack; stack = run->stacks.items[stack].caller) {
        uint32_t function = run_stack_frame(run, stack)->function;
        if (strstr(run->functions.items[function].name ?: "", "._omp_fn."))
            return function;
    }
    return 0;
}

// gcc gives the call that opens a region the line of whatever came before it.
struct place team_place(const struct run *run, const struct team *team)
{
    const struct run_function *body = &run->functions.items[team->body];
    struct place place = place_of_frame(run, team->frame);
    place_find_user(run, &place);
    if (body->line && body->file == place.file)
        place.line = body->line;
    return place;
}

static void learn(void *context, const struct thread_scan *scan, const struct piece *piece)
{
    struct team_state *state = context;
    const struct activity *activity = piece->activity;
    if (!activity->region)
        return;
    uint32_t region =
        draft_map_position(&state->regions, (struct pair){ piece->process, activity->region });
    uint32_t position =
        member_map_position(&state->members, (struct pair){ region, piece->thread });
    struct member *member = &state->members.items[position].value;
    member->time += piece->time;
    if (activity->role == ROLE_OPENMP)
        return;
    // A wait for a lock or for a device is not the region's fault.
    struct draft *draft = &state->regions.items[region].value;
    draft->has_body = true;
    draft->team.body = draft->team.body ?: find_body(scan->study->run, activity->own_stack);
    member->work += piece->time;
    pair_sums_add(&state->work, position, piece->slice, piece->time);
}

static void add_member(struct team *team, double work, const struct thread_account *thread)
{
    team->least_work = team->size++ ? fmin(team->least_work, work) : work;
    team->most_work = fmax(team->most_work, work);
    team->work += work;
    team->queue_time = fmax(team->queue_time, thread->roles[ROLE_QUEUED]);
}

static double even_share(const struct thread_study *study, const struct team *team)
{
    return team->work / (study->cpus ? MIN(team->size, study->cpus) : team->size);
}

static void find_critical_work(struct team_state *state)
{
    AUTO(pair_sums_deinit) struct pair_sums most = { 0 };
    vec_foreach (sum, &state->work) {
        struct pair key = { state->members.items[sum->key.first].key.first, sum->key.second };
        double *work = pair_sums_get(&most, key, NULL);
        *work = fmax(*work, sum->value);
    }
    vec_foreach (sum, &most)
        state->regions.items[sum->key.first].value.critical_work += sum->value;
}

// The ranks of a job, and the processes of a script, have one row for each region between them.
static void add_team(struct thread_study *study, struct id_map *positions, const struct team *team)
{
    bool is_new;
    uint32_t *position =
        id_map_get(positions, (uint64_t)team->frame << 1 | team->is_openmp, &is_new);
    if (is_new) {
        *position = (uint32_t)study->teams.count;
        vec_push(&study->teams, *team);
        return;
    }
    struct team *sum = &study->teams.items[*position];
    sum->size = MAX(sum->size, team->size);
    sum->elapsed += team->elapsed;
    sum->work += team->work;
    sum->most_work += team->most_work;
    sum->least_work += team->least_work;
    sum->queue_time += team->queue_time;
    sum->imbalance += team->imbalance;
    sum->overhead += team->overhead;
}

// The thread that opens a region is in it from start to end, so its time there is the region's.
static void add_regions(struct team_state *state, struct thread_study *study,
                        struct id_map *positions)
{
    find_critical_work(state);
    vec_foreach (member, &state->members) {
        struct team *team = &state->regions.items[member->key.first].value.team;
        add_member(team, member->value.work, &study->threads[member->key.second]);
        team->elapsed = fmax(team->elapsed, member->value.time);
    }
    vec_foreach (entry, &state->regions) {
        struct team team = entry->value.team;
        double critical = fmin(entry->value.critical_work, team.elapsed);
        bool is_undisturbed = team.queue_time < HARMLESS_QUEUE_SHARE * study->elapsed;
        team.is_openmp = true;
        team.process = entry->key.first;
        team.frame = entry->key.second;
        team.imbalance =
            fmax((is_undisturbed ? critical : team.most_work) - even_share(study, &team), 0);
        team.overhead = team.elapsed - critical;
        if (entry->value.has_body)
            add_team(study, positions, &team);
    }
}

static struct pair worker_pool_of(const struct thread_study *study, uint32_t thread)
{
    return (struct pair){ study->run->threads.items[thread].process, study->threads[thread].start };
}

// Where the function that a thread was started with does most of its work. If that function is a
// library's, it is the user's place.
static uint32_t find_start_frame(const struct run *run, const struct thread_account *thread)
{
    uint32_t stack = thread->hot_stack;
    while (stack && run_stack_frame(run, stack)->function != thread->start)
        stack = run->stacks.items[stack].caller;
    struct place place = place_of_frame(run, run->stacks.items[stack].frame);
    return run->stacks.items[place_find_user(run, &place) ? stack : thread->hot_stack].frame;
}

static void enlist(const struct thread_scan *scan, struct draft *draft, uint32_t id)
{
    const struct thread_account *thread = &scan->study->threads[id];
    struct lifetime lifetime = slices_lifetime(&scan->slices, id);
    double work = thread->roles[ROLE_WORK];
    if (work > draft->team.most_work)
        draft->team.frame = find_start_frame(scan->study->run, thread);
    draft->span.began = draft->team.size ? fmin(draft->span.began, lifetime.began) : lifetime.began;
    draft->span.ended = fmax(draft->span.ended, lifetime.ended);
    draft->last_start = fmax(draft->last_start, lifetime.began);
    add_member(&draft->team, work, thread);
}

static bool is_team(const struct draft *draft)
{
    double length = draft->span.ended - draft->span.began;
    return draft->team.size > 1 && draft->team.frame &&
           draft->last_start - draft->span.began <= LATEST_START * length;
}

static void add_worker_pools(const struct thread_scan *scan, struct id_map *positions)
{
    struct thread_study *study = scan->study;
    AUTO(draft_map_deinit) struct draft_map worker_pools = { 0 };
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        if (study->threads[id].start && !study->threads[id].is_in_openmp)
            enlist(scan, draft_map_get(&worker_pools, worker_pool_of(study, id), NULL), id);
    }
    vec_foreach (entry, &worker_pools) {
        struct team *team = &entry->value.team;
        team->process = entry->key.first;
        team->elapsed = entry->value.span.ended - entry->value.span.began;
        team->imbalance = fmax(team->most_work - even_share(study, team), 0);
        if (is_team(&entry->value))
            add_team(study, positions, team);
    }
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        const struct draft *worker_pool = draft_map_find(&worker_pools, worker_pool_of(study, id));
        study->threads[id].is_in_team = worker_pool && is_team(worker_pool);
    }
}

static int by_elapsed(const void *left, const void *right)
{
    const struct team *a = left;
    const struct team *b = right;
    return COMPARE(b->elapsed, a->elapsed) ?: COMPARE(a->frame, b->frame);
}

static void finish(void *context, const struct thread_scan *scan)
{
    struct team_state *state = context;
    AUTO(id_map_deinit) struct id_map positions = { 0 };
    add_regions(state, scan->study, &positions);
    add_worker_pools(scan, &positions);
    vec_sort(&scan->study->teams, by_elapsed);
    draft_map_deinit(&state->regions);
    member_map_deinit(&state->members);
    pair_sums_deinit(&state->work);
}

const struct scan_part team_scan = { sizeof(struct team_state), learn, NULL, finish };
