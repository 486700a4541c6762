#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/random.h"
#include "base/strset.h"
#include "unit.h"

TEST(a_map_agrees_with_an_array_under_random_changes)
{
    uint32_t expected[500] = { 0 }; // 0 for a key that is absent
    AUTO(id_map_deinit) struct id_map map = { 0 };
    struct random random = { 1 };
    for (uint32_t step = 1; step <= 50000; step++) {
        uint64_t key = random_below(&random, ARRAY_SIZE(expected));
        const uint32_t *found = id_map_find(&map, key << 12);
        assert_int_equal(found ? *found : 0, expected[key]);
        if (random_below(&random, 3)) {
            *id_map_get(&map, key << 12, NULL) = step;
            expected[key] = step;
        } else {
            assert_int_equal(id_map_remove(&map, key << 12), expected[key] != 0);
            expected[key] = 0;
        }
    }
    vec_foreach (entry, &map)
        assert_int_equal(entry->value, expected[entry->key >> 12]);
}

TEST(interned_strings_keep_their_number_and_address)
{
    AUTO(strset_deinit) struct strset set = { 0 };
    const char *first = strset_intern(&set, "0");
    for (unsigned i = 0; i < 6000; i++) {
        AUTO_FREE char *text = xasprintf("%u", i % 3000);
        assert_int_equal(strset_add(&set, text, NULL), i % 3000);
    }
    assert_ptr_equal(strset_intern(&set, "0"), first);
    assert_int_equal(strset_find(&set, "3000"), HASH_ABSENT);
}

TEST(a_cursor_stays_failed_after_an_overrun)
{
    struct cursor cursor = cursor_over("\xe5\x8e\x26\x7f"
                                       "ab",
                                       6);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_string_equal(cursor_string(&cursor), "");
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor.offset, 4);
}

TEST(errors_gather_context_and_a_remedy)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    struct error *error = error_wrap(file_read("/dev/zero", KIB, &contents), "loading %d", 7);
    assert_fails(error_advise(error, "Name a file"),
                 "loading 7: cannot read /dev/zero: it is not a regular file. Name a file");
}

TEST(paths_resolve_by_their_spelling)
{
    static const char *const cases[][3] = {
        { "/a/b", "../c/./d.c", "/a/c/d.c" },
        { "/a", "/x//y", "/x/y" },
        { NULL, "../../x", "../../x" },
        { "a", "..", "." },
    };
    array_foreach (test, cases) {
        AUTO_FREE char *path = path_resolve((*test)[0], (*test)[1]);
        assert_string_equal(path, (*test)[2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array_under_random_changes),
        cmocka_unit_test(interned_strings_keep_their_number_and_address),
        cmocka_unit_test(a_cursor_stays_failed_after_an_overrun),
        cmocka_unit_test(errors_gather_context_and_a_remedy),
        cmocka_unit_test(paths_resolve_by_their_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
