// A frozen copy of a process, taken while it was being recorded. It never runs: experiments run in
// forks of it, for which see trial.h. It is all anonymous memory, with no descriptor, mapped file
// or executable of the program's. It is no child of the program's, and dies with payoff.
//
// All calls come from the thread that took it.
#pragma once

#include <sys/stat.h>
#include <sys/user.h>

#include "base/vec.h"
#include "binary/ranges.h"
#include "snapshot/descriptors.h"
#include "target/inject.h"
#include "target/procfs.h"

#define SNAPSHOT_SCRATCH_SIZE (20 * KIB)

struct code_origin;
struct spaces;

// One of the original's threads, as it stood.
struct frozen_thread {
    pid_t tid;
    bool was_running;             // else it was waiting in a system call
    struct user_regs_struct regs; // a call that the stop broke is rewound, to be made again
    VEC(uint8_t) xstate;
};

VEC_TYPE(frozen_thread_vec, struct frozen_thread);

void frozen_threads_deinit(struct frozen_thread_vec *threads);

// A file that the original had mapped and the copy does not. Each trial maps it again.
struct frozen_file {
    struct mapping mapping;     // its path is in the snapshot's `maps`
    struct address_range saved; // the part that the copy has
    struct address_range dirty; // the part that differed from the file
    struct stat status;
    int fd; // payoff's own, for code, which may be deleted by then; or -1
};

// Executable memory that came from an ELF file.
struct frozen_code {
    struct address_range live;
    uint64_t bias; // a live address less the same address in the file
    char *path;    // as the run's modules have it
    const struct code_origin *origin;
};

// Others read the fields, and only this folder writes them.
struct snapshot {
    pid_t origin;   // the process that was copied: run_process.pid
    uint64_t time;  // since the recording began
    uint64_t pause; // by which the copying delayed all that came after
    pid_t pid;      // of the copy
    uint64_t resident_bytes;
    struct frozen_thread_vec threads; // but for those blocked in a call other than futex
    struct descriptor_vec descriptors;
    char *folder; // the working one; NULL if it is not known
    VEC(struct frozen_file) files;
    VEC(struct frozen_code) codes;
    struct mapping_list maps;
    struct range_vec huge_ranges; // mappings in which the original had huge pages
    struct range_vec written;     // the original's own resident pages

    struct spaces *spaces; // has its files open
    struct injector copy;
    uint64_t scratch; // in the copy, for the arguments of payoff's calls
};

// In the order taken. A zeroed list is empty and ready to use.
struct snapshot_list {
    VEC_FIELDS(struct snapshot *);
};

// Ends the copy. Its trials must have been destroyed.
void snapshot_destroy(struct snapshot *snapshot);
DEFINE_AUTO_PTR(struct snapshot, snapshot_destroy)

void snapshot_list_deinit(struct snapshot_list *list);

// It may have been killed.
bool snapshot_is_alive(const struct snapshot *snapshot);

// Fills in `codes`, from a fork of the original. `spaces` keeps the files open.
void snapshot_find_code(struct snapshot *snapshot, pid_t fork, struct spaces *spaces);

// Where the code at `address` of a module's file is in the copy, or 0 if it is not mapped there.
uint64_t snapshot_live_address(const struct snapshot *snapshot, const char *module_path,
                               uint64_t address);
