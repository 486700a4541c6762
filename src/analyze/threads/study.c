#include "analyze/threads/scan.h"

#include <math.h>

#include "base/clock.h"

// A slice must hold several samples of a thread, and those of all threads must fit in memory.
#define SAMPLES_IN_SLICE 10
#define LEAST_SLICE 0.02
#define MOST_SLICES 1000
#define MOST_CELLS 2000000

// Beside a thread that works alone, the others may do this much of its work.
#define SERIAL_SLACK 0.25

static const struct scan_part *const parts[] = { &lock_scan, &team_scan, &mpi_scan };

struct study_builder {
    struct thread_scan scan;
    void *states[ARRAY_SIZE(parts)];
    float *loose_work; // by thread and slice
};

double thread_cpu_time(const struct thread_account *thread)
{
    return thread->states[STATE_USER] + thread->states[STATE_SYSTEM] + thread->states[STATE_FAULT] +
           thread->spin_time;
}

static uint32_t recording_of(const struct run *run, uint32_t thread)
{
    return run->processes.items[run->threads.items[thread].process].recording;
}

static void add_total(struct thread_study *study, const struct run_total *total,
                      struct pair_sums *own_work)
{
    const struct activity *activity = &study->activities[total->context];
    uint32_t id = study->run->contexts.items[total->context].thread;
    struct thread_account *thread = &study->threads[id];
    double time = ns_to_seconds((uint64_t)total->amount);
    thread->states[activity->state] += time;
    thread->roles[activity->role] += time;
    thread->spin_time += activity->spins ? time : 0;
    thread->samples += total->samples;
    thread->start = thread->start ?: activity->start;
    thread->is_in_openmp |= activity->is_in_openmp;
    study->ranks[recording_of(study->run, id)].roles[activity->role] += time;
    study->roles[activity->role] += time;
    if (activity->role != ROLE_WORK || !activity->own_stack)
        return;
    double *work = pair_sums_get(own_work, (struct pair){ id, activity->own_stack }, NULL);
    *work += time;
    if (*work > thread->hot_time) {
        thread->hot_time = *work;
        thread->hot_stack = activity->own_stack;
    }
}

static void open_accounts(struct thread_study *study, const struct slices *slices)
{
    const struct run *run = study->run;
    AUTO(pair_sums_deinit) struct pair_sums own_work = { 0 };
    run_foreach (total, &run->totals) {
        uint32_t thread = run->contexts.items[total->context].thread;
        if (metric_is_thread_time(run, total->metric) && run->threads.items[thread].tid)
            add_total(study, total, &own_work);
    }
    for (uint32_t id = 1; id < run->threads.count; id++) {
        struct lifetime lifetime = slices_lifetime(slices, id);
        bool was_paused = run->recordings.items[recording_of(run, id)].paused_time > 0;
        study->threads[id].lifetime = was_paused ? NAN : lifetime.ended - lifetime.began;
    }
    run_foreach (recording, &run->recordings) {
        study->elapsed += recording->elapsed >= 0 ? ns_to_seconds((uint64_t)recording->elapsed)
                                                  : slices->length * (double)slices->count;
        study->cpus = MAX(study->cpus, recording->cpus);
        study->is_job |= recording->ranks > 0;
    }
}

// False for a CPU's idle time.
static bool make_piece(const struct thread_scan *scan, const struct run_sample *sample,
                       size_t slice, double time, struct piece *piece)
{
    const struct run *run = scan->study->run;
    const struct activity *activity = &scan->study->activities[sample->context];
    uint32_t thread = run->contexts.items[sample->context].thread;
    *piece = (struct piece){
        .sample = sample,
        .activity = activity,
        .thread = thread,
        .process = run->threads.items[thread].process,
        .recording = recording_of(run, thread),
        .frame = run->stacks.items[activity->own_stack].frame,
        .slice = (uint32_t)slice,
        .time = time,
    };
    return run->threads.items[thread].tid;
}

static void follow_cpu(struct thread_account *thread, int64_t cpu)
{
    if (cpu < 0)
        return;
    thread->migrations += thread->last_cpu && thread->last_cpu - 1 != cpu;
    thread->last_cpu = cpu % INT32_MAX + 1;
    thread->cpu_mask |= UINT64_C(1) << cpu % 64;
}

static float *loose_work_of(const struct study_builder *study_builder, const struct piece *piece)
{
    return &study_builder
                ->loose_work[piece->thread * study_builder->scan.slices.count + piece->slice];
}

static bool is_loose_work(const struct thread_study *study, const struct piece *piece)
{
    if (piece->activity->role == ROLE_QUEUED)
        return !study->threads[piece->thread].is_in_openmp;
    return piece->activity->role == ROLE_WORK && !piece->activity->is_in_openmp;
}

static void learn(void *context, const struct run_sample *sample, size_t slice, double time)
{
    struct study_builder *study_builder = context;
    struct thread_scan *scan = &study_builder->scan;
    struct piece piece;
    if (!make_piece(scan, sample, slice, time, &piece))
        return;
    enum role role = piece.activity->role;
    struct moment *moment = scan_moment(scan, piece.recording, slice);
    moment->work += role == ROLE_WORK ? (float)time : 0;
    moment->queued += role == ROLE_QUEUED ? (float)time : 0;
    moment->mpi += role == ROLE_MPI ? (float)time : 0;
    moment->io += piece.activity->state == STATE_IO ? (float)time : 0;
    if (is_loose_work(scan->study, &piece)) {
        *loose_work_of(study_builder, &piece) += (float)time;
        moment->loose_work += (float)time;
    }
    follow_cpu(&scan->study->threads[piece.thread], sample->cpu);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i]->learn)
            parts[i]->learn(study_builder->states[i], scan, &piece);
    }
}

static bool works_alone(const struct study_builder *study_builder, const struct piece *piece,
                        const struct moment *moment)
{
    return piece->activity->role == ROLE_WORK && !piece->activity->is_in_openmp &&
           moment->loose_work <= (1 + SERIAL_SLACK) * *loose_work_of(study_builder, piece);
}

// How much of a wait no other thread worked through. Threads that wait together share it.
static double stalled_share(const struct study_builder *study_builder, const struct piece *piece,
                            const struct moment *moment)
{
    double length = study_builder->scan.slices.length;
    double others = moment->work + moment->queued - *loose_work_of(study_builder, piece);
    return fmax(length - others, 0) / fmax(moment->io, length);
}

static void judge(void *context, const struct run_sample *sample, size_t slice, double time)
{
    struct study_builder *study_builder = context;
    struct thread_scan *scan = &study_builder->scan;
    struct thread_study *study = scan->study;
    struct piece piece;
    if (!make_piece(scan, sample, slice, time, &piece))
        return;
    const struct moment *moment = scan_moment(scan, piece.recording, slice);
    if (works_alone(study_builder, &piece, moment)) {
        study->serial_time += time;
        study->serial_times[sample->context] += time;
    }
    if (piece.activity->role == ROLE_OUTSIDE && piece.activity->state == STATE_IO)
        study->stall_times[sample->context] += time * stalled_share(study_builder, &piece, moment);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i]->judge)
            parts[i]->judge(study_builder->states[i], scan, &piece);
    }
}

// Over a tenth of the run, so that a burst, or a late report from the clocks, does not decide it.
static unsigned find_width(const struct thread_scan *scan)
{
    const struct run *run = scan->study->run;
    AUTO_VEC struct u32_vec widths = { 0 };
    for (uint32_t recording = 1; recording < run->recordings.count; recording++) {
        for (size_t slice = 0; slice < scan->slices.count; slice++) {
            const struct moment *moment = scan_moment(scan, recording, slice);
            double wanted = (moment->work + moment->queued) / scan->slices.length;
            vec_push(&widths, (uint32_t)fmin(round(wanted), (double)run->threads.count - 1));
        }
    }
    vec_sort(&widths, compare_u32);
    return widths.count ? widths.items[widths.count * 9 / 10] : 0;
}

static struct slices choose_slices(const struct run *run)
{
    double period = 1.0 / MAX(run->recordings.items[1].rate, 1);
    size_t most = MIN(MOST_SLICES, MOST_CELLS / (run->threads.count + run->recordings.count));
    return slices_of(run, most, fmax(SAMPLES_IN_SLICE * period, LEAST_SLICE));
}

struct error *thread_study_init(struct thread_study *study, const struct run *run)
{
    *study = (struct thread_study){
        .run = run,
        .activities = activities_of(run),
        .threads = new_array(struct thread_account, run->threads.count),
        .ranks = new_array(struct rank_account, run->recordings.count),
        .serial_times = new_array(double, run->contexts.count),
        .stall_times = new_array(double, run->contexts.count),
    };
    struct slices slices = choose_slices(run);
    open_accounts(study, &slices);
    AUTO_FREE struct moment *moments =
        new_array(struct moment, run->recordings.count * slices.count);
    size_t thread_slices = run->threads.count * slices.count;
    AUTO_FREE float *loose_work = new_array(float, thread_slices);
    struct study_builder study_builder = { .scan = { study, slices, moments },
                                           .loose_work = loose_work };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        study_builder.states[i] = xcalloc(1, parts[i]->state_size);

    struct error *error =
        slices_scan(&slices, learn, &study_builder) ?: slices_scan(&slices, judge, &study_builder);
    study->width = find_width(&study_builder.scan);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        parts[i]->finish(study_builder.states[i], &study_builder.scan);
        free(study_builder.states[i]);
    }
    return error;
}

void thread_study_deinit(struct thread_study *study)
{
    vec_foreach (lock, &study->locks) {
        vec_deinit(&lock->waiters);
        vec_deinit(&lock->sites);
    }
    vec_deinit(&study->locks);
    vec_deinit(&study->teams);
    vec_deinit(&study->mpi_calls);
    free(study->activities);
    free(study->threads);
    free(study->ranks);
    free(study->serial_times);
    free(study->stall_times);
}

double thread_study_least_elapsed(const struct thread_study *study)
{
    const struct run *run = study->run;
    AUTO_FREE double *least = new_array(double, run->recordings.count);
    for (uint32_t id = 1; id < run->threads.count; id++) {
        double *longest = &least[recording_of(run, id)];
        *longest = fmax(*longest, study->threads[id].roles[ROLE_WORK]);
    }
    double sum = 0;
    for (uint32_t id = 1; id < run->recordings.count; id++) {
        uint32_t cpus = run->recordings.items[id].cpus;
        sum += fmax(least[id], cpus ? study->ranks[id].roles[ROLE_WORK] / cpus : 0);
    }
    return sum;
}
