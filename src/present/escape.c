#include "present/escape.h"

#include <locale.h>
#include <wchar.h>

#define ELLIPSIS "..."
#define TAB_SPACES "    "
#define LAST_CODE_POINT 0x10ffff
#define FIRST_PRINTABLE_LATIN 0xa0

// One character, or one byte that begins none.
struct glyph {
    size_t size;
    size_t width;
    bool is_valid;
    bool is_printable;
};

// Names are UTF-8 whatever the user's locale says, and containers mostly have none.
void escape_init(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
}

// The marks that turn the direction of writing, and the separators of lines and paragraphs.
static bool moves_text(wchar_t code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// Gives the bytes of the character, or 0 if there is none. mbrtowc() would need a locale.
static size_t decode_utf8(const unsigned char *text, wchar_t *code)
{
    static const wchar_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    size_t size = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    *code = *text & (size ? 0x7f >> size : 0xff);
    if (!size)
        return *text < 0x80;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[size] || *code > LAST_CODE_POINT || is_surrogate ? 0 : size;
}

// Negative if it cannot be printed. With no locale to ask, one column is the best guess.
static int width_of(wchar_t code)
{
    if (moves_text(code))
        return -1;
    return MB_CUR_MAX == 1 && code >= FIRST_PRINTABLE_LATIN ? 1 : wcwidth(code);
}

static struct glyph next_glyph(const char *text)
{
    if (*text >= ' ' && *text <= '~')
        return (struct glyph){ 1, 1, true, true };
    if (*text == '\t')
        return (struct glyph){ 1, strlen(TAB_SPACES), true, false };
    wchar_t code;
    size_t size = decode_utf8((const unsigned char *)text, &code);
    if (!size)
        return (struct glyph){ 1, strlen("\\xNN"), false, false };
    int width = width_of(code);
    if (width < 0)
        return (struct glyph){ size, size * strlen("\\xNN"), true, false };
    return (struct glyph){ size, (size_t)width, true, true };
}

static void add_glyph(struct strbuf *escaped, const char *text, size_t size, bool is_safe)
{
    if (is_safe) {
        strbuf_append(escaped, text, size);
    } else if (*text == '\t') {
        strbuf_puts(escaped, TAB_SPACES);
    } else {
        for (size_t i = 0; i < size; i++)
            strbuf_printf(escaped, "\\x%02x", (unsigned char)text[i]);
    }
}

// Appends as much as fits.
static size_t add_start(struct strbuf *escaped, const char *text, size_t room)
{
    size_t width = 0;
    while (*text) {
        struct glyph glyph = next_glyph(text);
        if (width + glyph.width > room)
            break;
        if (escaped)
            add_glyph(escaped, text, glyph.size, glyph.is_printable);
        width += glyph.width;
        text += glyph.size;
    }
    return width;
}

size_t escape_for_terminal(struct strbuf *escaped, const char *text)
{
    return add_start(escaped, text, SIZE_MAX);
}

size_t escaped_width(const char *text)
{
    return add_start(NULL, text, SIZE_MAX);
}

size_t escaped_prefix(const char *text, size_t width)
{
    size_t size = 0;
    while (text[size]) {
        struct glyph glyph = next_glyph(text + size);
        if (glyph.width > width)
            break;
        width -= glyph.width;
        size += glyph.size;
    }
    return size;
}

size_t escape_to_width(struct strbuf *escaped, const char *text, size_t width, bool keeps_end)
{
    size_t needed = escaped_width(text);
    if (needed <= width || width <= strlen(ELLIPSIS))
        return add_start(escaped, text, width);
    size_t room = width - strlen(ELLIPSIS);
    if (!keeps_end) {
        size_t used = add_start(escaped, text, room);
        return used + escape_for_terminal(escaped, ELLIPSIS);
    }
    while (needed > room) {
        struct glyph glyph = next_glyph(text);
        needed -= glyph.width;
        text += glyph.size;
    }
    strbuf_puts(escaped, ELLIPSIS);
    return strlen(ELLIPSIS) + escape_for_terminal(escaped, text);
}

void escape_invalid_utf8(struct strbuf *escaped, const char *text)
{
    while (*text) {
        struct glyph glyph = next_glyph(text);
        add_glyph(escaped, text, glyph.size, glyph.is_valid);
        text += glyph.size;
    }
}
