#include "present/export/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_SIZED = 2
};

void protobuf_add_varint(struct strbuf *list, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        strbuf_putc(list, (char)(number | 0x80));
    strbuf_putc(list, (char)number);
}

void protobuf_add_number(struct strbuf *message, unsigned field, uint64_t number)
{
    if (!number)
        return;
    protobuf_add_varint(message, field << 3 | WIRE_VARINT);
    protobuf_add_varint(message, number);
}

void protobuf_add_nested(struct strbuf *message, unsigned field, struct strbuf *nested)
{
    protobuf_add_varint(message, field << 3 | WIRE_SIZED);
    protobuf_add_varint(message, nested->count);
    strbuf_append(message, strbuf_text(nested), nested->count);
    strbuf_deinit(nested);
}
