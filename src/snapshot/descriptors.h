// The original's open files, as far as a trial needs them to read on where it left off.
//
// payoff holds none of them open, since that would keep a deleted file's space, or leave a file on
// NFS that cannot be removed. It saves a part of each instead, in case it is gone or changed by
// the time of the trials.
#pragma once

#include <sys/stat.h>

#include "binary/ranges.h"

struct frozen_descriptor {
    int number;
    int flags;  // of open()
    char *path; // NULL unless the original could read it, and a trial may
    struct stat status;
    uint64_t offset;
    int contents;               // a file in memory that is payoff's, or -1
    struct address_range saved; // the offsets that `contents` has
};

VEC_TYPE(descriptor_vec, struct frozen_descriptor);

void descriptors_deinit(struct descriptor_vec *descriptors);
void descriptors_list(pid_t pid, struct descriptor_vec *descriptors);

// Saves what it can by the deadline, of those whose access mode is O_RDONLY, or O_RDWR.
void descriptors_save(pid_t pid, int access_mode, uint64_t deadline,
                      struct descriptor_vec *descriptors);

// Appends the first `most` of a process's descriptors.
void descriptor_numbers(pid_t pid, size_t most, struct u32_vec *numbers);

// The path of a descriptor's file, if opening and reading that takes nothing from anyone and starts
// nothing; or NULL. The caller frees it. `status` is filled in either way.
char *descriptor_harmless_path(pid_t pid, long number, struct stat *status);

// Opens the file of another process's descriptor afresh. Gives -1 on failure.
int descriptor_open(pid_t pid, long number, int flags);

// Copies a range to the same offsets, and gives the offset at which that ended.
uint64_t descriptor_copy(int from, int to, struct address_range range, uint64_t deadline);

bool file_is_unchanged(const struct stat *then, const struct stat *now);
