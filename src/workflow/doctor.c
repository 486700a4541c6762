#include "workflow/doctor.h"

#include <sys/resource.h>

#include "binary/debuginfo.h"
#include "binary/kernel.h"
#include "workflow/doctor_proofs.h"

#define AMPLE_LOCKED_MEMORY (2 * MIB)

static struct error *check_kernel_names(struct strbuf *found UNUSED)
{
    AUTO_PTR(kernel_symbols_destroy) struct kernel_symbols *symbols = NULL;
    return kernel_symbols_load(KALLSYMS_PATH, &symbols);
}

static struct error *check_locked_memory(struct strbuf *found UNUSED)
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

static struct error *check_libc_names(struct strbuf *found UNUSED)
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
    struct error *(*run)(struct strbuf *found);
    const char *benefit;
    bool is_sampler;
} abilities[] = {
    { "perf", prove_perf, "the usual sampler, on perf_event", true },
    { "ptrace", prove_ptrace, "the sampler that is used where perf is refused", true },
    { "snapshots", prove_snapshots, "hot code can be timed in a copy of the program", false },
    { "simulator", prove_simulator, "payoff sim works", false },
    { "try", prove_try, "payoff try can keep your files safe", false },
    { "kernel-samples", prove_kernel_samples, "time in the kernel has stacks", false },
    { "whole-system", prove_whole_system, "every CPU can be sampled, with -a", false },
    { "kernel-names", check_kernel_names, "kernel functions have names", false },
    { "locked-memory", check_locked_memory, "enough for the perf sampler's buffers", false },
    { "libc-names", check_libc_names, "the C library has names and lines", false },
};

void doctor_report_init(struct doctor_report *doctor_report)
{
    *doctor_report = (struct doctor_report){ 0 };
    array_foreach (ability, abilities) {
        AUTO(strbuf_deinit) struct strbuf found = { 0 };
        AUTO_PTR(error_destroy) struct error *error = ability->run(&found);
        const char *detail =
            arena_printf(&doctor_report->arena, "%s%s%s", error ? error->message : ability->benefit,
                         found.count ? ": " : "", strbuf_text(&found));
        vec_push(&doctor_report->checks, (struct check){ ability->name, !error, detail });
        doctor_report->can_sample |= ability->is_sampler && !error;
    }
}

void doctor_report_deinit(struct doctor_report *doctor_report)
{
    vec_deinit(&doctor_report->checks);
    arena_deinit(&doctor_report->arena);
}
