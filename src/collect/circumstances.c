#include "collect/circumstances.h"

#include <cpuid.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * (int64_t)NS_PER_S + time.tv_usec * (int64_t)NS_PER_US;
}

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

static void add_cpu_line(const char *line, const cpu_set_t *usable, struct machine_times *times)
{
    enum {
        CPU,
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        FIELD_COUNT
    };
    if (!text_starts_with(line, "cpu") || line[3] == ' ')
        return;
    int64_t fields[FIELD_COUNT];
    char *next = (char *)line + 3;
    array_foreach (field, fields)
        *field = strtoll(next, &next, 10);
    if (!CPU_ISSET((size_t)fields[CPU], usable))
        return;
    int64_t tick = (int64_t)NS_PER_S / sysconf(_SC_CLK_TCK);
    times->busy += (fields[USER] + fields[NICE] + fields[SYSTEM]) * tick;
    times->stolen += fields[STEAL] * tick;
    times->are_known = true;
}

static struct machine_times read_machine_times(void)
{
    struct machine_times times = { 0 };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) == 0 &&
        succeeded(file_read("/proc/stat", 16 * MIB, &contents)))
        text_split_lines(&contents, &lines);
    vec_foreach (line, &lines)
        add_cpu_line(*line, &usable, &times);
    return times;
}

static uint32_t usable_cpus(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (uint32_t)CPU_COUNT(&usable) : 0;
}

void circumstances_init(struct circumstances *circumstances, char *const *argv)
{
    *circumstances = (struct circumstances){ .before = read_machine_times() };
    struct arena *arena = &circumstances->arena;
    AUTO(strbuf_deinit) struct strbuf command = { 0 };
    for (char *const *word = argv; *word; word++)
        text_add_shell_word(&command, *word);
    struct utsname system;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    circumstances->recording = (struct run_recording){
        .program = path_base(argv[0]),
        .command = arena_strdup(arena, strbuf_text(&command)),
        .version = PAYOFF_VERSION,
        .processor = processor_name(arena),
        .kernel = uname(&system) == 0 ? arena_strdup(arena, system.release) : NULL,
        .cpus = usable_cpus(),
        .started = now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec,
        .elapsed = RUN_UNKNOWN,
        .user_time = RUN_UNKNOWN,
        .system_time = RUN_UNKNOWN,
        .other_time = RUN_UNKNOWN,
        .steal_time = RUN_UNKNOWN,
        .status = RUN_UNKNOWN,
    };
}

void circumstances_deinit(struct circumstances *circumstances)
{
    arena_deinit(&circumstances->arena);
}

void circumstances_conclude(struct circumstances *circumstances, const struct program *program)
{
    struct run_recording *recording = &circumstances->recording;
    recording->is_complete = true;
    recording->elapsed = (int64_t)(program->end_time - program->start_time);
    recording->user_time = timeval_ns(program->usage.ru_utime);
    recording->system_time = timeval_ns(program->usage.ru_stime);
    recording->status = program->exit_status;

    struct machine_times after = read_machine_times();
    struct rusage own;
    if (!after.are_known || !circumstances->before.are_known || getrusage(RUSAGE_SELF, &own) < 0)
        return;
    int64_t ours = recording->user_time + recording->system_time + timeval_ns(own.ru_utime) +
                   timeval_ns(own.ru_stime);
    recording->other_time = MAX(after.busy - circumstances->before.busy - ours, 0);
    recording->steal_time = after.stolen - circumstances->before.stolen;
}
