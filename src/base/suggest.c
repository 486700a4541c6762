#include "base/suggest.h"

#include <ctype.h>

#include "base/strbuf.h"
#include "base/text.h"

#define MOST_SUGGESTIONS 3
#define LONGEST_COMPARED 200

struct candidate {
    const char *name;
    size_t distance;
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_COMPARED);
    size_t b_length = strnlen(b, LONGEST_COMPARED);
    size_t rows[3][LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static int by_distance(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance)
                                      : strcmp(a->name, b->name);
}

// A name that holds all that was typed is near, however much longer it is.
static size_t distance_to(const char *given, const char *name)
{
    size_t distance = edit_distance(given, name);
    return strlen(given) >= 3 && strcasestr(name, given) ? MIN(distance, 2) : distance;
}

struct error *error_suggest(struct error *error, const char *given, const struct string_vec *names)
{
    AUTO_VEC VEC(struct candidate) candidates = { 0 };
    vec_foreach (name, names)
        vec_push(&candidates, (struct candidate){ *name, distance_to(given, *name) });
    vec_sort(&candidates, by_distance);

    AUTO(strbuf_deinit) struct strbuf nearest = { 0 };
    size_t count = 0;
    vec_foreach (candidate, &candidates) {
        if (count == MOST_SUGGESTIONS || candidate->distance > candidates.items[0].distance + 1)
            break;
        if (count && text_equal(candidate->name, candidate[-1].name))
            continue;
        strbuf_join(&nearest, ", ", candidate->name);
        count++;
    }
    return count ? error_advise(error, "Nearest: %s", strbuf_text(&nearest)) : error;
}
