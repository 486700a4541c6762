// What a thread study says about the run as a whole.
#include "analyze/threads/tables.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/threads/messages.h"
#include "base/text.h"

#define HOT_SHARE 0.8
#define RESTLESS_SHARE 0.1 // of a thread's samples that find it on another CPU
#define MANY_MIGRATIONS 50

static uint32_t busiest_thread(const struct thread_study *study)
{
    uint32_t busiest = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        if (study->threads[id].roles[ROLE_WORK] > study->threads[busiest].roles[ROLE_WORK])
            busiest = id;
    }
    return busiest;
}

static void remark_on_cpus(struct thread_summary *summary, const struct thread_study *study)
{
    struct strset *remarks = &summary->remarks;
    AUTO(strset_deinit) struct strset labels = { 0 };
    uint32_t busiest = busiest_thread(study);
    double work = study->threads[busiest].roles[ROLE_WORK];
    if (study->cpus > 1 && summary->serial_share > HOT_SHARE && work > HOT_SHARE * study->elapsed) {
        strset_printf(remarks,
                      "One thread, %s, does nearly all the work, and leaves %u CPU%s idle.",
                      thread_label(study->run, busiest, &labels), study->cpus - 1,
                      text_plural(study->cpus - 1));
    }
    if (summary->is_oversubscribed) {
        strset_printf(remarks,
                      "The CPUs are oversubscribed: %u threads wanted %u at once, and waited "
                      "%.2f s for one.",
                      study->width, study->cpus, study->roles[ROLE_QUEUED]);
    }
}

static void remark_on_migrations(struct thread_summary *summary, const struct thread_study *study)
{
    int64_t migrations = 0;
    int64_t samples = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        migrations += study->threads[id].migrations;
        samples += study->threads[id].samples;
    }
    if (migrations >= MANY_MIGRATIONS && (double)migrations > RESTLESS_SHARE * (double)samples) {
        strset_printf(&summary->remarks,
                      "Threads were seen to change CPU %" PRId64 " times, and lose their caches "
                      "each time. Pin them, as with OMP_PROC_BIND=true.",
                      migrations);
    }
}

static void remark_on_ranks(struct thread_summary *summary, const struct thread_study *study)
{
    const struct run *run = study->run;
    uint32_t busiest = 1;
    for (uint32_t id = 1; id < run->recordings.count; id++) {
        if (study->ranks[id].roles[ROLE_WORK] > study->ranks[busiest].roles[ROLE_WORK])
            busiest = id;
    }
    double mean = study->roles[ROLE_WORK] / (double)(run->recordings.count - 1);
    summary->rank_imbalance = study->ranks[busiest].roles[ROLE_WORK] / mean - 1;
    if (summary->rank_imbalance > NOTABLE_IMBALANCE) {
        strset_printf(&summary->remarks,
                      "Rank %" PRId64 " computes %.0f%% more than the mean rank.",
                      run->recordings.items[busiest].rank, 100 * summary->rank_imbalance);
    }
    AUTO_VEC struct traffic_vec calls = { 0 };
    traffic_of(run, &calls);
    vec_foreach (traffic, &calls) {
        if (traffic_is_flood(traffic, study->elapsed))
            strset_printf(&summary->remarks, FLOOD_FORMAT, traffic->call, traffic->short_count,
                          SHORT_MESSAGE);
    }
}

void thread_summary_init(struct thread_summary *summary, const struct thread_study *study)
{
    *summary = (struct thread_summary){
        .parallelism = study->roles[ROLE_WORK] / study->elapsed,
        .serial_share = fmin(study->serial_time / study->elapsed, 1),
        .rank_imbalance = NAN,
        .is_oversubscribed = study->cpus && study->width > study->cpus,
    };
    remark_on_cpus(summary, study);
    remark_on_migrations(summary, study);
    if (study->is_job)
        remark_on_ranks(summary, study);
}

void thread_summary_deinit(struct thread_summary *summary)
{
    strset_deinit(&summary->remarks);
}
