#include "catalog/remarks/records.h"

#include <ctype.h>

#include "base/text.h"

#define LONGEST_TEXT 400

void optimization_record_deinit(struct optimization_record *record)
{
    vec_deinit(&record->remarks);
    id_map_deinit(&record->sizes);
    strset_deinit(&record->strings);
}

static char *on_one_line(const char *text, struct strbuf *line)
{
    for (; *text && line->count < LONGEST_TEXT; text++) {
        if (!isspace((unsigned char)*text))
            strbuf_putc(line, *text);
        else if (line->count && *vec_last(line) != ' ')
            strbuf_putc(line, ' ');
    }
    return text_trim((char *)strbuf_text(line));
}

void optimization_record_add(struct optimization_record *record, struct remark remark)
{
    if (!remark.function || !remark.file || !remark.line || !remark.outcome || !remark.pass ||
        !remark.text)
        return;
    AUTO(strbuf_deinit) struct strbuf line = { 0 };
    remark.text = strset_intern(&record->strings, on_one_line(remark.text, &line));
    remark.function = strset_intern(&record->strings, remark.function);
    remark.file = strset_intern(&record->strings, remark.file);
    remark.pass = strset_intern(&record->strings, remark.pass);
    if (remark.text[0])
        vec_push(&record->remarks, remark);
}
