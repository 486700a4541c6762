#include "catalog/run_info.h"

#include <cpuid.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "catalog/mpi_job.h"
#include "target/procfs.h"

static const char *processor_name(struct arena *arena)
{
    unsigned words[13] = { 0 }; // 48 letters and an end
    for (unsigned i = 0; i < 3; i++) {
        unsigned *part = &words[4 * i];
        if (!__get_cpuid(0x80000002 + i, &part[0], &part[1], &part[2], &part[3]))
            return NULL;
    }
    return arena_strdup(arena, text_trim((char *)words));
}

static struct machine_times read_machine_times(void)
{
    struct machine_times times = { 0 };
    cpu_set_t usable;
    struct rusage own;
    if (sched_getaffinity(0, sizeof usable, &usable) < 0 || getrusage(RUSAGE_SELF, &own) < 0)
        return times;
    times.own = (int64_t)(timeval_to_ns(own.ru_utime) + timeval_to_ns(own.ru_stime));
    AUTO_VEC struct cpu_times_vec cpus = { 0 };
    procfs_cpu_times(&cpus);
    vec_foreach (cpu, &cpus) {
        if (CPU_ISSET((size_t)cpu->cpu, &usable)) {
            times.busy += (int64_t)cpu->busy;
            times.stolen += (int64_t)cpu->stolen;
            times.are_known = true;
        }
    }
    return times;
}

static uint32_t usable_cpus(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (uint32_t)CPU_COUNT(&usable) : 0;
}

void run_info_init(struct run_info *run_info, char *const *argv)
{
    *run_info = (struct run_info){ .before = read_machine_times(), .during.are_known = true };
    struct arena *arena = &run_info->arena;
    AUTO(strbuf_deinit) struct strbuf command = { 0 };
    for (char *const *word = argv; *word; word++)
        text_add_shell_word(&command, *word);
    struct job_rank place = job_rank_here();
    struct utsname system;
    run_info->recording = (struct run_recording){
        .program = path_base(argv[0]),
        .command = arena_strdup(arena, strbuf_text(&command)),
        .version = PAYOFF_VERSION,
        .processor = processor_name(arena),
        .kernel = uname(&system) == 0 ? arena_strdup(arena, system.release) : NULL,
        .cpus = usable_cpus(),
        .started = (int64_t)clock_read(CLOCK_REALTIME),
        .elapsed = RUN_UNKNOWN,
        .user_time = RUN_UNKNOWN,
        .system_time = RUN_UNKNOWN,
        .other_time = RUN_UNKNOWN,
        .steal_time = RUN_UNKNOWN,
        .status = RUN_UNKNOWN,
        .rank = place.ranks ? place.rank : RUN_UNKNOWN,
        .ranks = place.ranks,
    };
}

void run_info_deinit(struct run_info *run_info)
{
    arena_deinit(&run_info->arena);
}

void run_info_pause(struct run_info *run_info)
{
    if (run_info->is_paused)
        return;
    run_info->is_paused = true;
    const struct machine_times *before = &run_info->before;
    struct machine_times after = read_machine_times();
    struct machine_times *during = &run_info->during;
    during->are_known &= before->are_known && after.are_known;
    during->busy += after.busy - before->busy;
    during->stolen += after.stolen - before->stolen;
    during->own += after.own - before->own;
}

void run_info_set_collecting(struct run_info *run_info, bool is_on)
{
    if (!is_on) {
        run_info_pause(run_info);
        return;
    }
    run_info->is_paused = false;
    run_info->before = read_machine_times();
}

void run_info_conclude_part(struct run_info *run_info, uint64_t elapsed, const struct rusage *usage)
{
    run_info_pause(run_info);
    const struct machine_times *during = &run_info->during;
    struct run_recording *recording = &run_info->recording;
    recording->is_complete = true;
    recording->elapsed = (int64_t)elapsed;
    if (during->are_known)
        recording->steal_time = during->stolen;
    if (!usage)
        return;
    recording->user_time = (int64_t)timeval_to_ns(usage->ru_utime);
    recording->system_time = (int64_t)timeval_to_ns(usage->ru_stime);
    int64_t ours = recording->user_time + recording->system_time + during->own;
    if (during->are_known)
        recording->other_time = MAX(during->busy - ours, 0);
}

void run_info_conclude(struct run_info *run_info, const struct program *program)
{
    run_info_conclude_part(run_info, program->end_time - program->start_time, &program->usage);
    run_info->recording.status = program->exit_status;
}
