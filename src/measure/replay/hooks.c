#include "measure/replay/hooks.h"

#include "x86/assembly.h"

#define STATUS_FLAGS                                                             \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
#define ASM_ZERO 4
#define JMP_NEAR 0xe9
#define LONGEST_FLAG_SEARCH 48
#define LONGEST_COPIED_LOOP 64 // instructions
#define LONGEST_RUN 24         // likewise
#define NEARNESS 12            // likewise

#define SHARED(member, bytes) asm_mem(ZYDIS_REGISTER_GS, REPLAYER_AT(member), bytes)

// A hook that is being made.
struct draft {
    const struct hooks *hooks;
    struct live_code *code;
    const struct x86_cfg *cfg;
    uint64_t bias;
    uint64_t address;
    struct u64_vec moved; // the instructions that run in the stub, in order
    bool is_loop;
    enum x86_gpr spare; // that holds the counter; X86_GPR_COUNT to leave it in memory
};

static void draft_deinit(struct draft *draft)
{
    vec_deinit(&draft->moved);
}

void hooks_deinit(struct hooks *hooks)
{
    vec_foreach (hook, &hooks->list)
        vec_deinit(&hook->stub);
    vec_deinit(&hooks->list);
    id_map_deinit(&hooks->by_address);
    vec_deinit(&hooks->used_bytes);
}

// A shift by 0, and a string instruction that repeats 0 times, leave the flags as they were.
static uint32_t flags_replaced_by(const struct x86_insn *insn)
{
    const ZydisAccessedFlags *flags = insn->info.cpu_flags;
    ZydisInstructionCategory category = insn->info.meta.category;
    bool shifts = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
    if (category == ZYDIS_CATEGORY_STRINGOP ||
        (shifts && insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE))
        return 0;
    return flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
}

// The ABI keeps no flags across a call or a return.
static bool are_flags_dead(struct live_code *code, uint64_t address, uint32_t flags, int *patience)
{
    for (struct x86_insn insn; flags && (*patience)-- > 0;) {
        if (!live_code_decode(code, address, &insn) || insn.info.cpu_flags->tested & flags ||
            insn.flow == X86_FLOW_INDIRECT_JUMP)
            return false;
        if (x86_flow_is_call(insn.flow) || insn.flow == X86_FLOW_RETURN)
            return true;
        flags &= ~flags_replaced_by(&insn);
        if (insn.flow == X86_FLOW_BRANCH && !are_flags_dead(code, insn.target, flags, patience))
            return false;
        address = insn.flow == X86_FLOW_JUMP ? insn.target : address + insn.info.length;
    }
    return !flags;
}

static unsigned condition_of(const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_JUMP ? ASM_ALWAYS : insn->info.opcode & 0xfu;
}

static bool falls_through(const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_NEXT || insn->flow == X86_FLOW_BRANCH;
}

// A call cannot move, as its return address would change; loop and jrcxz cannot reach far.
static bool can_move(const struct x86_insn *insn)
{
    bool is_short_only = insn->flow == X86_FLOW_BRANCH && insn->info.opcode >= 0xe0;
    return !x86_flow_is_call(insn->flow) && !is_short_only && !replay_obstacle(insn) &&
           insn->info.meta.category != ZYDIS_CATEGORY_STRINGOP;
}

static bool is_taken(const struct hooks *hooks, uint64_t address)
{
    const uint32_t *other = id_map_find(&hooks->by_address, address);
    return other && *other != NO_HOOK;
}

static bool is_join(const struct draft *draft, uint64_t address)
{
    uint32_t id = x86_cfg_block_at(draft->cfg, address - draft->bias);
    const struct x86_block *block = id == X86_NONE ? NULL : &draft->cfg->blocks.items[id];
    return !block || (draft->cfg->insns.items[block->first_insn].address + draft->bias == address &&
                      block->predecessors.count != 1);
}

// The instructions under the patch, which must all be in one block. Those that follow come too, as
// far as a jump of the program's own, which then saves the stub a jump back.
static bool plan_plain(struct draft *draft)
{
    uint32_t block = x86_cfg_block_at(draft->cfg, draft->address - draft->bias);
    struct x86_insn insn = { .flow = X86_FLOW_NEXT };
    draft->moved.count = 0;
    uint64_t at = draft->address;
    for (; at < draft->address + REPLAY_PATCH_BYTES; at += insn.info.length) {
        if (x86_cfg_block_at(draft->cfg, at - draft->bias) != block ||
            !live_code_decode(draft->code, at, &insn) || !can_move(&insn))
            return false;
        vec_push(&draft->moved, at);
    }
    for (;
         falls_through(&insn) && draft->moved.count < LONGEST_RUN && !is_join(draft, at) &&
         !is_taken(draft->hooks, at) && live_code_decode(draft->code, at, &insn) && can_move(&insn);
         at += insn.info.length)
        vec_push(&draft->moved, at);
    return true;
}

static bool move_block(struct draft *draft, const struct x86_block *block, x86_reg_set *used)
{
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
        struct x86_insn insn;
        uint64_t at = draft->cfg->insns.items[i].address + draft->bias;
        if (draft->moved.count == LONGEST_COPIED_LOOP ||
            !live_code_decode(draft->code, at, &insn) || !can_move(&insn) ||
            insn.flow == X86_FLOW_INDIRECT_JUMP)
            return false;
        *used |= x86_read_registers(&insn) | x86_written_registers(&insn);
        vec_push(&draft->moved, at);
    }
    return true;
}

// Changes the draft's address to the header's, if that is in a loop which can run in a copy.
static bool plan_loop(struct draft *draft, const struct x86_loops *loops)
{
    uint32_t index = x86_loop_at(loops, draft->address - draft->bias);
    const struct x86_loop *loop = index == X86_NONE ? NULL : &loops->loops.items[index];
    if (!loop || !loop->is_innermost || loop->is_irreducible)
        return false;
    x86_reg_set used = 1 << X86_RSP;
    vec_foreach (block, &loop->blocks) {
        if (!move_block(draft, &draft->cfg->blocks.items[*block], &used))
            return false;
    }
    uint64_t header = loop->address + draft->bias;
    int patience = LONGEST_FLAG_SEARCH;
    if (x86_cfg_block_at(draft->cfg, loop->address + REPLAY_PATCH_BYTES - 1) != loop->header ||
        !are_flags_dead(draft->code, header, STATUS_FLAGS, &patience))
        return false;
    if (~used & X86_ALL_GPRS)
        draft->spare = (enum x86_gpr)__builtin_ctzll(~used);
    draft->is_loop = true;
    draft->address = header;
    return true;
}

// A stub as it is assembled. The first labels stand before the instructions that were moved.
struct stub {
    const struct draft *draft;
    struct assembly code;
    ZydisEncoderOperand counter;
    struct u64_vec exits; // their labels follow `first_exit`
    uint32_t entry;
    uint32_t counted;
    uint32_t fire;
    uint32_t resume;
    uint32_t detour;
    uint32_t first_exit;
    bool jumps_back;
};

static void stub_deinit(struct stub *stub)
{
    assembly_deinit(&stub->code);
    vec_deinit(&stub->exits);
}

static bool has_spare(const struct stub *stub)
{
    return stub->draft->spare != X86_GPR_COUNT;
}

static void borrow_spare(struct stub *stub)
{
    if (!has_spare(stub))
        return;
    ASM(&stub->code, MOV, SHARED(spill, 8), asm_gpr(stub->draft->spare, 8));
    ASM(&stub->code, MOV, asm_gpr(stub->draft->spare, 8), stub->counter);
}

static void return_spare(struct stub *stub)
{
    if (!has_spare(stub))
        return;
    ASM(&stub->code, MOV, stub->counter, asm_gpr(stub->draft->spare, 8));
    ASM(&stub->code, MOV, asm_gpr(stub->draft->spare, 8), SHARED(spill, 8));
}

// X86_NONE for an instruction that was not moved.
static uint32_t label_of(const struct stub *stub, uint64_t address)
{
    const struct u64_vec *moved = &stub->draft->moved;
    vec_foreach (own, moved) {
        if (*own == address)
            return (uint32_t)(own - moved->items);
    }
    return X86_NONE;
}

static void branch_to(struct stub *stub, unsigned condition, uint64_t target)
{
    uint32_t label = label_of(stub, target);
    if (label != X86_NONE) {
        asm_branch(&stub->code, condition, label);
    } else if (has_spare(stub)) {
        vec_push(&stub->exits, target);
        asm_branch(&stub->code, condition, asm_new_label(&stub->code));
    } else {
        asm_branch_out(&stub->code, condition, target);
    }
}

static void emit_moved(struct stub *stub, uint32_t position)
{
    const struct draft *draft = stub->draft;
    struct assembly *code = &stub->code;
    struct x86_insn insn;
    const uint8_t *bytes = live_code_decode(draft->code, draft->moved.items[position], &insn);
    asm_bind(code, position);
    if (insn.address == draft->address) {
        ASM(code, SUB, has_spare(stub) ? asm_gpr(draft->spare, 8) : stub->counter, asm_imm(1));
        asm_branch(code, ASM_ZERO, stub->fire);
        asm_bind(code, stub->counted);
    }
    if (insn.target)
        branch_to(stub, condition_of(&insn), insn.target);
    else
        asm_copy(code, &insn, bytes);
    uint64_t next = insn.address + insn.info.length;
    bool is_followed =
        position + 1 < draft->moved.count && draft->moved.items[position + 1] == next;
    stub->jumps_back = !is_followed && falls_through(&insn);
    if (stub->jumps_back)
        branch_to(stub, ASM_ALWAYS, next);
}

static void emit_clock_reading(struct assembly *code, ZydisEncoderOperand result)
{
    ASM(code, MOV, SHARED(registers.gprs[X86_RAX], 8), ASM_REG(RAX));
    ASM(code, MOV, SHARED(registers.gprs[X86_RDX], 8), ASM_REG(RDX));
    ASM(code, LFENCE);
    ASM(code, RDTSC);
    ASM(code, LFENCE);
    ASM(code, MOV, result, ASM_REG(EAX));
    ASM(code, MOV, ASM_REG(RAX), SHARED(registers.gprs[X86_RAX], 8));
    ASM(code, MOV, ASM_REG(RDX), SHARED(registers.gprs[X86_RDX], 8));
}

// Costs what the stub does, and leads to it.
static void emit_detour(struct stub *stub)
{
    static const uint8_t padding[REPLAY_LINE_BYTES];
    struct assembly *code = &stub->code;
    asm_bind(code, stub->detour);
    ASM(code, SUB, SHARED(decoy, 8), asm_imm(1));
    asm_branch(code, ASM_ZERO, stub->entry);
    if (stub->jumps_back) {
        uint32_t beyond = asm_new_label(code);
        asm_branch(code, ASM_ALWAYS, beyond);
        asm_bytes(code, padding, sizeof padding);
        asm_bind(code, beyond);
    }
    asm_branch(code, ASM_ALWAYS, stub->entry);
}

static void assemble(struct stub *stub, uint32_t id)
{
    const struct draft *draft = stub->draft;
    struct assembly *code = &stub->code;
    for (size_t i = 0; i < draft->moved.count; i++)
        asm_new_label(code);
    stub->counted = asm_new_label(code);
    stub->fire = asm_new_label(code);
    stub->resume = asm_new_label(code);
    stub->entry = has_spare(stub) ? asm_new_label(code) : label_of(stub, draft->address);
    stub->detour = draft->is_loop ? stub->entry : asm_new_label(code);
    stub->first_exit = (uint32_t)code->labels.count;
    for (uint32_t i = 0; i < draft->moved.count; i++)
        emit_moved(stub, i);

    asm_bind(code, stub->fire);
    return_spare(stub);
    emit_clock_reading(code, SHARED(ended, 4));
    ASM(code, MOV, SHARED(fired, 4), asm_imm(id));
    ASM(code, JMP, SHARED(back, 8));

    asm_bind(code, stub->resume);
    borrow_spare(stub);
    emit_clock_reading(code, SHARED(began, 4));
    asm_branch(code, ASM_ALWAYS, stub->counted);

    if (has_spare(stub)) {
        asm_bind(code, stub->entry);
        borrow_spare(stub);
        branch_to(stub, ASM_ALWAYS, draft->address);
    }
    for (uint32_t i = 0; i < stub->exits.count; i++) {
        asm_bind(code, stub->first_exit + i);
        return_spare(stub);
        asm_jump_out(code, stub->exits.items[i]);
    }
    if (!draft->is_loop)
        emit_detour(stub);
}

static void install(const struct hooks *hooks, uint32_t id, struct replayer *replayer)
{
    const struct hook *hook = &hooks->list.items[id];
    replayer->state->hooks[id] = hook->shared;
    memcpy(replayer->areas.items[hook->area].bytes + hook->offset, hook->stub.items,
           hook->stub.count);
}

void hooks_install(const struct hooks *hooks, struct replayer *replayer)
{
    for (uint32_t id = 0; id < hooks->list.count; id++)
        install(hooks, id, replayer);
}

static bool make_jump(uint64_t from, uint64_t to, uint8_t bytes[REPLAY_PATCH_BYTES])
{
    int64_t distance = (int64_t)(to - from - REPLAY_PATCH_BYTES);
    bytes[0] = JMP_NEAR;
    memcpy(bytes + 1, &distance, REPLAY_PATCH_BYTES - 1);
    return distance == (int32_t)distance;
}

static bool write_stub(struct hook *hook, struct stub *stub, uint64_t address)
{
    struct replay_hook *shared = &hook->shared;
    const struct assembly *code = &stub->code;
    shared->resume = address + assembly_offset(code, stub->resume);
    vec_resize(&hook->stub, code->size);
    if (make_jump(shared->address, address + assembly_offset(code, stub->entry), shared->patch) &&
        make_jump(shared->address, address + assembly_offset(code, stub->detour), shared->detour) &&
        assembly_write(code, address, hook->stub.items))
        return true;
    vec_deinit(&hook->stub);
    return false;
}

static uint32_t add_hook(struct hooks *hooks, struct replayer *replayer, const struct draft *draft)
{
    uint32_t id = (uint32_t)hooks->list.count;
    AUTO(stub_deinit) struct stub stub = { draft, .counter = SHARED(hooks[0].counter, 8) };
    stub.counter.mem.displacement += (int64_t)(id * sizeof(struct replay_hook));
    assemble(&stub, id);
    size_t size = assembly_lay_out(&stub.code);

    struct hook hook = { .shared = { .address = draft->address, .adds_jumps = !draft->is_loop },
                         .site = live_code_site(hooks->code,
                                                live_code_locate(hooks->code, draft->address)),
                         .area = replayer_area_near(replayer, draft->address) };
    vec_resize(&hooks->used_bytes, replayer->areas.count);
    hook.offset = roundup(hooks->used_bytes.items[hook.area], REPLAY_LINE_BYTES);
    struct x86_insn insn;
    memcpy(hook.shared.original, live_code_decode(hooks->code, draft->address, &insn),
           REPLAY_PATCH_BYTES);
    if (stub.code.failed || hook.offset + size > REPLAYER_HOOK_BYTES ||
        !write_stub(&hook, &stub, replayer->areas.items[hook.area].address + hook.offset))
        return NO_HOOK;
    hooks->used_bytes.items[hook.area] = hook.offset + size;
    vec_push(&hooks->list, hook);
    install(hooks, id, replayer);
    vec_foreach (address, &draft->moved)
        *id_map_get(&hooks->by_address, *address, NULL) = id;
    return id;
}

static bool is_free(const struct hooks *hooks, const struct draft *draft)
{
    vec_foreach (address, &draft->moved) {
        if (is_taken(hooks, *address))
            return false;
    }
    return hooks->list.count < REPLAY_MAX_HOOKS;
}

static const struct x86_loops *loops_at(struct hooks *hooks, uint64_t address, uint64_t *bias)
{
    struct site site = live_code_locate(hooks->code, address);
    *bias = address - site.address;
    const struct x86_loops *loops =
        site.origin ? catalog_loops_at(hooks->code->catalog, site.origin, site.address) : NULL;
    return loops && x86_cfg_insn_at(loops->cfg, site.address) != X86_NONE ? loops : NULL;
}

// The hook whose stub runs the instruction.
static uint32_t hook_for(struct hooks *hooks, struct replayer *replayer, uint64_t address)
{
    const uint32_t *known = id_map_find(&hooks->by_address, address);
    if (known)
        return *known;
    AUTO(draft_deinit)
    struct draft draft = {
        .hooks = hooks, .code = hooks->code, .address = address, .spare = X86_GPR_COUNT
    };
    const struct x86_loops *loops = loops_at(hooks, address, &draft.bias);
    draft.cfg = loops ? loops->cfg : NULL;
    int patience = LONGEST_FLAG_SEARCH;
    bool is_planned =
        loops &&
        (plan_loop(&draft, loops) ||
         (plan_plain(&draft) && are_flags_dead(hooks->code, address, STATUS_FLAGS, &patience)));
    uint32_t id =
        is_planned && is_free(hooks, &draft) ? add_hook(hooks, replayer, &draft) : NO_HOOK;
    return *id_map_get(&hooks->by_address, address, NULL) = id;
}

uint32_t hooks_at(struct hooks *hooks, struct replayer *replayer, uint64_t address)
{
    uint32_t id = hook_for(hooks, replayer, address);
    return id != NO_HOOK && hooks->list.items[id].shared.address == address ? id : NO_HOOK;
}

// Tries its own block first. A patch over several instructions is the last resort, as it is wrong
// if a jump that the graph lacks leads between them.
uint32_t hooks_near(struct hooks *hooks, struct replayer *replayer, uint64_t address)
{
    uint64_t bias;
    const struct x86_loops *loops = loops_at(hooks, address, &bias);
    if (!loops)
        return NO_HOOK;
    const struct x86_cfg *cfg = loops->cfg;
    uint32_t own = x86_cfg_insn_at(cfg, address - bias);
    uint32_t first =
        MAX(cfg->blocks.items[cfg->insns.items[own].block].first_insn + NEARNESS, own) - NEARNESS;
    uint32_t id = NO_HOOK;
    uint32_t end = MIN(own + NEARNESS, (uint32_t)cfg->insns.count - 1);
    for (uint32_t i = first; id == NO_HOOK && i < end; i++) {
        if (cfg->insns.items[i + 1].address - cfg->insns.items[i].address >= REPLAY_PATCH_BYTES &&
            cfg->insns.items[i].block == cfg->insns.items[own].block)
            id = hook_for(hooks, replayer, cfg->insns.items[i].address + bias);
    }
    for (uint32_t i = first; id == NO_HOOK && i <= end; i++)
        id = hook_for(hooks, replayer, cfg->insns.items[i].address + bias);
    return id;
}
