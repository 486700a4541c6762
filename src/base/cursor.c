#include "base/cursor.h"

#include <string.h>

struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){ .base = bytes ? bytes : "", .size = size };
}

size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *bytes = cursor->base + cursor->offset;
    cursor->offset += size;
    return bytes;
}

static uint64_t read_integer(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)read_integer(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)read_integer(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)read_integer(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return read_integer(cursor, 8);
}

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    size_t shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && (byte & 0x40) && shift < 64)
        value |= UINT64_MAX << shift;
    return value;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->base + cursor->offset, cursor_left(cursor));
    const uint8_t *bytes = cursor_take(cursor, length + 1);
    return bytes ? (const char *)bytes : "";
}
