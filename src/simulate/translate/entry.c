// The ways into a superblock, and what is checked there. Where the flags must be kept, a test is
// made with jrcxz, the one conditional jump that needs none. It reaches only 128 bytes.
#include "simulate/translate/builder.h"

// An indirect jump finds its entry by the low bits of the target, which it leaves in rcx.
// `skipped` bytes are left for the caller to fill before the code that runs if all is well.
static void build_target_check(const struct code_cache *cache, struct emitter *code,
                               uint64_t address, uint8_t skipped)
{
    emit_constant(code, SCRATCH, -address);
    emit_wide(code, OPCODE_LEA, X86_RCX, at_sum(X86_RCX, SCRATCH));
    EMIT(code, OPCODE_JRCXZ, JUMP_SIZE + skipped);
    emit_jump(code, cache->entries.mismatch);
}

static uint32_t build_cold_indirect_entry(struct code_cache *cache, uint64_t address,
                                          uint32_t direct)
{
    uint32_t entry = cache->cold.at;
    build_target_check(cache, &cache->cold, address, 0);
    emit_wide(&cache->cold, OPCODE_LOAD, X86_RCX, LOCAL(borrowed));
    emit_jump(&cache->cold, direct);
    return entry;
}

static uint32_t build_cold_exit(struct code_cache *cache, uint64_t address, uint32_t helper)
{
    uint32_t stub = cache->cold.at;
    emit_constant(&cache->cold, SCRATCH, address);
    emit_jump(&cache->cold, helper);
    return stub;
}

static void build_limit_check(struct emitter *code, uint32_t full)
{
    emit_wide(code, OPCODE_COMPARE, CURSOR, LOCAL(limit));
    emit_branch(code, CONDITION_NOT_LESS, full);
}

// The top byte of cursor - limit is 0 once the limit is reached, and 0xff until then.
static void build_limit_check_keeping_flags(struct emitter *code, uint32_t trampoline)
{
    emit_wide(code, OPCODE_LOAD, SCRATCH, LOCAL(minus_limit));
    emit_swap_scratch_and_rcx(code);
    emit_narrow(code, OPCODE_LEA, X86_RCX, at_sum(X86_RCX, CURSOR));
    EMIT(code, 0x0f, 0xc9);       // bswap ecx
    EMIT(code, 0x0f, 0xb6, 0xc9); // movzx ecx, cl
    EMIT(code, OPCODE_JRCXZ, (uint8_t)(trampoline - code->at - SHORT_JUMP_SIZE));
    emit_move(code, X86_RCX, SCRATCH);
}

// Compares `size` bytes of the program's code, 1 or 8, with what was translated.
static void build_comparison(struct emitter *code, const struct superblock *superblock,
                             size_t offset, size_t size, uint32_t stale)
{
    uint64_t expected = 0;
    memcpy(&expected, superblock->piece.bytes + offset, size);
    emit_constant(code, SCRATCH, superblock->start + offset);
    emit_wide(code, size == 1 ? OPCODE_LOAD_BYTE : OPCODE_LOAD, X86_RCX, at_register(SCRATCH, 0));
    emit_constant(code, SCRATCH, -expected);
    emit_wide(code, OPCODE_LEA, X86_RCX, at_sum(X86_RCX, SCRATCH));
    EMIT(code, OPCODE_JRCXZ, JUMP_SIZE);
    emit_jump(code, stale);
}

static void build_staleness_check(struct builder *builder, const struct superblock *superblock)
{
    struct code_cache *cache = builder->cache;
    uint32_t stale = build_cold_exit(cache, superblock->start, cache->entries.stale);
    size_t size = superblock->end - superblock->start;
    size_t piece = size < sizeof(uint64_t) ? 1 : sizeof(uint64_t);
    emit_wide(builder->code, OPCODE_STORE, X86_RCX, LOCAL(borrowed));
    for (size_t offset = 0; offset < size; offset += piece)
        build_comparison(builder->code, superblock, MIN(offset, size - piece), piece, stale);
    emit_wide(builder->code, OPCODE_LOAD, X86_RCX, LOCAL(borrowed));
}

struct entry_places build_entry(struct builder *builder, const struct superblock *superblock,
                                bool is_indirect)
{
    struct code_cache *cache = builder->cache;
    struct emitter *code = builder->code;
    bool keeps_flags = !superblock->count || !superblock->steps[0].are_flags_dead;
    uint32_t full = cache->cold.at;
    if (keeps_flags)
        emit_move(&cache->cold, X86_RCX, SCRATCH);
    build_cold_exit(cache, superblock->start, cache->entries.full);

    struct entry_places places = { .indirect = code->at };
    if (is_indirect)
        build_target_check(cache, code, superblock->start, keeps_flags ? JUMP_SIZE : 0);
    uint32_t trampoline = code->at;
    if (keeps_flags)
        emit_jump(code, full);
    if (is_indirect)
        emit_wide(code, OPCODE_LOAD, X86_RCX, LOCAL(borrowed));

    emit_patchable(code, 0, SHORT_JUMP_SIZE);
    places.direct = code->at;
    if (keeps_flags) {
        build_limit_check_keeping_flags(code, trampoline);
    } else {
        build_limit_check(code, full);
    }
    if (superblock->piece.can_change)
        build_staleness_check(builder, superblock);
    if (!is_indirect)
        places.indirect = build_cold_indirect_entry(cache, superblock->start, places.direct);
    return places;
}

void build_loop_entry(struct builder *builder, uint64_t address)
{
    uint32_t full = build_cold_exit(builder->cache, address, builder->cache->entries.full);
    builder->loop_entry = builder->code->at;
    builder->scratch_holds_value = builder->is_cursor_parked = false;
    build_limit_check(builder->code, full);
}
