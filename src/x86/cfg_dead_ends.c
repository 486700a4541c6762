// Finds calls that never return where no name says so.
//
// After such a call the compiler puts padding or some unrelated block, and an edge to that block
// would make false loops. But padding alone proves nothing, for loop headers are padded too. So a
// call is a dead end only if what follows has another way in, and the callee is shown not to
// return.
#include "base/map.h"
#include "x86/cfg_builder.h"
#include "x86/skim.h"

// Functions that print a message and exit are short. A longer one is taken to return.
#define CALLEE_INSN_LIMIT 96
#define FUNCTION_ALIGNMENT 16

MAP_TYPE(verdict_map, uint64_t, bool);

// A search for a path from a callee's entry to a return. The callee's bounds are not known.
struct callee_walk {
    const struct x86_program *program;
    uint64_t starts[CALLEE_INSN_LIMIT + 1]; // of straight runs of code, walked or still to walk
    size_t start_count;
    size_t insn_count;
};

static bool skim_at(const struct x86_program *program, uint64_t address, struct x86_outline *insn)
{
    size_t size;
    const uint8_t *bytes = program->bytes_at(program->context, address, &size);
    return bytes && x86_skim(bytes, size, address, insn);
}

// Whether the code at `address`, which follows a call, is padding and then another function.
static bool begins_next_function(const struct x86_program *program, uint64_t address)
{
    struct x86_outline insn;
    for (uint64_t at = address; at - address < FUNCTION_ALIGNMENT && skim_at(program, at, &insn);
         at += insn.length) {
        if (insn.mnemonic == ZYDIS_MNEMONIC_NOP)
            continue;
        bool is_prologue =
            insn.mnemonic == ZYDIS_MNEMONIC_PUSH || insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
        return is_prologue && at != address && at % FUNCTION_ALIGNMENT == 0;
    }
    return false;
}

// Whether `target` is a PLT stub for a function that is known not to return.
static bool is_stub_of_dead_end(const struct x86_program *program, uint64_t target)
{
    struct x86_outline insn;
    if (!skim_at(program, target, &insn))
        return false;
    if (insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64 && !skim_at(program, target + insn.length, &insn))
        return false;
    return insn.flow == X86_FLOW_INDIRECT_JUMP && is_known_not_to_return(program, insn.rip_operand);
}

static bool call_ends_path(const struct x86_program *program, const struct x86_outline *call)
{
    uint64_t target = call->flow == X86_FLOW_CALL ? call->target : call->rip_operand;
    return is_known_not_to_return(program, target) ||
           (call->flow == X86_FLOW_CALL && is_stub_of_dead_end(program, target)) ||
           begins_next_function(program, call->address + call->length);
}

static void add_start(struct callee_walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->start_count; i++) {
        if (walk->starts[i] == address)
            return;
    }
    walk->starts[walk->start_count++] = address;
}

static bool run_may_return(struct callee_walk *walk, uint64_t address)
{
    struct x86_outline insn;
    for (; walk->insn_count++ < CALLEE_INSN_LIMIT && skim_at(walk->program, address, &insn);
         address += insn.length) {
        if (insn.flow == X86_FLOW_RETURN)
            return true;
        if (insn.flow == X86_FLOW_INDIRECT_JUMP)
            return !is_known_not_to_return(walk->program, insn.rip_operand);
        if (insn.flow == X86_FLOW_BRANCH || insn.flow == X86_FLOW_JUMP)
            add_start(walk, insn.target);
        if (insn.flow == X86_FLOW_JUMP || insn.flow == X86_FLOW_TRAP)
            return false;
        if (x86_flow_is_call(insn.flow) && call_ends_path(walk->program, &insn))
            return false;
    }
    return true;
}

static bool callee_may_return(const struct x86_program *program, uint64_t entry)
{
    struct callee_walk walk = { .program = program };
    add_start(&walk, entry);
    for (size_t i = 0; i < walk.start_count; i++) {
        if (run_may_return(&walk, walk.starts[i]))
            return true;
    }
    return false;
}

static bool is_last_or_trapped(const struct x86_cfg *cfg, uint32_t call)
{
    return !has_adjacent_insn(cfg, call) || cfg->insns.items[call + 1].flow == X86_FLOW_TRAP;
}

static bool precedes_jump_target(const struct cfg_builder *builder, uint32_t call)
{
    for (uint32_t i = call; has_adjacent_insn(builder->cfg, i); i++) {
        if (builder->notes.items[i + 1].is_target)
            return true;
        if (builder->cfg->insns.items[i + 1].mnemonic != ZYDIS_MNEMONIC_NOP)
            break;
    }
    return false;
}

// Judges callees by this function's own calls: one that ends the function does not return, unless
// another call of it is followed by code that only the return can reach.
static void judge_by_call_sites(const struct cfg_builder *builder, struct verdict_map *returns)
{
    const struct x86_cfg *cfg = builder->cfg;
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        uint64_t callee = builder->notes.items[i].target;
        if (!x86_flow_is_call(cfg->insns.items[i].flow) || !callee)
            continue;
        if (is_last_or_trapped(cfg, i))
            verdict_map_get(returns, callee, NULL);
        else if (!precedes_jump_target(builder, i))
            *verdict_map_get(returns, callee, NULL) = true;
    }
}

bool cfg_infer_dead_ends(struct cfg_builder *builder)
{
    const struct x86_cfg *cfg = builder->cfg;
    AUTO(verdict_map_deinit) struct verdict_map returns = { 0 };
    judge_by_call_sites(builder, &returns);

    bool found = false;
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        enum x86_flow flow = cfg->insns.items[i].flow;
        struct insn_note *note = &builder->notes.items[i];
        if (!x86_flow_is_call(flow) || !note->target || note->never_returns ||
            !precedes_jump_target(builder, i))
            continue;
        bool is_new;
        bool *may_return = verdict_map_get(&returns, note->target, &is_new);
        if (is_new)
            *may_return = flow != X86_FLOW_CALL || callee_may_return(&cfg->program, note->target);
        note->never_returns = !*may_return;
        found |= note->never_returns;
    }
    return found;
}
