#include "fuzz.h"

#include "base/random.h"
#include "base/text.h"
#include "unit.h"

#define PICK(random, array) ((array)[random_below(random, ARRAY_SIZE(array))])

static const uint64_t awkward_numbers[] = {
    0,
    1,
    2,
    7,
    8,
    9,
    16,
    64,
    81,
    83,
    0x7f,
    0xff,
    0xffff,
    INT32_MAX,
    UINT32_MAX,
    UINT64_C(1) << 32,
    UINT64_C(1) << 61,
    INT64_MAX,
    UINT64_C(1) << 63,
    UINT64_MAX - 7,
    UINT64_MAX,
};

static const char *const awkward_words[] = {
    "\n",
    "\r\n",
    " ",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "=",
    ":",
    ",",
    "-",
    "*",
    "#",
    "0x",
    "%s%n",
    "\xff",
    "\xef\xbb\xbf",
    "4294967296",
    "9223372036854775807",
    "99999999999999999999",
    "null",
};

static void insert(struct strbuf *bytes, size_t at, const char *piece, size_t size)
{
    AUTO_FREE char *copy = xmemdup(piece, size);
    size_t following = bytes->count - at;
    strbuf_append(bytes, copy, size);
    memmove(bytes->items + at + size, bytes->items + at, following);
    memcpy(bytes->items + at, copy, size);
}

static void put_number(struct strbuf *bytes, size_t at, struct random *random)
{
    size_t width = (size_t)1 << random_below(random, 4);
    at -= at % width;
    memcpy(bytes->items + at, &PICK(random, awkward_numbers), MIN(width, bytes->count - at));
}

static void mutate(struct strbuf *bytes, bool is_text, struct random *random)
{
    size_t at = random_below(random, bytes->count);
    size_t length = 1 + random_below(random, MIN(bytes->count - at, 64));
    const char *word = PICK(random, awkward_words);
    switch (random_below(random, 10)) {
    case 0:
        bytes->count = at + 1;
        break;
    case 1:
        memmove(bytes->items + at + 1, bytes->items + at + length, bytes->count - at - length);
        bytes->count -= length - 1;
        break;
    case 2:
        insert(bytes, random_below(random, bytes->count), bytes->items + at, length);
        break;
    case 3:
    case 4:
    case 5:
        bytes->items[at] = (char)(bytes->items[at] ^ 1 << random_below(random, 8));
        break;
    default:
        if (is_text)
            insert(bytes, at, word, strlen(word));
        else
            put_number(bytes, at, random);
    }
}

static bool try_bytes(fuzz_target *target, const char *bytes, size_t size)
{
    AUTO_FREE char *copy = xmemdup(bytes, size);
    return target(copy, size);
}

void fuzz(const struct fuzzing *fuzzing, const char *sound, size_t size)
{
    unsigned scale = 1;
    text_to_unsigned(getenv("PAYOFF_FUZZ_SCALE") ?: "1", &scale);
    assert_true(try_bytes(fuzzing->target, sound, size));
    unsigned rounds = fuzzing->rounds * scale;
    unsigned accepted = 0;
    for (uint64_t seed = 0; seed < rounds; seed++) {
        struct random random = { seed };
        AUTO(strbuf_deinit) struct strbuf mutant = { 0 };
        strbuf_append(&mutant, sound, size);
        for (uint64_t left = 1 + random_below(&random, 3); left; left--)
            mutate(&mutant, fuzzing->is_text, &random);
        accepted += try_bytes(fuzzing->target, mutant.items, mutant.count);
    }
    assert_in_range(accepted, 1, rounds - 1);
}

void fuzz_save(const char *path, const char *bytes, size_t size)
{
    unlink(path);
    AUTO_FILE FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
}
