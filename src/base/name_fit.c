#include "base/name_fit.h"

#include "base/short_name.h"
#include "base/text.h"

#define ELISION ".."

// What lies between two :: that are outside all brackets.
struct scope {
    char *text; // abridged
    bool is_needed;
};

VEC_TYPE(scope_vec, struct scope);

static void scopes_deinit(struct scope_vec *scopes)
{
    vec_foreach (scope, scopes)
        free(scope->text);
    vec_deinit(scopes);
}

// Adds the list of arguments or parameters from `at` to `end`, but only the bytes that are kept.
static void add_list(const char *name, size_t at, size_t end, const bool *is_kept,
                     struct strbuf *text)
{
    strbuf_putc(text, name[at]);
    bool keeps_any = is_kept && memchr(is_kept + at + 1, true, end - at - 2);
    for (size_t i = at + 1; i < end - 1 && (keeps_any || name[at] == '('); i++) {
        if (keeps_any && is_kept[i])
            strbuf_putc(text, name[i]);
        else if (i == at + 1 || (keeps_any && is_kept[i - 1]))
            strbuf_puts(text, ELISION);
    }
    strbuf_putc(text, name[end - 1]);
}

// `is_kept` has an item for each byte of the name, or is NULL.
static void split_scopes(const char *name, const bool *is_kept, struct scope_vec *scopes)
{
    struct strbuf text = { 0 };
    size_t start = 0;
    bool has_ended = false; // what follows " (" only qualifies the name
    for (size_t at = 0;;) {
        has_ended |= text_starts_with(name + at, " (");
        const char *after = name[at] ? name_skip_list(name, name + at) : NULL;
        if (after) {
            add_list(name, at, (size_t)(after - name), is_kept, &text);
            at = (size_t)(after - name);
        } else if (name[at] && (has_ended || !text_starts_with(name + at, "::"))) {
            strbuf_putc(&text, name[at++]);
        } else {
            bool is_needed = !name[at] || (is_kept && memchr(is_kept + start, true, at - start));
            vec_push(scopes, (struct scope){ strbuf_take(&text), is_needed });
            if (!name[at])
                return;
            start = at += strlen("::");
        }
    }
}

void name_list_deinit(struct name_list *list)
{
    strset_deinit(&list->names);
    strset_deinit(&list->stems);
    vec_deinit(&list->stem_of);
}

void name_list_add(struct name_list *list, const char *name)
{
    if (strset_add(&list->names, name, NULL) < list->stem_of.count)
        return;
    AUTO(scopes_deinit) struct scope_vec scopes = { 0 };
    split_scopes(name, NULL, &scopes);
    char *stem = vec_last(&scopes)->text;
    stem[strcspn(stem, "<( ")] = '\0';
    vec_push(&list->stem_of, strset_add(&list->stems, stem, NULL));
}

// Where they first differ in punctuation, as in f(int) and f(int, int), the words on both sides.
static void keep_difference(const char *name, const char *rival, bool *is_kept)
{
    size_t at = 0;
    while (name[at] && name[at] == rival[at])
        at++;
    size_t end = at + strspn(name + at, ", *&");
    while (name_is_word_letter(name[end]))
        end++;
    while (at && name_is_word_letter(name[at - 1]))
        at--;
    memset(is_kept + at, true, end - at);
}

// Leaves out those of the first `dropped` that are not needed.
static void join_scopes(const struct scope_vec *scopes, size_t dropped, struct strbuf *text)
{
    bool is_in_gap = false;
    text->count = 0;
    for (size_t i = 0; i < scopes->count; i++) {
        bool is_dropped = i < dropped && !scopes->items[i].is_needed;
        if (!is_dropped || !is_in_gap)
            strbuf_join(text, "::", is_dropped ? ELISION : scopes->items[i].text);
        is_in_gap = is_dropped;
    }
}

void name_list_shorten(const struct name_list *list, const char *name, size_t width,
                       struct strbuf *result)
{
    AUTO_FREE bool *is_kept = new_array(bool, strlen(name) + 1);
    uint32_t number = strset_find(&list->names, name);
    for (size_t rival = 0; rival < list->stem_of.count; rival++) {
        if (rival != number && list->stem_of.items[rival] == list->stem_of.items[number])
            keep_difference(name, list->names.strings.items[rival], is_kept);
    }
    AUTO(scopes_deinit) struct scope_vec scopes = { 0 };
    split_scopes(name, is_kept, &scopes);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    size_t dropped = 0;
    do
        join_scopes(&scopes, dropped, &text);
    while (text.count > width && ++dropped < scopes.count);
    strbuf_puts(result, strbuf_text(&text));
}
