// What payoff shares with the code that it puts in a trial to replay windows. The trial reaches it
// through %gs. Threads that share one run one at a time. Times are ticks of the TSC.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REPLAY_MAX_HOOKS 8192
#define REPLAY_MAX_CANDIDATES 48
#define REPLAY_MAX_STOPS 4096
#define REPLAY_MAX_LINES (1 << 21)
#define REPLAY_MAX_SAVED (1 << 19)
#define REPLAY_MAX_PROBES 2048
#define REPLAY_TRACE_WORDS (1 << 13)
#define REPLAY_BLOCK_WORDS 128 // the most that one block adds to the trace
#define REPLAY_TABLE_BITS 17

#define REPLAY_LINE_BYTES 64ul
#define REPLAY_PATCH_BYTES 5
#define REPLAY_REPEATS 12
#define REPLAY_CLOCK_CYCLES 1500

// In the low bits of a line's address.
#define REPLAY_LINE_WRITTEN 1u
#define REPLAY_LINE_CHOSEN 2u
#define REPLAY_LINE_REUSED 4u // all through the window, so it would be in L1 anyway

// A jump, patched over the program's code, to a stub that counts down and then leaves the program.
struct replay_hook {
    uint64_t counter; // with 0, it never fires
    uint64_t address;
    uint64_t resume; // reads the clock, and goes on with the program's instruction
    uint64_t hits;   // of a candidate, up to its last firing
    uint64_t quantum;
    uint32_t delay;  // after the gap's end, before a candidate may stop the program
    uint32_t span;   // the hits that a probe times
    bool adds_jumps; // on every hit
    uint8_t patch[REPLAY_PATCH_BYTES];
    uint8_t detour[REPLAY_PATCH_BYTES]; // a patch that costs twice as much
    uint8_t original[REPLAY_PATCH_BYTES];
};

// What is done before a window's first run.
enum replay_treatment {
    REPLAY_COLD_CODE, // data in L1, code in L2. It comes first, and saves the lines for the others
    REPLAY_FETCHED,   // data in L1; each line's fetch is timed
    REPLAY_AS_IT_COMES,
    REPLAY_PREFETCHED, // the chosen lines in L1
    REPLAY_IN_L2,      // the chosen lines in L2
    REPLAY_TREATMENTS,
    REPLAY_SKIPPED = REPLAY_TREATMENTS,
};

enum replay_outcome {
    REPLAY_UNREACHED,
    REPLAY_TIMED,
    REPLAY_DIVERGED,
    REPLAY_INTERRUPTED,
};

struct replay_timing {
    uint32_t outcome;
    uint32_t first;
    uint32_t learnt;      // once it has been repeated
    uint32_t learnt_cold; // REPLAY_COLD_CODE: the same, with the code in L2
    uint32_t detoured;    // REPLAY_AS_IT_COMES: the same, through the hooks' detours; or 0
    uint32_t empty;       // a window with nothing in it
    uint32_t clock;       // for REPLAY_CLOCK_CYCLES
};

// A point in the program, and the window that begins there.
struct replay_stop {
    uint64_t hits; // of `hook`, since the end of the last stop's window
    uint32_t hook;
    uint32_t end_hook;
    uint32_t end_hits; // 0 if it has no window
    uint32_t treatment;
    bool has_busy_hook;
    uint64_t signature; // of the registers
    uint64_t end_signature;
    uint32_t first_line; // those of data, and then those of code
    uint32_t data_lines;
    uint32_t code_lines;
    uint32_t first_saved;
    struct replay_timing timing;
};

// From a hook to a later hit on the same one, timed once and as it comes.
struct replay_probe {
    uint32_t hook;
    uint32_t ticks;
    uint32_t reference; // for a fixed run of instructions that fill the core
};

enum replay_role {
    REPLAY_TIMER,   // times the stops' windows
    REPLAY_PLANNER, // runs for a gap, stops at one of the candidates, and traces from there
    REPLAY_PROBER,  // likewise, but times a probe. Payoff has armed the hooks
};

struct replay_registers {
    uint64_t gprs[16];
    uint64_t flags;
};

struct replay_line {
    uint64_t words[REPLAY_LINE_BYTES / 8];
};

struct replay_translation {
    uint64_t address;
    uint64_t entry;
};

// The tracer's. Each block adds its `slots` to the trace, and then the address that comes `next`.
struct replay_tracing {
    uint64_t entry; // runs on from `next`
    uint64_t dispatch;
    uint64_t translation; // of `next`
    uint64_t after_trap;
    uint64_t next;
    uint64_t cursor;
    uint64_t limit;
    uint64_t spills[5];
    uint64_t slot_count;
    uint64_t slots[REPLAY_BLOCK_WORDS];
};

enum replay_clock {
    REPLAY_CLOCK_GETTIME,
    REPLAY_GETTIMEOFDAY,
    REPLAY_TIME,
    REPLAY_CLOCKS,
};

struct replay_state {
    struct replay_registers registers; // the program's, while it is not running
    uint64_t target;                   // where it runs on from
    uint64_t back;                     // where a hook that fires jumps to
    uint64_t own_stack;
    uint64_t spill;
    uint64_t decoy; // that detours count in
    uint32_t began;
    uint32_t ended;
    uint32_t fired; // a hook

    // Every trial of a snapshot reads the same times, in nanoseconds.
    uint64_t clock_entries[REPLAY_CLOCKS];
    uint64_t elapsed;
    uint64_t real_time;
    uint64_t monotonic_time;

    uint32_t role;
    uint64_t gap;
    uint64_t signature;
    uint32_t candidate_count;
    uint32_t candidates[REPLAY_MAX_CANDIDATES];
    struct replay_tracing tracing;

    uint32_t probe_count;
    uint32_t stop_count;
    uint32_t stops_done;
    uint32_t line_count;
    uint32_t saved_count;
    uint32_t sweep_bytes; // enough to empty L1

    _Alignas(64) uint8_t xstate[4096];
    _Alignas(64) uint8_t stack[8192];
    _Alignas(64) uint8_t sweep[128 << 10];
    struct replay_hook hooks[REPLAY_MAX_HOOKS];
    union { // by role; a page is given memory when it is first used
        struct replay_probe probes[REPLAY_MAX_PROBES];
        struct {
            uint64_t trace[REPLAY_TRACE_WORDS + REPLAY_BLOCK_WORDS];
            struct replay_translation table[1 << REPLAY_TABLE_BITS];
        };
        struct {
            struct replay_stop stops[REPLAY_MAX_STOPS];
            uint64_t lines[REPLAY_MAX_LINES];
            int16_t delays[REPLAY_MAX_LINES]; // how much longer each took than a load from L1
            _Alignas(64) struct replay_line saved[REPLAY_MAX_SAVED];
        };
    };
};

// What a clock read at the snapshot. Those of CPU time start again from 0, as after any fork.
#define REPLAY_CLOCK_START(state, clock)                                                        \
    ((clock) == CLOCK_REALTIME || (clock) == CLOCK_REALTIME_COARSE || (clock) == CLOCK_TAI      \
         ? (state)->real_time                                                                   \
     : (clock) < 0 || (clock) == CLOCK_PROCESS_CPUTIME_ID || (clock) == CLOCK_THREAD_CPUTIME_ID \
         ? 0                                                                                    \
         : (state)->monotonic_time)

// The code, which begins with `void main(struct replay_state *)`. That ends in int3.
extern const uint8_t replay_blob[], replay_blob_end[];
