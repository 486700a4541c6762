// The code that each sampled process has mapped: turns a live address into a file and an address
// in that file. A sampler either reports each change, or has /proc/PID/maps read now and then.
// For one thread's use. Origins that are given out live until spaces_destroy.
#pragma once

#include "catalog/maps/code_files.h"

struct generated_code;
struct spaces;        // of all processes
struct address_space; // of one; valid until spaces_remove

struct code_place {
    const struct code_origin *origin;
    uint64_t address;    // as the origin's kind defines it
    struct image *image; // the sampler's own handle on the file, or NULL
    struct cfi *cfi;     // NULL if the file has no image or is not for x86-64
};

// A process has loaded an ELF file, whose addresses are then `bias` higher. With no origin, its
// memory has gone: it has ended, or runs another program.
struct file_event {
    pid_t pid;
    const struct code_origin *origin;
    uint64_t bias;
};

struct spaces_listener {
    void (*file)(void *context, const struct file_event *event);
    void (*note)(void *context, const char *text); // a warning for the user
    void *context;
};

struct spaces *spaces_create(void);

// For processes that are gone: /proc is never read, since others may have their ids by now.
// Borrows `archive`.
struct spaces *spaces_create_recorded(const struct code_archive *archive);
void spaces_destroy(struct spaces *spaces);

// From now on no process's memory is read, as befits watching other people's.
void spaces_forbid_reading(struct spaces *spaces);

// Reports each ELF file that a process loads from now on, and the end of each space.
void spaces_report_to(struct spaces *spaces, struct spaces_listener listener);

// Passes a warning to the listener, if there is one.
void space_note(const struct address_space *space, const char *text);

// The space of a process, which starts empty.
struct address_space *spaces_get(struct spaces *spaces, pid_t pid);

// Gives `child` a copy of its parent's mappings.
void spaces_fork(struct spaces *spaces, pid_t parent, pid_t child);

// Forgets a process that has ended, or that now runs another program.
void spaces_remove(struct spaces *spaces, pid_t pid);

// Adds a mapping in place of whatever it overlaps. Opens the file at once, while it is there.
void space_map(struct address_space *space, const struct code_mapping *mapping);

// Takes the mappings from /proc, unless that was last done less than `max_age` nanoseconds ago.
// They stay as they are if the process has gone. A sampler that is not told of new mappings must
// call this regularly: nothing else shows that one library has taken another's place.
void space_refresh(struct address_space *space, uint64_t max_age);

// Whether a refresh has ever found that a file's code was gone.
bool space_has_lost_code(const struct address_space *space);

// Says that reports of mappings were lost, so each space is refreshed when it is next used.
void spaces_distrust(struct spaces *spaces);

// NULL if the process's memory may not be read.
struct generated_code *space_generated_code(struct address_space *space);

// Where the code at `address` came from. An unknown address is looked for in /proc, though not
// so often that it costs much; failing that, its origin is CODE_UNMAPPED.
struct code_place space_locate(struct address_space *space, uint64_t address);
