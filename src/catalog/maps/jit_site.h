// Where one process's generated code is described: its perf-PID.map and its jitdump file.
//
// The sampler makes a site while the process lives, since its root and its inner id can be seen
// only then. The recorder reads the files through it, also after the process has ended.
#pragma once

#include <sys/stat.h>

#include "catalog/maps/code_files.h"

struct jit_site {
    struct code_origin origin; // of all the process's generated code
    pid_t pid;
    pid_t inner_pid; // the one that the process knows itself by
    uid_t owner;
    struct timespec birth; // by the calendar; a file that is older is some earlier process's

    // The sampler sets these, and the recorder closes the descriptors. Each is -1 if there is none.
    _Atomic int tmp_fd; // the process's own /tmp
    _Atomic int dump_fd;
    _Atomic bool has_ended;
};

// The sampler's side.

struct jit_site *jit_site_create(pid_t pid);
void jit_site_destroy(struct jit_site *site);

// A runtime announces its jitdump file by mapping it.
bool jit_is_dump(const char *path);
void jit_site_add_dump(struct jit_site *site, const struct code_mapping *mapping);

// The recorder's side.

// Opens the map as it is now. Gives -1 if there is none.
int jit_site_open_map(const struct jit_site *site);

// Why a file cannot be believed to be the process's own, in words that follow a colon; or NULL.
const char *jit_site_distrusts(const struct jit_site *site, const struct stat *file);

void jit_site_close(struct jit_site *site);
