// Allocation that never returns NULL: running out of memory ends payoff with a message.
// So a size that comes from a file or another process must be checked before it gets here.
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/macros.h"

// The exit status that tells payoff's own failure from the profiled program's.
#define EXIT_PAYOFF_FAILED 125

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
void *xmemdup(const void *bytes, size_t size);
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
char *xvasprintf(const char *format, va_list arguments);

// Zeroed objects, released with free().
#define new_object(type) ((type *)xcalloc(1, sizeof(type)))
#define new_array(type, count) ((type *)xcalloc(count, sizeof(type)))

// The text that a variadic function's `format` and further arguments make. The caller frees it.
#define FORMATTED(format)                             \
    ({                                                \
        va_list arguments_;                           \
        va_start(arguments_, format);                 \
        char *made_ = xvasprintf(format, arguments_); \
        va_end(arguments_);                           \
        made_;                                        \
    })
