#include "target/sigframe.h"

#include <cpuid.h>
#include <elf.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/text.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/tracee.h"

#define SYSCALL_AND_RETURN "\x0f\x05\xc3"
#define SIGRETURN_BY_RAX "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
#define SIGRETURN_BY_EAX "\xb8\x0f\0\0\0\x0f\x05"
#define SEARCH_STEP (64 * KIB)
#define LONGEST_SEARCH (64 * MIB)

#define LARGEST_XSTATE (16 * KIB)
#define XSAVE_ALIGNMENT 64
#define XSAVE_LEAF 0xd
#define XSAVE_SOFTWARE_OFFSET 464 // where ptrace puts XCR0, and a frame its description
#define XSAVE_HEADER_OFFSET 512
#define XSAVE_LEAST_SIZE 576
#define XFEATURE_TILE_DATA (UINT64_C(1) << 18)

#define UC_XSTATE_AND_STRICT_SS 7
#define LARGEST_GUARD MIB

// The kernel's rt_sigframe, as far as rt_sigreturn reads it, and room for the rest.
struct frame {
    uint64_t return_address;
    uint64_t flags;
    uint64_t link;
    stack_t alternate_stack;
    mcontext_t context;
    uint64_t signal_mask;
    siginfo_t info;
};

struct layout {
    struct frame reap;
    struct frame restore;
    struct frame exit;
    uint64_t answer;
    _Alignas(XSAVE_ALIGNMENT) uint8_t xstate[LARGEST_XSTATE + sizeof(uint64_t)];
};

static void search(const char *code, size_t size, uint64_t address, const char *wanted,
                   size_t wanted_size, uint64_t *result)
{
    const char *found = *result ? NULL : memmem(code, size, wanted, wanted_size);
    if (found)
        *result = address + (uint64_t)(found - code);
}

static bool search_mapping(pid_t pid, const struct mapping *mapping, struct gadgets *gadgets)
{
    AUTO_FREE char *code = xmalloc(SEARCH_STEP);
    uint64_t end = MIN(mapping->end, mapping->start + LONGEST_SEARCH);
    for (uint64_t at = mapping->start; at < end; at += SEARCH_STEP - sizeof SIGRETURN_BY_RAX) {
        size_t size = memory_read(pid, at, code, MIN(SEARCH_STEP, end - at));
#define SEARCH(bytes, field) search(code, size, at, bytes, sizeof(bytes) - 1, &gadgets->field)
        SEARCH(SYSCALL_AND_RETURN, syscall_and_return);
        SEARCH(SIGRETURN_BY_RAX, sigreturn);
        SEARCH(SIGRETURN_BY_EAX, sigreturn);
#undef SEARCH
        if (gadgets->syscall_and_return && gadgets->sigreturn)
            return true;
    }
    return false;
}

// From the top, where the loader is: it is small, has both, and is never unloaded.
struct error *gadgets_find(pid_t pid, struct gadgets *gadgets)
{
    *gadgets = (struct gadgets){ 0 };
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    procfs_maps(pid, &maps);
    for (size_t i = maps.count; i--;) {
        const struct mapping *mapping = &maps.items[i];
        if (mapping->is_executable && !mapping->is_writable && mapping->inode &&
            search_mapping(pid, mapping, gadgets))
            return NULL;
    }
    return error_new("it has no code to return from a signal, by which it would recover if payoff "
                     "were killed");
}

// An exec may have come since they were found.
static bool are_in_place(pid_t tid, const struct gadgets *gadgets)
{
    char code[sizeof SIGRETURN_BY_RAX] = "";
    memory_read(tid, gadgets->syscall_and_return, code, sizeof code);
    if (memcmp(code, SYSCALL_AND_RETURN, sizeof SYSCALL_AND_RETURN - 1) != 0)
        return false;
    memory_read(tid, gadgets->sigreturn, code, sizeof code);
    return memcmp(code, SIGRETURN_BY_RAX, sizeof SIGRETURN_BY_RAX - 1) == 0 ||
           memcmp(code, SIGRETURN_BY_EAX, sizeof SIGRETURN_BY_EAX - 1) == 0;
}

static uint32_t xstate_size(uint64_t features)
{
    uint32_t end = XSAVE_LEAST_SIZE;
    for (unsigned feature = 2; feature < 64; feature++) {
        unsigned size = 0, offset = 0, unused;
        if (features >> feature & 1)
            __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused);
        end = MAX(end, offset + size);
    }
    return end;
}

// Gives its size in a frame, or 0. The kernel ignores one that is larger than the thread's own,
// which has room for AMX tiles only once they are used.
static size_t save_xstate(pid_t tid, uint8_t *xstate)
{
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &(struct iovec){ xstate, LARGEST_XSTATE }) < 0)
        return 0;
    uint64_t features, in_use;
    memcpy(&features, xstate + XSAVE_SOFTWARE_OFFSET, sizeof features);
    memcpy(&in_use, xstate + XSAVE_HEADER_OFFSET, sizeof in_use);
    features &= in_use | ~XFEATURE_TILE_DATA;
    uint32_t size = xstate_size(features);
    struct _fpx_sw_bytes description = { .magic1 = FP_XSTATE_MAGIC1,
                                         .extended_size = size + FP_XSTATE_MAGIC2_SIZE,
                                         .xstate_bv = features,
                                         .xstate_size = size };
    memcpy(xstate + XSAVE_SOFTWARE_OFFSET, &description, sizeof description);
    memcpy(xstate + size, &(uint32_t){ FP_XSTATE_MAGIC2 }, FP_XSTATE_MAGIC2_SIZE);
    return description.extended_size;
}

static struct frame make_frame(const struct gadgets *gadgets, const struct user_regs_struct *regs,
                               uint64_t signal_mask, uint64_t xstate)
{
    // The flags are invalid, so the kernel leaves the alternate stack as it is.
    struct frame frame = { .return_address = gadgets->sigreturn,
                           .flags = UC_XSTATE_AND_STRICT_SS,
                           .alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
                           .context.fpregs = (fpregset_t)xstate,
                           .signal_mask = signal_mask };
    const uint64_t values[] = { regs->r8,
                                regs->r9,
                                regs->r10,
                                regs->r11,
                                regs->r12,
                                regs->r13,
                                regs->r14,
                                regs->r15,
                                regs->rdi,
                                regs->rsi,
                                regs->rbp,
                                regs->rbx,
                                regs->rdx,
                                regs->rax,
                                regs->rcx,
                                regs->rsp,
                                regs->rip,
                                regs->eflags,
                                regs->cs | regs->ss << 48 };
    memcpy(frame.context.gregs, values, sizeof values);
    return frame;
}

static bool is_thread_stack(const struct mapping *guard, const struct mapping *mapping,
                            const struct user_regs_struct *regs)
{
    return guard->end == mapping->start && !guard->is_readable &&
           guard->end - guard->start <= LARGEST_GUARD && regs->rsp < regs->fs_base &&
           regs->fs_base < mapping->end;
}

static bool is_untouched(pid_t tid, uint64_t address, size_t size)
{
    AUTO_FREE char *bytes = xmalloc(size);
    return memory_read(tid, address, bytes, size) == size && !bytes[0] &&
           memcmp(bytes, bytes + 1, size - 1) == 0;
}

// Below a coroutine's stack there is other data, so only a stack from the kernel or the C library
// is used: the far end of the first thread's, or just below another thread's red zone. Or 0.
static uint64_t find_room(pid_t tid, const struct user_regs_struct *regs, size_t size)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    procfs_maps(tid, &maps);
    uint64_t below = (regs->rsp - RED_ZONE_SIZE - size) & -(uint64_t)XSAVE_ALIGNMENT;
    uint64_t spare = 0;
    vec_foreach (mapping, &maps) {
        bool is_in_use = mapping->start <= regs->rsp && regs->rsp < mapping->end;
        if (text_equal(mapping->path, "[stack]")) {
            if (is_in_use)
                return MIN(below, mapping->start); // the write makes it grow
            spare = mapping->start;
        } else if (is_in_use && mapping > maps.items && below >= mapping->start &&
                   is_thread_stack(mapping - 1, mapping, regs)) {
            return below;
        }
    }
    return spare && is_untouched(tid, spare, size) ? spare : 0;
}

static void fill_frames(struct layout *layout, const struct gadgets *gadgets,
                        const struct user_regs_struct *regs, uint64_t signal_mask, uint64_t start)
{
    uint64_t xstate = start + offsetof(struct layout, xstate);
    layout->restore = make_frame(gadgets, regs, signal_mask, xstate);
    struct user_regs_struct call = { .rip = gadgets->syscall_and_return,
                                     .rsp = start + offsetof(struct layout, restore),
                                     .cs = regs->cs,
                                     .ss = regs->ss,
                                     .rax = SYS_exit };
    layout->exit = make_frame(gadgets, &call, UINT64_MAX, xstate);
    call.rax = SYS_wait4;
    call.rdi = NO_CHILD_ID;
    call.rdx = __WCLONE;
    layout->reap = make_frame(gadgets, &call, UINT64_MAX, xstate);
}

bool sigframes_push(pid_t tid, const struct gadgets *gadgets, const struct user_regs_struct *regs,
                    uint64_t signal_mask, struct sigframes *frames)
{
    struct layout layout = { 0 };
    size_t xstate_size = save_xstate(tid, layout.xstate);
    size_t size = offsetof(struct layout, xstate) + roundup(xstate_size, sizeof(uint64_t));
    uint64_t start = find_room(tid, regs, size);
    if (!xstate_size || !start || !are_in_place(tid, gadgets))
        return false;
    fill_frames(&layout, gadgets, regs, signal_mask, start);
    *frames = (struct sigframes){
        .stack = start + offsetof(struct layout, reap),
        .child_stack = start + offsetof(struct layout, exit),
        .child_id = start + offsetof(struct layout, reap.context.gregs[REG_RDI]),
        .answer = start + offsetof(struct layout, answer),
        .start = start,
    };
    vec_resize(&frames->former, size);
    memory_read(tid, start, frames->former.items, size);
    if (tracee_write(tid, start, &layout, size))
        return true;
    sigframes_pop(tid, frames);
    return false;
}

void sigframes_pop(pid_t tid, struct sigframes *frames)
{
    tracee_write(tid, frames->start, frames->former.items, frames->former.count);
    vec_deinit(&frames->former);
}
