#include "base/strbuf.h"

void strbuf_deinit(struct strbuf *buffer)
{
    vec_deinit(buffer);
}

void strbuf_append(struct strbuf *buffer, const char *bytes, size_t size)
{
    if (!size)
        return;
    vec_reserve(buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

void strbuf_puts(struct strbuf *buffer, const char *text)
{
    strbuf_append(buffer, text, strlen(text));
}

void strbuf_putc(struct strbuf *buffer, char character)
{
    vec_push(buffer, character);
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    strbuf_puts(buffer, text);
}

void strbuf_join(struct strbuf *buffer, const char *separator, const char *text)
{
    if (buffer->count)
        strbuf_puts(buffer, separator);
    strbuf_puts(buffer, text);
}

const char *strbuf_text(struct strbuf *buffer)
{
    vec_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}

char *strbuf_take(struct strbuf *buffer)
{
    strbuf_text(buffer);
    char *text = buffer->items;
    *buffer = (struct strbuf){ 0 };
    return text;
}
