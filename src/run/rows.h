// The rows of a run file, one struct for each table. docs/run-file.md describes every column.
//
// A row's id counts from 1. In a reference or a line number, 0 means none. A row refers only to
// tables that are listed before its own, or to earlier rows of its own. Times are nanoseconds.
#pragma once

#include "base/macros.h"
#include "run/basis.h"
#include "run/rows_data.h"
#include "run/rows_replay.h"
#include "run/rows_tries.h"

// An int64_t that was not measured. It is NULL in the file.
#define RUN_UNKNOWN INT64_MIN

enum run_table {
    RUN_RECORDINGS,
    RUN_NOTES,
    RUN_MACHINES,
    RUN_CACHES,
    RUN_CEILINGS,
    RUN_INSN_COSTS,
    RUN_GEOMETRIES,
    RUN_MESSAGES,
    RUN_TRIES,
    RUN_TRY_FIXES,
    RUN_METRICS,
    RUN_PROCESSES,
    RUN_THREADS,
    RUN_THREAD_NAMES,
    RUN_STATES,
    RUN_REGIONS,
    RUN_READINGS,
    RUN_MODULES,
    RUN_FILES,
    RUN_SOURCES,
    RUN_PRODUCERS,
    RUN_FUNCTIONS,
    RUN_CODES,
    RUN_LABELS,
    RUN_REMARKS,
    RUN_INLINES,
    RUN_LOOPS,
    RUN_FRAMES,
    RUN_STRIDES,
    RUN_TRIPS,
    RUN_EXPERIMENTS,
    RUN_VARIANTS,
    RUN_ACCESS_GROUPS,
    RUN_HAZARDS,
    RUN_TYPES,
    RUN_MEMBERS,
    RUN_OBJECTS,
    RUN_HEAP_USES,
    RUN_DATA,
    RUN_ACCESSES,
    RUN_REPLAYS,
    RUN_REPLAY_SITES,
    RUN_REPLAY_GAINS,
    RUN_STACKS,
    RUN_CONTEXTS,
    RUN_TOTALS,
    RUN_SAMPLES, // never loaded, only scanned
    RUN_TABLE_COUNT,
};

struct run_bytes {
    const uint8_t *bytes;
    size_t size;
};

// How a run was made and how it went. A file has one.
struct run_recording {
    const char *program;
    const char *command;
    const char *label;
    const char *collector;
    const char *scope; // RUN_SCOPE_; NULL for a program that payoff started
    const char *version;
    const char *processor;
    const char *kernel;
    int64_t started;       // since 1970
    int64_t elapsed;       // while collecting; so are the CPU times below
    int64_t paused_time;   // watched, but not collected
    int64_t snapshot_time; // for which snapshots held the program; no part of `elapsed`
    int64_t user_time;
    int64_t system_time;
    int64_t other_time; // CPU time that the rest of the machine used meanwhile
    int64_t steal_time; // CPU time that the hypervisor withheld meanwhile
    int64_t own_time;   // the part of the program's CPU time that was sampled in payoff's library
    int64_t status;
    int64_t lost;
    int64_t throttled;
    uint32_t snapshots; // that were taken
    uint32_t rate;
    uint32_t cpus;
    int64_t rank;   // in an MPI job of
    uint32_t ranks; // this many; 0 outside one
    bool is_complete;
};

struct run_note {
    const char *text;
};

// The processor that a run was recorded on: see machine/topology.h.
struct run_machine {
    const char *key;
    const char *name;
    const char *vendor;
    const char *extensions;
    int32_t family;
    int32_t model;
    int32_t stepping;
    uint32_t packages;
    uint32_t cores;
    uint32_t threads;
    uint32_t nodes;
    int64_t memory;
    bool is_virtual;
};

struct run_cache {
    uint32_t machine;
    const char *level; // "L1i", or for data "L1" to "L4"
    int64_t size;
    uint32_t ways;
    uint32_t line;
    uint32_t instances;
};

// A measured limit of the machine: see machine/profile.h.
struct run_ceiling {
    uint32_t machine;
    const char *quantity;
    const char *kernel;
    const char *level;
    uint32_t vector_bytes;
    uint32_t element_bytes;
    uint32_t misalignment;
    uint32_t cores;
    uint32_t streams;
    int64_t working_set;
    double value;
    double by_clock;
    bool is_noisy;
};

// One measured figure of an instruction form: see machine/costs/table.h.
struct run_insn_cost {
    uint32_t machine;
    const char *form;
    const char *quantity;
    double value;
    bool is_noisy;
};

// A simulated cache or TLB.
struct run_geometry {
    const char *level; // "I1", "D1", "L2", "LL", "ITLB", "DTLB" or "STLB"
    uint32_t sets;
    uint32_t ways;
    uint32_t line;   // bytes; none for a TLB
    bool is_assumed; // a typical one, which neither the user nor the machine described
};

// The messages that a rank sent with one call, of more than half of `size_limit` bytes.
struct run_message {
    uint32_t recording;
    const char *call;
    int64_t size_limit;
    int64_t count;
    int64_t bytes;
};

struct run_metric {
    const char *name;
    const char *event;
    const char *unit; // "ns" or "count"
    enum basis basis;
    bool is_sampled;
    bool has_callers;   // its stacks go past the innermost frame, so inclusive sums mean something
    int64_t period;     // the amount of a sample that states none
    uint32_t precision; // perf's precise_ip
};

// One program in one process: an exec begins a new row.
struct run_process {
    const char *name;
    const char *command;
    uint32_t recording;
    uint32_t pid;
};

struct run_thread {
    const char *name;
    uint32_t process;
    uint32_t tid;
    int64_t began; // from the start of the recording
    int64_t ended;
    uint32_t cpus; // that it was allowed to use, when it last waited for one
};

// What some thread called itself for a time. A thread's own row has its last name.
struct run_thread_name {
    const char *text;
};

struct run_state {
    const char *name; // see run/states.h
    const char *syscall;
};

// A marked region, as entered from within `parent`.
struct run_region {
    const char *name;
    uint32_t parent;
};

// A figure of `payoff stat`, in one of its runs of the program.
struct run_reading {
    uint32_t thread;    // none for all threads together
    const char *region; // with all that is within it; NULL for all of the run
    const char *name;
    const char *unit; // RUN_UNIT_
    enum basis basis;
    uint32_t repeat; // from 1; none for the simulated run
    double amount;
    double share; // of the time for which it had a counter; `amount` is scaled up to the whole
};

struct run_module {
    const char *path; // in brackets where it is no file
    const char *build_id;
    int64_t modified;
    const char *remedy; // how to get the names or lines that it lacks
};

struct run_file {
    const char *path;
    int64_t modified;
    bool is_user;
    const char *digest; // source_digest() of its contents when recorded
};

struct run_source {
    uint32_t file;
    uint32_t line;
    const char *text;
};

// A compiler and its flags.
struct run_producer {
    const char *text;
};

struct run_function {
    const char *name;
    uint64_t address;
    uint32_t module;
    uint32_t file;
    uint32_t line;
    uint32_t producer;
    const char *signature; // what its name leaves out: C++'s parameters, or Rust's type arguments
    const char *unit;      // the source file of a static function that has no `file`
    const char *aliases;   // the functions that the linker folded into it, one on each line

    // These are worked out when a run is loaded.
    const char *full_name; // its name, with what tells it from others of that name, and its aliases
    uint32_t identity;     // the first function with that full name, in a module of the same name
};

// One range of a hot function's machine code.
struct run_code {
    uint64_t address;
    uint32_t function;
    struct run_bytes bytes;
};

// The name of an address that stored code refers to.
struct run_label {
    uint64_t address;
    uint32_t module;
    const char *name;
};

// What the compiler said about a loop, in a saved optimisation record.
struct run_remark {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    const char *outcome; // "passed", "missed" or "analysis"
    const char *pass;
    const char *text;
};

// A function inlined at `file` and `line` of its caller, or of the compiled function if it has
// none.
struct run_inline {
    const char *name;
    uint32_t caller;
    uint32_t file;
    uint32_t line;
};

struct run_loop {
    uint64_t address; // of its header
    uint32_t function;
    uint32_t parent;
    uint32_t inlined; // the inlined function whose loop statement it is
    uint32_t file;
    uint32_t line;
    bool is_innermost;
};

// One instruction. A function whose code is stored has a frame wherever these facts change.
struct run_frame {
    uint64_t address;
    uint32_t function;
    uint32_t inlined;
    uint32_t loop;
    uint32_t file;
    uint32_t line;
};

// How far an instruction's address moved from one execution to the next, in some thread.
struct run_stride {
    uint32_t frame;
    int64_t bytes; // RUN_UNKNOWN if no one distance was most of the steps
    int64_t steps; // rounded down to a power of two, so that threads share rows
};

// So many instances of the loop that a frame names had about so many iterations.
struct run_trip {
    uint32_t frame;
    int64_t iterations;
    int64_t instances;
};

// A loop as it was timed, unchanged, in a snapshot. What is not known is NAN.
struct run_experiment {
    uint32_t loop;
    const char *problem; // why it could not be timed
    const char *meter;   // RUN_METER_
    double ns;           // for one iteration
    double cycles;
    double spread; // half the distance between the quartiles of its timings, as a fraction
    double trips;  // iterations for each entry
    uint32_t threads;
    bool has_subnormals;
};

// An altered loop's time over the unchanged loop's.
struct run_variant {
    uint32_t loop;
    const char *name;    // "DL1", "DL1:2" for one access group, "UNIT+NO_RECUR"
    const char *problem; // why there is no ratio
    double ratio;
    double spread; // half the distance between the quartiles of the ratios
    uint32_t rounds;
    bool is_partial; // some instructions had to stay as they were
};

// Accesses of a loop that move through memory together, as seen in a snapshot.
struct run_access_group {
    uint32_t loop;
    uint32_t number;     // from 1, in its loop
    uint64_t address;    // of its first instruction
    const char *pattern; // RUN_PATTERN_
    int64_t stride;      // from one iteration to the next
    int64_t outer_step;  // from the start of one instance of the loop to that of the next
    int64_t span;        // from the lowest address that was seen to the highest
    int64_t footprint;   // the bytes of the lines that it keeps coming back to, if it does
    int64_t mapping;     // the size of the mapping that it lies in
    int64_t pages;       // of 4 KiB, among the accesses that were seen
    uint32_t bytes;      // that one iteration uses
    uint32_t loads;
    uint32_t stores;
    double rate;    // the share of iterations in which it runs
    double split;   // the share of its accesses that straddle two lines
    double aliased; // the share of its loads that follow a store a multiple of 4 KiB away
    bool steers;    // the loop's branches depend on what it loads
};

// Whether the addresses that an innermost loop was seen to touch forbid a change of its order.
struct run_hazard {
    uint32_t loop;
    const char *kind; // RUN_HAZARD_
    bool is_seen;
    int64_t checked; // iterations for an overlap, instances of the loop for a swap
};

#define RUN_HAZARD_OVERLAP "overlap" // one iteration stores what another loads or stores
#define RUN_HAZARD_SWAP "swap"       // swapping it with its parent would reverse a dependence

struct run_stack {
    uint32_t caller;
    uint32_t frame;
};

struct run_context {
    uint32_t stack;
    uint32_t thread;
    uint32_t state;
    int32_t skid; // from the instruction that is charged to the address that was sampled
    uint32_t region;
    uint32_t datum;       // none if the instruction touches no memory
    uint32_t thread_name; // at the time; none if only its last name is known
};

struct run_total {
    uint32_t context;
    uint32_t metric;
    int64_t samples;
    int64_t amount;
};

// Where the hardware says that an access found its data. The numbers are part of the format.
enum run_supplier {
    RUN_FROM_UNKNOWN,
    RUN_FROM_L1,
    RUN_FROM_FILL_BUFFER,
    RUN_FROM_L2,
    RUN_FROM_L3,
    RUN_FROM_OTHER_CORE, // which had modified the line
    RUN_FROM_MEMORY,
    RUN_FROM_REMOTE_CACHE,
    RUN_FROM_REMOTE_MEMORY,
};

struct run_sample {
    int64_t microseconds; // from the start
    uint32_t context;
    uint32_t metric;
    int64_t cpu;
    int64_t addr;
    int64_t amount;
    bool is_from_clock;     // time that a clock showed and no sample did
    uint32_t latency;       // of the access, in cycles
    uint32_t supplier;      // an enum run_supplier
    uint32_t physical_page; // in units of 4 KiB
    uint32_t node_number;   // one more than the NUMA node
};

// The names of the functions that stand for no code.
#define RUN_TRUNCATED "[truncated]"
#define RUN_KERNEL "[kernel]"
#define RUN_UNSAMPLED "[unsampled]"
#define RUN_IDLE "[idle]"
#define RUN_RUNNABLE "[runnable]"
#define RUN_HIDDEN "[hidden]" // only in a loaded run: see analyze/hiding.h

#define RUN_COLLECTOR_STAT "stat"
#define RUN_NOTE_INCOMPLETE "The counts are incomplete" // begins such a note
#define RUN_UNIT_COUNT "count"
#define RUN_UNIT_SECONDS "s"

#define RUN_SCOPE_PROCESS "process"
#define RUN_SCOPE_SYSTEM "system"

#define RUN_METER_TIMED "timed"     // each instance of the loop, by the time-stamp counter
#define RUN_METER_FENCED "fenced"   // likewise, but so short that fences keep them from overlapping
#define RUN_METER_BATCHED "batched" // many instances together with the code between them

#define RUN_PATTERN_STRIDED "strided"
#define RUN_PATTERN_INDIRECT "indirect" // its address comes from another load
#define RUN_PATTERN_CHASE "chase"       // its address comes from its own last load
#define RUN_PATTERN_IRREGULAR "irregular"
