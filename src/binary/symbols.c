#include "binary/symbols.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/strset.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/function_table.h"
#include "binary/layout.h"
#include "binary/plt.h"

struct symbols {
    struct debuginfo *debuginfo;
    struct image *image;
    struct piece_vec pieces;
    struct string_vec aliases;
    struct function **functions; // for each piece, made on first use: most never need a name
    bool has_slots;
    struct got_slot_map slots;
    struct strset names;
    struct arena arena;
};

struct symbols *symbols_create(struct debuginfo *debuginfo)
{
    struct symbols *symbols = new_object(struct symbols);
    symbols->debuginfo = debuginfo;
    symbols->image = debuginfo_image(debuginfo);
    function_table_build(symbols->image, debuginfo_debug_file(debuginfo), &symbols->pieces,
                         &symbols->aliases);
    symbols->functions = new_array(struct function *, symbols->pieces.count);
    image_release_pages(symbols->image);
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    arena_deinit(&symbols->arena);
    strset_deinit(&symbols->names);
    got_slot_map_deinit(&symbols->slots);
    free(symbols->functions);
    vec_deinit(&symbols->pieces);
    vec_deinit(&symbols->aliases);
    free(symbols);
}

const char *symbols_slot_name(struct symbols *symbols, uint64_t address)
{
    if (!symbols->has_slots) {
        symbols->has_slots = true;
        plt_slots(symbols->image, &symbols->slots);
    }
    const struct got_slot *slot = got_slot_map_find(&symbols->slots, address);
    if (!slot)
        return NULL;
    const char *symbol = slot->symbol;
    if (!symbol) {
        const struct piece *resolver = ranges_find(&symbols->pieces, slot->resolver);
        symbol = resolver ? resolver->symbol : NULL;
    }
    if (!symbol || !symbol[0])
        return NULL;
    AUTO_FREE char *name = demangle(symbol);
    return strset_intern(&symbols->names, name);
}

static bool is_fortran_file(const char *file)
{
    static const char *const patterns[] = { "*.[fF]", "*.[fF][0-9][0-9]", "*.for" };
    return file && text_matches_any(file, patterns, ARRAY_SIZE(patterns));
}

// Fortran puts an underscore after an external name, and calls the main program MAIN__.
// Only the language tells those from C names that end the same way.
static char *source_name(struct symbols *symbols, const struct piece *piece)
{
    AUTO_FREE char *name = demangle(piece->symbol);
    size_t stem = strcspn(name, ".");
    if (stem < 2 || name[stem - 1] != '_' || is_mangled(piece->symbol))
        return take(&name);

    struct source_function source = debuginfo_function(symbols->debuginfo, piece->range.start);
    if (source.language == LANGUAGE_FORTRAN && source.name && !name[stem])
        return xstrdup(source.name);
    bool is_fortran = source.language == LANGUAGE_FORTRAN || is_fortran_file(piece->file);
    if (!is_fortran || text_starts_with(name, "MAIN__"))
        return take(&name);
    return xasprintf("%.*s%s", (int)stem - 1, name, name + stem);
}

// The caller frees it.
static char *name_of(struct symbols *symbols, const struct piece *piece, enum function_kind *kind)
{
    if (piece->symbol) {
        *kind = FUNCTION_NAMED;
        return source_name(symbols, piece);
    }
    const char *target = piece->slot ? symbols_slot_name(symbols, piece->slot) : NULL;
    *kind = target ? FUNCTION_STUB : FUNCTION_UNNAMED;
    if (target)
        return xasprintf("%s@plt", target);
    return xasprintf("%s+0x%" PRIx64, path_base(image_path(symbols->image)), piece->range.start);
}

static const struct function *function_of(struct symbols *symbols, const struct piece *piece)
{
    if (piece->is_cold)
        piece = piece->partner;
    struct function **made = &symbols->functions[piece - symbols->pieces.items];
    if (*made)
        return *made;

    struct function *function = arena_new(&symbols->arena, struct function);
    AUTO_FREE char *name = name_of(symbols, piece, &function->kind);
    function->name = strset_intern(&symbols->names, name);
    if (piece->symbol) {
        size_t length = strcspn(piece->symbol, "@");
        function->linkage_name = arena_strndup(&symbols->arena, piece->symbol, length);
    }
    function->body = piece->range;
    if (piece->partner)
        function->cold = piece->partner->range;
    *made = function;
    return function;
}

const struct function *symbols_find(struct symbols *symbols, uint64_t address)
{
    const struct piece *piece = ranges_find(&symbols->pieces, address);
    return piece ? function_of(symbols, piece) : NULL;
}

static const struct piece *next_body(const struct symbols *symbols, size_t *position)
{
    while (*position < symbols->pieces.count) {
        const struct piece *piece = &symbols->pieces.items[(*position)++];
        if (!piece->is_cold)
            return piece;
    }
    return NULL;
}

const struct function *symbols_next(struct symbols *symbols, size_t *position)
{
    const struct piece *piece = next_body(symbols, position);
    return piece ? function_of(symbols, piece) : NULL;
}

static bool has_linkage_name(const struct piece *piece, const char *name)
{
    return piece->symbol && text_starts_with(piece->symbol, name) &&
           strcspn(piece->symbol, "@") == strlen(name);
}

const struct function *symbols_next_named(struct symbols *symbols, const char *name,
                                          size_t *position)
{
    for (const struct piece *piece; (piece = next_body(symbols, position));) {
        enum function_kind kind;
        AUTO_FREE char *own_name = name_of(symbols, piece, &kind);
        if (text_equal(own_name, name) || has_linkage_name(piece, name))
            return function_of(symbols, piece);
    }
    return NULL;
}

// Fortran and C call one routine as dgemm_ and dgemm.
static bool is_new_name(struct strset *known, const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] == '_')
        length--;
    AUTO_FREE char *stem = xstrndup(name, length);
    bool is_new;
    strset_add(known, stem, &is_new);
    return is_new;
}

const char *symbols_aliases(struct symbols *symbols, const struct function *function)
{
    const struct piece *piece = ranges_find(&symbols->pieces, function->body.start);
    if (!piece->alias_count)
        return NULL;
    AUTO(strset_deinit) struct strset known = { 0 };
    AUTO(strbuf_deinit) struct strbuf lines = { 0 };
    is_new_name(&known, function->name);
    for (size_t i = piece->first_alias; i < piece->first_alias + piece->alias_count; i++) {
        AUTO_FREE char *name = demangle(symbols->aliases.items[i]);
        if (is_new_name(&known, name) && !text_equal(symbols->aliases.items[i], piece->symbol))
            strbuf_join(&lines, "\n", name);
    }
    return lines.count ? strset_intern(&symbols->names, strbuf_text(&lines)) : NULL;
}

static bool is_global(const struct piece *piece)
{
    return !piece->file || !piece->file[0];
}

// A clone is always local to its file, even if its original is not.
static bool is_clone_of_global(const struct symbols *symbols, const char *symbol)
{
    size_t length = strcspn(symbol, ".");
    if (!symbol[length])
        return false;
    if (is_mangled(symbol))
        return !text_starts_with(symbol, "_ZL") && !strstr(symbol, "_GLOBAL__N_");
    vec_foreach (piece, &symbols->pieces) {
        if (piece->symbol && is_global(piece) && strncmp(piece->symbol, symbol, length) == 0 &&
            !piece->symbol[length])
            return true;
    }
    return false;
}

const char *symbols_unit(const struct symbols *symbols, const struct function *function)
{
    const struct piece *piece = ranges_find(&symbols->pieces, function->body.start);
    return is_global(piece) || is_clone_of_global(symbols, piece->symbol) ? NULL : piece->file;
}
