// Writes protocol buffers. A message is the bytes of its fields, and is nested by adding it whole.
#pragma once

#include "base/strbuf.h"

// One item of a packed list, which is then added as a message is.
void protobuf_add_varint(struct strbuf *list, uint64_t number);

// 0 is left out, since it is every field's default.
void protobuf_add_number(struct strbuf *message, unsigned field, uint64_t number);

// Adds a message, a string or a packed list, and releases it.
void protobuf_add_nested(struct strbuf *message, unsigned field, struct strbuf *nested);
