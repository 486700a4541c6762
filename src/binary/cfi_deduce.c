#include "base/cursor.h"
#include "base/text.h"
#include "binary/cfi_rule.h"
#include "binary/layout.h"
#include "binary/plt.h"
#include "binary/symtab.h"

// The loader's entry code, the longest of its kind, takes about 80 bytes.
#define ENTRY_CODE_LIMIT 128

// Unrolled kernels of linear algebra are the longest functions of their kind.
#define SCAN_LIMIT 20000

void cfi_deducer_deinit(struct cfi_deducer *deducer)
{
    id_map_deinit(&deducer->starts);
    vec_deinit(&deducer->functions);
}

static bool decode_in_image(void *image, uint64_t address, struct x86_insn *insn)
{
    size_t size;
    const uint8_t *bytes = image_bytes(image, address, &size);
    return bytes && x86_decode(bytes, size, address, insn);
}

struct x86_code_reader cfi_code_reader(const struct image *image)
{
    return (struct x86_code_reader){ decode_in_image, (void *)image };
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

static int by_address(const void *left, const void *right)
{
    const struct code_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static void list_functions(struct cfi_deducer *deducer)
{
    if (deducer->has_starts)
        return;
    deducer->has_starts = true;
    AUTO_VEC struct code_symbol_vec symbols = { 0 };
    symtab_read(deducer->image, &symbols);
    vec_foreach (symbol, &symbols) {
        if (!symbol->is_label && !symtab_cold_owner_length(symbol->name)) {
            id_map_get(&deducer->starts, symbol->address, NULL);
            vec_push(&deducer->functions, *symbol);
        }
    }
    vec_sort(&deducer->functions, by_address);
    add_start_up_functions(deducer);
}

static bool starts_function(struct cfi_deducer *deducer, uint64_t address)
{
    list_functions(deducer);
    return id_map_find(&deducer->starts, address);
}

static int against_symbol(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_symbol *symbol = item;
    return address - symbol->address < symbol->size ? 0 : COMPARE(address, symbol->address);
}

static const struct code_symbol *function_at(struct cfi_deducer *deducer, uint64_t address)
{
    list_functions(deducer);
    const struct code_symbol_vec *all = &deducer->functions;
    return all->count
               ? bsearch(&address, all->items, all->count, sizeof *all->items, against_symbol)
               : NULL;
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

static bool ends_thread(struct cfi_deducer *deducer, uint64_t address)
{
    list_functions(deducer);
    vec_foreach (symbol, &deducer->functions) {
        if (symbol->address == address &&
            (text_equal(symbol->name, "exit") || text_equal(symbol->name, "pthread_exit")))
            return true;
    }
    return false;
}

// Whether what follows a call hands its result straight to exit() or pthread_exit(), or to the
// system call. So musl calls main() and a thread's function, in code that has no symbol.
static bool exits_with_result(struct cfi_deducer *deducer, uint64_t address)
{
    if (code_is(deducer->image, address, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"))
        return true;
    address += code_is(deducer->image, address, "\x48");
    struct x86_insn call;
    return code_is(deducer->image, address, "\x89\xc7\xe8") && !function_at(deducer, address) &&
           decode_in_image((void *)deducer->image, address + 2, &call) &&
           ends_thread(deducer, call.target);
}

static struct cfi_rule scan(struct cfi_deducer *deducer, uint64_t address, bool is_return)
{
    struct x86_code_reader code = cfi_code_reader(deducer->image);
    const struct code_symbol *function = function_at(deducer, address);
    uint64_t ip = address + is_return;
    struct x86_caller caller;
    // After a last call that never returns, there is some other function.
    bool goes_on = !is_return || !starts_function(deducer, ip);
    if (!x86_is_signal_return(code, ip, &caller) &&
        !(goes_on && x86_scan_to_return(code, ip, is_return, SCAN_LIMIT, &caller)) &&
        !(function && x86_scan_from_entry(code, function->address, ip, SCAN_LIMIT, &caller)))
        return (struct cfi_rule){ .kind = RULE_NONE };
    return (struct cfi_rule){ .kind = RULE_SCANNED,
                              .scanned = arena_copy(deducer->arena, &caller, sizeof caller) };
}

static struct cfi_rule rule_after_pushes(enum rule_kind kind, unsigned words)
{
    return (struct cfi_rule){
        .kind = (uint8_t)kind,
        .cfa_register = X86_RSP,
        .cfa_offset = 8 * ((int32_t)words + 1),
    };
}

bool cfi_deduce_go(struct cfi_deducer *deducer, uint64_t address, bool is_return,
                   struct cfi_rule *rule)
{
    struct go_frame frame;
    if (!go_table_frame(&deducer->go, address, &frame) ||
        x86_is_signal_return(cfi_code_reader(deducer->image), address + is_return, NULL))
        return false;
    if (frame.switches_stack && !frame.is_root)
        *rule = scan(deducer, address, is_return);
    else
        *rule = rule_after_pushes(frame.is_root ? RULE_ROOT : RULE_SIMPLE, frame.size / 8);
    return true;
}

struct cfi_rule cfi_deduce(struct cfi_deducer *deducer, uint64_t address, bool is_return)
{
    if (is_entry_code(deducer, address) || (is_return && exits_with_result(deducer, address + 1)))
        return (struct cfi_rule){ .kind = RULE_ROOT };
    unsigned words;
    if (!is_return && plt_words_pushed(deducer->image, address, &words))
        return rule_after_pushes(RULE_SIMPLE, words);
    if (!is_return && is_around_clone(deducer->image, address))
        return rule_after_pushes(RULE_CLONE, 0);
    return scan(deducer, address, is_return);
}
