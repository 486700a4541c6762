#include "x86/frame_scan.h"

#include <sys/syscall.h>
#include <sys/ucontext.h>

#include "base/map.h"
#include "x86/operands.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define MOST_SLOTS 16

struct slot {
    struct x86_value address;
    struct x86_value content;
};

// One way through the code. Values are in terms of the registers where the scan began.
struct path {
    uint64_t address;
    struct x86_value gpr[X86_GPR_COUNT];
    struct x86_value sp_at_call; // of the first call; unknown if there was none
    unsigned slot_count;
    struct slot slots[MOST_SLOTS]; // what it has stored
};

VEC_TYPE(path_vec, struct path);

// A call may never return, and then what follows it is not its continuation. So the ways with
// fewest calls are tried first.
struct search {
    struct x86_code_reader code;
    uint64_t goal; // 0 for a return
    size_t limit;
    struct id_map seen;
    struct path_vec waiting;
    struct path_vec after_calls;
};

static const struct x86_value unknown;

static struct x86_value register_value(unsigned gpr)
{
    return (struct x86_value){ .is_known = true, .gpr = (uint8_t)gpr };
}

static struct x86_value plus(struct x86_value value, int64_t amount)
{
    int32_t *offset = &value.offsets[value.loads];
    return !value.is_known || __builtin_add_overflow(*offset, amount, offset) ? unknown : value;
}

static struct x86_value word_at(struct x86_value address)
{
    return address.is_known && ++address.loads < ARRAY_SIZE(address.offsets) ? address : unknown;
}

// Whether `a` is `b` plus a constant.
static bool differ_by(struct x86_value a, struct x86_value b, int64_t *amount)
{
    *amount = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    return a.is_known && b.is_known && a.gpr == b.gpr && a.loads == b.loads &&
           memcmp(a.offsets, b.offsets, a.loads * sizeof *a.offsets) == 0;
}

static bool is_same(struct x86_value a, struct x86_value b)
{
    int64_t amount;
    return differ_by(a, b, &amount) && !amount;
}

static struct slot *find_slot(struct path *path, struct x86_value address)
{
    for (unsigned i = 0; i < path->slot_count; i++) {
        if (is_same(path->slots[i].address, address))
            return &path->slots[i];
    }
    return NULL;
}

static struct x86_value load(struct path *path, struct x86_value address)
{
    const struct slot *slot = find_slot(path, address);
    return slot ? slot->content : word_at(address);
}

// Only registers are worth a slot, and a prologue saves those first.
static void store(struct path *path, struct x86_value address, struct x86_value content)
{
    struct slot *slot = find_slot(path, address);
    if (slot)
        slot->content = content;
    else if (address.is_known && content.is_known && !content.loads &&
             path->slot_count < MOST_SLOTS)
        path->slots[path->slot_count++] = (struct slot){ address, content };
}

static struct x86_value address_of(const struct path *path, const ZydisDecodedOperand *memory)
{
    enum x86_gpr base = x86_gpr_of(memory->mem.base);
    if (base == X86_GPR_COUNT || memory->mem.index || x86_is_thread_local(memory))
        return unknown;
    return plus(path->gpr[base], memory->mem.disp.value);
}

static struct x86_value get(struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->size != 8 * WORD)
        return unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(path, address_of(path, operand));
    bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    enum x86_gpr gpr = is_register ? x86_gpr_of(operand->reg.value) : X86_GPR_COUNT;
    return gpr == X86_GPR_COUNT ? unknown : path->gpr[gpr];
}

static void set(struct path *path, const ZydisDecodedOperand *operand, struct x86_value value)
{
    if (operand->size != 8 * WORD)
        value = unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        store(path, address_of(path, operand), value);
    else if (x86_gpr_of(operand->reg.value) != X86_GPR_COUNT)
        path->gpr[x86_gpr_of(operand->reg.value)] = value;
}

static void push(struct path *path, struct x86_value value)
{
    path->gpr[X86_RSP] = plus(path->gpr[X86_RSP], -WORD);
    store(path, path->gpr[X86_RSP], value);
}

static struct x86_value pop(struct path *path)
{
    struct x86_value value = load(path, path->gpr[X86_RSP]);
    path->gpr[X86_RSP] = plus(path->gpr[X86_RSP], WORD);
    return value;
}

static void forget_written(struct path *path, const struct x86_insn *insn)
{
    x86_reg_set written = x86_written_registers(insn);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (written >> gpr & 1)
            path->gpr[gpr] = unknown;
    }
}

static void execute(struct path *path, const struct x86_insn *insn)
{
    const ZydisDecodedOperand *first = &insn->operands[0], *second = &insn->operands[1];
    int64_t amount;
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(path, insn->info.operand_count_visible ? get(path, first) : unknown);
        break;
    case ZYDIS_MNEMONIC_POP:
        set(path, first, pop(path));
        break;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(path);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        path->gpr[X86_RSP] = path->gpr[X86_RBP];
        path->gpr[X86_RBP] = pop(path);
        break;
    case ZYDIS_MNEMONIC_MOV:
        set(path, first, get(path, second));
        break;
    case ZYDIS_MNEMONIC_LEA:
        set(path, first, address_of(path, second));
        break;
    default:
        if (x86_adds_constant(insn, &amount))
            set(path, first, plus(get(path, first), amount));
        else
            forget_written(path, insn);
    }
}

// A jump through the GOT is a tail call.
static bool leaves_function(const struct x86_insn *insn)
{
    uint64_t slot;
    return insn->flow == X86_FLOW_RETURN || (insn->flow == X86_FLOW_INDIRECT_JUMP &&
                                             x86_fixed_address(insn, &insn->operands[0], &slot));
}

// The stack is aligned at a call, and so it is not at a return. A way that breaks this has run on
// from a call that never returns, into the next function.
static bool is_plausible_return(const struct path *path)
{
    int64_t amount;
    if (!differ_by(path->gpr[X86_RSP], path->sp_at_call, &amount))
        return path->gpr[X86_RSP].is_known;
    return amount > 0 && amount % CALL_ALIGNMENT == WORD;
}

// Goes on by the later of a branch's two ways, which is likelier to be near the end.
static void take_branch(struct search *search, struct path *path, uint64_t target)
{
    vec_push(&search->waiting, *path)->address = MIN(path->address, target);
    path->address = MAX(path->address, target);
}

// Follows a path until it reaches the goal, or ends, or meets another.
static bool follow(struct search *search, struct path *path, struct x86_insn *insn)
{
    while (path->address != search->goal || !search->goal) {
        bool is_new;
        id_map_get(&search->seen, path->address, &is_new);
        if (!is_new || search->seen.count > search->limit ||
            !search->code.decode(search->code.context, path->address, insn))
            return false;
        if (leaves_function(insn))
            return !search->goal && is_plausible_return(path);
        execute(path, insn);
        path->address =
            insn->flow == X86_FLOW_JUMP ? insn->target : path->address + insn->info.length;
        if (insn->flow == X86_FLOW_BRANCH)
            take_branch(search, path, insn->target);
        if (x86_flow_is_call(insn->flow)) {
            if (!path->sp_at_call.is_known)
                path->sp_at_call = path->gpr[X86_RSP];
            vec_push(&search->after_calls, *path);
            return false;
        }
        if (insn->flow == X86_FLOW_INDIRECT_JUMP || insn->flow == X86_FLOW_TRAP)
            return false;
    }
    return true;
}

static void search_deinit(struct search *search)
{
    id_map_deinit(&search->seen);
    vec_deinit(&search->waiting);
    vec_deinit(&search->after_calls);
}

// Starts from `path`, and leaves there the one that reached the goal, and in `insn` its last.
static bool search_run(struct search *search, struct path *path, struct x86_insn *insn)
{
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
        path->gpr[gpr] = register_value(gpr);
    for (size_t calls = 0; !follow(search, path, insn);) {
        if (search->waiting.count)
            *path = vec_pop(&search->waiting);
        else if (calls < search->after_calls.count)
            *path = search->after_calls.items[calls++];
        else
            return false;
    }
    return true;
}

static bool is_callee_saved(unsigned gpr)
{
    return gpr == X86_RBX || gpr == X86_RBP || gpr >= X86_R12;
}

bool x86_scan_to_return(struct x86_code_reader code, uint64_t address, bool is_return, size_t limit,
                        struct x86_caller *caller)
{
    AUTO(search_deinit) struct search search = { .code = code, .limit = limit };
    struct path path = { address, .sp_at_call = is_return ? register_value(X86_RSP) : unknown };
    struct x86_insn last;
    if (!search_run(&search, &path, &last))
        return false;
    *caller = (struct x86_caller){ .ip = pop(&path) };
    bool pops_arguments = last.flow == X86_FLOW_RETURN && last.info.operand_count_visible;
    caller->gpr[X86_RSP] =
        plus(path.gpr[X86_RSP], pops_arguments ? last.operands[0].imm.value.s : 0);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (is_callee_saved(gpr))
            caller->gpr[gpr] = path.gpr[gpr];
    }
    return caller->ip.is_known && caller->ip.loads;
}

// The stack pointer on entry, in terms of the registers at the end of the path. A frame pointer is
// preferred, because another path may have made the frame larger.
static struct x86_value entry_sp(const struct path *path)
{
    int64_t amount;
    struct x86_value entry = register_value(X86_RSP);
    if (differ_by(entry, path->gpr[X86_RBP], &amount) && amount == WORD)
        return plus(register_value(X86_RBP), amount);
    if (differ_by(entry, path->gpr[X86_RSP], &amount))
        return plus(register_value(X86_RSP), amount);
    return unknown;
}

static struct x86_value entry_value(const struct path *path, unsigned gpr)
{
    for (const struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++) {
        int64_t amount;
        if (is_same(slot->content, register_value(gpr)) &&
            differ_by(slot->address, register_value(X86_RSP), &amount))
            return word_at(plus(entry_sp(path), amount));
    }
    return is_same(path->gpr[gpr], register_value(gpr)) ? register_value(gpr) : unknown;
}

bool x86_scan_from_entry(struct x86_code_reader code, uint64_t entry, uint64_t address,
                         size_t limit, struct x86_caller *caller)
{
    AUTO(search_deinit) struct search search = { .code = code, .goal = address, .limit = limit };
    struct path path = { .address = entry };
    struct x86_insn last;
    if (!search_run(&search, &path, &last))
        return false;
    *caller = (struct x86_caller){ .ip = word_at(entry_sp(&path)) };
    caller->gpr[X86_RSP] = plus(entry_sp(&path), WORD);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (is_callee_saved(gpr))
            caller->gpr[gpr] = entry_value(&path, gpr);
    }
    return caller->ip.is_known;
}

static struct x86_value in_signal_context(size_t index)
{
    size_t offset = offsetof(ucontext_t, uc_mcontext.gregs) + index * WORD;
    return word_at(plus(register_value(X86_RSP), (int64_t)offset));
}

bool x86_is_signal_return(struct x86_code_reader code, uint64_t address, struct x86_caller *caller)
{
    static const uint8_t indices[X86_GPR_COUNT] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };
    struct x86_insn move, call;
    if (!code.decode(code.context, address, &move) || move.info.mnemonic != ZYDIS_MNEMONIC_MOV ||
        move.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        move.operands[1].imm.value.u != SYS_rt_sigreturn ||
        !code.decode(code.context, address + move.info.length, &call) ||
        call.info.mnemonic != ZYDIS_MNEMONIC_SYSCALL)
        return false;
    if (!caller)
        return true;
    *caller = (struct x86_caller){ .ip = in_signal_context(REG_RIP), .was_interrupted = true };
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
        caller->gpr[gpr] = in_signal_context(indices[gpr]);
    return true;
}

bool x86_follows_call(struct x86_code_reader code, uint64_t address, uint64_t target)
{
    static const uint8_t lengths[] = { 5, 2, 3, 6, 4, 7, X86_LONGEST_CALL }; // the usual ones first
    array_foreach (length, lengths) {
        struct x86_insn insn;
        if (code.decode(code.context, address - *length, &insn) && insn.info.length == *length &&
            x86_flow_is_call(insn.flow) && (!target || insn.target == target))
            return true;
    }
    return false;
}
