#include "machine/costs/microbench.h"

#include <math.h>
#include <xmmintrin.h>

#include "base/clock.h"
#include "machine/isolate.h"
#include "machine/stopwatch.h"
#include "machine/topology.h"

// Long enough to hide the loop's own branch, and short enough for any cache of decoded code.
#define BODY_BYTES 1000
#define LEAST_GROUPS 4
#define LARGE_VALUE 1000000007
#define BRIEF_ROUND_NS (12 * NS_PER_US)
#define SUSTAINED_ROUND_NS (200 * NS_PER_US)
// Intel cores run brief bursts of such vectors at a half or a quarter of their speed.
#define THROTTLED_VECTOR_BYTES 64
#define MOST_ATTEMPTS 8
#define CANARY_TOLERANCE 1.04
#define CANARY_ITERATIONS 100
#define OUTPACING 0.92
#define QUIET_CANARIES 2
#define FAST_CANARIES 4
#define WIDTH_TOLERANCE 0.02
#define CONFIRMATIONS 8
#define FILLER_KINDS 3
#define LEAST_FILLER_TRIALS 12
#define LEAST_WATCH_NS (50 * NS_PER_MS)
#define NS_BETWEEN_MOVES (10 * NS_PER_MS)
// Every core with AVX2 issues at least this many, unless it is sharing them with its other thread.
#define LEAST_AVX2_WIDTH 4
#define FLUSH_DENORMALS 0x8040

static const enum x86_gpr callee_saved[] = { X86_RBX, X86_RBP, X86_R12, X86_R13, X86_R14, X86_R15 };

// Some Intel cores decode anew each time any 32 bytes whose end a branch touches.
static void keep_clear_of_boundary(struct assembly *code, size_t length)
{
    if (asm_here(code) % 32 + length >= 32)
        asm_align(code, 32);
}

void bench_emit_branch(struct assembly *code)
{
    static const uint8_t jc_next[] = { 0x72, 0 };
    keep_clear_of_boundary(code, sizeof jc_next);
    asm_bytes(code, jc_next, sizeof jc_next);
}

static void emit_vector_zero(struct assembly *code, unsigned extensions)
{
    if (extensions & EXTENSION_AVX)
        ASM(code, VXORPS, ASM_REG(XMM0), ASM_REG(XMM0), ASM_REG(XMM0));
    else
        ASM(code, XORPS, ASM_REG(XMM0), ASM_REG(XMM0));
}

// Nops will not do: some cores fuse them with their neighbours.
void microbench_fill(const struct microbench *bench, struct assembly *code, unsigned first,
                     unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        unsigned kind = i % (bench->filler + 1);
        if (kind == 0)
            ASM(code, XOR, asm_gpr(BENCH_ZERO, 4), asm_gpr(BENCH_ZERO, 4));
        else if (kind == 1)
            emit_vector_zero(code, bench->extensions);
        else
            ASM(code, MOV, ASM_REG(R14), asm_gpr(BENCH_SMALL, 8));
    }
}

static void emit_prologue(struct assembly *code, unsigned extensions, unsigned vector_bytes)
{
    array_foreach (saved, callee_saved)
        ASM(code, PUSH, asm_gpr(*saved, 8));
    for (unsigned number = 0; number < X86_GPR_COUNT; number++) {
        if (number != X86_RSP && number != X86_RDI && number != BENCH_BASE)
            ASM(code, MOV, asm_gpr(number, 4), asm_imm(BENCH_SMALL_VALUE));
    }
    ASM(code, MOV, asm_gpr(BENCH_ZERO, 4), asm_imm(0));
    ASM(code, MOV, asm_gpr(BENCH_LARGE, 4), asm_imm(LARGE_VALUE));
    ZydisMnemonic load =
        extensions & EXTENSION_AVX ? ZYDIS_MNEMONIC_VMOVUPS : ZYDIS_MNEMONIC_MOVUPS;
    for (unsigned number = 1; number < 16; number++) {
        ASM_EMIT(code, load, asm_vector(number, vector_bytes),
                 asm_mem(ZYDIS_REGISTER_RSI, BENCH_FORM_LOADS, vector_bytes));
    }
    emit_vector_zero(code, extensions);
    if (extensions & EXTENSION_AVX512)
        ASM(code, KXNORQ, ASM_REG(K1), ASM_REG(K0), ASM_REG(K0));
    ASM(code, TEST, ASM_REG(RDI), ASM_REG(RDI));
}

static void emit_epilogue(struct assembly *code, unsigned extensions)
{
    if (extensions & EXTENSION_AVX)
        ASM(code, VZEROUPPER);
    for (size_t i = ARRAY_SIZE(callee_saved); i-- > 0;)
        ASM(code, POP, asm_gpr(callee_saved[i], 8));
    ASM(code, RET);
}

// Gives the number of groups, or 0 if the code could not be made.
static unsigned assemble(const struct microbench *bench, const struct bench_plan *plan,
                         struct assembly *code)
{
    emit_prologue(code, bench->extensions, plan->data.vector_bytes);
    asm_align(code, 64);
    for (unsigned i = 0; i < plan->offset; i++)
        ASM(code, NOP);
    size_t start = asm_here(code);
    uint32_t top = asm_label_here(code);
    unsigned groups = 0;
    if (plan->groups) {
        while (groups < plan->groups)
            plan->emit(code, groups++, plan->context);
    } else {
        while (!code->failed && (asm_here(code) - start < BODY_BYTES || groups % LEAST_GROUPS))
            plan->emit(code, groups++, plan->context);
        keep_clear_of_boundary(code, 9);
    }
    ASM(code, DEC, ASM_REG(RDI));
    asm_long_branch(code, ASM_NOT_ZERO, top);
    emit_epilogue(code, bench->extensions);
    return succeeded(assembly_load(code)) ? groups : 0;
}

static double time_canary(struct microbench *bench)
{
    timed_code *canary = bench->canary.entry;
    double least = INFINITY;
    double ghz = stopwatch_ghz();
    for (int round = 0; round < 2; round++) {
        uint64_t start = clock_now();
        canary(CANARY_ITERATIONS, bench->scratch);
        least = fmin(least, (double)(clock_now() - start));
    }
    return least * fmax(ghz, stopwatch_ghz());
}

static bool is_quiet(struct microbench *bench)
{
    if (!bench->canary.entry)
        return true;
    double ratio = time_canary(bench) / bench->canary_cycles;
    bench->fast_canaries = ratio < OUTPACING ? bench->fast_canaries + 1 : 0;
    bench->is_outpaced |= bench->fast_canaries >= FAST_CANARIES;
    return ratio <= CANARY_TOLERANCE;
}

// Another core's other thread may be idle.
static void move_on(struct microbench *bench)
{
    const struct topology *host = topology_of_host();
    uint64_t now = clock_now();
    if (now - bench->moved < NS_BETWEEN_MOVES)
        return;
    bench->moved = now;
    for (size_t tried = 0; tried < host->cpus.count; tried++) {
        const struct topology_cpu *cpu = &host->cpus.items[++bench->seat % host->cpus.count];
        if (cpu->is_usable && cpu->is_fast && isolate_pin(cpu->number))
            return;
    }
}

static void lose_patience(struct microbench *bench, uint64_t since)
{
    bench->patience_ns -= MIN(clock_now() - since, bench->patience_ns);
}

// On a shared host, the other thread may be busy nine tenths of the time, but it rests for
// milliseconds on end. False if patience ran out first.
static bool await_quiet(struct microbench *bench)
{
    uint64_t began = bench->moved = clock_now();
    if (is_quiet(bench))
        return true;
    int in_a_row = 0;
    while (in_a_row < QUIET_CANARIES && clock_now() - began < bench->patience_ns) {
        move_on(bench);
        in_a_row = is_quiet(bench) ? in_a_row + 1 : 0;
    }
    lose_patience(bench, began);
    return in_a_row == QUIET_CANARIES;
}

static void fill_scratch(struct microbench *bench, uint64_t pattern)
{
    for (size_t at = 0; at < sizeof bench->scratch; at += sizeof pattern)
        memcpy(bench->scratch + at, &pattern, sizeof pattern);
}

double microbench_time(struct microbench *bench, const struct bench_plan *plan)
{
    AUTO(assembly_deinit) struct assembly code = { 0 };
    unsigned groups = assemble(bench, plan, &code);
    if (!groups)
        return NAN;
    fill_scratch(bench, plan->data.pattern);
    bool is_sustained = plan->is_sustained || plan->data.vector_bytes >= THROTTLED_VECTOR_BYTES;
    const struct stopwatch_plan rounds = {
        .round_ns = is_sustained ? SUSTAINED_ROUND_NS : BRIEF_ROUND_NS,
        .rounds = 6,
    };
    double least = INFINITY;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        bool was_quiet = await_quiet(bench);
        struct timing timing = stopwatch_measure(code.entry, bench->scratch, &rounds);
        least = fmin(least, timing.cycles / groups);
        if (was_quiet && !timing.is_noisy && is_quiet(bench))
            return timing.cycles / groups;
    }
    bench->is_noisy = true;
    return least;
}

static void emit_filler(struct assembly *code, unsigned group, const void *bench)
{
    microbench_fill(bench, code, group, 1);
}

// A core that is shared may come near a whole number by chance, but not again and again.
bool microbench_has_full_width(const struct microbench *bench)
{
    double width = 1 / bench->slot;
    double least = bench->extensions & EXTENSION_AVX2 ? LEAST_AVX2_WIDTH : 1;
    return round(width) >= least && fabs(width / round(width) - 1) < WIDTH_TOLERANCE &&
           bench->confirmations >= CONFIRMATIONS;
}

// Of many noisy timings one is too good to be true, so only the first counts.
static void try_fillers(struct microbench *bench, const struct bench_plan *plan, double *slots)
{
    for (bench->filler = 0; bench->filler < FILLER_KINDS; bench->filler++) {
        bench->is_noisy = false;
        double cycles = microbench_time(bench, plan);
        if (!bench->is_noisy && cycles < (1 - WIDTH_TOLERANCE) * bench->slot)
            bench->confirmations = 0;
        bench->confirmations += !bench->is_noisy && cycles < (1 + WIDTH_TOLERANCE) * bench->slot;
        if (!bench->is_noisy || isinf(slots[bench->filler]))
            slots[bench->filler] = fmin(slots[bench->filler], cycles);
    }
    bench->filler = 0;
    for (unsigned kind = 1; kind < FILLER_KINDS; kind++) {
        if (slots[kind] * CANARY_TOLERANCE < slots[bench->filler])
            bench->filler = kind;
    }
    bench->slot = slots[bench->filler];
}

// The kinds take turns, so that each meets the same quiet moments.
static void choose_filler(struct microbench *bench, double known_width)
{
    const struct bench_plan plan = { emit_filler, bench, .data = BENCH_PLAIN_DATA };
    double slots[FILLER_KINDS] = { INFINITY, INFINITY, INFINITY };
    uint64_t began = clock_now();
    for (int trial = 0; trial < LEAST_FILLER_TRIALS; trial++)
        try_fillers(bench, &plan, slots);
    uint64_t least_watch = known_width > 0 ? 0 : LEAST_WATCH_NS;
    for (uint64_t waited; (waited = clock_now() - began) < bench->patience_ns;) {
        if (waited >= least_watch && microbench_has_full_width(bench) &&
            round(1 / bench->slot) >= known_width)
            break;
        move_on(bench);
        try_fillers(bench, &plan, slots);
    }
    lose_patience(bench, began);

    if (known_width > 0 &&
        !(microbench_has_full_width(bench) && round(1 / bench->slot) > known_width))
        bench->slot = 1 / known_width;
    bench->canary_cycles = bench->slot * CANARY_ITERATIONS * assemble(bench, &plan, &bench->canary);
}

void microbench_init(struct microbench *bench, double known_width, uint64_t patience_ns)
{
    *bench = (struct microbench){
        .extensions = topology_of_host()->extensions,
        .patience_ns = patience_ns,
    };
    _mm_setcsr(_mm_getcsr() | FLUSH_DENORMALS);
    choose_filler(bench, known_width);
    bench->is_noisy = false;
}

void microbench_deinit(struct microbench *bench)
{
    assembly_deinit(&bench->canary);
}
