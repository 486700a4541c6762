#include "binary/function_table.h"

#include <elf.h>

#include "base/strset.h"
#include "binary/demangle.h"
#include "binary/eh_frame.h"
#include "binary/go_table.h"
#include "binary/plt.h"
#include "binary/symtab.h"

static enum piece_source source_of(const struct code_symbol *symbol)
{
    if (symbol->size)
        return PIECE_SIZED_SYMBOL;
    return symbol->is_label && symbol->binding == STB_LOCAL ? PIECE_LABEL : PIECE_UNSIZED_SYMBOL;
}

// Of two names for one address, the one that a programmer would write comes first:
// malloc before __libc_malloc, memcmp before its weak alias bcmp, free before cfree.
static int compare_aliases(const struct code_symbol *a, const struct code_symbol *b)
{
    int order = COMPARE(source_of(a), source_of(b));
    order = order ?: COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
    order = order ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    order = order ?: COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK);
    order = order ?: COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
    return order ?: strcmp(a->name, b->name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct code_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: compare_aliases(a, b);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return COMPARE(a->range.start, b->range.start) ?: COMPARE(a->source, b->source);
}

// A symbol with no size may run to the next piece, unless it is dynamic: then what follows it is
// likely to be some function whose symbol was stripped.
static uint64_t end_of(const struct code_symbol *symbol, const struct range_vec *frames)
{
    if (symbol->size)
        return symbol->address + symbol->size;
    const struct address_range *frame = ranges_find(frames, symbol->address);
    if (frame)
        return frame->end;
    return symbol->is_dynamic ? symbol->address : symbol->section_end;
}

// A library gives one function several names, but all but one are then reserved or weak.
static bool may_be_folded(const struct code_symbol *symbol)
{
    return symbol->size && !symbol->is_label &&
           (is_mangled(symbol->name) || (symbol->name[0] != '_' && symbol->binding != STB_WEAK));
}

static void add_symbols(const struct code_symbol_vec *symbols, const struct range_vec *frames,
                        struct piece_vec *pieces, struct string_vec *aliases)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const struct code_symbol *symbol = &symbols->items[i];
        if (pieces->count && vec_last(pieces)->range.start == symbol->address) {
            if (may_be_folded(symbol)) {
                vec_push(aliases, symbol->name);
                vec_last(pieces)->alias_count++;
            }
            continue;
        }
        struct piece piece = {
            .range = { symbol->address, end_of(symbol, frames) },
            .source = source_of(symbol),
            .symbol = symbol->name,
            .file = symbol->file,
            .first_alias = (uint32_t)aliases->count,
        };
        if (piece.range.start < piece.range.end)
            vec_push(pieces, piece);
    }
}

static void add_stubs(const struct image *image, struct piece_vec *pieces)
{
    AUTO_VEC struct plt_stub_vec stubs = { 0 };
    plt_stubs(image, &stubs);
    vec_foreach (stub, &stubs)
        vec_push(pieces, (struct piece){ stub->range, PIECE_STUB, .slot = stub->slot });
}

// Whether `next`, which starts inside `piece`, is part of it and not the start of something else.
static bool absorbs(const struct piece *piece, const struct piece *next)
{
    if (next->range.start == piece->range.start)
        return true;
    if (next->source == PIECE_LABEL)
        return piece->source != PIECE_LABEL;
    if (piece->source != PIECE_SIZED_SYMBOL && piece->source != PIECE_STUB)
        return false;
    return next->source == PIECE_UNSIZED_SYMBOL || next->range.end <= piece->range.end;
}

static void remove_overlaps(struct piece_vec *pieces)
{
    size_t kept = 0;
    vec_foreach (next, pieces) {
        struct piece *last = kept ? &pieces->items[kept - 1] : NULL;
        if (last && next->range.start < last->range.end) {
            if (absorbs(last, next))
                continue;
            last->range.end = next->range.start;
        }
        pieces->items[kept++] = *next;
    }
    pieces->count = kept;
}

// A symbol that may be the owner of a cold part. Those of one name are chained.
struct namesake {
    const struct code_symbol *symbol;
    size_t next_plus_1;
};

struct owners {
    struct strset names;
    VEC(size_t) first_plus_1; // by the number of the name
    VEC(struct namesake) namesakes;
};

static void owners_deinit(struct owners *owners)
{
    strset_deinit(&owners->names);
    vec_deinit(&owners->first_plus_1);
    vec_deinit(&owners->namesakes);
}

// The number of the name of the function that `piece` is the cold part of, or HASH_ABSENT.
static uint32_t owner_name(struct owners *owners, const struct piece *piece)
{
    size_t length = piece->symbol ? symtab_cold_owner_length(piece->symbol) : 0;
    if (!length)
        return HASH_ABSENT;
    AUTO_FREE char *name = xstrndup(piece->symbol, length);
    return strset_add(&owners->names, name, NULL);
}

static void gather_namesakes(struct owners *owners, const struct code_symbol_vec *symbols)
{
    vec_resize(&owners->first_plus_1, owners->names.strings.count);
    for (size_t i = 0; i < symbols->count && owners->first_plus_1.count; i++) {
        uint32_t name = strset_find(&owners->names, symbols->items[i].name);
        if (name == HASH_ABSENT)
            continue;
        size_t *first = &owners->first_plus_1.items[name];
        vec_push(&owners->namesakes, (struct namesake){ &symbols->items[i], *first });
        *first = owners->namesakes.count;
    }
}

// Static functions of one name are told apart by their files. Failing that, the owner is the
// global function of that name, or the only one.
static const struct code_symbol *choose_owner(const struct owners *owners, uint32_t name,
                                              const struct piece *cold)
{
    const struct code_symbol *local = NULL, *global = NULL, *any = NULL;
    size_t local_count = 0, count = 0;
    for (size_t at = owners->first_plus_1.items[name]; at; count++) {
        any = owners->namesakes.items[at - 1].symbol;
        at = owners->namesakes.items[at - 1].next_plus_1;
        if (!any->file || !any->file[0]) {
            global = any;
        } else if (any->file == cold->file) {
            local = any;
            local_count++;
        }
    }
    if (local_count)
        return local_count == 1 ? local : NULL;
    return global || count > 1 ? global : any;
}

static void pair_cold_parts(const struct code_symbol_vec *symbols, struct piece_vec *pieces)
{
    AUTO(owners_deinit) struct owners owners = { 0 };
    vec_foreach (piece, pieces)
        owner_name(&owners, piece);
    gather_namesakes(&owners, symbols);
    vec_foreach (cold, pieces) {
        uint32_t name = owner_name(&owners, cold);
        const struct code_symbol *owner =
            name == HASH_ABSENT ? NULL : choose_owner(&owners, name, cold);
        struct piece *body = owner ? ranges_find(pieces, owner->address) : NULL;
        if (body && body != cold && !body->partner && !cold->partner) {
            body->partner = cold;
            cold->partner = body;
            cold->is_cold = true;
        }
    }
}

void function_table_build(const struct image *image, const struct image *debug_file,
                          struct piece_vec *pieces, struct string_vec *aliases)
{
    AUTO_VEC struct code_symbol_vec symbols = { 0 };
    symtab_read(image, &symbols);
    struct go_table go = go_table_find(image);
    go_table_symbols(&go, &symbols);
    if (debug_file)
        symtab_read(debug_file, &symbols);
    vec_sort(&symbols, compare_symbols);
    AUTO_VEC struct range_vec frames = { 0 };
    eh_frame_ranges(image, &frames);
    ranges_sort(&frames);

    add_symbols(&symbols, &frames, pieces, aliases);
    add_stubs(image, pieces);
    vec_foreach (frame, &frames)
        vec_push(pieces, (struct piece){ *frame, .source = PIECE_EH_FRAME });
    vec_sort(pieces, compare_pieces);
    remove_overlaps(pieces);
    pair_cold_parts(&symbols, pieces);
}
