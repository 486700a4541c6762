// Finds keys by name, compiles formulas, and evaluates both.
#include "analyze/query/keys.h"

#include "base/text.h"

// In by_context, where a value is none because it has not been worked out yet.
#define NOT_YET ((struct value){ VALUE_NONE, .integer = 1 })

static struct key *add_key(struct keyring *keyring, const struct key *key)
{
    return *vec_push(&keyring->keys, arena_copy(&keyring->arena, key, sizeof *key));
}

static struct key *find_named(const struct keyring *keyring, const char *name)
{
    for (size_t i = 0; i < keyring->names.count; i++) {
        if (strcasecmp(keyring->names.items[i], name) == 0)
            return keyring->keys.items[i];
    }
    return NULL;
}

// A user's key hides a built-in one of the same name, so that new ones break no .payoffrc.
void keyring_init(struct keyring *keyring, const struct run *run, const struct settings *settings)
{
    *keyring = (struct keyring){ .run = run };
    vec_foreach (formula, &settings->keys) {
        enum column_kind kind = formula->is_address ? COLUMN_ADDRESS : COLUMN_PLAIN;
        add_key(keyring, &(struct key){ .name = formula->name, .kind = kind, .formula = formula });
        vec_push(&keyring->names, formula->name);
    }
    for (size_t i = 0; i < built_in_key_count; i++) {
        add_key(keyring, &built_in_keys[i]);
        vec_push(&keyring->names, built_in_keys[i].name);
    }
}

void keyring_deinit(struct keyring *keyring)
{
    vec_foreach (key, &keyring->keys) {
        expression_deinit(&(*key)->expression);
        free((*key)->by_context);
    }
    vec_deinit(&keyring->keys);
    vec_deinit(&keyring->names);
    strset_deinit(&keyring->strings);
    strbuf_deinit(&keyring->scratch);
    arena_deinit(&keyring->arena);
}

static struct error *compile(struct keyring *keyring, struct key *key);

// A metric where a key belongs is a natural slip, for which the nearest keys are no help.
static struct error *explain_metric(const struct keyring *keyring,
                                    const struct expression *expression, struct error *error)
{
    const char *name = expression_missing_name(expression);
    if (!name)
        return error;
    const char *own = text_starts_with(name, "total_") ? name + strlen("total_") : name;
    if (!run_find_metric(keyring->run, own) && !text_equal(name, "samples"))
        return error;
    error_destroy(error);
    return error_usage("'%s' is a metric, not a key: it is known only once costs are grouped. "
                       "Choose rows with --sort %s and --limit, or use payoff sql",
                       name, name);
}

static struct error *compile_formula(struct keyring *keyring, struct key *key)
{
    struct expression *expression = &key->expression;
    struct error *error = expression_init(expression, key->formula->text, &keyring->names, "key");
    if (error)
        return explain_metric(keyring, expression, error);
    key->inputs = arena_array(&keyring->arena, struct key *, expression->inputs.count);
    for (size_t i = 0; i < expression->inputs.count; i++) {
        key->inputs[i] = keyring->keys.items[expression->inputs.items[i]];
        TRY(compile(keyring, key->inputs[i]));
        key->needs |= key->inputs[i]->needs;
    }
    return NULL;
}

static struct error *compile(struct keyring *keyring, struct key *key)
{
    if (key->is_compiling)
        return error_usage("the key '%s' is defined in terms of itself", key->name);
    if (key->get || key->inputs)
        return NULL;
    key->is_compiling = true;
    struct error *error = compile_formula(keyring, key);
    key->is_compiling = false;
    return key->formula->origin ? error_wrap(error, "%s", key->formula->origin) : error;
}

struct error *keyring_find(struct keyring *keyring, const char *text, struct key **key)
{
    *key = find_named(keyring, text);
    if (!*key) {
        struct formula *formula = arena_new(&keyring->arena, struct formula);
        formula->name = formula->text = arena_strdup(&keyring->arena, text);
        *key = add_key(keyring, &(struct key){ .name = formula->name, .formula = formula });
    }
    return compile(keyring, *key);
}

static struct error *compute(struct keyring *keyring, struct key *key,
                             const struct subject *subject, struct value *value)
{
    if (key->get) {
        keyring->scratch.count = 0;
        struct subject with_scratch = *subject;
        with_scratch.scratch = &keyring->scratch;
        *value = key->get(&with_scratch);
        if (value->type == VALUE_TEXT)
            value->text = strset_intern(&keyring->strings, value->text);
        return NULL;
    }
    for (size_t i = 0; i < key->expression.inputs.count; i++) {
        struct value input;
        TRY(keyring_evaluate(keyring, key->inputs[i], subject, &input));
        expression_set(&key->expression, i, input);
    }
    return expression_evaluate(&key->expression, &keyring->strings, value);
}

static struct value *remembered(struct keyring *keyring, struct key *key,
                                const struct run_context *context)
{
    size_t count = keyring->run->contexts.count;
    if (!key->by_context) {
        key->by_context = new_array(struct value, count);
        for (size_t i = 0; i < count; i++)
            key->by_context[i] = NOT_YET;
    }
    return &key->by_context[run_id(&keyring->run->contexts, context)];
}

struct error *keyring_evaluate(struct keyring *keyring, struct key *key,
                               const struct subject *subject, struct value *value)
{
    // Only a scan of the samples meets a context more than once.
    if (!subject->sample || key->needs & (NEEDS_SAMPLE | NEEDS_METRIC))
        return compute(keyring, key, subject, value);
    struct value *known = remembered(keyring, key, subject->context);
    if (known->type == VALUE_NONE && known->integer == NOT_YET.integer)
        TRY(compute(keyring, key, subject, known));
    *value = *known;
    return NULL;
}
