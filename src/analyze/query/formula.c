#include "analyze/query/formula.h"

#include "base/text.h"

#define OTHERWISE "??"

static struct error *check_inputs(const struct expression *expression, formula_input_check *check,
                                  void *context, bool *are_known)
{
    *are_known = true;
    vec_foreach (input, &expression->inputs) {
        bool is_known;
        TRY(check(context, *input, &is_known));
        *are_known &= is_known;
    }
    return NULL;
}

struct error *formula_compile(const struct formula *formula, const struct string_vec *names,
                              struct strset *strings, formula_input_check *check, void *context,
                              struct expression *expression)
{
    for (const char *rest = formula->text;;) {
        const char *end = strstr(rest, OTHERWISE);
        AUTO_FREE char *text = xstrndup(rest, end ? (size_t)(end - rest) : strlen(rest));
        struct error *error =
            expression_init(expression, strset_intern(strings, text_trim(text)), names, "metric");
        bool is_usable = false;
        if (!error)
            error = check_inputs(expression, check, context, &is_usable);
        else if (end && expression_missing_name(expression))
            error_destroy(take(&error));
        if (error || is_usable || !end)
            return error_wrap(error, "%s", formula->origin);
        expression_deinit(expression);
        rest = end + strlen(OTHERWISE);
    }
}
