// Steps through real code one instruction at a time, and unwinds from each.
#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>
#include <signal.h>
#include <ucontext.h>

#include "base/vec.h"
#include "binary/cfi_expression.h"
#include "binary/cfi_rule.h"
#include "binary/symbols.h"
#include "library.h"
#include "unit.h"

#define TRAP_FLAG 0x100

struct object {
    uint64_t bias;
    struct image *image;
    struct cfi *cfi;
};

// Signal handlers need it.
static struct {
    VEC(struct object) objects;
    uint64_t start;          // the function to follow
    struct cfi_frame caller; // what unwinding must find, once `start` has been entered
    unsigned steps;
    uint64_t first_wrong; // the instruction from which unwinding first failed, or 0
} trace;

static int add_object(struct dl_phdr_info *info, size_t size UNUSED, void *context UNUSED)
{
    struct object object = { .bias = info->dlpi_addr };
    if (succeeded(
            image_open(info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe", &object.image))) {
        object.cfi = cfi_create(object.image);
        vec_push(&trace.objects, object);
    }
    return 0;
}

static void forget_trace(void)
{
    vec_foreach (object, &trace.objects) {
        cfi_destroy(object->cfi);
        image_destroy(object->image);
    }
    vec_deinit(&trace.objects);
    memset(&trace, 0, sizeof trace);
}

// Like a sampler's copy of the stack, it has nothing below the stack pointer in `context`.
__attribute__((no_sanitize("address"))) static bool read_stack(void *context, uint64_t address,
                                                               uint64_t *value)
{
    if (address < (uint64_t)context)
        return false;
    *value = *(const uint64_t *)address;
    return true;
}

static enum cfi_result step(const struct cfi_memory *memory, struct cfi_frame *frame)
{
    vec_foreach (object, &trace.objects) {
        size_t size;
        if (image_bytes(object->image, cfi_frame_address(frame) - object->bias, &size))
            return cfi_step(object->cfi, object->bias, memory, frame);
    }
    return CFI_NO_RULE;
}

static struct cfi_frame frame_of(const ucontext_t *context)
{
    static const int places[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15 };
    const greg_t *saved = context->uc_mcontext.gregs;
    struct cfi_frame frame = { .regs.ip = (uint64_t)saved[REG_RIP], .known = CFI_ALL_KNOWN };
    for (size_t gpr = 0; gpr < X86_GPR_COUNT; gpr++)
        frame.regs.gpr[gpr] = (uint64_t)saved[places[gpr]];
    return frame;
}

static bool agrees(const struct cfi_frame *found, const struct cfi_frame *expected, uint32_t gprs)
{
    for (size_t gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        bool is_right =
            (found->known >> gpr & 1) && found->regs.gpr[gpr] == expected->regs.gpr[gpr];
        if ((gprs >> gpr & 1) && !is_right)
            return false;
    }
    return found->regs.ip == expected->regs.ip && found->is_return == expected->is_return;
}

static bool unwinds_through(struct cfi_frame frame, const struct cfi_frame *expected, uint32_t gprs)
{
    struct cfi_memory memory = { read_stack, (void *)frame.regs.gpr[X86_RSP] };
    bool was_seen = false;
    enum cfi_result result = CFI_STEPPED;
    for (int depth = 0; depth < 100 && result == CFI_STEPPED; depth++) {
        was_seen |= agrees(&frame, expected, gprs);
        result = step(&memory, &frame);
    }
    return was_seen && result == CFI_ROOT;
}

// Both from the interrupted instruction, and from here through the signal frame.
static bool unwinds_rightly(const struct cfi_frame *interrupted)
{
    ucontext_t here;
    getcontext(&here);
    struct cfi_frame handler = frame_of(&here);
    handler.is_return = true;
    return unwinds_through(*interrupted, &trace.caller, CFI_CALLEE_SAVED | 1u << X86_RSP) &&
           unwinds_through(handler, interrupted, CFI_ALL_KNOWN);
}

static void on_trap(int number UNUSED, siginfo_t *info UNUSED, void *raw_context)
{
    ucontext_t *context = raw_context;
    struct cfi_frame frame = frame_of(context);
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    if (frame.regs.ip == trace.start) {
        trace.caller = frame;
        trace.caller.is_return = true;
        trace.caller.regs.gpr[X86_RSP] += 8;
        read_stack(NULL, frame.regs.gpr[X86_RSP], &trace.caller.regs.ip);
    }
    if (frame.regs.ip == trace.caller.regs.ip) {
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    } else if (trace.caller.regs.ip) {
        trace.steps++;
        if (!trace.first_wrong && !unwinds_rightly(&frame))
            trace.first_wrong = frame.regs.ip;
    }
}

static void follow(const char *flags)
{
    AUTO(library_deinit) struct library library = library_build("unwind_library.c", flags);
    void *handle = dlopen(library.path, RTLD_LAZY);
    assert_non_null(handle);
    int (*start)(int) = dlsym(handle, "start");
    trace.start = (uint64_t)start;
    dl_iterate_phdr(add_object, NULL);

    struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
    sigaction(SIGTRAP, &action, NULL);
    __asm__ volatile("int3" ::: "memory");
    int result = start(1);

    Dl_info where;
    if (trace.first_wrong && dladdr((void *)trace.first_wrong, &where)) {
        fail_msg("with \"%s\", unwinding fails at %s+%#lx", flags, where.dli_fname,
                 trace.first_wrong - (uint64_t)where.dli_fbase);
    }
    assert_int_equal(result, 22);
    assert_true(trace.steps > 80);
    forget_trace();
    dlclose(handle);
}

TEST(every_instruction_unwinds_to_the_root)
{
    static const char *const builds[] = {
        "",
        "-O0",
        "-fcf-protection -Wl,-z,ibtplt",
        "-fno-plt",
        "-fno-asynchronous-unwind-tables -gz",
        "-Wl,--no-ld-generated-unwind-info",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt -Wl,-z,cet-report=none -nostartfiles",
        "-fuse-ld=mold",
    };
    array_foreach (flags, builds)
        follow(*flags);
}

static bool read_address_as_value(void *context UNUSED, uint64_t address, uint64_t *value)
{
    *value = address;
    return address < 0x10000;
}

static enum cfi_result step_at(struct cfi *cfi, uint64_t address, uint64_t stack,
                               struct cfi_frame *frame)
{
    static const struct cfi_memory memory = { read_address_as_value, NULL };
    *frame = (struct cfi_frame){ .regs.ip = address, .known = CFI_ALL_KNOWN };
    frame->regs.gpr[X86_RSP] = stack;
    return cfi_step(cfi, 0, &memory, frame);
}

TEST(code_with_no_cfi_has_rules_from_its_instructions)
{
    AUTO(library_deinit)
    struct library library =
        library_build("unwind_library.c", "-g0 -fno-asynchronous-unwind-tables");
    AUTO_PTR(image_destroy) struct image *image = NULL;
    assert_ok(image_open(library.path, &image));
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_PTR(symbols_destroy) struct symbols *symbols = symbols_create(debuginfo);
    AUTO_PTR(cfi_destroy) struct cfi *cfi = cfi_create(image);
    struct address_range body = symbols_next_named(symbols, "start", &(size_t){ 0 })->body;

    struct cfi_frame frame;
    assert_int_equal(step_at(cfi, body.start, 0x100, &frame), CFI_STEPPED);
    assert_int_equal(frame.regs.ip, 0x100);
    assert_int_equal(frame.regs.gpr[X86_RSP], 0x108);
    assert_int_equal(frame.known, CFI_CALLEE_SAVED | 1u << X86_RSP);
    assert_int_equal(step_at(cfi, body.end - 1, 0x100, &frame), CFI_STEPPED);
    assert_int_equal(step_at(cfi, body.start, 0x20000, &frame), CFI_UNREADABLE);
    assert_int_equal(frame.regs.ip, body.start);
}

TEST(the_entry_code_of_the_loader_is_a_root)
{
    AUTO_PTR(image_destroy) struct image *image = NULL;
    assert_ok(image_open("/lib64/ld-linux-x86-64.so.2", &image));
    AUTO_PTR(cfi_destroy) struct cfi *cfi = cfi_create(image);
    struct cfi_frame frame;
    assert_int_equal(step_at(cfi, image_entry(image), 0x100, &frame), CFI_ROOT);
    assert_int_equal(step_at(cfi, image_entry(image) + 8, 0x100, &frame), CFI_ROOT);
}

TEST(bad_expressions_give_no_value)
{
    struct cfi_frame frame = { .known = 1u << X86_RSP };
    struct cfi_memory memory = { read_address_as_value, NULL };
    struct cfi_inputs inputs = { &frame, &memory, .cfa = 0x20000 };
    static const Dwarf_Op endless[] = { { .atom = DW_OP_skip, .number = (uint64_t)-3 } };
    static const Dwarf_Op underflow[] = { { .atom = DW_OP_lit1 }, { .atom = DW_OP_plus } };
    static const Dwarf_Op unknown_register[] = { { .atom = DW_OP_breg6 } };
    static const Dwarf_Op far[] = { { .atom = DW_OP_call_frame_cfa }, { .atom = DW_OP_deref } };
    uint64_t value;
    assert_int_equal(cfi_evaluate(endless, 1, &inputs, &value), CFI_NO_RULE);
    assert_int_equal(cfi_evaluate(underflow, 2, &inputs, &value), CFI_NO_RULE);
    assert_int_equal(cfi_evaluate(unknown_register, 1, &inputs, &value), CFI_NO_RULE);
    assert_int_equal(cfi_evaluate(far, 2, &inputs, &value), CFI_UNREADABLE);
}

int main(void)
{
    setenv("DEBUGINFOD_URLS", "", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_unwinds_to_the_root),
        cmocka_unit_test(code_with_no_cfi_has_rules_from_its_instructions),
        cmocka_unit_test(the_entry_code_of_the_loader_is_a_root),
        cmocka_unit_test(bad_expressions_give_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
