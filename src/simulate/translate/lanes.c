// Masked instructions, gathers and scatters leave their mask and their indices in the thread's
// locals, and a helper counts and traces the lanes that are active.
#include "simulate/translate/builder.h"

#define SCRATCH_AS_REG_FIELD 0xd0 // ModRM: r10 with the prefix's R bit, and another register

static unsigned number_of(ZydisRegister reg)
{
    return (unsigned)ZydisRegisterGetId(reg);
}

static bool is_ymm(ZydisRegister reg)
{
    return ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_YMM;
}

// kmovq and kmovd need AVX-512BW, but so does every instruction with more than 16 lanes.
static void emit_mask_register_read(struct emitter *code, const struct lanes *lanes)
{
    uint8_t modrm = (uint8_t)(SCRATCH_AS_REG_FIELD | number_of(lanes->mask_register));
    if (lanes->count <= 16)
        EMIT(code, 0xc5, 0x78, 0x93, modrm); // kmovw r10d, k
    else
        EMIT(code, 0xc4, 0x61, 0xfb, 0x93, modrm); // kmovq r10, k
}

static void emit_signs_read(struct emitter *code, const struct step *step)
{
    ZydisRegister mask = step->usage.lanes.mask_register;
    bool is_extended = number_of(mask) >= 8;
    uint8_t modrm = (uint8_t)(SCRATCH_AS_REG_FIELD | number_of(mask) % 8);
    unsigned lane_bytes = step->usage.accesses[0].bytes;
    if (lane_bytes == 1) {
        EMIT(code, 0x66, is_extended ? 0x45 : 0x44, 0x0f, 0xd7, modrm); // pmovmskb r10d, xmm
    } else {
        uint8_t form = (uint8_t)(0x78 | is_ymm(mask) << 2 | (lane_bytes == 8));
        EMIT(code, 0xc4, is_extended ? 0x41 : 0x61, form, 0x50, modrm); // vmovmskps or vmovmskpd
    }
}

// vmovups, as wide as the register.
static void emit_index_store(struct emitter *code, const struct step *step)
{
    ZydisRegister index = step->usage.accesses[0].operand->mem.index;
    unsigned number = number_of(index);
    unsigned length = ZydisRegisterGetClass(index) == ZYDIS_REGCLASS_ZMM ? 2 : is_ymm(index);
    unsigned not_r = number & 8 ? 0 : 0x80;
    if (step->insn.info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        unsigned not_r_prime = number & 16 ? 0 : 0x10;
        EMIT(code, PREFIX_GS, 0x62, (uint8_t)(not_r | 0x61 | not_r_prime), 0x7c,
             (uint8_t)(length << 5 | 0x08), 0x11);
    } else {
        EMIT(code, PREFIX_GS, 0xc5, (uint8_t)(not_r | 0x78 | length << 2), 0x11);
    }
    emit_operands(code, number, LOCAL(lane_indices));
}

static void build_lane_addresses(struct builder *builder, const struct step *step,
                                 struct guest_lanes *lanes)
{
    const struct access *access = &step->usage.accesses[0];
    build_address(builder, step, access->operand, memory_form_of(&step->insn, access->operand));
    emit_wide(builder->code, OPCODE_STORE, SCRATCH, LOCAL(lane_base));
    lanes->is_traced = true;
    lanes->is_compact = step->usage.lanes.is_compact;
    lanes->tag = build_access_tag(builder, step, 0);
    lanes->index_bytes = step->usage.lanes.index_bytes;
    lanes->scale = lanes->index_bytes ? access->operand->mem.scale : (uint8_t)access->bytes;
    if (lanes->index_bytes)
        emit_index_store(builder->code, step);
}

void build_lanes(struct builder *builder, const struct step *step)
{
    struct code_cache *cache = builder->cache;
    struct guest_lanes lanes = { .all = UINT64_MAX >> (64 - step->usage.lanes.count) };
    if (step->usage.lanes.govern_access && builder->translator->config->models & MODELS_OF_DATA)
        build_lane_addresses(builder, step, &lanes);
    if (step->id)
        lanes.block = inventory_add_block(&builder->translator->inventory, 0, step->id);

    if (step->usage.lanes.mask == MASK_REGISTER)
        emit_mask_register_read(builder->code, &step->usage.lanes);
    else
        emit_signs_read(builder->code, step);
    emit_wide(builder->code, OPCODE_STORE, SCRATCH, LOCAL(lane_mask));
    build_advance(builder);
    emit_cache_address(builder->code, SCRATCH, emit_data(&cache->cold, &lanes, sizeof lanes));
    build_helper_call(builder, cache->entries.count_lanes);
}
