#include "target/transfer.h"
#include "target/gvisor.h"

#include <limits.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "base/vec.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/restart.h"
#include "target/resume_stub.h"
#include "target/tracee.h"

#define MOST_IN_ONE_CALL ((size_t)0x7ffff000) // the kernel moves no more, interrupted or not
#define LAST_PTY_MAJOR (UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT - 1)

// The kinds of file on which an undisturbed call moves all that it was asked to.
enum file_kind {
    FILE_PIPE = 1 << 0,
    FILE_SOCKET = 1 << 1,
    FILE_TERMINAL = 1 << 2,
    FILE_GENERATOR = 1 << 3, // /dev/zero and its kin
    FILE_REGULAR = 1 << 4,
    FILE_SINK = FILE_PIPE | FILE_SOCKET | FILE_TERMINAL | FILE_GENERATOR,
};

// How a call's arguments describe the data.
enum shape {
    SHAPE_BUFFER,  // an address, then a size
    SHAPE_VECTOR,  // an array of iovec, then their number
    SHAPE_MESSAGE, // a msghdr
    SHAPE_SIZE,    // only a size: the kernel keeps the positions
};

struct call {
    unsigned number;
    enum shape shape;
    int data_argument;
    unsigned file_kinds; // for the first argument; 0 if that is no descriptor
    int flags_argument;  // of a receive, which needs MSG_WAITALL; otherwise 0
};

static const struct call calls[] = {
    { SYS_write, SHAPE_BUFFER, 1, FILE_SINK, 0 },
    { SYS_writev, SHAPE_VECTOR, 1, FILE_SINK, 0 },
    { SYS_pwritev2, SHAPE_VECTOR, 1, FILE_SINK, 0 },
    { SYS_sendto, SHAPE_BUFFER, 1, FILE_SOCKET, 0 },
    { SYS_sendmsg, SHAPE_MESSAGE, 1, FILE_SOCKET, 0 },
    { SYS_sendfile, SHAPE_SIZE, 3, FILE_SOCKET | FILE_REGULAR, 0 },
    { SYS_copy_file_range, SHAPE_SIZE, 4, FILE_REGULAR, 0 },
    { SYS_read, SHAPE_BUFFER, 1, FILE_GENERATOR, 0 },
    { SYS_pread64, SHAPE_BUFFER, 1, FILE_GENERATOR, 0 },
    { SYS_readv, SHAPE_VECTOR, 1, FILE_GENERATOR, 0 },
    { SYS_preadv, SHAPE_VECTOR, 1, FILE_GENERATOR, 0 },
    { SYS_preadv2, SHAPE_VECTOR, 1, FILE_GENERATOR, 0 },
    { SYS_recvfrom, SHAPE_BUFFER, 1, FILE_SOCKET, 3 },
    { SYS_recvmsg, SHAPE_MESSAGE, 1, FILE_SOCKET, 2 },
    { SYS_getrandom, SHAPE_BUFFER, 0, 0, 0 },
};

struct transfer {
    pid_t tid;
    const struct call *call;
    struct user_regs_struct regs; // as the original call left them, with the total so far in RAX
    VEC(struct iovec) parts;      // in the thread's memory
    uint64_t vector_address;      // where those are, if they are in an array
    struct iovec current;         // what the latest call was asked to move
    size_t next_part;
    uint64_t stub; // the address of the resume stub, or 0
    unsigned frames_made;
};

static unsigned long long *argument(struct user_regs_struct *regs, int index)
{
    unsigned long long *all[] = { &regs->rdi, &regs->rsi, &regs->rdx, &regs->r10, &regs->r8 };
    return all[index];
}

static const struct call *find_call(uint64_t number)
{
    array_foreach (call, calls) {
        if (call->number == number)
            return call;
    }
    return NULL;
}

static bool read_vector(struct transfer *transfer, uint64_t address, size_t count)
{
    if (count > IOV_MAX)
        return false;
    transfer->vector_address = address;
    vec_resize(&transfer->parts, count);
    size_t size = count * sizeof(struct iovec);
    return memory_read(transfer->tid, address, transfer->parts.items, size) == size;
}

static bool read_message(struct transfer *transfer, uint64_t address)
{
    struct msghdr message;
    if (memory_read(transfer->tid, address, &message, sizeof message) != sizeof message)
        return false;
    // Descriptors that arrive end a receive early, and the repeat would have no room for more.
    if (transfer->call->flags_argument && message.msg_control)
        return false;
    return read_vector(transfer, (uint64_t)message.msg_iov, message.msg_iovlen);
}

static bool read_parts(struct transfer *transfer)
{
    int index = transfer->call->data_argument;
    uint64_t first = *argument(&transfer->regs, index);
    switch (transfer->call->shape) {
    case SHAPE_BUFFER:
        vec_push(&transfer->parts,
                 (struct iovec){ (void *)first, *argument(&transfer->regs, index + 1) });
        return true;
    case SHAPE_VECTOR:
        return read_vector(transfer, first, *argument(&transfer->regs, index + 1));
    case SHAPE_MESSAGE:
        return read_message(transfer, first);
    case SHAPE_SIZE:
        vec_push(&transfer->parts, (struct iovec){ NULL, first });
        return true;
    }
    return false;
}

// Finds the rest of the first part that is not complete.
static bool find_remainder(struct transfer *transfer)
{
    size_t total = transfer->regs.rax;
    size_t skip = total;
    vec_foreach (part, &transfer->parts) {
        if (skip < part->iov_len) {
            transfer->current.iov_base = (void *)((uint64_t)part->iov_base + skip);
            transfer->current.iov_len = MIN(part->iov_len - skip, MOST_IN_ONE_CALL - total);
            transfer->next_part = (size_t)(part - transfer->parts.items) + 1;
            return total < MOST_IN_ONE_CALL;
        }
        skip -= part->iov_len;
    }
    return false;
}

static unsigned kind_of_device(unsigned major)
{
    if (major == MEM_MAJOR)
        return FILE_GENERATOR;
    bool is_pty = major >= UNIX98_PTY_MASTER_MAJOR && major <= LAST_PTY_MAJOR;
    return is_pty || major == TTY_MAJOR || major == TTYAUX_MAJOR ? FILE_TERMINAL : 0;
}

static unsigned kind_of_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    switch (status.st_mode & S_IFMT) {
    case S_IFIFO:
        return FILE_PIPE;
    case S_IFSOCK:
        return FILE_SOCKET;
    case S_IFREG:
        return FILE_REGULAR;
    case S_IFCHR:
        return kind_of_device(major(status.st_rdev));
    default:
        return 0;
    }
}

// On other sockets a short receive is a whole message, and the next must not be joined to it.
static bool is_stream_socket(const char *path)
{
    if (gvisor_is_kernel())
        return gvisor_is_stream_socket(path);
    static const char *const streams[] = { "TCP*", "MPTCP*", "UNIX-STREAM" };
    char protocol[32] = "";
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           text_matches_any(protocol, streams, ARRAY_SIZE(streams));
}

static bool was_due_in_full(struct transfer *transfer)
{
    const struct call *call = transfer->call;
    if (!call->file_kinds)
        return true;
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", transfer->tid, (int)transfer->regs.rdi);
    if (!(kind_of_file(path) & call->file_kinds))
        return false;
    if (!call->flags_argument)
        return true;
    uint64_t flags = *argument(&transfer->regs, call->flags_argument);
    return (flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL &&
           is_stream_socket(path);
}

struct transfer *transfer_create(pid_t tid, const struct user_regs_struct *regs)
{
    const struct call *call = regs_are_leaving_call(regs) ? find_call(regs->orig_rax) : NULL;
    if (!call || (long)regs->rax <= 0)
        return NULL;
    struct transfer *transfer = new_object(struct transfer);
    *transfer = (struct transfer){ .tid = tid, .call = call, .regs = *regs };
    if (read_parts(transfer) && find_remainder(transfer) && was_due_in_full(transfer))
        return transfer;
    transfer_destroy(transfer);
    return NULL;
}

void transfer_destroy(struct transfer *transfer)
{
    vec_deinit(&transfer->parts);
    free(transfer);
}

// A filter may allow a call only from where the program makes it.
bool transfer_use_stub(struct transfer *transfer)
{
    transfer->stub = thread_is_confined(transfer->tid) ? 0 : resume_stub_install(transfer->tid);
    return transfer->stub;
}

const struct user_regs_struct *transfer_regs(const struct transfer *transfer)
{
    return &transfer->regs;
}

// Writes what a repeated call needs below the thread's stack, and gives the address, or 0. Two
// places take turns, so that the frame in use holds good until the registers change.
static uint64_t write_frame(struct transfer *transfer)
{
    const struct user_regs_struct *regs = &transfer->regs;
    size_t size =
        transfer->stub ? sizeof(struct resume_frame) : offsetof(struct resume_frame, call);
    size_t depth = transfer->stub ? (transfer->frames_made++ % 2 + 1) * size : size;
    uint64_t at = (regs->rsp - RED_ZONE_SIZE - depth) & ~UINT64_C(15);
    struct resume_frame frame = {
        .part = transfer->current,
        .message = { .msg_iov = (void *)at, .msg_iovlen = 1 },
        .call = transfer->call->number,
        .next_part = transfer->vector_address + transfer->next_part * sizeof(struct iovec),
        .parts_left = transfer->parts.count - transfer->next_part,
        .stack = regs->rsp,
        .total = regs->rax,
        .rdi = regs->rdi,
        .rsi = regs->rsi,
        .rdx = regs->rdx,
        .r10 = regs->r10,
        .flags = regs->eflags,
        .rip = regs->rip,
    };
    return tracee_write(transfer->tid, at, &frame, size) ? at : 0;
}

// Describes the current part in the arguments. It must be the same call as before: a seccomp
// filter might kill the program for any other.
static void aim_at_current(const struct transfer *transfer, uint64_t frame,
                           struct user_regs_struct *regs)
{
    int index = transfer->call->data_argument;
    switch (transfer->call->shape) {
    case SHAPE_BUFFER:
        *argument(regs, index) = (uint64_t)transfer->current.iov_base;
        *argument(regs, index + 1) = transfer->current.iov_len;
        break;
    case SHAPE_VECTOR:
        *argument(regs, index) = frame + offsetof(struct resume_frame, part);
        *argument(regs, index + 1) = 1;
        break;
    case SHAPE_MESSAGE:
        *argument(regs, index) = frame + offsetof(struct resume_frame, message);
        break;
    case SHAPE_SIZE:
        *argument(regs, index) = transfer->current.iov_len;
        break;
    }
}

bool transfer_prepare(struct transfer *transfer)
{
    bool needs_frame = transfer->stub || transfer->vector_address;
    uint64_t frame = needs_frame ? write_frame(transfer) : 0;
    if (needs_frame && !frame)
        return false;
    struct user_regs_struct regs = transfer->regs;
    regs.rip = transfer->stub ?: regs.rip - SYSCALL_INSTRUCTION_SIZE;
    regs.rsp = transfer->stub ? frame : regs.rsp;
    regs.rax = transfer->call->number;
    regs.orig_rax = UINT64_MAX; // so that the kernel restarts nothing itself
    aim_at_current(transfer, frame, &regs);
    return tracee_set_regs(transfer->tid, &regs);
}

bool transfer_outlasts(const struct transfer *transfer, int signal)
{
    bool is_harmless =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    uint64_t set = 0;
    if (!procfs_status_field(transfer->tid, 0, is_harmless ? "SigCgt" : "SigIgn", 16, &set))
        return false;
    bool is_in_set = set >> (signal - 1) & 1;
    return is_harmless ? !is_in_set : is_in_set;
}

static bool has_signal_to_take(pid_t tid)
{
    uint64_t own = 0, shared = 0, blocked = 0;
    procfs_status_field(tid, 0, "SigPnd", 16, &own);
    procfs_status_field(tid, 0, "ShdPnd", 16, &shared);
    procfs_status_field(tid, 0, "SigBlk", 16, &blocked);
    return (own | shared) & ~blocked;
}

// A call that a signal cut short is not over yet: that signal may turn out to be an ignored one.
bool transfer_advance(struct transfer *transfer, long result, bool is_interrupted)
{
    if (result <= 0)
        return result_is_interruption(result);
    transfer->regs.rax += (uint64_t)result;
    bool fell_short = (size_t)result < transfer->current.iov_len;
    return find_remainder(transfer) &&
           (!fell_short || is_interrupted || has_signal_to_take(transfer->tid));
}

const struct user_regs_struct *transfer_finish(struct transfer *transfer)
{
    tracee_set_regs(transfer->tid, &transfer->regs);
    return &transfer->regs;
}
