// The way into the models from translated code. It alone knows of the program's vector registers.
//
// Everything else is compiled to use general registers only, so the plain drain saves nothing.
#include "runtime/models/drain.h"

// Up to the end of AVX-512's state in the standard format, which is the larger.
#define XSAVE_AREA_SIZE 2688
#define XSAVE_HEADER_OFFSET 512
#define XSAVE_HEADER_SIZE 64

struct xsave_area {
    _Alignas(64) uint64_t words[XSAVE_AREA_SIZE / sizeof(uint64_t)];
};

// Moving the registers by hand would leave their upper halves marked as in use, which slows the
// program's SSE code.
static void save_vectors(const struct thread_state *thread, struct xsave_area *area)
{
    for (size_t i = 0; i < XSAVE_HEADER_SIZE / sizeof(uint64_t); i++)
        area->words[XSAVE_HEADER_OFFSET / sizeof(uint64_t) + i] = 0;
    if (thread->has_xsavec)
        __asm__ volatile("xsavec %0" : "+m"(*area) : "a"(thread->saved_features), "d"(0));
    else
        __asm__ volatile("xsave %0" : "+m"(*area) : "a"(thread->saved_features), "d"(0));
}

static void restore_vectors(const struct thread_state *thread, const struct xsave_area *area)
{
    __asm__ volatile("xrstor %0" : : "m"(*area), "a"(thread->saved_features), "d"(0));
}

void drain_entry(struct thread_state *thread, uint32_t chunk, uint32_t count);

__attribute__((section(".text.entry"), force_align_arg_pointer)) void
drain_entry(struct thread_state *thread, uint32_t chunk, uint32_t count)
{
    struct xsave_area area;
    if (thread->saved_features)
        save_vectors(thread, &area);
    drain_trace(thread, (struct shared_state *)thread->shared_address, chunk, count);
    if (thread->saved_features)
        restore_vectors(thread, &area);
}
