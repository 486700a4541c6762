// clang's record is YAML, with a document for each remark, whose tag is its outcome.
#include <yaml.h>

#include "base/file.h"
#include "base/text.h"
#include "catalog/remarks/records.h"

// Each of these takes a NULL node as one that lacks what is asked for.

static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static const yaml_node_t *member(yaml_document_t *document, const yaml_node_t *node,
                                 const char *key)
{
    if (!node || node->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++)
        if (text_equal(text_of(yaml_document_get_node(document, pair->key)), key))
            return yaml_document_get_node(document, pair->value);
    return NULL;
}

static const char *first_value(yaml_document_t *document, const yaml_node_t *node)
{
    if (!node || node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return NULL;
    return text_of(yaml_document_get_node(document, node->data.mapping.pairs.start->value));
}

// The message is the first values of its arguments, one after another.
static void join_message(yaml_document_t *document, const yaml_node_t *arguments,
                         struct strbuf *text)
{
    if (!arguments || arguments->type != YAML_SEQUENCE_NODE)
        return;
    for (const yaml_node_item_t *item = arguments->data.sequence.items.start;
         item < arguments->data.sequence.items.top; item++)
        strbuf_puts(text, first_value(document, yaml_document_get_node(document, *item)) ?: "");
}

static uint32_t leading_number(const char *text)
{
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static const char *outcome_of(const char *tag)
{
    if (text_equal(tag, "!Passed"))
        return "passed";
    return text_starts_with(tag, "!Analysis") ? "analysis" : "missed";
}

static void read_document(yaml_document_t *document, struct optimization_record *record)
{
    const yaml_node_t *root = yaml_document_get_root_node(document);
    const yaml_node_t *location = member(document, root, "DebugLoc");
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    join_message(document, member(document, root, "Args"), &text);
    struct remark remark = {
        .function = text_of(member(document, root, "Function")),
        .file = text_of(member(document, location, "File")),
        .line = leading_number(text_of(member(document, location, "Line"))),
        .outcome = outcome_of((const char *)root->tag),
        .pass = text_of(member(document, root, "Pass")),
        .text = strbuf_text(&text),
    };
    if (!remark.function || !remark.pass)
        return;
    if (text_equal(text_of(member(document, root, "Name")), "InstructionCount")) {
        uintptr_t name = (uintptr_t)strset_intern(&record->strings, remark.function);
        *id_map_get(&record->sizes, name, NULL) = leading_number(remark.text);
    }
    if (text_starts_with(remark.pass, "loop-") || text_equal(remark.pass, "transform-warning"))
        optimization_record_add(record, remark);
}

static bool read_documents(yaml_parser_t *parser, struct optimization_record *record)
{
    for (bool has_more = true; has_more;) {
        yaml_document_t document;
        if (!yaml_parser_load(parser, &document))
            return false;
        has_more = yaml_document_get_root_node(&document);
        if (has_more)
            read_document(&document, record);
        yaml_document_delete(&document);
    }
    return true;
}

struct error *llvm_record_read(const char *path, struct optimization_record *record)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    TRY(file_read(path, LARGEST_RECORD, &contents));
    AUTO(yaml_parser_delete) yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return error_new("there is too little memory to read %s", path);
    yaml_parser_set_input_string(&parser, (const unsigned char *)strbuf_text(&contents),
                                 contents.count);
    if (!read_documents(&parser, record))
        return error_new("%s is damaged at line %zu", path, parser.problem_mark.line + 1);
    return NULL;
}
