// What payoff was started with, kept so that the program starts with exactly the same: the signal
// mask and dispositions, the limit on open files, the environment, and descriptors.
#pragma once

#include <sys/stat.h>

#include "base/vec.h"

struct inherited_file {
    int fd;
    mode_t mode;
    dev_t device;
    ino_t inode;
};

VEC_TYPE(inherited_files, struct inherited_file);

// main() calls this before anything else; further calls do nothing. It plugs closed standard
// streams, so that none of payoff's own files takes their place, and raises payoff's own limit on
// open files. Every descriptor that payoff opens must be close-on-exec.
void inheritance_save(void);

// The descriptors that were open at the start.
const struct inherited_files *inheritance_files(void);

// Puts it all back, in a child that is about to exec.
void inheritance_restore(void);
