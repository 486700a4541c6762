#include "machine/costs/workbench.h"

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

ZydisEncoderOperand bench_gpr(unsigned number, unsigned bytes)
{
    if (bytes == 1) // ah to bh come before spl
        return jit_reg(
            ZydisRegisterEncode(ZYDIS_REGCLASS_GPR8, (uint8_t)(number < 4 ? number : number + 4)));
    ZydisRegisterClass class = bytes == 2 ? ZYDIS_REGCLASS_GPR16 : ZYDIS_REGCLASS_GPR32;
    return jit_reg(ZydisRegisterEncode(bytes == 8 ? ZYDIS_REGCLASS_GPR64 : class, (uint8_t)number));
}

// Some Intel cores decode anew each time any 32 bytes whose end a branch touches.
static void keep_clear_of_boundary(struct jit *jit, size_t length)
{
    if (jit_here(jit) % 32 + length >= 32)
        jit_align(jit, 32);
}

void bench_emit_branch(struct jit *jit)
{
    static const uint8_t jc_next[] = { 0x72, 0 };
    keep_clear_of_boundary(jit, sizeof jc_next);
    jit_append(jit, jc_next, sizeof jc_next);
}

static void emit_vector_zero(struct jit *jit, unsigned extensions)
{
    if (extensions & EXTENSION_AVX)
        JIT(jit, VXORPS, JIT_REG(XMM0), JIT_REG(XMM0), JIT_REG(XMM0));
    else
        JIT(jit, XORPS, JIT_REG(XMM0), JIT_REG(XMM0));
}

// Nops will not do: some cores fuse them with their neighbours.
void workbench_fill(const struct workbench *bench, struct jit *jit, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        unsigned kind = i % (bench->filler + 1);
        if (kind == 0)
            JIT(jit, XOR, bench_gpr(BENCH_ZERO, 4), bench_gpr(BENCH_ZERO, 4));
        else if (kind == 1)
            emit_vector_zero(jit, bench->extensions);
        else
            JIT(jit, MOV, JIT_REG(R14), bench_gpr(BENCH_SMALL, 8));
    }
}

static void emit_prologue(struct jit *jit, unsigned extensions, unsigned vector_bytes)
{
    array_foreach (saved, callee_saved)
        JIT(jit, PUSH, bench_gpr(*saved, 8));
    for (unsigned number = 0; number < X86_GPR_COUNT; number++) {
        if (number != X86_RSP && number != X86_RDI && number != BENCH_BASE)
            JIT(jit, MOV, bench_gpr(number, 4), jit_imm(BENCH_SMALL_VALUE));
    }
    JIT(jit, MOV, bench_gpr(BENCH_ZERO, 4), jit_imm(0));
    JIT(jit, MOV, bench_gpr(BENCH_LARGE, 4), jit_imm(LARGE_VALUE));
    ZydisMnemonic load =
        extensions & EXTENSION_AVX ? ZYDIS_MNEMONIC_VMOVUPS : ZYDIS_MNEMONIC_MOVUPS;
    for (unsigned number = 1; number < 16; number++) {
        JIT_EMIT(jit, load, jit_vector(number, vector_bytes),
                 jit_mem(ZYDIS_REGISTER_RSI, BENCH_FORM_LOADS, vector_bytes));
    }
    emit_vector_zero(jit, extensions);
    if (extensions & EXTENSION_AVX512)
        JIT(jit, KXNORQ, JIT_REG(K1), JIT_REG(K0), JIT_REG(K0));
    JIT(jit, TEST, JIT_REG(RDI), JIT_REG(RDI));
}

static void emit_epilogue(struct jit *jit, unsigned extensions)
{
    if (extensions & EXTENSION_AVX)
        JIT(jit, VZEROUPPER);
    for (size_t i = ARRAY_SIZE(callee_saved); i-- > 0;)
        JIT(jit, POP, bench_gpr(callee_saved[i], 8));
    JIT(jit, RET);
}

// Gives the number of groups, or 0 if the code could not be made.
static unsigned assemble(const struct workbench *bench, const struct bench_plan *plan,
                         struct jit *jit)
{
    emit_prologue(jit, bench->extensions, plan->data.vector_bytes);
    jit_align(jit, 64);
    for (unsigned i = 0; i < plan->offset; i++)
        JIT(jit, NOP);
    size_t top = jit_here(jit);
    unsigned groups = 0;
    if (plan->groups) {
        while (groups < plan->groups)
            plan->emit(jit, groups++, plan->context);
    } else {
        while (!jit->failed && (jit_here(jit) - top < BODY_BYTES || groups % LEAST_GROUPS))
            plan->emit(jit, groups++, plan->context);
        keep_clear_of_boundary(jit, 9);
    }
    JIT(jit, DEC, JIT_REG(RDI));
    jit_branch(jit, ZYDIS_MNEMONIC_JNZ, top);
    emit_epilogue(jit, bench->extensions);
    return succeeded(jit_finish(jit)) ? groups : 0;
}

static double time_canary(struct workbench *bench)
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

static bool is_quiet(struct workbench *bench)
{
    if (!bench->canary.entry)
        return true;
    double ratio = time_canary(bench) / bench->canary_cycles;
    bench->fast_canaries = ratio < OUTPACING ? bench->fast_canaries + 1 : 0;
    bench->is_outpaced |= bench->fast_canaries >= FAST_CANARIES;
    return ratio <= CANARY_TOLERANCE;
}

// Another core's other thread may be idle.
static void move_on(struct workbench *bench)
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

static void lose_patience(struct workbench *bench, uint64_t since)
{
    bench->patience_ns -= MIN(clock_now() - since, bench->patience_ns);
}

// On a shared host, the other thread may be busy nine tenths of the time, but it rests for
// milliseconds on end. False if patience ran out first.
static bool await_quiet(struct workbench *bench)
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

static void fill_scratch(struct workbench *bench, uint64_t pattern)
{
    for (size_t at = 0; at < sizeof bench->scratch; at += sizeof pattern)
        memcpy(bench->scratch + at, &pattern, sizeof pattern);
}

double workbench_time(struct workbench *bench, const struct bench_plan *plan)
{
    AUTO(jit_deinit) struct jit jit = { 0 };
    unsigned groups = assemble(bench, plan, &jit);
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
        struct timing timing = stopwatch_measure(jit.entry, bench->scratch, &rounds);
        least = fmin(least, timing.cycles / groups);
        if (was_quiet && !timing.is_noisy && is_quiet(bench))
            return timing.cycles / groups;
    }
    bench->is_noisy = true;
    return least;
}

static void emit_filler(struct jit *jit, unsigned group, const void *bench)
{
    workbench_fill(bench, jit, group, 1);
}

// A core that is shared may come near a whole number by chance, but not again and again.
bool workbench_has_full_width(const struct workbench *bench)
{
    double width = 1 / bench->slot;
    double least = bench->extensions & EXTENSION_AVX2 ? LEAST_AVX2_WIDTH : 1;
    return round(width) >= least && fabs(width / round(width) - 1) < WIDTH_TOLERANCE &&
           bench->confirmations >= CONFIRMATIONS;
}

// Of many noisy timings one is too good to be true, so only the first counts.
static void try_fillers(struct workbench *bench, const struct bench_plan *plan, double *slots)
{
    for (bench->filler = 0; bench->filler < FILLER_KINDS; bench->filler++) {
        bench->is_noisy = false;
        double cycles = workbench_time(bench, plan);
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
static void choose_filler(struct workbench *bench, double known_width)
{
    const struct bench_plan plan = { emit_filler, bench, .data = BENCH_PLAIN_DATA };
    double slots[FILLER_KINDS] = { INFINITY, INFINITY, INFINITY };
    uint64_t began = clock_now();
    for (int trial = 0; trial < LEAST_FILLER_TRIALS; trial++)
        try_fillers(bench, &plan, slots);
    uint64_t least_watch = known_width > 0 ? 0 : LEAST_WATCH_NS;
    for (uint64_t waited; (waited = clock_now() - began) < bench->patience_ns;) {
        if (waited >= least_watch && workbench_has_full_width(bench) &&
            round(1 / bench->slot) >= known_width)
            break;
        move_on(bench);
        try_fillers(bench, &plan, slots);
    }
    lose_patience(bench, began);

    if (known_width > 0 &&
        !(workbench_has_full_width(bench) && round(1 / bench->slot) > known_width))
        bench->slot = 1 / known_width;
    bench->canary_cycles = bench->slot * CANARY_ITERATIONS * assemble(bench, &plan, &bench->canary);
}

void workbench_init(struct workbench *bench, double known_width, uint64_t patience_ns)
{
    *bench = (struct workbench){
        .extensions = topology_of_host()->extensions,
        .patience_ns = patience_ns,
    };
    _mm_setcsr(_mm_getcsr() | FLUSH_DENORMALS);
    choose_filler(bench, known_width);
    bench->is_noisy = false;
}

void workbench_deinit(struct workbench *bench)
{
    jit_deinit(&bench->canary);
}
