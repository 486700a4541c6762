#include "base/random.h"
#include "base/strbuf.h"
#include "record/jit/formats.h"
#include "unit.h"

#define NOW 1000

typedef size_t format_reader(struct jit_reading *reading, struct cursor bytes);

static void put(struct strbuf *file, uint64_t value, size_t size)
{
    strbuf_append(file, (const char *)&value, size);
}

static void put_record(struct strbuf *file, uint32_t type, uint64_t time, const uint64_t *words,
                       size_t count, const char *text)
{
    put(file, type, 4);
    put(file, 16 + 8 * count + strlen(text) + 1, 4);
    put(file, time, 8);
    strbuf_append(file, (const char *)words, 8 * count);
    strbuf_append(file, text, strlen(text) + 1);
}

// "old" is at 0x1000 from time 10. "new" takes its place at 20, with line 7 from its 16th byte,
// and moves to 0x5000 at 30.
static struct strbuf make_dump(uint64_t line_shift)
{
    struct strbuf file = { 0 };
    const uint64_t header[] = { 0x14A695444, 40, 0, 0, 0 };
    strbuf_append(&file, (const char *)header, sizeof header);
    put_record(&file, 0, 10, (uint64_t[]){ 0, 0, 0x1000, 0x100, 1 }, 5, "old");
    put_record(&file, 2, 20, (uint64_t[]){ 0x1000, 1, 0x1010 + line_shift, 7 }, 4, "a.js");
    put_record(&file, 0, 20, (uint64_t[]){ 0, 0, 0x1000, 0x80, 2 }, 5, "new");
    put_record(&file, 99, 25, (uint64_t[]){ 0 }, 1, "of a kind that is not known");
    put_record(&file, 1, 30, (uint64_t[]){ 0, 0, 0x1000, 0x5000, 0x80, 2 }, 6, "");
    return file;
}

// In pieces of random sizes, each in memory of its own, so that an overrun is caught.
static void read_in_pieces(struct jit_reading *reading, format_reader *reader,
                           const struct strbuf *file, struct random *random)
{
    for (size_t used = 0, written = 0; written < file->count;) {
        written += 1 + random_below(random, file->count - written);
        AUTO_FREE void *piece = xmemdup(file->items + used, written - used);
        used += reader(reading, cursor_over(piece, written - used));
        assert_true(used <= written);
    }
}

static const char *name_at(const struct jit_reading *reading, uint64_t address, uint64_t time)
{
    struct jit_match match = jit_table_find(&reading->table, address, time);
    if (!match.code)
        return "nothing";
    return match.is_ambiguous ? "ambiguous" : match.code->name;
}

TEST(a_dump_reads_the_same_however_it_arrives)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        AUTO(strbuf_deinit) struct strbuf file = make_dump(seed % 2 ? 0x40 : 0);
        AUTO(jit_reading_deinit) struct jit_reading reading = { .time = NOW };
        read_in_pieces(&reading, jit_read_dump, &file, &(struct random){ seed });
        assert_int_equal(reading.damaged_count, 0);
        assert_string_equal(name_at(&reading, 0x1000, 19), "old");
        assert_string_equal(name_at(&reading, 0x1000, 20), "new");
        assert_string_equal(name_at(&reading, 0x507f, 30), "new");
        assert_string_equal(name_at(&reading, 0x5080, 30), "nothing");
        const struct jit_code *moved = jit_table_find(&reading.table, 0x5000, 30).code;
        assert_null(jit_code_line(moved, 0x500f));
        assert_int_equal(jit_code_line(moved, 0x5010)->number, 7);
    }
}

static void read_map_at(struct jit_reading *reading, uint64_t time, const char *text)
{
    reading->previous_time = reading->time;
    reading->time = time;
    assert_int_equal(jit_read_map(reading, cursor_over(text, strlen(text))), strlen(text));
}

TEST(a_map_s_reused_address_is_ambiguous_only_between_two_readings)
{
    AUTO(jit_reading_deinit) struct jit_reading reading = { 0 };
    read_map_at(&reading, 10, "1000 20 old one\r\n0x200000 0x100000 large\nrubbish\n-1 5 x\n");
    read_map_at(&reading, 20, "");
    read_map_at(&reading, 30, "1010 20 new\nffffffffffffffff 2 wraps\n");
    assert_string_equal(name_at(&reading, 0x1010, 5), "old one");
    assert_string_equal(name_at(&reading, 0x1010, 19), "old one");
    assert_string_equal(name_at(&reading, 0x1010, 25), "ambiguous");
    assert_string_equal(name_at(&reading, 0x1010, 30), "new");
    assert_string_equal(name_at(&reading, 0x2fffff, 30), "large");
    assert_int_equal(reading.damaged_count, 3);
}

static void assert_survives_damage(format_reader *reader, struct strbuf *file, uint64_t seed)
{
    struct random random = { seed };
    for (uint64_t left = 1 + random_below(&random, 6); left; left--)
        file->items[random_below(&random, file->count)] = (char)random_next(&random);
    AUTO(jit_reading_deinit) struct jit_reading reading = { .time = NOW };
    read_in_pieces(&reading, reader, file, &random);
    vec_foreach (code, &reading.table.codes) {
        uint64_t last = code->start + code->size - 1;
        const struct jit_code *found = jit_table_find(&reading.table, last, NOW).code;
        assert_true(found && last - found->start < found->size);
        const struct jit_line *line = jit_code_line(found, last);
        assert_true(!line || line->offset <= last - found->start);
    }
}

TEST(damaged_files_give_only_sound_entries)
{
    for (uint64_t seed = 0; seed < 3000; seed++) {
        AUTO(strbuf_deinit) struct strbuf dump = make_dump(0);
        AUTO(strbuf_deinit) struct strbuf map = { 0 };
        strbuf_puts(&map, "1000 100 one\n1080 fffff two words\n7fffffffff00 40 three\n");
        assert_survives_damage(jit_read_dump, &dump, seed);
        assert_survives_damage(jit_read_map, &map, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_reads_the_same_however_it_arrives),
        cmocka_unit_test(a_map_s_reused_address_is_ambiguous_only_between_two_readings),
        cmocka_unit_test(damaged_files_give_only_sound_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
