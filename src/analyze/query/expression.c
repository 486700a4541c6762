#include "analyze/query/expression.h"

#include "analyze/query/sql.h"
#include "base/suggest.h"
#include "base/text.h"
#include "run/database.h"

#define OPENING "SELECT ("
#define NO_SUCH_COLUMN "no such column: "

static char *wrap_in_select(const struct expression *expression, const struct string_vec *names)
{
    AUTO(strbuf_deinit) struct strbuf inputs = { 0 };
    vec_foreach (input, &expression->inputs) {
        char *item = sqlite3_mprintf("? AS \"%w\"", names->items[*input]);
        strbuf_join(&inputs, ", ", item);
        sqlite3_free(item);
    }
    return xasprintf(OPENING "%s\n) FROM (SELECT %s)", expression->text,
                     inputs.count ? strbuf_text(&inputs) : "0");
}

const char *expression_missing_name(const struct expression *expression)
{
    const char *message = sqlite3_errmsg(expression->database);
    return text_starts_with(message, NO_SUCH_COLUMN) ? message + strlen(NO_SUCH_COLUMN) : NULL;
}

static bool add_input(struct expression *expression, const struct string_vec *names,
                      const char *wanted)
{
    for (uint32_t i = 0; wanted && i < names->count; i++) {
        if (strcasecmp(names->items[i], wanted) == 0 && expression->inputs.count < names->count) {
            vec_push(&expression->inputs, i);
            return true;
        }
    }
    return false;
}

static bool follows_comparison(const char *text, int offset)
{
    AUTO_FREE char *before = xstrndup(text, (size_t)MAX(offset, 0));
    return text_ends_with(text_trim(before), "=");
}

static struct error *explain(const struct expression *expression, const struct string_vec *names,
                             const char *noun)
{
    const char *text = expression->text;
    const char *name = expression_missing_name(expression);
    int offset = sqlite3_error_offset(expression->database) - (int)strlen(OPENING);
    struct error *error;
    if (name && offset >= 0 && offset < (int)strlen(text) && text[offset] == '"')
        error = error_usage("there is no %s \"%s\". Text goes in single quotes", noun, name);
    else if (name && follows_comparison(text, offset))
        error = error_suggest(
            error_usage("there is no %s '%s', and text goes in single quotes", noun, name), name,
            names);
    else if (name)
        error = error_suggest(error_usage("there is no %s '%s'", noun, name), name, names);
    else if (offset >= (int)strlen(text))
        error = error_usage("the expression ends too soon");
    else if (offset >= 0 && text[offset] == '\'' && !strchr(text + offset + 1, '\''))
        error = error_usage("this quote is never closed");
    else
        error = error_usage("%s", sqlite3_errmsg(expression->database));
    return name && text_equal(name, text) ? error : sql_point_at(error, text, offset);
}

// SQLite's own complaints tell which names the expression uses, one at a time.
struct error *expression_init(struct expression *expression, const char *text,
                              const struct string_vec *names, const char *noun)
{
    *expression = (struct expression){ .text = text };
    TRY(database_open(":memory:", SQLITE_OPEN_READONLY | SQLITE_OPEN_MEMORY,
                      &expression->database));
    TRY(sql_confine(expression->database));
    for (;;) {
        AUTO_FREE char *sql = wrap_in_select(expression, names);
        const char *rest;
        if (sqlite3_prepare_v2(expression->database, sql, -1, &expression->statement, &rest)) {
            if (add_input(expression, names, expression_missing_name(expression)))
                continue;
            return explain(expression, names, noun);
        }
        if (*rest || sqlite3_column_count(expression->statement) != 1 ||
            sqlite3_bind_parameter_count(expression->statement) != (int)expression->inputs.count)
            return sql_point_at(error_usage("this is not one expression"), text, -1);
        return NULL;
    }
}

void expression_deinit(struct expression *expression)
{
    sqlite3_finalize(expression->statement);
    sqlite3_close(expression->database);
    vec_deinit(&expression->inputs);
}

void expression_set(struct expression *expression, size_t input, struct value value)
{
    int parameter = (int)input + 1;
    if (value.type == VALUE_INTEGER)
        sqlite3_bind_int64(expression->statement, parameter, value.integer);
    else if (value.type == VALUE_REAL)
        sqlite3_bind_double(expression->statement, parameter, value.real);
    else
        sqlite3_bind_text(expression->statement, parameter, value.text, -1, SQLITE_STATIC);
}

struct error *expression_evaluate(struct expression *expression, struct strset *strings,
                                  struct value *result)
{
    struct error *error = NULL;
    int code = sqlite3_step(expression->statement);
    if (code == SQLITE_ROW)
        *result = sql_column_value(expression->statement, 0, strings);
    else if (code == SQLITE_DONE)
        *result = (struct value){ 0 };
    else
        error = error_wrap(database_error(expression->database), "evaluating %s", expression->text);
    sqlite3_reset(expression->statement);
    return error;
}
