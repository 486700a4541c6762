#include "binary/die.h"

#include <dwarf.h>

#include "base/strbuf.h"
#include "base/text.h"
#include "binary/demangle.h"

#define REFERENCE_LIMIT 16 // damaged references can form a ring

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value)
{
    Dwarf_Attribute found;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), value) == 0;
}

bool die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &found), type);
}

enum source_result die_result(Dwarf_Die *function)
{
    Dwarf_Die type, target;
    if (!die_type(function, &type) || dwarf_peel_type(&type, &type) != 0 ||
        dwarf_tag(&type) != DW_TAG_pointer_type)
        return RESULT_OTHER;
    return die_type(&type, &target) ? RESULT_POINTER : RESULT_RAW_MEMORY;
}

bool die_ranges(Dwarf_Die *die, struct address_range code, size_t owner,
                struct owned_range_vec *ranges)
{
    size_t count = ranges->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (range_holds(code, start) && start < end)
            vec_push(ranges, (struct owned_range){ { start, end }, owner });
    }
    return ranges->count > count;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die, next;
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        Dwarf_Attribute link;
        if (!dwarf_attr(&origin, DW_AT_abstract_origin, &link) &&
            !dwarf_attr(&origin, DW_AT_specification, &link))
            break;
        if (!dwarf_formref_die(&link, &next))
            break;
        origin = next;
    }
    return origin;
}

enum source_language die_language(Dwarf_Die *die)
{
    Dwarf_Die unit;
    switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
    case DW_LANG_C:
    case DW_LANG_C89:
    case DW_LANG_C99:
    case DW_LANG_C11:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return LANGUAGE_CXX;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
        return LANGUAGE_FORTRAN;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Mips_Assembler:
        return LANGUAGE_ASSEMBLY;
    default:
        return LANGUAGE_UNKNOWN;
    }
}

// Entries have no link to their parents, but lie in the order of a walk down the tree.
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *target)
{
    Dwarf_Die parent = *scope;
    die_foreach_child (child, &parent) {
        if (child.addr > target->addr)
            break;
        *scope = child;
    }
    return scope->addr != parent.addr && scope->addr != target->addr;
}

static bool has_call_operator(Dwarf_Die *type)
{
    die_foreach_child (member, type) {
        const char *name = dwarf_diename(&member);
        if (name && strncmp(name, "operator()", strlen("operator()")) == 0)
            return true;
    }
    return false;
}

static char *function_name(Dwarf_Die *die, int depth);

static void enter_function(struct strbuf *scopes, Dwarf_Die *function, int depth)
{
    scopes->count = 0;
    // The symbol of a contained procedure says nothing of its host, and the two should agree.
    if (die_language(function) == LANGUAGE_FORTRAN)
        return;
    AUTO_FREE char *name = function_name(function, depth + 1);
    if (name)
        strbuf_puts(scopes, name);
}

static void enter_scope(struct strbuf *scopes, Dwarf_Die *scope, int depth)
{
    const char *name = dwarf_diename(scope);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        strbuf_join(scopes, "::", name ?: "(anonymous namespace)");
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        strbuf_join(scopes, "::", name ?: has_call_operator(scope) ? "{lambda}" : "{unnamed type}");
        break;
    case DW_TAG_subprogram:
        enter_function(scopes, scope, depth);
        break;
    default:
        break;
    }
}

// The units that dwz makes do not give their language.
static bool has_scopes(Dwarf_Die *unit)
{
    enum source_language language = die_language(unit);
    return language == LANGUAGE_CXX || language == LANGUAGE_FORTRAN || language == LANGUAGE_RUST ||
           dwarf_tag(unit) == DW_TAG_partial_unit;
}

bool die_is_async_body(Dwarf_Die *function)
{
    return text_starts_with(die_string(function, DW_AT_name) ?: "", "{async_fn#");
}

// The symbol of the body of Rust's `async fn f` calls it a closure in f.
static char *without_closure(char *name)
{
    char *last = NULL;
    for (char *at = name; (at = strstr(at, "::{")); at++)
        last = at;
    if (last)
        *last = '\0';
    return name;
}

static char *function_name(Dwarf_Die *die, int depth)
{
    const char *symbol =
        die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name);
    if (symbol && is_mangled(symbol))
        return die_is_async_body(die) ? without_closure(demangle(symbol)) : demangle(symbol);
    const char *name = die_string(die, DW_AT_name);
    if (!name)
        return NULL;

    // gcc gives no linkage name to what is local to a file.
    Dwarf_Die origin = die_origin(die), scope;
    struct strbuf scopes = { 0 };
    if (depth < REFERENCE_LIMIT && dwarf_diecu(&origin, &scope, NULL, NULL) && has_scopes(&scope)) {
        while (step_towards(&scope, &origin))
            enter_scope(&scopes, &scope, depth);
    }
    strbuf_join(&scopes, "::", name);
    return strbuf_take(&scopes);
}

char *die_function_name(Dwarf_Die *die)
{
    return function_name(die, 0);
}
