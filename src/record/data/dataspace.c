#include "record/data/dataspace.h"

#include "base/file.h"
#include "record/data/locate.h"
#include "record/data/placement.h"

// News of the heap waits for the samples of its time. With none, it must not pile up.
#define MOST_NEWS 32768

// A program with fewer of the samples goes unmentioned if its heap was not tracked.
#define NOTABLE_PERCENT 10
#define NOTABLE_SAMPLES 20

MAP_TYPE(process_memory_map, pid_t, struct process_memory *);
MAP_TYPE(program_samples_map, const struct code_origin *, uint64_t);

struct dataspace {
    struct run_writer *writer;
    struct preload *preload;
    struct search search;
    struct placement placement;
    struct process_memory_map processes;
    struct program_samples_map untracked;
    uint64_t samples;
    bool has_tracked_heap;
};

struct dataspace *dataspace_create(struct run_writer *writer, struct catalog *catalog,
                                   struct preload *preload)
{
    struct dataspace *data = new_object(struct dataspace);
    data->writer = writer;
    data->preload = preload;
    data->search = (struct search){ catalog, .is_live = preload };
    placement_init(&data->placement);
    return data;
}

static struct process_memory *memory_of(struct dataspace *data, pid_t pid)
{
    struct process_memory **memory = process_memory_map_get(&data->processes, pid, NULL);
    if (!*memory)
        *memory = process_memory_create(pid, data->writer);
    return *memory;
}

static void count_if_untracked(struct dataspace *data, const struct process_memory *memory)
{
    data->has_tracked_heap |= memory->is_heap_tracked;
    if (!memory->is_heap_tracked && memory->files.count)
        *program_samples_map_get(&data->untracked, memory->files.items[0].origin, NULL) +=
            memory->samples;
}

// Ends what is known of a process. Its news from after `time` is kept for its next program.
static void retire(struct dataspace *data, pid_t pid, uint64_t time)
{
    struct process_memory *memory = memory_of(data, pid);
    process_memory_catch_up(memory, data->search.catalog, time);
    heap_write_uses(&memory->heap, data->writer);
    count_if_untracked(data, memory);
    process_memory_map_remove(&data->processes, pid);
    placement_forget(&data->placement, pid);
    for (size_t i = memory->next_news; i < memory->news.count; i++)
        vec_push(&memory_of(data, pid)->news, memory->news.items[i]);
    process_memory_destroy(memory);
}

// With no heap tracked at all, whoever reads the run can tell.
static void note_untracked(const struct dataspace *data)
{
    vec_foreach (entry, &data->untracked) {
        if (data->has_tracked_heap && entry->value >= NOTABLE_SAMPLES &&
            100 * entry->value >= NOTABLE_PERCENT * data->samples)
            run_writer_note(data->writer,
                            "The heap's figures lack blocks of %s. To track them, give that "
                            "program to payoff directly; it must be linked dynamically.",
                            path_base(entry->key->path));
    }
}

void dataspace_conclude(struct dataspace *data)
{
    while (data->processes.count)
        retire(data, vec_last(&data->processes)->key, UINT64_MAX);
    note_untracked(data);
    if (data->preload && (preload_dropped(data->preload, CHANNEL_ALLOCATION) ||
                          preload_dropped(data->preload, CHANNEL_RELEASE)))
        run_writer_note(data->writer, "payoff fell behind in tracking the heap, so some blocks are "
                                      "missing or outlive their release.");
}

void dataspace_destroy(struct dataspace *data)
{
    vec_foreach (entry, &data->processes)
        process_memory_destroy(entry->value);
    process_memory_map_deinit(&data->processes);
    program_samples_map_deinit(&data->untracked);
    site_type_map_deinit(&data->search.site_types);
    placement_deinit(&data->placement);
    free(data);
}

void dataspace_hear(struct dataspace *data, const struct channel_record *record)
{
    if (record->kind >= CHANNEL_KIND_COUNT)
        return;
    struct process_memory *memory = memory_of(data, record->pid);
    vec_push(&memory->news, *record);
    if (memory->news.count - memory->next_news > MOST_NEWS)
        process_memory_catch_up(memory, data->search.catalog,
                                memory->news.items[memory->next_news].time);
}

void dataspace_note_file(struct dataspace *data, const struct file_event *event)
{
    struct process_memory *memory = memory_of(data, event->pid);
    if (event->origin)
        process_memory_load(memory, event->origin, event->bias);
    else
        retire(data, event->pid, process_memory_next_program(memory) - 1);
}

void dataspace_note_task(struct dataspace *data, const struct task_event *event)
{
    bool is_fork =
        event->change == TASK_BEGAN && event->pid != event->parent_pid && event->pid == event->tid;
    struct process_memory **found =
        process_memory_map_find(&data->processes, is_fork ? event->parent_pid : event->pid);
    struct process_memory *memory = found ? *found : NULL;
    if (memory && is_fork) {
        process_memory_catch_up(memory, data->search.catalog, event->time);
        process_memory_inherit(memory_of(data, event->pid), memory);
    } else if (memory && event->change == TASK_ENDED) {
        process_memory_forget_stack(memory, event->tid);
    }
}

// The address is lost, but a register may still show which object it was in.
static struct catalog_spot locate_lost(struct dataspace *data, struct process_memory *memory,
                                       struct touch touch)
{
    struct catalog_spot spot = catalog_static_spot(data->search.catalog, touch.access);
    if (spot.object || touch.access->object_register == X86_GPR_COUNT || !touch.sample->has_regs)
        return spot;
    touch.address = touch.sample->regs.gpr[touch.access->object_register];
    spot.object = locate_touch(&data->search, memory, &touch).object;
    spot.is_estimate = spot.object;
    return spot;
}

uint32_t dataspace_datum(struct dataspace *data, const struct raw_sample *sample,
                         struct code_point culprit, struct run_sample *row)
{
    struct catalog *catalog = data->search.catalog;
    struct process_memory *memory = memory_of(data, sample->pid);
    process_memory_note_stack(memory, sample);
    memory->samples++;
    data->samples++;
    // A sample with no stack can come before the sampler has said which files the process has.
    if (culprit.origin && culprit.origin->image)
        process_memory_catch_up(memory, catalog, sample->time);
    struct catalog_access access = { 0 };
    if (culprit.origin)
        access = catalog_access_at(catalog, culprit.origin, culprit.address);
    struct touch touch = { sample, culprit, &access, (uint64_t)row->addr };
    if (row->addr == RUN_UNKNOWN)
        return access.width ? catalog_datum(catalog, &access, locate_lost(data, memory, touch)) : 0;
    if (data->search.is_live)
        placement_amend(&data->placement, sample->pid, row);
    return catalog_datum(catalog, touch.access, locate_touch(&data->search, memory, &touch));
}
