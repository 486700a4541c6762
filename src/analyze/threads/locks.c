// Contended locks. Only a blocked thread shows which lock it wants, so the time that threads spend
// on a CPU to take a lock or pass it on goes to the one that was waited for in the same function.
#include "analyze/threads/scan.h"

#include <math.h>

#include "base/text.h"

struct lock_address {
    uint64_t process;
    int64_t address;
};

// Tells locks apart: by name; without one, by the frame that first waited; and if no thread ever
// blocked, by the function.
struct lock_identity {
    const char *name;
    uint32_t frame;
    uint32_t function;
};

MAP_TYPE(address_map, struct lock_address, uint32_t);
MAP_TYPE(lock_map, struct lock_identity, struct contended_lock);

struct lock_state {
    struct lock_map locks; // the other members hold positions in it
    struct address_map by_address;
    struct id_map by_function;
    struct pair_sums waiters;
    struct pair_sums sites;
    struct pair_sums moments;
};

static uint32_t function_of(const struct thread_scan *scan, const struct piece *piece)
{
    return scan->study->run->frames.items[piece->frame].function;
}

static bool names_lock(const struct piece *piece)
{
    return piece->sample->is_from_clock && piece->sample->addr != RUN_UNKNOWN;
}

static const char *name_of(const struct thread_study *study, const struct piece *piece)
{
    const struct run *run = study->run;
    const struct run_datum *datum =
        &run->data.items[run->contexts.items[piece->sample->context].datum];
    const struct run_object *object = &run->objects.items[datum->object];
    return text_equal(object->kind, RUN_OBJECT_GLOBAL) ? object->variable : NULL;
}

static void learn(void *context, const struct thread_scan *scan, const struct piece *piece)
{
    struct lock_state *state = context;
    if (piece->activity->role != ROLE_MUTEX || !names_lock(piece))
        return;
    bool is_new;
    struct lock_address address = { piece->process, piece->sample->addr };
    uint32_t *lock = address_map_get(&state->by_address, address, &is_new);
    if (is_new) {
        const char *name = name_of(scan->study, piece);
        *lock = lock_map_position(&state->locks,
                                  (struct lock_identity){ name, .frame = name ? 0 : piece->frame });
        state->locks.items[*lock].value.name = name;
        state->locks.items[*lock].value.count++;
    }
    *id_map_get(&state->by_function, function_of(scan, piece), NULL) = *lock;
}

static uint32_t lock_of(struct lock_state *state, const struct thread_scan *scan,
                        const struct piece *piece)
{
    struct lock_address address = { piece->process, piece->sample->addr };
    const uint32_t *lock = names_lock(piece)
                               ? address_map_find(&state->by_address, address)
                               : id_map_find(&state->by_function, function_of(scan, piece));
    struct lock_identity unseen = { .function = function_of(scan, piece) };
    return lock ? *lock : lock_map_position(&state->locks, unseen);
}

static void judge(void *context, const struct thread_scan *scan, const struct piece *piece)
{
    struct lock_state *state = context;
    if (piece->activity->role != ROLE_MUTEX)
        return;
    uint32_t position = lock_of(state, scan, piece);
    struct contended_lock *lock = &state->locks.items[position].value;
    lock->time += piece->time;
    if (!lock->call || names_lock(piece))
        lock->call = piece->activity->call;
    pair_sums_add(&state->waiters, position, piece->thread, piece->time);
    pair_sums_add(&state->sites, position, piece->frame, piece->time);
    uint32_t moment = piece->recording * (uint32_t)scan->slices.count + piece->slice;
    pair_sums_add(&state->moments, position, moment, piece->time);
}

static int portions_by_time(const void *left, const void *right)
{
    const struct portion *a = left;
    const struct portion *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->id, b->id);
}

static int locks_by_time(const void *left, const void *right)
{
    const struct contended_lock *a = left;
    const struct contended_lock *b = right;
    return COMPARE(b->time, a->time);
}

// Without the lock, its waiters would still have to work, and to wait for devices and the clock.
static double longest_occupation(const struct thread_study *study,
                                 const struct contended_lock *lock)
{
    double longest = 0;
    vec_foreach (waiter, &lock->waiters) {
        const double *roles = study->threads[waiter->id].roles;
        longest = fmax(longest, roles[ROLE_WORK] + roles[ROLE_OUTSIDE]);
    }
    return longest;
}

static void finish(void *context, const struct thread_scan *scan)
{
    struct lock_state *state = context;
    struct thread_study *study = scan->study;
    struct lock_map_entry *locks = state->locks.items;
    vec_foreach (sum, &state->waiters)
        vec_push(&locks[sum->key.first].value.waiters,
                 (struct portion){ sum->key.second, sum->value });
    vec_foreach (sum, &state->sites)
        vec_push(&locks[sum->key.first].value.sites,
                 (struct portion){ sum->key.second, sum->value });
    vec_foreach (sum, &state->moments)
        locks[sum->key.first].value.elapsed += fmin(sum->value, scan->slices.length);

    double least = thread_study_least_elapsed(study);
    vec_foreach (entry, &state->locks) {
        struct contended_lock *lock = &entry->value;
        double slack = study->elapsed - fmax(least, longest_occupation(study, lock));
        lock->saving = fmin(lock->elapsed, fmax(slack, 0));
        vec_sort(&lock->waiters, portions_by_time);
        vec_sort(&lock->sites, portions_by_time);
        if (lock->sites.count)
            vec_push(&study->locks, *lock);
    }
    vec_sort(&study->locks, locks_by_time);
    lock_map_deinit(&state->locks);
    address_map_deinit(&state->by_address);
    id_map_deinit(&state->by_function);
    pair_sums_deinit(&state->waiters);
    pair_sums_deinit(&state->sites);
    pair_sums_deinit(&state->moments);
}

const struct scan_part lock_scan = { sizeof(struct lock_state), learn, judge, finish };
