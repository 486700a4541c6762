#include "base/cursor.h"
#include "binary/cfi_rule.h"
#include "binary/layout.h"
#include "binary/plt.h"
#include "binary/symtab.h"

// The loader's entry code, the longest of its kind, takes about 80 bytes.
#define ENTRY_CODE_LIMIT 128

#define ENDBR64 "\xf3\x0f\x1e\xfa"

void cfi_deducer_deinit(struct cfi_deducer *deducer)
{
    id_map_deinit(&deducer->starts);
}

static bool code_is(const struct image *image, uint64_t address, const char *code)
{
    size_t size;
    const uint8_t *bytes = image_bytes(image, address, &size);
    return bytes && size >= strlen(code) && memcmp(bytes, code, strlen(code)) == 0;
}

// The start-up files have no CFI, and no symbols once stripped, but the loader must find them.
static void add_start_up_functions(struct cfi_deducer *deducer)
{
    static const char *const functions[] = { ".init", ".fini" };
    static const char *const arrays[] = { ".init_array", ".fini_array" };
    array_foreach (name, functions) {
        const struct section *section = image_section(deducer->image, *name);
        if (section)
            id_map_get(&deducer->starts, section->header.sh_addr, NULL);
    }
    array_foreach (name, arrays) {
        const struct section *section = image_section(deducer->image, *name);
        if (!section)
            continue;
        for (struct cursor at = cursor_over(section->bytes, section->size); cursor_left(&at);)
            id_map_get(&deducer->starts, cursor_u64(&at), NULL);
    }
}

static bool starts_function(struct cfi_deducer *deducer, uint64_t address)
{
    if (!deducer->has_starts) {
        deducer->has_starts = true;
        AUTO_VEC struct code_symbol_vec symbols = { 0 };
        symtab_read(deducer->image, &symbols);
        vec_foreach (symbol, &symbols) {
            if (!symbol->is_label && !symtab_cold_owner_length(symbol->name))
                id_map_get(&deducer->starts, symbol->address, NULL);
        }
        add_start_up_functions(deducer);
    }
    return id_map_find(&deducer->starts, address);
}

static bool needs_libraries(const struct image *image)
{
    const GElf_Phdr *dynamic = image_segment(image, PT_DYNAMIC);
    if (!dynamic)
        return false;
    struct cursor at =
        cursor_over(image_layout(image)->bytes + dynamic->p_offset, dynamic->p_filesz);
    for (uint64_t tag; (tag = cursor_u64(&at)) != DT_NULL; cursor_u64(&at)) {
        if (tag == DT_NEEDED)
            return true;
    }
    return false;
}

// Older linkers give a library an entry point too, at whatever code comes first.
static bool can_be_started(const struct image *image)
{
    return image_entry(image) && (image_segment(image, PT_INTERP) || !needs_libraries(image));
}

static bool has_cfi(const struct cfi_deducer *deducer, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    return deducer->eh_frame && dwarf_cfi_addrframe(deducer->eh_frame, address, &frame) == 0;
}

static bool is_entry_code(struct cfi_deducer *deducer, uint64_t address)
{
    uint64_t entry = image_entry(deducer->image);
    if (address - entry >= ENTRY_CODE_LIMIT || !can_be_started(deducer->image))
        return false;
    for (uint64_t at = entry; at <= address; at++) {
        if (has_cfi(deducer, at) || (at != entry && starts_function(deducer, at)))
            return false;
    }
    return true;
}

// glibc ends the CFI of clone() before "syscall; test %rax,%rax; jl error; jz child; ret".
static bool is_around_clone(const struct image *image, uint64_t address)
{
    static const uint64_t instruction_offsets[] = { 0, 2, 5, 7 };
    array_foreach (offset, instruction_offsets) {
        uint64_t start = address - *offset;
        if (code_is(image, start, "\x0f\x05\x48\x85\xc0\x7c") &&
            code_is(image, start + 7, "\x74\x01\xc3"))
            return true;
    }
    return false;
}

static bool has_empty_frame(struct cfi_deducer *deducer, uint64_t address)
{
    const struct image *image = deducer->image;
    if (code_is(image, address, "\xc3") || code_is(image, address, "\xf3\xc3"))
        return true;
    uint64_t before = address - strlen(ENDBR64);
    return starts_function(deducer, address) ||
           (code_is(image, before, ENDBR64) && starts_function(deducer, before));
}

static struct cfi_rule rule_after_pushes(enum rule_kind kind, unsigned words)
{
    return (struct cfi_rule){
        .kind = (uint8_t)kind,
        .cfa_register = X86_RSP,
        .cfa_offset = 8 * ((int32_t)words + 1),
    };
}

struct cfi_rule cfi_deduce(struct cfi_deducer *deducer, uint64_t address, bool is_return)
{
    if (is_entry_code(deducer, address))
        return (struct cfi_rule){ .kind = RULE_ROOT };
    if (is_return)
        return (struct cfi_rule){ .kind = RULE_NONE };
    unsigned words;
    if (plt_words_pushed(deducer->image, address, &words))
        return rule_after_pushes(RULE_SIMPLE, words);
    if (is_around_clone(deducer->image, address))
        return rule_after_pushes(RULE_CLONE, 0);
    return rule_after_pushes(has_empty_frame(deducer, address) ? RULE_SIMPLE : RULE_NONE, 0);
}
