#include "runtime/preload/operator_new.h"

#include <stdint.h>
#include <string.h>

#include "runtime/preload/allocator.h"
#include "runtime/preload/redirect.h"

// Each form has at most two parameters after the size or the block, all passed in registers.
// clang-format off
#define NEW_FORMS(X, prefix)    \
    X(prefix##m)                \
    X(prefix##mRKSt9nothrow_t)  \
    X(prefix##mSt11align_val_t) \
    X(prefix##mSt11align_val_tRKSt9nothrow_t)
#define DELETE_FORMS(X, prefix)   \
    X(prefix##Pv)                 \
    X(prefix##Pvm)                \
    X(prefix##PvRKSt9nothrow_t)   \
    X(prefix##PvSt11align_val_t)  \
    X(prefix##PvmSt11align_val_t) \
    X(prefix##PvSt11align_val_tRKSt9nothrow_t)
#define EACH_NEW(X) NEW_FORMS(X, nw) NEW_FORMS(X, na)
#define EACH_DELETE(X) DELETE_FORMS(X, dl) DELETE_FORMS(X, da)

// The loader binds these names before they are redirected, and leaves NULL for any that is absent.
#define DECLARE_REAL(form) \
    __attribute__((weak)) void *real_##form(uintptr_t, uintptr_t, uintptr_t) __asm__("_Z" #form);

#define DEFINE_NEW(form)                                                      \
    static void *track_##form(size_t size, uintptr_t second, uintptr_t third) \
    {                                                                         \
        uint64_t mark = allocator_mark();                                     \
        return allocator_adopt(real_##form(size, second, third), size, mark); \
    }

#define DEFINE_DELETE(form)                                                  \
    static void track_##form(void *block, uintptr_t second, uintptr_t third) \
    {                                                                        \
        allocator_forget(block);                                             \
        real_##form((uintptr_t)block, second, third);                        \
    }

#define REDIRECTION(form) { "_Z" #form, (void *)real_##form, (void *)track_##form },

EACH_NEW(DECLARE_REAL)
EACH_DELETE(DECLARE_REAL)
EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
// clang-format on

// The executable calls its own directly, so those cannot be redirected.
static bool is_allocators(const void *function)
{
    const char *file = function ? redirect_file_of(function) : NULL;
    return file && file[0] && !strstr(file, "/libstdc++") && !strstr(file, "/libc++");
}

void operator_new_track(void)
{
    struct redirection redirections[] = { EACH_NEW(REDIRECTION) EACH_DELETE(REDIRECTION) };
    size_t count = 0;
    for (size_t i = 0; i < sizeof redirections / sizeof *redirections; i++) {
        if (is_allocators(redirections[i].real))
            redirections[count++] = redirections[i];
    }
    if (count)
        redirect_calls(redirections, count);
}
