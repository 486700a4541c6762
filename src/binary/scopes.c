#include "binary/scopes.h"

#include <dwarf.h>

void unit_scopes_deinit(struct unit_scopes *scopes)
{
    vec_foreach (function, &scopes->functions) {
        vec_deinit(&function->inlines);
        vec_deinit(&function->inline_ranges);
    }
    vec_deinit(&scopes->functions);
    vec_deinit(&scopes->function_ranges);
}

static void list_functions(struct unit_scopes *scopes, Dwarf_Die *parent, int depth)
{
    die_foreach_child (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram &&
            die_ranges(&child, scopes->code, scopes->functions.count, &scopes->function_ranges))
            vec_push(&scopes->functions, (struct function_scope){ .die = child });
        bool is_outermost = tag == DW_TAG_namespace || tag == DW_TAG_module;
        if ((is_outermost || scopes->listed == LISTED_ALL) && depth < DIE_DEPTH_LIMIT)
            list_functions(scopes, &child, depth + 1);
    }
}

// Functions within types and other functions are rare in most units, and finding them means
// reading every entry. So that waits until an address is in none of the others.
struct function_scope *scopes_find_function(struct unit_scopes *scopes, uint64_t address)
{
    const struct owned_range *found;
    while (!(found = ranges_find(&scopes->function_ranges, address))) {
        if (scopes->listed == LISTED_ALL)
            return NULL;
        scopes->listed++;
        unit_scopes_deinit(scopes);
        list_functions(scopes, &scopes->unit, 0);
        ranges_sort(&scopes->function_ranges);
    }
    return &scopes->functions.items[found->owner];
}

static void list_inlines(struct function_scope *function, struct address_range code,
                         Dwarf_Die *block, size_t parent, int depth)
{
    if (depth == DIE_DEPTH_LIMIT)
        return;
    die_foreach_child (child, block) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine) {
            size_t position = function->inlines.count;
            vec_push(&function->inlines, (struct inline_scope){ child, .parent = parent });
            die_ranges(&child, code, position, &function->inline_ranges);
            list_inlines(function, code, &child, position, depth + 1);
        } else if (tag == DW_TAG_lexical_block) {
            list_inlines(function, code, &child, parent, depth + 1);
        }
    }
}

size_t scopes_find_inline(const struct unit_scopes *scopes, struct function_scope *function,
                          uint64_t address)
{
    if (!function->has_inlines) {
        function->has_inlines = true;
        list_inlines(function, scopes->code, &function->die, NO_SCOPE, 0);
    }
    // A call is listed after those that it lies within, so the last match is the innermost.
    for (size_t i = function->inline_ranges.count; i-- > 0;) {
        if (range_holds(function->inline_ranges.items[i].range, address))
            return function->inline_ranges.items[i].owner;
    }
    return NO_SCOPE;
}
