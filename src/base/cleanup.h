// Release by scope. Initialise a guarded variable where it is declared, and never jump past it.
//
//     AUTO_FREE char *path = xasprintf(...);
//     AUTO(arena_deinit) struct arena arena = { 0 };
//     AUTO_PTR(image_destroy) struct image *image = NULL;
//     *result = take(&image);
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Calls deinit(&variable) at the end of the scope.
#define AUTO(deinit) __attribute__((cleanup(deinit), unused))

// Calls destroy(pointer) at the end of the scope, unless it is NULL. Needs DEFINE_AUTO_PTR.
#define AUTO_PTR(destroy) AUTO(destroy##_release)
#define DEFINE_AUTO_PTR(type, destroy)                                          \
    __attribute__((unused)) static inline void destroy##_release(type **object) \
    {                                                                           \
        if (*object)                                                            \
            destroy(*object);                                                   \
    }

#define AUTO_FREE AUTO(memory_release)
#define AUTO_FD AUTO(fd_release)
#define AUTO_FILE AUTO_PTR(fclose)

// Hands ownership over: gives the pointer and leaves NULL in the variable.
#define take(variable)                                \
    ({                                                \
        __typeof__(*(variable)) taken_ = *(variable); \
        *(variable) = NULL;                           \
        taken_;                                       \
    })

static inline void memory_release(const void *variable)
{
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

static inline void fd_release(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

DEFINE_AUTO_PTR(FILE, fclose)
