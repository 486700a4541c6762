// Stands in for the MPI calls that send, to count their messages. It needs no MPI header: every
// parameter is an integer, a pointer or a handle, so each is passed on as a word, and a handle
// means what it does to whichever library is there. A call leaves no frame on the stack.
#include <dlfcn.h>
#include <errno.h>

#include "runtime/preload/preload.h"

// Before glibc 2.34 they are in libdl, which every MPI library loads, but a rank need not have.
#pragma weak dladdr
#pragma weak dlopen
#pragma weak dlsym

typedef uintptr_t word;

// Python loads MPI where only the module that asked for it can see it.
static void *find_real(const char *name, const void *caller)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, name);
    Dl_info module;
    if (!function && dladdr(caller, &module)) {
        void *handle = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        function = handle ? dlsym(handle, name) : NULL;
    }
    errno = saved_errno;
    return function;
}

static unsigned size_class(uint64_t bytes)
{
    unsigned class = bytes > 1 ? 64 - (unsigned)__builtin_clzll(bytes - 1) : 0;
    return class < MESSAGE_SIZE_CLASSES ? class : MESSAGE_SIZE_CLASSES - 1;
}

__attribute__((noinline)) static void count_message(enum message_call call, int count, word type,
                                                    const void *caller)
{
    static int (*type_size)(word type, int *size);
    struct message_tallies *tallies = preload_message_tallies();
    if (!type_size)
        type_size = find_real("PMPI_Type_size", caller);
    int size = 0;
    if (!tallies || !type_size || count < 0 || (count && type_size(type, &size) != 0) || size < 0)
        return;
    uint64_t bytes = (uint64_t)count * (uint64_t)size;
    struct message_tally *tally = &tallies->of[call][size_class(bytes)];
    tally->count++;
    tally->bytes += bytes;
}

// The parameters with `word` for T, and the arguments with nothing.
#define LIST_5(T) T a, T b, T c, T d, T e
#define LIST_6(T) LIST_5(T), T f
#define LIST_7(T) LIST_6(T), T g
#define LIST_12(T) LIST_7(T), T h, T i, T j, T k, T l

#define STAND_IN(symbol, call, list, count, type)                             \
    EXPORTED int symbol(list(word))                                           \
    {                                                                         \
        static int (*real)(list(word));                                       \
        if (!real)                                                            \
            real = find_real(#symbol, __builtin_return_address(0));           \
        count_message(call, (int)(count), type, __builtin_return_address(0)); \
        return real(list());                                                  \
    }

// Fortran's bindings call the second name.
#define STAND_INS(name, arity, count, type)                         \
    STAND_IN(MPI_##name, MESSAGE_##name, LIST_##arity, count, type) \
    STAND_IN(PMPI_##name, MESSAGE_##name, LIST_##arity, count, type)

MESSAGE_CALLS(STAND_INS)
