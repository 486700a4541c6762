// Runs inside a trial, and takes turns with the program: see src/measure/replay/replay.h.
//
// It leaves the vector registers alone. It is never within a call of its own while the program
// runs, since that would upset the processor's prediction of the program's returns.
#include <stddef.h>
#include <sys/time.h>
#include <time.h>

#include "runtime/replay/state.h"

#define NS_PER_S 1000000000
#define CLOCK_STEP_NS 100
#define XSTATE_PARTS 0xe7 // x87, SSE, AVX and AVX-512
#define SETTLED_REPEATS 5
#define HISTORY_BRANCHES 200
#define BUSY_TICKS 2000000 // of delay, for a hook that is hit at every tick
#define LONGEST_BUSY_DELAY 128000
#define PAGE_BYTES 4096
#define PROBE_PATIENCE 64 // spans of another hook, after which a probe is given up
#define PROBE_TURN_TICKS 4000
#define MOST_DIVERGED 8 // in a row

#define LINE_FLAGS ((uint64_t)REPLAY_LINE_BYTES - 1)
#define AT(member) "i"(offsetof(struct replay_state, member))

static uint64_t ticks(void)
{
    uint64_t low, high;
    __asm__ volatile("lfence\n rdtsc\n lfence" : "=a"(low), "=d"(high) : : "memory");
    return high << 32 | low;
}

// Lets the program run from `target` until a hook fires.
static void run(struct replay_state *state, uint64_t target)
{
    state->target = target;
    __asm__ volatile(".macro each_register action\n"
                     ".set .Lplace, %c0\n"
                     ".irp name, ax,cx,dx,bx,sp,bp,si,di,8,9,10,11,12,13,14,15\n"
                     ".ifc \\action, load\n mov %%gs:.Lplace, %%r\\name\n"
                     ".else\n mov %%r\\name, %%gs:.Lplace\n .endif\n"
                     ".set .Lplace, .Lplace + 8\n"
                     ".endr\n .endm\n"
                     "mov %%rsp, %%gs:%c2\n"
                     "lea 1f(%%rip), %%rax\n mov %%rax, %%gs:%c3\n"
                     "pushq %%gs:%c1\n popfq\n"
                     "each_register load\n"
                     "jmp *%%gs:%c4\n"
                     "1: each_register store\n"
                     "mov %%gs:%c2, %%rsp\n"
                     "pushfq\n popq %%gs:%c1\n cld\n"
                     ".purgem each_register"
                     :
                     : AT(registers.gprs), AT(registers.flags), AT(own_stack), AT(back), AT(target)
                     : "rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "r12", "r13", "r14", "r15", "cc", "memory");
}

static uint64_t signature_of(const struct replay_registers *registers)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < 16; i++)
        hash = (hash << 7 | hash >> 57) ^ registers->gprs[i] * 0x9e3779b97f4a7c15;
    return hash;
}

static void set_code(const struct replay_hook *hook, const uint8_t *bytes)
{
    for (unsigned i = 0; i < REPLAY_PATCH_BYTES; i++)
        ((volatile uint8_t *)hook->address)[i] = bytes[i];
}

static void arm(struct replay_hook *hook, uint64_t hits)
{
    hook->counter = hits;
    set_code(hook, hook->patch);
}

static void disarm(struct replay_hook *hook)
{
    hook->counter = 0;
    set_code(hook, hook->original);
}

// The program's clocks.

static uint64_t read_clock(clockid_t clock)
{
    struct replay_state __seg_gs *state = 0;
    __asm__("" : "+r"(state)); // it is no null pointer
    state->elapsed += CLOCK_STEP_NS;
    return state->elapsed + REPLAY_CLOCK_START(state, clock);
}

static int fake_clock_gettime(clockid_t clock, struct timespec *time)
{
    uint64_t now = read_clock(clock);
    *time = (struct timespec){ (time_t)(now / NS_PER_S), (long)(now % NS_PER_S) };
    return 0;
}

static int fake_gettimeofday(struct timeval *time)
{
    uint64_t now = read_clock(CLOCK_REALTIME);
    if (time)
        *time = (struct timeval){ (time_t)(now / NS_PER_S), (long)(now % NS_PER_S / 1000) };
    return 0;
}

static time_t fake_time(time_t *result)
{
    time_t now = (time_t)(read_clock(CLOCK_REALTIME) / NS_PER_S);
    if (result)
        *result = now;
    return now;
}

// Planning.

// A busy hook would slow the window, and its jumps would crowd the program's own out of the
// predictor's history. So it gives way to others.
static uint64_t busy_delay(const struct replay_hook *hook, uint64_t elapsed)
{
    uint64_t delay = hook->adds_jumps ? BUSY_TICKS * hook->hits / elapsed : 0;
    return delay < LONGEST_BUSY_DELAY ? delay : LONGEST_BUSY_DELAY;
}

// A hook fires ever more often as it falls due, so the stop comes soon after that.
static struct replay_hook *run_through_gap(struct replay_state *state, uint64_t target)
{
    uint64_t began = ticks();
    for (;;) {
        run(state, target);
        struct replay_hook *hook = &state->hooks[state->fired];
        hook->hits += hook->quantum;
        uint64_t elapsed = ticks() - began + 1;
        uint64_t due = state->gap + hook->delay + busy_delay(hook, elapsed);
        if (elapsed >= due)
            return hook;
        uint64_t expected = hook->hits * (due - elapsed) / elapsed;
        hook->counter = hook->quantum = 1 + (expected / 2 < hook->hits ? expected / 2 : hook->hits);
        target = hook->resume;
    }
}

static void plan_stops(struct replay_state *state)
{
    for (uint64_t target = state->target;; target = state->tracing.next) {
        for (unsigned i = 0; i < state->candidate_count; i++) {
            struct replay_hook *hook = &state->hooks[state->candidates[i]];
            hook->hits = 0;
            arm(hook, hook->quantum = 1);
        }
        state->tracing.next = run_through_gap(state, target)->address;
        for (unsigned i = 0; i < state->candidate_count; i++)
            disarm(&state->hooks[state->candidates[i]]);
        state->signature = signature_of(&state->registers);
        run(state, state->tracing.entry);
    }
}

// Moving a window's lines about.

static volatile uint64_t *address_of(uint64_t line)
{
    return (volatile uint64_t *)(line & ~LINE_FLAGS);
}

static void copy_line(volatile uint64_t *to, const volatile uint64_t *from)
{
    for (unsigned i = 0; i < REPLAY_LINE_BYTES / 8; i++)
        to[i] = from[i];
}

static void save_lines(struct replay_state *state, const struct replay_stop *stop)
{
    struct replay_line *saved = &state->saved[stop->first_saved];
    for (const uint64_t *line = &state->lines[stop->first_line], *end = line + stop->data_lines;
         line < end; line++) {
        if (*line & REPLAY_LINE_WRITTEN)
            copy_line(saved++->words, address_of(*line));
    }
}

static void restore_lines(struct replay_state *state, const struct replay_stop *stop)
{
    const struct replay_line *saved = &state->saved[stop->first_saved];
    for (const uint64_t *line = &state->lines[stop->first_line], *end = line + stop->data_lines;
         line < end; line++) {
        if (*line & REPLAY_LINE_WRITTEN)
            copy_line(address_of(*line), saved++->words);
    }
}

// With real loads, as a processor may drop a prefetch. Takes the lines that have all of `flags`.
static void fetch(const struct replay_state *state, const struct replay_stop *stop, uint64_t flags)
{
    for (const uint64_t *line = &state->lines[stop->first_line], *end = line + stop->data_lines;
         line < end; line++) {
        if ((*line & flags) != flags)
            continue;
        uint64_t word = *address_of(*line);
        if (*line & REPLAY_LINE_WRITTEN)
            *address_of(*line) = word;
    }
}

static void time_fetches(struct replay_state *state, const struct replay_stop *stop)
{
    for (uint32_t i = stop->first_line; i < stop->first_line + stop->data_lines; i++) {
        volatile uint64_t *address = address_of(state->lines[i]);
        uint64_t before = ticks();
        (void)*address;
        uint64_t between = ticks();
        (void)*address;
        int64_t delay = (int64_t)(2 * between - before - ticks());
        state->delays[i] = (int16_t)(delay == (int16_t)delay ? delay : 0);
    }
}

static void empty_l1(const struct replay_state *state)
{
    for (uint32_t i = 0; i < state->sweep_bytes; i += REPLAY_LINE_BYTES)
        (void)*(const volatile uint8_t *)&state->sweep[i];
}

static void move_code_to_l2(const struct replay_state *state, const struct replay_stop *stop)
{
    const uint64_t *lines = &state->lines[stop->first_line + stop->data_lines];
    for (uint32_t i = 0; i < stop->code_lines; i++)
        __asm__ volatile("clflush (%0)" : : "r"(lines[i]) : "memory");
    __asm__ volatile("mfence" : : : "memory");
    for (uint32_t i = 0; i < stop->code_lines; i++)
        (void)*address_of(lines[i]);
}

static void treat(struct replay_state *state, const struct replay_stop *stop)
{
    switch (stop->treatment) {
    case REPLAY_COLD_CODE:
        save_lines(state, stop);
        fetch(state, stop, 0); // takes any page faults
        move_code_to_l2(state, stop);
        fetch(state, stop, 0);
        break;
    case REPLAY_FETCHED:
        time_fetches(state, stop);
        fetch(state, stop, 0);
        break;
    case REPLAY_PREFETCHED:
        fetch(state, stop, REPLAY_LINE_CHOSEN);
        break;
    case REPLAY_IN_L2:
        fetch(state, stop, REPLAY_LINE_CHOSEN);
        empty_l1(state);
        fetch(state, stop, REPLAY_LINE_REUSED);
        break;
    default:
        break;
    }
}

// Timing.

struct window {
    struct replay_stop *stop;
    struct replay_hook *start;
    struct replay_hook *end;
    struct replay_registers registers; // at its start
};

static void copy_registers(struct replay_registers *to, const struct replay_registers *from)
{
    for (unsigned i = 0; i < 16; i++)
        to->gprs[i] = ((const volatile uint64_t *)from->gprs)[i];
    to->flags = from->flags;
}

// Every run starts with the same branch history, whatever was done to prepare it.
static uint32_t time_window(struct replay_state *state, const struct window *window)
{
    copy_registers(&state->registers, &window->registers);
    window->start->counter = 0;
    window->end->counter = window->stop->end_hits;
    unsigned count = HISTORY_BRANCHES;
    __asm__ volatile("xrstor64 %1\n 1: dec %0\n jnz 1b\n mfence"
                     : "+r"(count)
                     : "m"(state->xstate), "a"(XSTATE_PARTS), "d"(0)
                     : "cc", "memory");
    run(state, window->start->resume);
    return state->ended - state->began;
}

// Goes through the end's hook, so that its first real use finds it in the caches.
static void rehearse_end(struct replay_state *state, const struct window *window)
{
    window->end->counter = 1;
    run(state, window->end->address);
}

static uint32_t time_nothing(void)
{
    uint64_t before = ticks();
    return (uint32_t)(ticks() - before);
}

static uint32_t time_multiplies(void)
{
    uint64_t value = 1;
    uint64_t before = ticks();
    for (unsigned i = 0; i < REPLAY_CLOCK_CYCLES / 30; i++)
        __asm__ volatile(".rept 10\n imul %0, %0\n .endr" : "+r"(value));
    return (uint32_t)(ticks() - before);
}

// A return from the kernel clears a segment register that holds a null selector other than 0.
static void watch_for_kernel(void)
{
    __asm__ volatile("mov %0, %%es" : : "r"(1) : "memory");
}

static bool has_entered_kernel(void)
{
    uint16_t selector;
    __asm__ volatile("mov %%es, %0\n mov %1, %%es" : "=&r"(selector) : "r"(0) : "memory");
    return selector != 1;
}

static uint32_t median(uint32_t *values, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        for (unsigned j = i; j && values[j] < values[j - 1]; j--) {
            uint32_t lower = values[j];
            values[j] = values[j - 1];
            values[j - 1] = lower;
        }
    }
    return values[count / 2];
}

// Gives the median of the last few, or 0 if a run did not end as the first did.
static uint32_t repeat(struct replay_state *state, const struct window *window, unsigned count,
                       bool has_cold_code)
{
    uint32_t times[REPLAY_REPEATS];
    for (unsigned i = 0; i < count; i++) {
        restore_lines(state, window->stop);
        if (has_cold_code)
            move_code_to_l2(state, window->stop);
        fetch(state, window->stop, 0);
        times[i] = time_window(state, window);
        if (signature_of(&state->registers) != window->stop->end_signature)
            return 0;
    }
    unsigned settled = count < SETTLED_REPEATS ? count : SETTLED_REPEATS;
    return median(times + count - settled, settled);
}

// Returns whether every run ended as the first did.
static bool time_learnt(struct replay_state *state, const struct window *window)
{
    const struct replay_stop *stop = window->stop;
    struct replay_timing *timing = &window->stop->timing;
    if (!(timing->learnt = repeat(state, window, REPLAY_REPEATS, false)))
        return false;
    if (stop->treatment == REPLAY_COLD_CODE)
        return (timing->learnt_cold = repeat(state, window, 3, true));
    if (stop->treatment != REPLAY_AS_IT_COMES || !stop->has_busy_hook)
        return true;
    set_code(window->start, window->start->detour);
    set_code(window->end, window->end->detour);
    return (timing->detoured = repeat(state, window, REPLAY_REPEATS, false));
}

static enum replay_outcome replay(struct replay_state *state, struct window *window)
{
    struct replay_stop *stop = window->stop;
    struct replay_timing *timing = &stop->timing;
    copy_registers(&window->registers, &state->registers);
    __asm__ volatile("xsave64 %0" : "+m"(state->xstate) : "a"(XSTATE_PARTS), "d"(0));
    rehearse_end(state, window);
    treat(state, stop);
    watch_for_kernel();
    timing->first = time_window(state, window);
    bool was_interrupted = has_entered_kernel();
    if (stop->treatment == REPLAY_COLD_CODE)
        stop->end_signature = signature_of(&state->registers);
    if (signature_of(&state->registers) != stop->end_signature)
        return REPLAY_DIVERGED;

    if (!time_learnt(state, window)) {
        state->stop_count = 0; // the undo was wrong, which spoils all that follows
        return REPLAY_DIVERGED;
    }
    timing->empty = (time_nothing() + time_nothing() + time_nothing() + time_nothing()) / 4;
    timing->clock = time_multiplies() - timing->empty;
    return was_interrupted ? REPLAY_INTERRUPTED : REPLAY_TIMED;
}

// Leaves the program at the window's end. Returns whether it was where the planner had been.
static bool pass_window(struct replay_state *state, struct window *window)
{
    struct replay_stop *stop = window->stop;
    bool is_in_step = signature_of(&state->registers) == stop->signature;
    if (is_in_step && stop->treatment != REPLAY_SKIPPED) {
        stop->timing.outcome = replay(state, window);
    } else if (stop->end_hits) {
        window->end->counter = stop->end_hits;
        run(state, window->start->resume);
    }
    if (!is_in_step)
        stop->timing.outcome = REPLAY_DIVERGED;
    return is_in_step;
}

static void touch(void *start, const void *end)
{
    for (volatile uint8_t *byte = start; byte < (const uint8_t *)end; byte += PAGE_BYTES)
        *byte = *byte;
}

// A page fault just before a window would disturb the caches and the predictor.
static void take_page_faults(struct replay_state *state)
{
    touch(state, state->hooks);
    for (struct replay_stop *stop = state->stops; stop < state->stops + state->stop_count; stop++) {
        disarm(&state->hooks[stop->hook]);
        disarm(&state->hooks[stop->end_hook]);
    }
    touch(state->lines, state->lines + state->line_count);
    touch(state->delays, state->delays + state->line_count);
    touch(state->saved, state->saved + state->saved_count);
}

static void time_stops(struct replay_state *state)
{
    take_page_faults(state);
    uint64_t target = state->target;
    for (unsigned diverged = 0; state->stops_done < state->stop_count && diverged < MOST_DIVERGED;
         state->stops_done++) {
        struct window window;
        window.stop = &state->stops[state->stops_done];
        window.start = &state->hooks[window.stop->hook];
        window.end = &state->hooks[window.stop->end_hook];
        // The end is hooked already, so that the predictor knows the code with its hook.
        arm(window.end, 0);
        arm(window.start, window.stop->hits);
        run(state, target);
        diverged = pass_window(state, &window) ? 0 : diverged + 1;
        disarm(window.start);
        disarm(window.end);
        target = window.end->resume;
    }
}

// Probing.

static uint32_t time_busy_core(void)
{
    uint64_t a = 0, b = 0, c = 0, d = 0, before = ticks();
    for (unsigned i = 0; i < 32; i++)
        __asm__ volatile(".rept 16\n xor %4, %0\n xor %4, %1\n xor %4, %2\n xor %4, %3\n .endr"
                         : "+&r"(a), "+&r"(b), "+&r"(c), "+&r"(d)
                         : "r"(before));
    return (uint32_t)(ticks() - before);
}

// Gives where the program goes on from.
static uint64_t time_probe(struct replay_state *state, struct replay_hook *hook)
{
    for (unsigned i = 0; i < state->candidate_count; i++) {
        struct replay_hook *other = &state->hooks[state->candidates[i]];
        other->counter = other == hook ? hook->span : PROBE_PATIENCE * other->span;
    }
    run(state, hook->resume);
    if (hook == &state->hooks[state->fired] && state->probe_count < REPLAY_MAX_PROBES) {
        state->probes[state->probe_count] =
            (struct replay_probe){ state->fired, state->ended - state->began, time_busy_core() };
        state->probe_count++;
    }
    return state->hooks[state->fired].resume;
}

// The candidates take turns to have the first claim.
static void time_probes(struct replay_state *state)
{
    for (uint64_t target = state->target, turn = 0;; turn++) {
        for (unsigned i = 0; i < state->candidate_count; i++) {
            struct replay_hook *hook = &state->hooks[state->candidates[i]];
            hook->hits = 0;
            hook->counter = hook->quantum = 1;
            hook->delay = (uint32_t)((i + turn) % state->candidate_count) * PROBE_TURN_TICKS;
        }
        target = time_probe(state, run_through_gap(state, target));
    }
}

void replay_main(struct replay_state *state);

__attribute__((flatten, section(".text.entries"))) void replay_main(struct replay_state *state)
{
    state->clock_entries[REPLAY_CLOCK_GETTIME] = (uint64_t)fake_clock_gettime;
    state->clock_entries[REPLAY_GETTIMEOFDAY] = (uint64_t)fake_gettimeofday;
    state->clock_entries[REPLAY_TIME] = (uint64_t)fake_time;
    if (state->role == REPLAY_PLANNER)
        plan_stops(state);
    if (state->role == REPLAY_PROBER)
        time_probes(state);
    time_stops(state);
    __asm__ volatile("int3" : : : "memory");
}
