// Decides whether a program that is about to be executed gets the library too, and makes its
// environment. This may run in the child of a vfork(), so it allocates nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/preload/channel.h"

#define INHERIT_PATH_SIZE 512

struct inheritance {
    char path[INHERIT_PATH_SIZE];         // the file to execute
    char variable[2 * CHANNEL_PATH_SIZE]; // its LD_PRELOAD
    size_t environment_size;              // in pointers, with the library's own and the last
};

// Until this is called, no program inherits the library. For start-up.
void inherit_enable(struct channel *shared);

// False if the program is to be executed just as the caller asked. `file` is looked for along PATH
// if `searches`, as execvp() does. Keeps errno.
bool inherit_prepare(struct inheritance *inheritance, const char *file, bool searches,
                     char *const *arguments, char *const *environment);

// Fills `extended`, which has `environment_size` pointers.
void inherit_environment(struct inheritance *inheritance, char *const *environment,
                         char **extended);
