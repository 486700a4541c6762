#include "binary/data/type_name.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/strbuf.h"

#define NESTING_LIMIT 16

static void spell(Dwarf_Die *type, int depth, struct strbuf *name);

static void spell_target(Dwarf_Die *type, int depth, struct strbuf *name)
{
    Dwarf_Die target;
    if (depth < NESTING_LIMIT && die_type(type, &target))
        spell(&target, depth + 1, name);
    else
        strbuf_puts(name, "void");
}

static void spell_bounds(Dwarf_Die *array, struct strbuf *name)
{
    die_foreach_child (dimension, array) {
        uint64_t count, first = die_language(array) == LANGUAGE_FORTRAN;
        die_number(&dimension, DW_AT_lower_bound, &first);
        if (die_number(&dimension, DW_AT_count, &count))
            strbuf_printf(name, "[%" PRIu64 "]", count);
        else if (die_number(&dimension, DW_AT_upper_bound, &count))
            strbuf_printf(name, "[%" PRIu64 "]", count + 1 - first);
        else
            strbuf_puts(name, "[]");
    }
}

static const char *keyword_of(Dwarf_Die *type)
{
    if (die_language(type) != LANGUAGE_C)
        return "";
    switch (dwarf_tag(type)) {
    case DW_TAG_structure_type:
        return "struct ";
    case DW_TAG_union_type:
        return "union ";
    case DW_TAG_enumeration_type:
        return "enum ";
    default:
        return "";
    }
}

static void spell(Dwarf_Die *type, int depth, struct strbuf *name)
{
    if (dwarf_diename(type)) {
        strbuf_printf(name, "%s%s", keyword_of(type), dwarf_diename(type));
        return;
    }
    switch (dwarf_tag(type)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        spell_target(type, depth, name);
        strbuf_puts(name, dwarf_tag(type) == DW_TAG_pointer_type ? " *" : " &");
        break;
    case DW_TAG_array_type:
        spell_target(type, depth, name);
        spell_bounds(type, name);
        break;
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        spell_target(type, depth, name);
        break;
    case DW_TAG_subroutine_type:
        strbuf_puts(name, "function");
        break;
    default:
        strbuf_printf(name, "%s(anonymous)", keyword_of(type));
    }
}

char *type_name(Dwarf_Die *type)
{
    struct strbuf name = { 0 };
    spell(type, 0, &name);
    return strbuf_take(&name);
}
