// What is known of the memory of each sampled process: its files, heap blocks, stacks and other
// mappings. For the recorder's thread.
#pragma once

#include "catalog/data.h"
#include "catalog/maps/unwind.h"
#include "record/data/heap.h"
#include "record/feed.h"
#include "record/preload/preload.h"
#include "target/procfs.h"

struct loaded_file {
    struct address_range range; // live
    uint64_t bias;
    const struct code_origin *origin;
};

MAP_TYPE(thread_stack_map, pid_t, struct frame_vec);

struct process_memory {
    pid_t pid;
    struct run_writer *writer;     // borrowed
    VEC(struct loaded_file) files; // the latest last
    struct heap heap;
    bool is_heap_tracked;
    uint64_t samples;
    VEC(struct channel_record) news; // of its heap, in order; those from `next_news` on are to come
    size_t next_news;
    struct id_map sites;            // by the hash of a stack
    struct thread_stack_map stacks; // each thread's outer frames when it was last seen
    struct mapping_list mappings;
    uint64_t mappings_time;
};

struct process_memory *process_memory_create(pid_t pid, struct run_writer *writer);
void process_memory_destroy(struct process_memory *memory);

void process_memory_inherit(struct process_memory *memory, const struct process_memory *parent);
void process_memory_load(struct process_memory *memory, const struct code_origin *origin,
                         uint64_t bias);

// The file that is loaded at `address`, or NULL.
const struct loaded_file *process_memory_file(const struct process_memory *memory,
                                              uint64_t address);

// Brings the heap up to `time`.
void process_memory_catch_up(struct process_memory *memory, struct catalog *catalog, uint64_t time);

// When the news begins to be of a later program than the one whose files are known; UINT64_MAX if
// it does not. The library's news can come before the sampler has seen the exec.
uint64_t process_memory_next_program(const struct process_memory *memory);

void process_memory_note_stack(struct process_memory *memory, const struct raw_sample *sample);
void process_memory_forget_stack(struct process_memory *memory, pid_t tid);

// The mapping that holds `address` in the live process, or NULL. Valid until the next call.
const struct mapping *process_memory_mapping(struct process_memory *memory, uint64_t address);
