// The names and lines in a jitdump file.
#include "catalog/maps/jitdump.h"

#include "record/jit/formats.h"

#define HEADER_SIZE 40
#define FLAG_FOREIGN_CLOCK 1 // the times are the processor's counter
#define LARGEST_RECORD (64 * MIB)

// perf wraps each piece of code in an ELF file, and runtimes that were tested against it add the
// size of that file's header to the addresses of their lines.
#define LINE_SHIFT 0x40

#define SAME_FILE "\xff"

void jit_reading_deinit(struct jit_reading *reading)
{
    jit_table_deinit(&reading->table);
    id_map_deinit(&reading->positions);
    vec_deinit(&reading->lines);
}

// A time that is not from the samples' clock says nothing. Then the time of reading must do.
static void date_code(const struct jit_reading *reading, uint64_t time, struct jit_code *code)
{
    bool is_usable = !reading->has_foreign_clock && time && time <= reading->time;
    code->earliest = is_usable ? time : reading->previous_time;
    code->latest = is_usable ? time : reading->time;
}

static bool add_code(struct jit_reading *reading, uint64_t index, struct jit_code code)
{
    if (!jit_table_add(&reading->table, code))
        return !code.size;
    *id_map_get(&reading->positions, index, NULL) = (uint32_t)reading->table.codes.count - 1;
    reading->last_record_time = MAX(reading->last_record_time, code.earliest);
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const struct jit_line *a = left;
    const struct jit_line *b = right;
    return COMPARE(a->offset, b->offset);
}

// No shifted line can lie before the shift, so one that does shows that the runtime shifts none.
static void attach_lines(struct jit_reading *reading, struct jit_code *code)
{
    if (!reading->lines.count || reading->lines_address != code->start)
        return;
    vec_sort(&reading->lines, by_offset);
    reading->has_true_line_addresses |= reading->lines.items[0].offset < LINE_SHIFT;
    vec_foreach (line, &reading->lines)
        line->offset -= reading->has_true_line_addresses ? 0 : LINE_SHIFT;
    code->line_count = reading->lines.count;
    code->lines = arena_copy(&reading->table.arena, reading->lines.items,
                             code->line_count * sizeof *code->lines);
    reading->lines.count = 0;
}

static bool read_load(struct jit_reading *reading, struct cursor *body, uint64_t time)
{
    struct jit_code code = { 0 };
    cursor_take(body, 16); // the process, the thread, and an address that repeats the next
    code.start = cursor_u64(body);
    code.size = cursor_u64(body);
    uint64_t index = cursor_u64(body);
    code.name = cursor_string(body);
    if (body->failed)
        return false;
    date_code(reading, time, &code);
    attach_lines(reading, &code);
    return add_code(reading, index, code);
}

static bool read_move(struct jit_reading *reading, struct cursor *body, uint64_t time)
{
    cursor_take(body, 24); // as in a load, and the old address
    uint64_t start = cursor_u64(body);
    uint64_t size = cursor_u64(body);
    uint64_t index = cursor_u64(body);
    const uint32_t *position = id_map_find(&reading->positions, index);
    if (body->failed || !position)
        return false;
    struct jit_code code = reading->table.codes.items[*position];
    code.start = start;
    code.size = size;
    date_code(reading, time, &code);
    return add_code(reading, index, code);
}

static bool read_lines(struct jit_reading *reading, struct cursor *body)
{
    reading->lines.count = 0;
    reading->lines_address = cursor_u64(body);
    const char *file = NULL;
    for (uint64_t left = cursor_u64(body); left && !body->failed; left--) {
        uint64_t offset = cursor_u64(body) - reading->lines_address;
        uint32_t number = cursor_u32(body);
        cursor_u32(body); // the column
        const char *name = cursor_string(body);
        if (strcmp(name, SAME_FILE) != 0)
            file = name[0] ? strset_intern(&reading->table.strings, name) : NULL;
        if (offset <= UINT32_MAX)
            vec_push(&reading->lines, (struct jit_line){ (uint32_t)offset, number, file });
    }
    if (body->failed)
        reading->lines.count = 0;
    return !body->failed;
}

static bool read_body(struct jit_reading *reading, uint32_t type, struct cursor *body,
                      uint64_t time)
{
    switch (type) {
    case JITDUMP_LOAD:
        return read_load(reading, body, time);
    case JITDUMP_MOVE:
        return read_move(reading, body, time);
    case JITDUMP_LINES:
        return read_lines(reading, body);
    default:
        return true;
    }
}

// These two give the size of what they read, or 0 if it is not all there or makes no sense.

static size_t read_header(struct jit_reading *reading, struct cursor bytes)
{
    uint32_t magic = cursor_u32(&bytes);
    cursor_u32(&bytes); // the version
    uint32_t size = cursor_u32(&bytes);
    cursor_take(&bytes, 20); // the machine, the process and the time
    reading->has_foreign_clock = cursor_u64(&bytes) & FLAG_FOREIGN_CLOCK;
    if (bytes.failed)
        return 0;
    reading->is_hopeless = magic != JITDUMP_MAGIC || size < HEADER_SIZE || size > LARGEST_RECORD;
    reading->has_header = !reading->is_hopeless && size <= bytes.size;
    return reading->has_header ? size : 0;
}

static size_t read_record(struct jit_reading *reading, struct cursor bytes)
{
    uint32_t type = cursor_u32(&bytes);
    uint32_t size = cursor_u32(&bytes);
    uint64_t time = cursor_u64(&bytes);
    if (bytes.failed || !size) // a runtime that writes through a mapping leaves zeros ahead of it
        return 0;
    reading->is_hopeless = size < JITDUMP_RECORD_HEADER_SIZE || size > LARGEST_RECORD;
    if (reading->is_hopeless || size > bytes.size)
        return 0;
    bytes.size = size;
    reading->damaged_count += !read_body(reading, type, &bytes, time);
    return size;
}

size_t jit_read_dump(struct jit_reading *reading, struct cursor bytes)
{
    size_t used = 0;
    while (!reading->is_hopeless && used < bytes.size) {
        struct cursor rest = cursor_over(bytes.base + used, bytes.size - used);
        size_t size = (reading->has_header ? read_record : read_header)(reading, rest);
        if (!size)
            break;
        used += size;
    }
    return used;
}
