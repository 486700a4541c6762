#include "workflow/doctor.h"

#include <sys/resource.h>

#include "binary/debuginfo.h"
#include "binary/kernel.h"
#include "pmu/access.h"
#include "record/sampler.h"

#define AMPLE_LOCKED_MEMORY (2 * MIB)

static struct error *check_perf(void)
{
    return perf_sampler.probe();
}

static struct error *check_ptrace(void)
{
    return ptrace_sampler.probe();
}

static struct error *check_kernel_samples(void)
{
    struct perf_access access;
    if (succeeded(perf_probe(&access)) && access.sees_kernel)
        return NULL;
    return error_new("time in the kernel is shown, but not split by kernel function. For that, run "
                     "as root, or: sudo sysctl kernel.perf_event_paranoid=1");
}

static struct error *check_kernel_names(void)
{
    AUTO_PTR(kernel_symbols_destroy) struct kernel_symbols *symbols = NULL;
    return kernel_symbols_load(KALLSYMS_PATH, &symbols);
}

static struct error *check_locked_memory(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
        return error_errno("cannot read the limit");
    if (limit.rlim_cur >= AMPLE_LOCKED_MEMORY)
        return NULL;
    return error_new("the limit is %lu KiB, so the perf sampler may lose samples on a busy "
                     "machine. Raise it with: ulimit -l 8192",
                     limit.rlim_cur / KIB);
}

static struct error *check_libc_names(void)
{
    AUTO_PTR(image_destroy) struct image *image = NULL;
    if (!succeeded(image_open("/lib/x86_64-linux-gnu/libc.so.6", &image)))
        TRY(image_open("/lib64/libc.so.6", &image));
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_FREE char *remedy = debuginfo_remedy(debuginfo);
    return remedy ? error_new("%s", remedy) : NULL;
}

static const struct {
    const char *name;
    struct error *(*run)(void);
    const char *benefit;
    bool is_sampler;
} trials[] = {
    { "perf", check_perf, "the usual sampler, on perf_event", true },
    { "ptrace", check_ptrace, "the sampler that is used where perf is refused", true },
    { "kernel-samples", check_kernel_samples, "time in the kernel has stacks", false },
    { "whole-system", perf_probe_system, "every CPU can be sampled, with -a", false },
    { "kernel-names", check_kernel_names, "kernel functions have names", false },
    { "locked-memory", check_locked_memory, "enough for the perf sampler's buffers", false },
    { "libc-names", check_libc_names, "the C library has names and lines", false },
};

void doctor_report_init(struct doctor_report *doctor_report)
{
    *doctor_report = (struct doctor_report){ 0 };
    array_foreach (trial, trials) {
        AUTO_PTR(error_destroy) struct error *error = trial->run();
        const char *detail =
            error ? arena_strdup(&doctor_report->arena, error->message) : trial->benefit;
        vec_push(&doctor_report->checks, (struct check){ trial->name, !error, detail });
        doctor_report->can_sample |= trial->is_sampler && !error;
    }
}

void doctor_report_deinit(struct doctor_report *doctor_report)
{
    vec_deinit(&doctor_report->checks);
    arena_deinit(&doctor_report->arena);
}
