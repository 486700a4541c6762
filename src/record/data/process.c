#include "record/data/process.h"

#include "base/clock.h"
#include "runtime/preload/heap.h"

#define REMEMBERED_FRAMES 32
#define ADDRESS_LIMIT (UINT64_C(1) << 56)

// Reading the maps holds up a process that is changing them.
#define FRESH_MAPS (100 * NS_PER_MS)
#define STALE_MAPS NS_PER_S

struct process_memory *process_memory_create(pid_t pid, struct run_writer *writer)
{
    struct process_memory *memory = new_object(struct process_memory);
    memory->pid = pid;
    memory->writer = writer;
    return memory;
}

void process_memory_destroy(struct process_memory *memory)
{
    vec_deinit(&memory->files);
    heap_deinit(&memory->heap);
    vec_deinit(&memory->news);
    id_map_deinit(&memory->sites);
    vec_foreach (entry, &memory->stacks)
        vec_deinit(&entry->value);
    thread_stack_map_deinit(&memory->stacks);
    mapping_list_deinit(&memory->mappings);
    free(memory);
}

void process_memory_inherit(struct process_memory *memory, const struct process_memory *parent)
{
    if (memory->files.count || memory->heap.blocks.count)
        return;
    vec_foreach (file, &parent->files)
        vec_push(&memory->files, *file);
    heap_inherit(&memory->heap, &parent->heap);
    memory->is_heap_tracked = parent->is_heap_tracked;
}

void process_memory_load(struct process_memory *memory, const struct code_origin *origin,
                         uint64_t bias)
{
    struct address_range extent = image_extent(origin->image);
    struct loaded_file loaded = { { extent.start + bias, extent.end + bias }, bias, origin };
    size_t kept = 0;
    vec_foreach (file, &memory->files) {
        if (file->range.end <= loaded.range.start || file->range.start >= loaded.range.end)
            memory->files.items[kept++] = *file;
    }
    memory->files.count = kept;
    vec_push(&memory->files, loaded);
    id_map_deinit(&memory->sites);
}

const struct loaded_file *process_memory_file(const struct process_memory *memory, uint64_t address)
{
    vec_foreach (file, &memory->files) {
        if (range_holds(file->range, address))
            return file;
    }
    return NULL;
}

static uint64_t hash_calls(const struct heap_allocation *allocation)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < MIN(allocation->depth, HEAP_STACK_DEPTH); i++)
        hash = ((hash ^ hash >> 29) + allocation->returns[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static uint32_t site_of(struct process_memory *memory, struct catalog *catalog,
                        const struct heap_allocation *allocation)
{
    size_t depth = MIN(allocation->depth, HEAP_STACK_DEPTH);
    uint32_t *site = id_map_get(&memory->sites, hash_calls(allocation), NULL);
    if (*site)
        return *site;
    struct code_point calls[HEAP_STACK_DEPTH] = { 0 };
    for (size_t i = 0; i < depth; i++) {
        const struct loaded_file *file = process_memory_file(memory, allocation->returns[i]);
        if (file)
            calls[i] = (struct code_point){ file->origin, allocation->returns[i] - 1 - file->bias };
    }
    *site = catalog_heap_site(catalog, calls, depth);
    return *site;
}

// The sampler can miss a brief program, and so never says that it has ended.
static void start_heap(struct process_memory *memory)
{
    heap_write_uses(&memory->heap, memory->writer);
    heap_deinit(&memory->heap);
    memory->heap = (struct heap){ 0 };
    memory->is_heap_tracked = true;
}

// A release begins as an allocation does.
static void apply(struct process_memory *memory, struct catalog *catalog,
                  const struct channel_record *record)
{
    struct heap_allocation block;
    memcpy(&block, record->body, sizeof block);
    if (record->kind == CHANNEL_NEW_HEAP) {
        start_heap(memory);
    } else if (record->kind == CHANNEL_RELEASE) {
        heap_remove(&memory->heap, block.address);
    } else if (block.size && (block.address | block.size | block.weight) < ADDRESS_LIMIT) {
        heap_add(&memory->heap, (struct heap_block){ { block.address, block.address + block.size },
                                                     block.weight,
                                                     hash_calls(&block),
                                                     .site = site_of(memory, catalog, &block) });
    }
}

void process_memory_catch_up(struct process_memory *memory, struct catalog *catalog, uint64_t time)
{
    while (memory->next_news < memory->news.count &&
           memory->news.items[memory->next_news].time <= time)
        apply(memory, catalog, &memory->news.items[memory->next_news++]);
    if (2 * memory->next_news > memory->news.count) {
        memory->news.count -= memory->next_news;
        memmove(memory->news.items, memory->news.items + memory->next_news,
                memory->news.count * sizeof *memory->news.items);
        memory->next_news = 0;
    }
}

static bool starts_known_program(const struct process_memory *memory,
                                 const struct channel_record *record)
{
    struct heap_start start;
    memcpy(&start, record->body, sizeof start);
    const struct loaded_file *file = process_memory_file(memory, start.entry);
    return file && image_entry(file->origin->image) + file->bias == start.entry;
}

uint64_t process_memory_next_program(const struct process_memory *memory)
{
    uint64_t time = UINT64_MAX;
    for (size_t i = memory->next_news; i < memory->news.count; i++) {
        const struct channel_record *record = &memory->news.items[i];
        if (record->kind == CHANNEL_NEW_HEAP)
            time = starts_known_program(memory, record) ? UINT64_MAX : MIN(time, record->time);
    }
    return time;
}

void process_memory_note_stack(struct process_memory *memory, const struct raw_sample *sample)
{
    if (!sample->depth)
        return;
    struct frame_vec *frames = thread_stack_map_get(&memory->stacks, sample->tid, NULL);
    frames->count = 0;
    for (size_t i = sample->depth - MIN(sample->depth, REMEMBERED_FRAMES); i < sample->depth; i++)
        vec_push(frames, sample->frames[i]);
}

void process_memory_forget_stack(struct process_memory *memory, pid_t tid)
{
    struct frame_vec *frames = thread_stack_map_find(&memory->stacks, tid);
    if (frames)
        vec_deinit(frames);
    thread_stack_map_remove(&memory->stacks, tid);
}

static const struct mapping *find_mapping(const struct process_memory *memory, uint64_t address)
{
    _Static_assert(offsetof(struct mapping, end) == offsetof(struct address_range, end), "a range");
    return ranges_find(&memory->mappings, address);
}

// Once the process has ended, the last maps that were read stand.
const struct mapping *process_memory_mapping(struct process_memory *memory, uint64_t address)
{
    uint64_t age = clock_now() - memory->mappings_time;
    if (age > (find_mapping(memory, address) ? STALE_MAPS : FRESH_MAPS)) {
        AUTO(mapping_list_deinit) struct mapping_list other = { 0 };
        memory->mappings_time = clock_now();
        if (procfs_maps(memory->pid, &other) && other.count) {
            struct mapping_list fresh = other;
            other = memory->mappings;
            memory->mappings = fresh;
        }
    }
    return find_mapping(memory, address);
}
