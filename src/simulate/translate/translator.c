#include "simulate/translate/translator.h"

#include <inttypes.h>

#include "base/text.h"
#include "simulate/translate/builder.h"

// A trap costs as much as several translations, so it pays to guess. Wrong guesses cost time too,
// and spread out the code that does run.
#define SUPERBLOCKS_PER_TRAP 16

#define SHOWN_BYTES 8

void translator_init(struct translator *translator, const struct models_config *config,
                     void *memory, struct address_space *space, struct sim_region *region)
{
    *translator = (struct translator){
        .config = config,
        .map = { .space = space, .region = region },
        .superblock = new_object(struct superblock),
    };
    code_cache_init(&translator->cache, memory);
    inventory_init(&translator->inventory);
}

void translator_finish(struct translator *translator)
{
    code_cache_deinit(&translator->cache);
    address_map_deinit(&translator->inventory.by_address);
    id_map_deinit(&translator->flag_verdicts);
}

void translator_deinit(struct translator *translator)
{
    translator_finish(translator);
    code_map_deinit(&translator->map);
    inventory_deinit(&translator->inventory);
    free(translator->superblock);
}

// Whether the code at `address` replaces the flags before it reads them or goes elsewhere.
static bool replaces_flags(struct translator *translator, pid_t tid, uint64_t address)
{
    bool is_new;
    uint32_t *verdict = id_map_get(&translator->flag_verdicts, address, &is_new);
    struct code_piece piece;
    if (!is_new || !code_map_read(&translator->map, tid, address, false, &piece))
        return *verdict;
    struct x86_insn insn;
    for (size_t at = 0; x86_decode(piece.bytes + at, piece.size - at, address + at, &insn);
         at += insn.info.length) {
        enum flag_use use = usage_of_flags(&insn);
        *verdict = use == FLAGS_REPLACED;
        if (use != FLAGS_UNTOUCHED || insn.flow != X86_FLOW_NEXT)
            break;
    }
    return *verdict;
}

// Tests and counters are much cheaper where they may change the flags, so it pays to look past a
// direct jump or call. Code that a program makes itself may change, but that in a file will not.
static bool are_flags_dead_after(struct translator *translator, pid_t tid)
{
    const struct superblock *superblock = translator->superblock;
    const struct code_piece *piece = &superblock->piece;
    if (!superblock->count || piece->origin->kind != CODE_FILE || piece->can_change)
        return false;
    const struct x86_insn *last = &superblock->steps[superblock->count - 1].insn;
    return (last->flow == X86_FLOW_CALL || last->flow == X86_FLOW_JUMP) &&
           last->target >= piece->mapping_start && last->target < piece->mapping_end &&
           replaces_flags(translator, tid, last->target);
}

static enum translate_result translate(struct translator *translator, pid_t tid,
                                       struct request request, struct request_vec *guesses)
{
    if (!code_cache_has_room(&translator->cache) || !inventory_has_room(&translator->inventory))
        return TRANSLATE_FULL;
    struct superblock *superblock = translator->superblock;
    if (!code_map_read(&translator->map, tid, request.key & ~GUEST_INSIDE, request.is_needed,
                       &superblock->piece))
        return TRANSLATE_NO_CODE;
    enum translate_result result = superblock_decode(superblock, &translator->cache, request.key);
    if (result != TRANSLATE_DONE)
        return result;
    superblock_find_dead_flags(superblock, are_flags_dead_after(translator, tid));
    superblock_translate(translator, request, guesses);
    return TRANSLATE_DONE;
}

enum translate_result translator_provide(struct translator *translator, pid_t tid, uint64_t key)
{
    if (code_cache_find(&translator->cache, key))
        return TRANSLATE_DONE;
    AUTO_VEC struct request_vec guesses = { 0 };
    struct request request = {
        .key = key,
        .is_needed = true,
        .is_indirect = !translation_map_find(&translator->cache.translations, key),
    };
    enum translate_result result = translate(translator, tid, request, &guesses);
    if (result == TRANSLATE_UNDECODABLE) {
        translator->map.is_outdated = true; // it may run on into a new mapping
        result = translate(translator, tid, request, &guesses);
    }

    unsigned count = 1;
    for (size_t i = 0; i < guesses.count && count < SUPERBLOCKS_PER_TRAP; i++) {
        if (!code_cache_find(&translator->cache, guesses.items[i].key))
            count += translate(translator, tid, guesses.items[i], &guesses) == TRANSLATE_DONE;
    }
    return result;
}

void translator_forget_mappings(struct translator *translator)
{
    translator->map.is_outdated = true;
    id_map_deinit(&translator->flag_verdicts);
}

struct error *translator_explain(struct translator *translator, pid_t tid, uint64_t address)
{
    struct code_piece piece;
    if (!code_map_read(&translator->map, tid, address, true, &piece))
        return error_new("the code at %#" PRIx64 " cannot be read", address);

    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    const char *obstacle = "the decoder does not know it";
    struct x86_insn insn;
    if (x86_decode(piece.bytes, piece.size, address, &insn)) {
        x86_print(&insn, &(struct x86_print_options){ 0 }, &text);
        obstacle = usage_obstacle(&insn) ? usage_obstacle(&insn) : "it has changed meanwhile";
    } else {
        strbuf_puts(&text, "bytes ");
        text_add_hex(&text, piece.bytes, MIN(piece.size, SHOWN_BYTES));
    }
    const char *module = piece.origin->kind == CODE_FILE ? piece.origin->path : "generated code";
    return error_new("the instruction at %#" PRIx64 " in %s (%s) cannot be translated, because %s",
                     address - piece.bias, module, strbuf_text(&text), obstacle);
}
