#include "measure/replay/code.h"

#include "base/text.h"
#include "target/memory.h"

struct site live_code_locate(const struct live_code *code, uint64_t address)
{
    const struct frozen_code *frozen = ranges_find(&code->snapshot->codes, address);
    if (!frozen || text_equal(frozen->path, "[vdso]"))
        return (struct site){ 0 };
    return (struct site){ frozen->origin, address - frozen->bias };
}

uint32_t live_code_site(struct live_code *code, struct site site)
{
    uint32_t id = site_map_position(code->sites, site);
    uint32_t *function = &code->sites->items[id].value;
    if (!*function)
        *function = catalog_function_id(code->catalog, site.origin, site.address);
    return id;
}

const uint8_t *live_code_decode(struct live_code *code, uint64_t address, struct x86_insn *insn)
{
    size_t offset = address % CODE_PIECE_BYTES;
    struct code_piece *piece = &code->pieces[address / CODE_PIECE_BYTES % CODE_PIECES];
    if (piece->start != address - offset) {
        piece->start = address - offset;
        piece->size =
            memory_read(trial_pid(code->trial), piece->start, piece->bytes, sizeof piece->bytes);
    }
    const uint8_t *bytes = piece->bytes + offset;
    return offset < piece->size && x86_decode(bytes, piece->size - offset, address, insn) ? bytes
                                                                                          : NULL;
}

// A bit's number in a register can reach far beyond the operand.
static bool hides_its_address(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
               insn->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_MNEMONIC_CLZERO:
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_XLAT:
        return true;
    default:
        return insn->info.meta.category == ZYDIS_CATEGORY_XSAVE ||
               insn->info.meta.category == ZYDIS_CATEGORY_XSAVEOPT ||
               insn->info.meta.category == ZYDIS_CATEGORY_AMX_TILE;
    }
}

static bool bypasses_caches(const struct x86_insn *insn)
{
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    name += name[0] == 'v';
    return !strncmp(name, "clflush", 7) ||
           (!strncmp(name, "movnt", 5) && insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY);
}

const char *replay_obstacle(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
        return "it makes system calls too often";
    case ZYDIS_MNEMONIC_PAUSE:
        return "it spins, waiting for another thread";
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_RDPID:
    case ZYDIS_MNEMONIC_RDPMC:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
    case ZYDIS_MNEMONIC_XBEGIN:
        return "it asks the processor for things that differ each time";
    default:
        break;
    }
    if (bypasses_caches(insn))
        return "it writes past the caches";
    if (insn->flow == X86_FLOW_TRAP || usage_obstacle(insn) || hides_its_address(insn))
        return "it has an instruction that cannot be traced";
    return NULL;
}
