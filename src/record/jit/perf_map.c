// perf-PID.map: a line for each piece of code, with its start and size in hexadecimal and its name.
#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "record/jit/formats.h"

static bool take_number(char **text, uint64_t *number)
{
    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    return !errno && isblank((unsigned char)**text);
}

static void read_line(struct jit_reading *reading, char *line)
{
    struct jit_code code = { .earliest = reading->previous_time, .latest = reading->time };
    line = text_trim(line);
    if (!line[0])
        return;
    if (!take_number(&line, &code.start) || !take_number(&line, &code.size)) {
        reading->damaged_count++;
        return;
    }
    code.name = text_trim(line);
    if (code.size && !jit_table_add(&reading->table, code))
        reading->damaged_count++;
}

size_t jit_read_map(struct jit_reading *reading, struct cursor bytes)
{
    while (cursor_left(&bytes)) {
        const uint8_t *start = bytes.base + bytes.offset;
        const uint8_t *end = memchr(start, '\n', cursor_left(&bytes));
        if (!end)
            break;
        size_t length = (size_t)(end - start);
        AUTO_FREE char *line = xstrndup((const char *)cursor_take(&bytes, length + 1), length);
        read_line(reading, line);
    }
    return bytes.offset;
}
