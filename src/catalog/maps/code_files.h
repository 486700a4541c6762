// The files behind the sampled processes' executable mappings. Each is opened once, however many
// processes map it, and only if it is still the very file that was mapped: a binary rebuilt at the
// same path is another file. For one thread's use.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "catalog/maps/origin.h"

struct code_files;

// A range of executable memory, as the kernel describes it.
struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; // of `start` in the file
    dev_t device;
    ino_t inode;   // 0 if no file is behind it
    uint64_t time; // when it was mapped, or 0 if unknown
    const char *path;
    const char *build_id; // in hexadecimal, if a recording gives it
};

// Finds the files of a recording that was made earlier, when no process is left to ask.
struct code_archive {
    // The error completes the sentence "The code in PATH has no names: ".
    struct error *(*open)(void *context, const struct code_mapping *mapping, struct image **image);
    void *context;
};

struct code_file {
    struct code_origin origin;
    struct image *image; // the sampler's own handle, or NULL
    struct cfi *cfi;     // NULL if there is no image, or it is not for x86-64
};

// Borrows `archive`, which is NULL for live processes.
struct code_files *code_files_create(const struct code_archive *archive);
void code_files_destroy(struct code_files *files);

// What process `pid` has in `mapping`. Never NULL, and alive until code_files_destroy.
const struct code_file *code_files_find(struct code_files *files, pid_t pid,
                                        const struct code_mapping *mapping);
