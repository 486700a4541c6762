// A string built piece by piece. A zeroed buffer is empty and ready to use.
#pragma once

#include "base/vec.h"

struct strbuf {
    VEC_FIELDS(char);
};

void strbuf_deinit(struct strbuf *buffer);

void strbuf_append(struct strbuf *buffer, const char *bytes, size_t size);
void strbuf_puts(struct strbuf *buffer, const char *text);
void strbuf_putc(struct strbuf *buffer, char character);
void strbuf_printf(struct strbuf *buffer, const char *format, ...) PRINTF_LIKE(2);

// Adds `text`, after `separator` unless the buffer is empty.
void strbuf_join(struct strbuf *buffer, const char *separator, const char *text);

// The text so far, valid until the buffer next changes.
const char *strbuf_text(struct strbuf *buffer);

// The text, for the caller to free. Leaves the buffer empty.
char *strbuf_take(struct strbuf *buffer);
