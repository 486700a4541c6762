#include "analyze/query/expression.h"

#include "analyze/query/sql.h"
#include "base/suggest.h"
#include "base/text.h"
#include "run/database.h"

#define OPENING "SELECT ("
#define NO_SUCH_COLUMN "no such column: "
#define INPUT_FUNCTION "payoff_input"
#define MANY_ROWS                                                                         \
    "FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 32) " \
    "SELECT 0 FROM n, n AS m)"

// Columns, each of which is `source` under an input's name. The caller frees them.
static char *list_inputs(const struct expression *expression, const struct string_vec *names,
                         const char *source)
{
    struct strbuf list = { 0 };
    vec_foreach (input, &expression->inputs) {
        char *item = sqlite3_mprintf("%s AS \"%w\"", source, names->items[*input]);
        strbuf_join(&list, ", ", item);
        sqlite3_free(item);
    }
    return list.count ? strbuf_take(&list) : xstrdup("0");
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

static void give_input(sqlite3_context *call, int count UNUSED, sqlite3_value **arguments)
{
    const struct value *value = sqlite3_value_pointer(arguments[0], INPUT_FUNCTION);
    if (!value)
        sqlite3_result_error(call, "no such function: " INPUT_FUNCTION, -1);
    else if (value->type == VALUE_INTEGER)
        sqlite3_result_int64(call, value->integer);
    else if (value->type == VALUE_REAL)
        sqlite3_result_double(call, value->real);
    else if (value->type == VALUE_TEXT)
        sqlite3_result_text(call, value->text, -1, SQLITE_STATIC);
}

// Only a condition cannot hold an aggregate or a window function, which must see one row alone.
static bool is_scalar(const struct expression *expression, const char *inputs)
{
    AUTO_FREE char *sql =
        xasprintf("SELECT 0 FROM (SELECT %s) WHERE (%s\n)", inputs, expression->text);
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *statement = NULL;
    return succeeded(database_prepare(expression->database, sql, &statement));
}

// To begin and end a statement takes longer than most expressions. So one statement gives many
// rows, and each reads the inputs afresh.
static struct error *prepare_rows(struct expression *expression, const struct string_vec *names)
{
    sqlite3_create_function(expression->database, INPUT_FUNCTION, 1, SQLITE_UTF8, NULL, give_input,
                            NULL, NULL);
    AUTO_FREE char *inputs = list_inputs(expression, names, INPUT_FUNCTION "(?)");
    AUTO_FREE char *sql = xasprintf(OPENING "%s\n) FROM (SELECT %s %s)", expression->text, inputs,
                                    is_scalar(expression, inputs) ? MANY_ROWS : "");
    TRY(database_prepare(expression->database, sql, &expression->statement));
    expression->values = new_array(struct value, expression->inputs.count);
    for (size_t i = 0; i < expression->inputs.count; i++) {
        sqlite3_bind_pointer(expression->statement, (int)i + 1, &expression->values[i],
                             INPUT_FUNCTION, NULL);
    }
    return NULL;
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
        AUTO_FREE char *inputs = list_inputs(expression, names, "?");
        AUTO_FREE char *sql = xasprintf(OPENING "%s\n) FROM (SELECT %s)", text, inputs);
        const char *rest;
        if (sqlite3_prepare_v2(expression->database, sql, -1, &expression->statement, &rest)) {
            if (add_input(expression, names, expression_missing_name(expression)))
                continue;
            return explain(expression, names, noun);
        }
        if (*rest || sqlite3_column_count(expression->statement) != 1 ||
            sqlite3_bind_parameter_count(expression->statement) != (int)expression->inputs.count)
            return sql_point_at(error_usage("this is not one expression"), text, -1);
        sqlite3_finalize(take(&expression->statement));
        return prepare_rows(expression, names);
    }
}

void expression_deinit(struct expression *expression)
{
    sqlite3_finalize(expression->statement);
    sqlite3_close(expression->database);
    vec_deinit(&expression->inputs);
    free(expression->values);
}

struct error *expression_evaluate(struct expression *expression, struct strset *strings,
                                  struct value *result)
{
    int code = sqlite3_step(expression->statement);
    if (code == SQLITE_DONE) // which begins it again
        code = sqlite3_step(expression->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return error_wrap(database_error(expression->database), "evaluating %s", expression->text);
    *result = sql_column_value(expression->statement, 0, strings);
    return NULL;
}
