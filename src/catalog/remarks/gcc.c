// gcc's record is gzipped JSON: [metadata, passes, remarks]. Passes and remarks are both trees.
// Remarks at the top are verdicts; those below are the steps that led there.
#include <jansson.h>
#include <zlib.h>

#include "base/text.h"
#include "catalog/remarks/records.h"

// The vectoriser tries ever narrower vectors, and gives as its verdict the failure of the last try,
// which is this. The first try's failure is the one that tells why.
#define LAST_TRY_FAILED "not vectorized: no vectype"

struct reader {
    struct optimization_record *record;
    json_t *pass_names;          // by id
    struct strbuf first_failure; // among the steps since the last verdict
};

struct inflater {
    gzFile file;
    size_t total;
};

DEFINE_AUTO_PTR(json_t, json_decref)

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void name_loop_passes(const json_t *passes, json_t *names)
{
    static const char *const wanted[] = { "vect",  "cunroll*",     "*unroll",  "unrolljam",
                                          "ldist", "linterchange", "unswitch", "lsplit" };
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        const char *name = text_in(pass, "name");
        if (name && text_in(pass, "id") && text_matches_any(name, wanted, ARRAY_SIZE(wanted)))
            json_object_set(names, text_in(pass, "id"), json_object_get(pass, "name"));
        name_loop_passes(json_object_get(pass, "children"), names);
    }
}

static void join_message(const json_t *parts, struct strbuf *text)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        strbuf_puts(text, json_string_value(part) ?: text_in(part, "expr") ?: text_in(part, "stmt")
                          ?: text_in(part, "symtab_node") ?: "");
    }
}

static void add_remark(struct reader *reader, const json_t *item, const char *pass,
                       const char *outcome, const char *text)
{
    const json_t *location = json_object_get(item, "location");
    struct remark remark = {
        .function = text_in(item, "function"),
        .file = text_in(location, "file"),
        .line = (uint32_t)json_integer_value(json_object_get(location, "line")),
        .outcome = outcome,
        .pass = pass,
        .text = text,
    };
    optimization_record_add(reader->record, remark);
}

static void read_remark(struct reader *reader, const json_t *item, const char *pass, unsigned depth)
{
    bool has_passed = text_equal(text_in(item, "kind"), "success");
    if (!has_passed && (!text_equal(text_in(item, "kind"), "failure") || depth > 1))
        return;
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    join_message(json_object_get(item, "message"), &text);
    struct strbuf *first = &reader->first_failure;
    if (!has_passed && depth) {
        if (!first->count)
            strbuf_puts(first, text_trim((char *)strbuf_text(&text)));
        return;
    }
    if (first->count && text_starts_with(strbuf_text(&text), LAST_TRY_FAILED)) {
        bool has_prefix = text_starts_with(strbuf_text(first), "not vectorized");
        text.count = 0;
        strbuf_printf(&text, "%s%s", has_prefix ? "" : "not vectorized: ", strbuf_text(first));
    }
    add_remark(reader, item, pass, has_passed ? "passed" : "missed", strbuf_text(&text));
    first->count = 0;
}

static void read_remarks(struct reader *reader, const json_t *items, unsigned depth)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *pass = text_in(reader->pass_names, text_in(item, "pass") ?: "");
        if (!pass)
            continue;
        read_remark(reader, item, pass, depth);
        read_remarks(reader, json_object_get(item, "children"), depth + 1);
    }
}

static size_t inflate_more(void *buffer, size_t room, void *context)
{
    struct inflater *inflater = context;
    int size = gzread(inflater->file, buffer, (unsigned)room);
    inflater->total += (size_t)MAX(size, 0);
    return size < 0 || inflater->total > LARGEST_RECORD ? (size_t)-1 : (size_t)size;
}

struct error *gcc_record_read(const char *path, struct optimization_record *record)
{
    struct inflater inflater = { .file = gzopen(path, "rbe") };
    if (!inflater.file)
        return error_errno("cannot read %s", path);
    json_error_t fault;
    AUTO_PTR(json_decref) json_t *root = json_load_callback(inflate_more, &inflater, 0, &fault);
    gzclose(inflater.file);
    if (inflater.total > LARGEST_RECORD)
        return error_new("%s holds more than %zu MiB", path, LARGEST_RECORD / MIB);
    if (!root)
        return error_new("%s is damaged at byte %d of its JSON", path, fault.position);

    struct reader reader = { record, .pass_names = json_object() };
    name_loop_passes(json_array_get(root, 1), reader.pass_names);
    read_remarks(&reader, json_array_get(root, 2), 0);
    json_decref(reader.pass_names);
    strbuf_deinit(&reader.first_failure);
    return NULL;
}
