#include "base/granules.h"
#include "base/text.h"
#include "try/edit/edit.h"

#define ALIGNED " __attribute__((aligned(64)))"

static struct splice after(const struct source *source, size_t at, const char *text)
{
    size_t end = source_at(source, at)->end;
    return (struct splice){ end, end, text };
}

// What is between the braces of a structure's definition; empty if it is not in this file.
static struct stretch find_structure(const struct source *source, const char *name)
{
    for (size_t at = 0; name && at < source->lexemes.count; at++) {
        size_t brace = at + 1 + (source_at(source, at + 1)->kind == LEXEME_NAME);
        if (!source_is(source, at, "struct class") || !source_is(source, brace, "{"))
            continue;
        size_t end = source_skip(source, brace);
        if (source_is(source, at + 1, name) ||
            (source_is(source, at - 1, "typedef") && source_is(source, end, name)))
            return (struct stretch){ brace + 1, end - 1 };
    }
    return (struct stretch){ 0 };
}

static bool is_declarator(const struct source *source, size_t at, const struct string_vec *names)
{
    bool is_named = false;
    vec_foreach (name, names)
        is_named |= text_equal(source_at(source, at)->text, *name);
    bool follows_type =
        source_is(source, at - 1, "* , >") || (source_at(source, at - 1)->kind == LEXEME_NAME &&
                                               !source_is(source, at - 1, "return else"));
    return is_named && follows_type && source_is(source, at + 1, "; , = [ {");
}

static size_t skip_dimensions(const struct source *source, size_t name)
{
    size_t end = name + 1;
    while (source_is(source, end, "["))
        end = source_skip(source, end);
    return end;
}

static void align_each(const struct source *source, struct stretch scope,
                       const struct string_vec *names, struct splice_vec *splices)
{
    for (size_t at = scope.first; at < scope.end; at = source_skip(source, at)) {
        if (is_declarator(source, at, names))
            vec_push(splices, after(source, skip_dimensions(source, at) - 1, ALIGNED));
    }
}

// malloc would not honour an alignment, so what is on the heap is padded instead.
static void pad_after(struct source *source, size_t semicolon, struct splice_vec *splices)
{
    if (!splices->count || vec_last(splices)->start < source_at(source, semicolon)->end)
        vec_push(splices, after(source, semicolon,
                                arena_printf(&source->arena, " char padding%zu[%d];",
                                             splices->count + 1, LINE_BYTES)));
}

static void separate_members(struct source *source, struct stretch members,
                             const struct shared_data *data, struct splice_vec *splices)
{
    if (!data->is_on_heap && data->fields.count) {
        align_each(source, members, &data->fields, splices);
        return;
    }
    for (size_t at = members.first; at < members.end; at = source_skip(source, at)) {
        if (is_declarator(source, at, &data->fields))
            pad_after(source, source_find(source, (struct stretch){ at, members.end }, ";"),
                      splices);
    }
}

// counts[THREADS] becomes counts[THREADS][8], and each counts[i] becomes counts[i][0].
static bool widen_elements(struct source *source, const struct shared_data *data,
                           struct splice_vec *splices)
{
    const char *name = data->variables.items[0];
    for (size_t at = 0; at < source->lexemes.count; at++) {
        if (!text_equal(source_at(source, at)->text, name) || source_is(source, at - 1, ". ->"))
            continue;
        size_t end = source_skip(source, at + 1);
        bool is_first = !splices->count;
        if (!source_is(source, at + 1, "[") || source_is(source, end, is_first ? "[ =" : "[") ||
            (is_first && !is_declarator(source, at, &data->variables)) ||
            (!is_first && vec_last(splices)->start > source_at(source, at)->start))
            return false;
        size_t count = is_first ? LINE_BYTES / data->element_size : 0;
        vec_push(splices, after(source, end - 1, arena_printf(&source->arena, "[%zu]", count)));
    }
    return true;
}

bool edit_separate(struct source *source, const struct shared_data *data, struct edit *edit)
{
    AUTO_VEC struct splice_vec splices = { 0 };
    struct stretch members = find_structure(source, data->type);
    const struct string_vec *names = &data->variables;
    if (source->is_fortran)
        return false;
    if (data->fields.count) {
        separate_members(source, members, data, &splices);
        names = &data->fields;
    } else if (names->count > 1) {
        align_each(source, (struct stretch){ 0, source->lexemes.count }, names, &splices);
    } else if (!names->count || !data->element_size || data->element_size >= LINE_BYTES ||
               !widen_elements(source, data, &splices)) {
        return false;
    }
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    text_add_list(&list, names, 3);
    *edit = (struct edit){
        arena_printf(&source->arena, "a cache line for each of %s", strbuf_text(&list)),
        .text = source_splice(source, &splices),
    };
    return splices.count;
}
