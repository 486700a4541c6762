#include "snapshot/isolate.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "snapshot/clone.h"
#include "snapshot/empty_process.h"

// To close a file's descriptor may be to flush it, which sharing the table until then avoids.
uint64_t isolate_clone_flags(void)
{
    return syscall(SYS_close_range, UINT_MAX, UINT_MAX, 0) == 0 ? CLONE_FILES : 0;
}

struct error *isolate_descriptors(struct injector *clone)
{
    if (isolate_clone_flags()) {
        if (INJECT(clone, SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
            return error_errno("cannot close its descriptors");
        return NULL;
    }
    AUTO_VEC struct u32_vec numbers = { 0 };
    descriptor_numbers(clone->tid, SIZE_MAX, &numbers);
    vec_foreach (number, &numbers)
        INJECT(clone, SYS_close, *number);
    return NULL;
}

static struct error *volunteer_for_oom_killer(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/oom_score_adj", pid);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || dprintf(fd, "1000") < 0)
        return error_errno("cannot write %s", path);
    return NULL;
}

struct error *isolate_identity(struct injector *fork, uint64_t *spare)
{
    TRY(volunteer_for_oom_killer(fork->tid));
    long address = INJECT(fork, SYS_mmap, 0, SPARE_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (address == -1 || !clone_write(fork->tid, (uint64_t)address, "/", sizeof "/"))
        return error_errno("cannot write to the copy");
    *spare = (uint64_t)address;
    INJECT(fork, SYS_chdir, *spare);
    INJECT(fork, SYS_setsid, 0);
    return NULL;
}
