#include <wchar.h>

#include "base/random.h"
#include "base/short_name.h"
#include "present/escape.h"
#include "unit.h"

static void assert_escaped(const char *text, const char *expected, size_t width)
{
    AUTO(strbuf_deinit) struct strbuf escaped = { 0 };
    assert_int_equal(escape_for_terminal(&escaped, text), width);
    assert_string_equal(strbuf_text(&escaped), expected);
}

TEST(what_could_act_on_a_terminal_is_spelt_out)
{
    assert_escaped("a\033[2J", "a\\x1b[2J", 8);
    assert_escaped("\r\n\x7f", "\\x0d\\x0a\\x7f", 12);
    assert_escaped("\xc2\x9b", "\\xc2\\x9b", 8);
    assert_escaped("\u200f", "\\xe2\\x80\\x8f", 12);
    assert_escaped("\xc0\xaf\xed\xa0\x80\xe6\xbc", "\\xc0\\xaf\\xed\\xa0\\x80\\xe6\\xbc", 28);
    assert_escaped("\tx", "    x", 5);
    assert_escaped("\u6f22e\u0301", "\u6f22e\u0301", 3);
}

static void assert_cut(const char *text, size_t width, bool keeps_end, const char *expected)
{
    AUTO(strbuf_deinit) struct strbuf cut = { 0 };
    escape_to_width(&cut, text, width, keeps_end);
    assert_string_equal(strbuf_text(&cut), expected);
}

TEST(text_is_cut_between_characters)
{
    assert_cut("abcdefgh", 8, false, "abcdefgh");
    assert_cut("abcdefgh", 7, false, "abcd...");
    assert_cut("abcdefgh", 7, true, "...efgh");
    assert_cut("\u6f22\u5b57\u6f22\u5b57", 6, false, "\u6f22...");
    assert_cut("a\033bcdefg", 7, false, "a...");
}

static void add_random_text(struct random *random, struct strbuf *text)
{
    static const char *const pieces[] = { "a", "\t", "\u6f22", "\U0001f600", "\u0301", "\u2028" };
    for (uint64_t count = random_below(random, 20); count; count--) {
        if (random_below(random, 2))
            strbuf_puts(text, pieces[random_below(random, ARRAY_SIZE(pieces))]);
        else
            strbuf_putc(text, (char)(1 + random_below(random, 255)));
    }
}

TEST(any_bytes_come_out_printable_and_as_wide_as_was_said)
{
    struct random random = { 1 };
    for (int round = 0; round < 5000; round++) {
        AUTO(strbuf_deinit) struct strbuf text = { 0 };
        AUTO(strbuf_deinit) struct strbuf cut = { 0 };
        AUTO(strbuf_deinit) struct strbuf valid = { 0 };
        add_random_text(&random, &text);
        size_t room = random_below(&random, 40);
        size_t width = escape_to_width(&cut, strbuf_text(&text), room, round % 2);
        wchar_t wide[512];
        size_t count = mbstowcs(wide, strbuf_text(&cut), ARRAY_SIZE(wide));
        assert_true(count < ARRAY_SIZE(wide) && width <= room);
        assert_int_equal(wcswidth(wide, count), width);

        escape_invalid_utf8(&valid, strbuf_text(&text));
        assert_true(mbstowcs(wide, strbuf_text(&valid), ARRAY_SIZE(wide)) < ARRAY_SIZE(wide));
    }
}

static void assert_abridged(const char *name, const char *expected)
{
    AUTO(strbuf_deinit) struct strbuf abridged = { 0 };
    name_abridge(name, "<>", &abridged);
    assert_string_equal(strbuf_text(&abridged), expected);
}

TEST(only_template_arguments_are_abridged)
{
    assert_abridged("a<b<c>, d<e> >::f<int>", "a<>::f<>");
    assert_abridged("a<int>::operator<<", "a<>::operator<<");
    assert_abridged("a<int>::operator->", "a<>::operator->");
    assert_abridged("<Vec<T> as Drop>::drop", "<Vec<> as Drop>::drop");
    assert_abridged("call<fn() -> u8>::go", "call<>::go");
    assert_abridged("cut<short", "cut<short");
}

int main(void)
{
    escape_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_could_act_on_a_terminal_is_spelt_out),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(any_bytes_come_out_printable_and_as_wide_as_was_said),
        cmocka_unit_test(only_template_arguments_are_abridged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
