// Reads little-endian data from bytes that are not trusted. A read past the end gives zeros and
// sets `failed` for good, with `offset` left at the overrun, so one check a record is enough.
#pragma once

#include "base/macros.h"

struct cursor {
    const uint8_t *base;
    size_t size;
    size_t offset;
    bool failed;
};

struct cursor cursor_over(const void *bytes, size_t size);

// The next `size` bytes, or NULL.
const uint8_t *cursor_take(struct cursor *cursor, size_t size);

uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);

// A string that ends in NUL, or "" if there is none.
const char *cursor_string(struct cursor *cursor);

// The bytes left; none once a read has failed.
size_t cursor_left(const struct cursor *cursor);
