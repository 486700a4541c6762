// Errors are returned, and NULL means success. Each layer adds what it was attempting, and only
// commands print. A message names the cause and, where there is one, the remedy.
// Whoever receives an error owns it: return it, wrap it or destroy it.
#pragma once

#include "base/cleanup.h"
#include "base/macros.h"

struct error {
    char *message;
    int errnum;    // the errno value behind it, or 0
    bool is_usage; // the user asked for something that makes no sense
};

MUST_CHECK struct error *error_new(const char *format, ...) PRINTF_LIKE(1);
MUST_CHECK struct error *error_usage(const char *format, ...) PRINTF_LIKE(1);

// "MESSAGE: what errno says".
MUST_CHECK struct error *error_errno(const char *format, ...) PRINTF_LIKE(1);

// Makes `error` read "CONTEXT: MESSAGE", and returns it. NULL stays NULL.
MUST_CHECK struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// Makes `error` read "MESSAGE. REMEDY", and returns it. NULL stays NULL.
MUST_CHECK struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);

void error_destroy(struct error *error);
DEFINE_AUTO_PTR(struct error, error_destroy)

// For callers that need only know whether a step worked. Destroys the error.
bool succeeded(struct error *error);

// Returns from the calling function if `call` gives an error.
#define TRY(call)                       \
    do {                                \
        struct error *failed_ = (call); \
        if (failed_)                    \
            return failed_;             \
    } while (0)
