// The types of a program's data, as far as DWARF tells where their parts lie. Typedefs and
// qualifiers are seen through. Types and their strings live as long as the set. Not thread-safe.
#pragma once

#include "base/map.h"
#include "base/strset.h"
#include "binary/die.h"

enum type_kind {
    TYPE_SCALAR, // unions too: an address cannot tell which member is meant
    TYPE_POINTER,
    TYPE_RECORD,
    TYPE_ARRAY,
};

// Bit-fields that share a byte are one member, named "a|b".
struct data_member {
    const char *name;
    const struct data_type *type;
    uint64_t start;
    uint64_t size;
    uint32_t alignment;
};

struct data_type {
    enum type_kind kind;
    const char *name;
    uint64_t size; // 0 if unknown
    uint32_t alignment;
    const struct data_type *element; // of an array, and never one itself
    VEC(struct data_member) members; // by start; those of base classes too
    Dwarf_Die target;                // of a pointer; `addr` is NULL for void
};

MAP_TYPE(type_map, void *, struct data_type *);

// A zeroed set is empty and ready to use.
struct types {
    struct type_map by_entry;
    struct strset strings;
    struct arena arena;
};

void types_deinit(struct types *types);

// The type of a variable or a member, or NULL.
const struct data_type *types_of(struct types *types, Dwarf_Die *owner);

// What a pointer points to, arrays being stripped; NULL unless that has a size.
const struct data_type *types_pointee(struct types *types, const struct data_type *pointer);

static inline const struct data_type *type_element(const struct data_type *type)
{
    return type && type->kind == TYPE_ARRAY ? type->element : type;
}

// A place within a type.
struct type_spot {
    const struct data_type *whole; // the element of the innermost array of records, or the type
    const struct data_type *leaf;  // the scalar or pointer there; NULL in padding
    const char *field;             // the path from `whole`, less what wrappers hide; or NULL
    uint64_t start;                // of that field in `whole`
};

// The place `offset` bytes into an array of `type`. If the offset is known only up to a multiple
// of `slack`, which is otherwise 0, the field may be unknown.
struct type_spot types_locate(struct types *types, const struct data_type *type, int64_t offset,
                              uint64_t slack);
