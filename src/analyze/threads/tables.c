#include "analyze/threads/tables.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/place.h"
#include "analyze/threads/messages.h"
#include "base/clock.h"
#include "base/text.h"

#define NAMED_WAITERS 4

static void add_key(struct table *table, const char *name, bool is_detail)
{
    table_add_column(table,
                     (struct column){ .name = name, .is_detail = is_detail, .is_optional = true });
}

static void add_figure(struct table *table, const char *name, enum column_kind kind)
{
    table_add_column(table, (struct column){ name, kind, .basis = BASIS_MEASURED });
}

static void add_place_columns(struct table *table)
{
    table_add_column(table, (struct column){ .name = "function", .kind = COLUMN_FUNCTION });
    table_add_column(table, (struct column){ .name = "file", .kind = COLUMN_PATH });
    add_key(table, "line", false);
}

static struct value *fill_place(const struct run *run, struct place place, struct value *row)
{
    place_find_user(run, &place);
    *row++ = value_text(place_function_name(run, &place));
    *row++ = value_text(run->files.items[place.file].path);
    *row++ = value_line(place.line);
    return row;
}

static struct value rank_value(const struct run *run, uint32_t recording)
{
    const struct run_recording *row = &run->recordings.items[recording];
    return row->ranks && row->rank >= 0 ? value_integer(row->rank) : (struct value){ 0 };
}

const char *thread_label(const struct run *run, uint32_t thread, struct strset *strings)
{
    const struct run_thread *row = &run->threads.items[thread];
    struct value rank = rank_value(run, run->processes.items[row->process].recording);
    if (rank.type)
        return strset_printf(strings, "%" PRId64 ":%s/%u", rank.integer, row->name, row->tid);
    return strset_printf(strings, "%s/%u", row->name, row->tid);
}

// Without the scheduler's figures, or in a run of the whole system, no wait is known.
static struct value state_value(const struct thread_study *study,
                                const struct thread_account *thread, enum thread_state state)
{
    bool is_wait = state >= STATE_RUNNABLE;
    if (is_wait && thread->states[state] == 0 && !run_find_metric(study->run, RUN_WAIT_TIME))
        return (struct value){ 0 };
    return value_real(thread->states[state]);
}

static void fill_thread(const struct thread_study *study, uint32_t id, struct table *table)
{
    const struct run *run = study->run;
    const struct run_thread *thread = &run->threads.items[id];
    const struct thread_account *account = &study->threads[id];
    struct value *row = table_add_row(table);
    double known = 0;
    *row++ = value_real(account->lifetime);
    for (enum thread_state state = 0; state < STATE_UNKNOWN; state++) {
        *row++ = state_value(study, account, state);
        known += account->states[state];
    }
    *row++ = value_real(fmax(account->lifetime - known, account->states[STATE_UNKNOWN]));
    *row++ = value_real(account->spin_time);
    *row++ = account->cpu_mask ? value_integer(account->migrations) : (struct value){ 0 };
    *row++ = rank_value(run, run->processes.items[thread->process].recording);
    *row++ = value_text(strset_printf(&table->strings, "%s/%u", thread->name, thread->tid));
    *row++ = value_integer(run->processes.items[thread->process].pid);
    *row++ = value_integer(thread->tid);
    *row = value_text(run->functions.items[account->start].name);
}

static void tabulate_threads(const struct thread_study *study, struct table *table)
{
    add_figure(table, "lifetime", COLUMN_SECONDS);
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        add_figure(table, state_name(state), COLUMN_SECONDS);
    add_figure(table, "spin", COLUMN_SECONDS);
    add_figure(table, "migrations", COLUMN_COUNT);
    add_key(table, "rank", false);
    add_key(table, "thread", false);
    add_key(table, "pid", true);
    add_key(table, "tid", true);
    add_key(table, "start", true);
    for (uint32_t id = 1; id < study->run->threads.count; id++)
        fill_thread(study, id, table);
}

static const char *list_waiters(const struct run *run, const struct portion_vec *waiters,
                                struct strset *strings)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    for (size_t i = 0; i < MIN(waiters->count, NAMED_WAITERS); i++) {
        strbuf_join(&text, ", ", thread_label(run, waiters->items[i].id, strings));
        strbuf_printf(&text, " (%.2f s)", waiters->items[i].time);
    }
    if (waiters->count > NAMED_WAITERS)
        strbuf_printf(&text, " and %zu more", waiters->count - NAMED_WAITERS);
    return strset_intern(strings, strbuf_text(&text));
}

static void tabulate_locks(const struct thread_study *study, struct table *table)
{
    add_figure(table, "wait_time", COLUMN_SECONDS);
    add_key(table, "lock", false);
    add_place_columns(table);
    add_key(table, "call", true);
    add_key(table, "waiters", false);
    vec_foreach (lock, &study->locks) {
        struct value *row = table_add_row(table);
        *row++ = value_real(lock->time);
        *row++ = value_text(lock->name);
        row = fill_place(study->run, place_of_frame(study->run, lock->sites.items[0].id), row);
        *row++ = value_text(lock->call);
        *row = value_text(list_waiters(study->run, &lock->waiters, &table->strings));
    }
}

static void tabulate_teams(const struct thread_study *study, struct table *table)
{
    static const char *const times[] = { "elapsed", "least_work", "most_work", "imbalance",
                                         "fork_join" };
    add_figure(table, "threads", COLUMN_COUNT);
    array_foreach (name, times)
        add_figure(table, *name, COLUMN_SECONDS);
    add_key(table, "kind", false);
    add_place_columns(table);
    vec_foreach (team, &study->teams) {
        struct value *row = table_add_row(table);
        *row++ = value_integer(team->size);
        *row++ = value_real(team->elapsed);
        *row++ = value_real(team->least_work);
        *row++ = value_real(team->most_work);
        *row++ = value_real(team->imbalance);
        *row++ = value_real(team->is_openmp ? team->overhead : NAN);
        *row++ = value_text(team->is_openmp ? "openmp" : "threads");
        fill_place(study->run, team_place(study->run, team), row);
    }
}

static int by_rank(const void *left, const void *right, void *context)
{
    const struct run_recording *recordings = context;
    return COMPARE(recordings[*(const uint32_t *)left].rank,
                   recordings[*(const uint32_t *)right].rank);
}

static void tabulate_ranks(const struct thread_study *study, struct table *table)
{
    static const char *const times[] = { "elapsed", "work", "mpi", "runnable" };
    const struct run *run = study->run;
    array_foreach (name, times)
        add_figure(table, *name, COLUMN_SECONDS);
    add_key(table, "rank", false);
    AUTO_VEC struct u32_vec ids = { 0 };
    run_foreach (recording, &run->recordings) {
        if (recording->ranks)
            vec_push(&ids, run_id(&run->recordings, recording));
    }
    vec_sort_with(&ids, by_rank, run->recordings.items);
    vec_foreach (id, &ids) {
        int64_t elapsed = run->recordings.items[*id].elapsed;
        struct value *row = table_add_row(table);
        *row++ = value_real(elapsed >= 0 ? ns_to_seconds((uint64_t)elapsed) : NAN);
        *row++ = value_real(study->ranks[*id].roles[ROLE_WORK]);
        *row++ = value_real(study->ranks[*id].roles[ROLE_MPI]);
        *row++ = value_real(study->ranks[*id].roles[ROLE_QUEUED]);
        *row = rank_value(run, *id);
    }
}

static void tabulate_mpi_calls(const struct thread_study *study, struct table *table)
{
    add_figure(table, "time", COLUMN_SECONDS);
    add_key(table, "call", false);
    add_place_columns(table);
    add_key(table, "late_rank", false);
    vec_foreach (site, &study->mpi_calls) {
        struct value *row = table_add_row(table);
        *row++ = value_real(site->time);
        *row++ = value_text(site->call);
        row = fill_place(study->run, place_of_frame(study->run, site->frame), row);
        *row = rank_value(study->run, call_site_late_rank(site));
    }
}

static struct value count_value(double count)
{
    return count < 0x1p63 ? value_integer((int64_t)count) : value_real(count);
}

static void tabulate_messages(const struct thread_study *study, struct table *table)
{
    static const char *const counts[] = { "messages", "short", "bytes", "mean_bytes" };
    array_foreach (name, counts)
        add_figure(table, *name, COLUMN_COUNT);
    add_key(table, "call", false);
    AUTO_VEC struct traffic_vec calls = { 0 };
    traffic_of(study->run, &calls);
    vec_foreach (traffic, &calls) {
        struct value *row = table_add_row(table);
        *row++ = count_value(traffic->count);
        *row++ = count_value(traffic->short_count);
        *row++ = count_value(traffic->bytes);
        *row++ = count_value(round(traffic->bytes / traffic->count));
        *row = value_text(traffic->call);
    }
}

const struct thread_section thread_sections[] = {
    { "threads", "Threads", tabulate_threads },
    { "locks", "Contended locks", tabulate_locks },
    { "teams", "Balance of OpenMP regions, and of threads that run the same function",
      tabulate_teams },
    { "ranks", "Ranks", tabulate_ranks },
    { "mpi_calls", "Time in MPI", tabulate_mpi_calls },
    { "messages", "Messages sent", tabulate_messages },
};

const size_t thread_section_count = ARRAY_SIZE(thread_sections);
