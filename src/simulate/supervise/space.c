// The lives of threads and of their address spaces.
#include "simulate/supervise/internal.h"
#include "target/tracee.h"
#include "target/transfer.h"

static void space_destroy(struct sim_space *space)
{
    translator_deinit(&space->translator);
    shared_memory_deinit(&space->memory);
    free(space->command);
    free(space);
}

static struct error *space_create(struct supervisor *supervisor, const struct sim_thread *thread,
                                  struct sim_space **result)
{
    const struct supervisor_options *options = &supervisor->options;
    struct sim_space *space = new_object(struct sim_space);
    struct error *error = shared_memory_init(&space->memory, options->plan, thread->tid);
    if (error) {
        shared_memory_withdraw(&space->memory, thread->tid);
        space_destroy(space);
        return error;
    }
    struct task_stat stat = { .name = "[unknown]" };
    procfs_stat(thread->pid, 0, &stat);
    memcpy(space->name, stat.name, sizeof space->name);
    space->serial = ++supervisor->spaces_made;
    space->pid = thread->pid;
    space->command = procfs_command(thread->tid);

    spaces_remove(options->spaces, thread->pid);
    translator_init(&space->translator, &options->plan->config, space->memory.front,
                    spaces_get(options->spaces, thread->pid), options->region);
    sim_mark_supervised_calls(supervisor, space->translator.cache.code);
    models_shared_find_huge_pages(options->plan, shared_memory_models(&space->memory), thread->tid);
    *result = space;
    return NULL;
}

struct sim_thread *sim_thread_create(struct supervisor *supervisor, pid_t pid, pid_t tid,
                                     enum phase phase)
{
    struct sim_thread *thread = new_object(struct sim_thread);
    *thread = (struct sim_thread){ .pid = pid, .tid = tid, .phase = phase };
    return *sim_thread_map_get(&supervisor->threads, tid, NULL) = thread;
}

void sim_thread_destroy(struct supervisor *supervisor, struct sim_thread *thread)
{
    sim_thread_retire(supervisor, thread);
    sim_thread_map_remove(&supervisor->threads, thread->tid);
    vec_deinit(&thread->deferred);
    if (thread->transfer)
        transfer_destroy(thread->transfer);
    free(thread);
}

static uint64_t lookup_address(const struct sim_space *space)
{
    return space->memory.address + space->translator.cache.entries.lookup;
}

static void furnish_slot(const struct supervisor *supervisor, struct sim_thread *thread)
{
    struct sim_space *space = thread->space;
    struct guest_thread *guest = thread->slot.guest;
    const struct models_config *config = &supervisor->options.plan->config;
    struct level_shape i1 = config->caches[CACHE_I1];
    array_foreach (jump, guest->jumps)
        *jump = lookup_address(space);
    guest->locals = (struct guest_locals){
        .cursor = GUEST_CURSOR_START,
        .trace_limit = supervisor->options.plan->trace_limit,
        .stamp_count = config->translator_keeps_i1 ? (uint64_t)i1.sets * i1.ways : 0,
        .self = thread->slot.address,
        .region_rsp = thread->first_region_rsp,
        .helper_stack =
            thread->slot.address + offsetof(struct guest_thread, stack) + sizeof guest->stack,
        .code = space->memory.address,
        .drain = space->memory.address + space->translator.cache.drain,
    };
    guest_age_stamps(guest, -GUEST_CURSOR_START); // so that empty ways go first
    models_thread_init(supervisor->options.plan, guest_trace(guest),
                       shared_memory_models_address(&space->memory), ++space->threads_made);
}

struct error *sim_thread_settle(struct supervisor *supervisor, struct sim_thread *thread,
                                struct sim_space *space)
{
    if (!space)
        TRY(space_create(supervisor, thread, &space));
    struct error *error = shared_memory_claim(&space->memory, &thread->slot);
    if (error) {
        if (!space->thread_count)
            space_destroy(space);
        return error;
    }
    thread->space = space;
    space->thread_count++;
    furnish_slot(supervisor, thread);
    thread->backlog = backlog_create(supervisor->drainers, thread->slot.guest,
                                     shared_memory_models(&space->memory));
    return NULL;
}

static struct sim_results drain_for_results(struct sim_thread *thread)
{
    struct sim_space *space = thread->space;
    backlog_flush(thread->backlog);
    return (struct sim_results){
        .pid = thread->pid,
        .tid = thread->tid,
        .space = space->serial,
        .process_name = space->name,
        .command = space->command,
        .thread_name = space->name,
        .inventory = &space->translator.inventory,
        .guest = thread->slot.guest,
        .exits = &thread->exits,
        .banks = &thread->banks,
    };
}

void sim_thread_reset_counts(struct sim_thread *thread)
{
    struct sim_results results = drain_for_results(thread);
    sim_results_reset(&results);
    block_exit_map_deinit(&thread->exits);
}

void sim_thread_bank_counts(struct sim_thread *thread)
{
    struct sim_results results = drain_for_results(thread);
    sim_banks_deposit(&thread->banks, &results);
    block_exit_map_deinit(&thread->exits);
}

void sim_thread_retire(struct supervisor *supervisor, struct sim_thread *thread)
{
    if (!thread->space)
        return;
    if (thread->banks.by_mark.count)
        sim_thread_bank_counts(thread);
    struct sim_results results = drain_for_results(thread);
    backlog_destroy(take(&thread->backlog));
    struct task_stat stat;
    if (thread->phase == PHASE_ENDING && procfs_stat(thread->pid, thread->tid, &stat))
        results.thread_name = stat.name;
    if (thread->space->thread_count == 1 && thread->phase == PHASE_ENDING) {
        // Naming the counts takes about as much memory as these did.
        translator_finish(&thread->space->translator);
        shared_memory_drop_code(&thread->space->memory);
    }
    const struct sim_client *client = &supervisor->options.client;
    client->results(client->context, &results);

    struct sim_space *space = take(&thread->space);
    sim_banks_deinit(&thread->banks);
    block_exit_map_deinit(&thread->exits);
    shared_memory_release(&space->memory, &thread->slot);
    if (!--space->thread_count) {
        spaces_remove(supervisor->options.spaces, space->pid);
        space_destroy(space);
    }
}

void sim_space_discard(struct supervisor *supervisor, struct sim_space *space, uint64_t key)
{
    code_cache_discard(&space->translator.cache, key);
    vec_foreach (entry, &supervisor->threads) {
        if (entry->value->space == space)
            entry->value->slot.guest->jumps[key % GUEST_JUMP_SLOTS] = lookup_address(space);
    }
}

void sim_space_set_run_request(struct supervisor *supervisor, struct sim_space *space,
                               enum run_request run_request)
{
    if (space->run_request == run_request)
        return;
    space->run_request = run_request;
    vec_foreach (entry, &supervisor->threads) {
        struct sim_thread *thread = entry->value;
        if (run_request == RUN_REQUEST_RUN || thread->space != space ||
            thread->phase != PHASE_TRANSLATED)
            continue;
        sim_set_attention(thread, true, true);
        if (!supervisor->options.holds_at_calls)
            ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL); // it may be asleep in a call
    }
}
