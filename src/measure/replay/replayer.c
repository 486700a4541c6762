#include "measure/replay/replayer.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#undef MAP_TYPE // base/map.h has its own
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "machine/topology.h"
#include "measure/replay/code.h"
#include "target/tracee.h"
#include "target/wait.h"

#define AREA_BYTES (4 * MIB)
#define AREA_REACH (256 * MIB) // of the code that one area serves
#define STATE_BYTES roundup(sizeof(struct replay_state), 4 * KIB) // the driver follows it
#define LONGEST_RANDOM_READ 256

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

size_t replayer_area_near(const struct replayer *replayer, uint64_t address)
{
    const struct trial_area *areas = replayer->areas.items;
    size_t best = 0;
    for (size_t i = 1; i < replayer->areas.count; i++) {
        if (distance(areas[i].address, address) < distance(areas[best].address, address))
            best = i;
    }
    return best;
}

pid_t replayer_tid(const struct replayer *replayer)
{
    return trial_tids(replayer->trial)->items[replayer->current];
}

// The driver patches the code itself, so that the kernel stays out of the way.
static struct error *open_code(struct replayer *replayer)
{
    uint64_t served = 0;
    vec_foreach (code, &replayer->setting->snapshot->codes) {
        if (text_equal(code->path, "[vdso]"))
            continue;
        if (TRIAL_CALL(replayer->trial, SYS_mprotect, code->live.start,
                       code->live.end - code->live.start, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
            return error_errno("this system does not let a copy change its code");
        if (replayer->areas.count && code->live.start - served < AREA_REACH)
            continue;
        served = code->live.start;
        struct trial_area area;
        TRY(trial_share_lazily(replayer->trial, AREA_BYTES, served, &area));
        vec_push(&replayer->areas, area);
    }
    return replayer->areas.count ? NULL : error_new("none of its code came from a file");
}

// The kernel gives payoff the same vDSO as the program, so the functions are at the same offsets.
static void replace_clocks(struct replayer *replayer, uint64_t vdso)
{
    static const char *const names[REPLAY_CLOCKS] = { "__vdso_clock_gettime", "__vdso_gettimeofday",
                                                      "__vdso_time" };
    void *own = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    for (int i = 0; own && i < REPLAY_CLOCKS; i++) {
        uint64_t function = (uintptr_t)dlsym(own, names[i]);
        uint8_t jump[8] = { 0x65, 0xff, 0x24, 0x25 }; // jmp *%gs:slot
        int32_t slot = REPLAYER_AT(clock_entries) + 8 * i;
        memcpy(jump + 4, &slot, sizeof slot);
        if (function)
            trial_write(replayer->trial, vdso + function - getauxval(AT_SYSINFO_EHDR), jump,
                        sizeof jump);
    }
    if (own)
        dlclose(own);
}

static void set_clocks(struct replayer *replayer)
{
    vec_foreach (mapping, &replayer->setting->snapshot->maps) {
        if (text_equal(mapping->path, "[vdso]"))
            replace_clocks(replayer, mapping->start);
    }
}

void replayer_divert(const struct replayer *replayer, struct replay_state *state, uint64_t address,
                     struct user_regs_struct *regs)
{
    struct x86_regs own = regs_to_x86(regs);
    memcpy(state->registers.gprs, own.gpr, sizeof own.gpr);
    state->registers.flags = own.flags;
    state->target = own.ip;
    state->real_time = replayer->setting->real_time;
    state->monotonic_time = replayer->setting->monotonic_time;
    regs->rip = replayer->state_address + STATE_BYTES;
    regs->rdi = regs->gs_base = address;
    regs->rsp = address + REPLAYER_AT(stack) + sizeof state->stack - 8;
    regs->eflags = 0;
}

// So that no hook's patch can have the thread in its middle.
static bool step_to_block(struct replayer *replayer, pid_t tid, struct user_regs_struct *regs)
{
    struct x86_insn insn = { .flow = X86_FLOW_NEXT };
    while (tracee_get_regs(tid, regs)) {
        uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
        if (insn.flow != X86_FLOW_NEXT ||
            !trial_read(replayer->trial, regs->rip, bytes, sizeof bytes) ||
            !x86_decode(bytes, sizeof bytes, regs->rip, &insn) ||
            insn.info.meta.category == ZYDIS_CATEGORY_STRINGOP || replay_obstacle(&insn))
            return true;
        tracee_resume(tid, PTRACE_SINGLESTEP, 0);
        struct wait_event event = wait_next(tid, WAIT_FOREVER);
        if (event.kind == WAIT_INTERRUPT)
            insn.flow = X86_FLOW_NEXT;
        else if (wait_pending_signal(event) != SIGTRAP)
            return false;
    }
    return false;
}

static struct error *prepare_threads(struct replayer *replayer)
{
    vec_foreach (tid, trial_tids(replayer->trial)) {
        struct user_regs_struct regs;
        if (!step_to_block(replayer, *tid, &regs))
            return error_new("the copy crashed, or was killed");
        if (regs.gs_base)
            return error_new("it uses %%gs, which replay needs for itself");
        regs.gs_base = replayer->state_address;
        regs.orig_rax = UINT64_MAX;
        tracee_set_regs(*tid, &regs);
    }
    return NULL;
}

static struct error *load_driver(struct replayer *replayer)
{
    size_t driver_bytes = (size_t)(replay_blob_end - replay_blob);
    struct trial_area area;
    TRY(trial_share_lazily(replayer->trial, STATE_BYTES + driver_bytes, 0, &area));
    memcpy(area.bytes + STATE_BYTES, replay_blob, driver_bytes);
    replayer->state = (struct replay_state *)area.bytes;
    replayer->state_address = area.address;
    replayer->state->sweep_bytes = (uint32_t)MIN(
        MAX(2 * topology_of_host()->caches[0].size, 64 * KIB), sizeof replayer->state->sweep);
    return NULL;
}

struct error *replayer_open(struct replayer *replayer, const struct replayer_setting *setting)
{
    *replayer = (struct replayer){ .setting = setting, .current = setting->first_thread };
    TRY(trial_create(setting->snapshot, &replayer->trial));
    TRY(open_code(replayer));
    TRY(load_driver(replayer));
    TRY(prepare_threads(replayer));
    set_clocks(replayer);
    return NULL;
}

void replayer_start(struct replayer *replayer, enum replay_role role)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(replayer->setting->cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus); // until the trial is destroyed
    vec_foreach (tid, trial_tids(replayer->trial))
        sched_setaffinity(*tid, sizeof cpus, &cpus);

    struct user_regs_struct regs = { 0 };
    tracee_get_regs(replayer_tid(replayer), &regs);
    replayer_divert(replayer, replayer->state, replayer->state_address, &regs);
    tracee_set_regs(replayer_tid(replayer), &regs);
    replayer->state->role = role;
}

void replayer_close(struct replayer *replayer)
{
    if (replayer->trial)
        trial_destroy(take(&replayer->trial));
    vec_deinit(&replayer->areas);
    vec_deinit(&replayer->threads);
}

static long write_zeros(struct replayer *replayer, uint64_t address, size_t size)
{
    static const uint8_t zeros[256];
    return !address || trial_write(replayer->trial, address, zeros, size) ? 0 : -EFAULT;
}

static long write_time(struct replayer *replayer, clockid_t clock, uint64_t address)
{
    struct replay_state *state = replayer->state;
    state->elapsed += NS_PER_US;
    struct timespec time = ns_to_timespec(state->elapsed + REPLAY_CLOCK_START(state, clock));
    return trial_write(replayer->trial, address, &time, sizeof time) ? 0 : -EFAULT;
}

static long write_random_bytes(struct replayer *replayer, uint64_t address, size_t size)
{
    uint64_t words[LONGEST_RANDOM_READ / 8];
    struct random random = { replayer->random_bytes++ };
    array_foreach (word, words)
        *word = random_next(&random);
    size = MIN(size, sizeof words);
    return trial_write(replayer->trial, address, words, size) ? (long)size : -EFAULT;
}

// The calls whose real results would differ from one trial to the next.
static bool make_up_result(struct replayer *replayer, const struct user_regs_struct *regs,
                           long *result)
{
    switch (regs->rax) {
    case SYS_getpid:
        *result = replayer->setting->snapshot->origin;
        return true;
    case SYS_gettid:
        *result = trial_original_tid(replayer->trial, replayer->current);
        return true;
    case SYS_getrandom:
        *result = write_random_bytes(replayer, regs->rdi, regs->rsi);
        return true;
    case SYS_clock_gettime:
        *result = write_time(replayer, (clockid_t)regs->rdi, regs->rsi);
        return true;
    case SYS_getrusage:
        *result = write_zeros(replayer, regs->rsi, sizeof(struct rusage));
        return true;
    case SYS_times:
        *result = write_zeros(replayer, regs->rdi, sizeof(struct tms));
        return true;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_sched_yield:
        replayer->state->elapsed += NS_PER_MS;
        *result = 0;
        return true;
    default:
        return false;
    }
}

static bool gives_way(uint64_t call)
{
    return call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_sched_yield;
}

// It will make the call again when its turn comes.
static void make_wait(struct replayer *replayer, struct user_regs_struct *regs)
{
    struct replayer_thread *thread = &replayer->threads.items[replayer->current];
    bool is_exit = regs->rax == SYS_exit || regs->rax == SYS_exit_group;
    regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    replayer->idle_turns = thread->is_waiting ? replayer->idle_turns + 1 : 0;
    if (!thread->is_waiting && (regs->rax != SYS_futex || !replayer->outcome.ip)) {
        replayer->outcome.call = is_exit ? -1 : (long)regs->rax;
        replayer->outcome.ip = regs->rip;
    }
    thread->is_waiting = true;
    if (regs->rax == SYS_exit_group || replayer->idle_turns >= replayer->threads.count)
        replayer->outcome.state = TRIAL_ENDED;
}

static void enter_call(struct replayer *replayer)
{
    struct replayer_thread *thread = &replayer->threads.items[replayer->current];
    struct user_regs_struct regs;
    if (!tracee_get_regs(replayer_tid(replayer), &regs))
        return;
    uint64_t call = regs.rax = regs.orig_rax;
    long result;
    enum trial_call_fate fate = TRIAL_CALL_IS_DONE;
    if (make_up_result(replayer, &regs, &result))
        regs.rax = (uint64_t)result;
    else
        fate = trial_stand_in_for_thread(replayer->trial, replayer->current, &regs);
    if (fate == TRIAL_CALL_BLOCKS) {
        make_wait(replayer, &regs);
    } else {
        thread->is_waiting = false;
        replayer->idle_turns = 0;
    }
    if (fate == TRIAL_CALL_IS_SAFE)
        return;
    regs.orig_rax = UINT64_MAX;
    tracee_set_regs(replayer_tid(replayer), &regs);
    if (fate == TRIAL_CALL_BLOCKS || gives_way(call))
        replayer->current = (replayer->current + 1) % replayer->threads.count;
}

static bool is_own_trap(const struct replayer *replayer)
{
    struct user_regs_struct regs;
    if (!tracee_get_regs(replayer_tid(replayer), &regs))
        return false;
    uint64_t offset = regs.rip - replayer->state_address;
    return offset < sizeof *replayer->state + MIB ||
           regs.rip - replayer->areas.items[0].address < AREA_BYTES;
}

bool replayer_run(struct replayer *replayer, uint64_t deadline)
{
    while (replayer->outcome.state == TRIAL_RUNNING) {
        vec_resize(&replayer->threads, trial_tids(replayer->trial)->count);
        struct replayer_thread *thread = &replayer->threads.items[replayer->current];
        tracee_resume(replayer_tid(replayer), PTRACE_SYSCALL, 0);
        struct wait_event event = wait_next(replayer_tid(replayer), deadline);
        if (event.kind == WAIT_RUNNING)
            return false;
        int signal = wait_is_stop(event) ? wait_pending_signal(event) : SIGKILL;
        if (signal == SIGTRAP && is_own_trap(replayer))
            return true;
        if (event.kind == WAIT_SYSCALL && (thread->is_in_call = !thread->is_in_call))
            enter_call(replayer);
        if (signal == SIGKILL || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
            signal == SIGILL || signal == SIGTRAP || signal == SIGSYS)
            replayer->outcome = (struct trial_outcome){ .state = TRIAL_CRASHED, .signal = signal };
        if (event.kind == WAIT_SYSCALL && clock_now() >= deadline)
            return false;
    }
    return false;
}
