#include "base/error.h"

#include <errno.h>

#include "base/alloc.h"

static struct error *error_create(char *message)
{
    struct error *error = new_object(struct error);
    error->message = message;
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

struct error *error_new(const char *format, ...)
{
    return error_create(FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
    struct error *error = error_create(FORMATTED(format));
    error->is_usage = true;
    return error;
}

struct error *error_errno(const char *format, ...)
{
    int errnum = errno;
    AUTO_FREE char *attempt = FORMATTED(format);
    struct error *error = error_create(xasprintf("%s: %s", attempt, strerror(errnum)));
    error->errnum = errnum;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = xasprintf("%s: %s", context, cause);
    return error;
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *remedy = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = xasprintf("%s. %s", cause, remedy);
    return error;
}

bool succeeded(struct error *error)
{
    bool is_success = !error;
    error_destroy(error);
    return is_success;
}
