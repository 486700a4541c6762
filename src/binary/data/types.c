#include "binary/data/types.h"

#include <dwarf.h>

#include "binary/data/type_name.h"

#define NESTING_LIMIT 64 // damaged types can contain themselves
#define POINTER_SIZE 8
#define WIDEST_ALIGNMENT 16
#define DESCRIPTOR_SIZE 64 // gfortran's, for an array of one dimension

static const struct data_type *type_at(struct types *types, Dwarf_Die *die, int depth);

void types_deinit(struct types *types)
{
    vec_foreach (entry, &types->by_entry)
        vec_deinit(&entry->value->members);
    type_map_deinit(&types->by_entry);
    strset_deinit(&types->strings);
    arena_deinit(&types->arena);
}

static const struct data_type *type_of_owner(struct types *types, Dwarf_Die *owner, int depth)
{
    Dwarf_Die die;
    return die_type(owner, &die) ? type_at(types, &die, depth + 1) : NULL;
}

static void add_member(struct types *types, struct data_type *record, struct data_member member)
{
    record->alignment = MAX(record->alignment, member.alignment);
    struct data_member *last = record->members.count ? vec_last(&record->members) : NULL;
    if (!last || member.start < last->start || member.start >= last->start + last->size) {
        vec_push(&record->members, member);
    } else if (last->type->kind == TYPE_SCALAR) {
        last->name = strset_printf(&types->strings, "%s|%s", last->name, member.name);
        last->size = MAX(last->size, member.start + member.size - last->start);
    } else {
        last->size = member.start - last->start; // the next member lies in its padding
        vec_push(&record->members, member);
    }
}

// False for a static member or a virtual base, which have no fixed place.
static bool place_member(Dwarf_Die *die, struct data_member *member)
{
    uint64_t bits, first_bit, alignment;
    member->size = member->type->size;
    member->alignment = member->type->alignment;
    if (die_number(die, DW_AT_alignment, &alignment) && alignment)
        member->alignment = (uint32_t)alignment;
    if (die_number(die, DW_AT_bit_size, &bits) &&
        die_number(die, DW_AT_data_bit_offset, &first_bit)) {
        member->start = first_bit / 8;
        member->size = (first_bit % 8 + bits + 7) / 8;
        member->alignment = 1;
        return true;
    }
    return die_number(die, DW_AT_data_member_location, &member->start);
}

// Rust calls the fields of a tuple __0 and __1.
static const char *member_name(struct types *types, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die) ?: "(anonymous)";
    bool is_numbered = name[0] == '_' && name[1] == '_' && name[2] >= '0' && name[2] <= '9';
    return strset_intern(&types->strings, is_numbered ? name + 2 : name);
}

static void read_member(struct types *types, struct data_type *record, Dwarf_Die *die, int depth)
{
    if (dwarf_hasattr(die, DW_AT_declaration))
        return;
    struct data_member member = { member_name(types, die),
                                  .type = type_of_owner(types, die, depth) };
    if (!member.type || !place_member(die, &member) || member.start > record->size)
        return;
    bool is_part = dwarf_tag(die) == DW_TAG_inheritance ||
                   (!dwarf_diename(die) && member.type->kind == TYPE_RECORD);
    if (!is_part) {
        member.size = MIN(member.size, record->size - member.start);
        if (member.size)
            add_member(types, record, member);
        return;
    }
    vec_foreach (inner, &member.type->members) {
        struct data_member moved = *inner;
        moved.start += member.start;
        add_member(types, record, moved);
    }
}

static int compare_members(const void *a, const void *b)
{
    return COMPARE(((const struct data_member *)a)->start, ((const struct data_member *)b)->start);
}

// The record stays a scalar until it is whole, so a damaged one cannot contain itself.
static void read_record(struct types *types, struct data_type *type, Dwarf_Die *die, int depth)
{
    struct data_type record = { .size = type->size, .alignment = 1 };
    die_foreach_child (child, die) {
        if (dwarf_tag(&child) == DW_TAG_member || dwarf_tag(&child) == DW_TAG_inheritance)
            read_member(types, &record, &child, depth);
    }
    vec_sort(&record.members, compare_members);
    type->members = record.members;
    type->alignment = record.alignment;
    type->kind = record.members.count ? TYPE_RECORD : TYPE_SCALAR;
}

// An allocatable or assumed-shape array of Fortran's begins with a pointer to its elements.
static void read_descriptor(struct types *types, struct data_type *type, Dwarf_Die *die)
{
    struct data_type *pointer = arena_new(&types->arena, struct data_type);
    *pointer =
        (struct data_type){ TYPE_POINTER, type->name, POINTER_SIZE, .alignment = POINTER_SIZE };
    die_type(die, &pointer->target);
    type->kind = TYPE_RECORD;
    type->size = DESCRIPTOR_SIZE;
    type->alignment = POINTER_SIZE;
    vec_push(&type->members,
             (struct data_member){ "__data", pointer, 0, POINTER_SIZE, POINTER_SIZE });
}

static void read_array(struct types *types, struct data_type *type, Dwarf_Die *die, int depth)
{
    const struct data_type *element = type_element(type_of_owner(types, die, depth));
    if (!element || element == type || !element->size)
        return;
    type->kind = TYPE_ARRAY;
    type->element = element;
    type->alignment = element->alignment;
}

static void read_type(struct types *types, struct data_type *type, Dwarf_Die *die, int depth)
{
    Dwarf_Word size = 0;
    type->size = dwarf_aggregate_size(die, &size) == 0 && size < INT64_MAX / 2 ? size : 0;
    uint64_t lowest_bit = type->size & -type->size;
    type->alignment = lowest_bit ? (uint32_t)MIN(lowest_bit, WIDEST_ALIGNMENT) : 1;
    switch (dwarf_tag(die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type->kind = TYPE_POINTER;
        type->size = type->alignment = POINTER_SIZE;
        die_type(die, &type->target);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        read_record(types, type, die, depth);
        break;
    case DW_TAG_union_type:
        type->alignment = MIN(type->alignment, POINTER_SIZE);
        break;
    case DW_TAG_array_type:
        if (dwarf_hasattr(die, DW_AT_data_location))
            read_descriptor(types, type, die);
        else
            read_array(types, type, die, depth);
        break;
    default:
        break;
    }
}

static const struct data_type *type_at(struct types *types, Dwarf_Die *die, int depth)
{
    Dwarf_Die bare;
    if (depth > NESTING_LIMIT || dwarf_peel_type(die, &bare) != 0)
        return NULL;
    struct data_type **known = type_map_get(&types->by_entry, bare.addr, NULL);
    if (*known)
        return *known;
    struct data_type *type = *known = arena_new(&types->arena, struct data_type);
    AUTO_FREE char *name = type_name(dwarf_diename(&bare) ? &bare : die);
    type->name = strset_intern(&types->strings, name);
    read_type(types, type, &bare, depth);
    return type;
}

const struct data_type *types_of(struct types *types, Dwarf_Die *owner)
{
    return type_of_owner(types, owner, 0);
}

const struct data_type *types_pointee(struct types *types, const struct data_type *pointer)
{
    if (!pointer || pointer->kind != TYPE_POINTER || !pointer->target.addr)
        return NULL;
    Dwarf_Die target = pointer->target;
    const struct data_type *type = type_element(type_at(types, &target, 0));
    return type && type->size ? type : NULL;
}
