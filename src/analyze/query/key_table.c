// Finds keys by name, compiles formulas, and evaluates both.
#include "analyze/query/keys.h"

#include "base/text.h"

// Among a key's known values, this is none. Zeros are a value that has not been worked out yet.
#define KNOWN_NONE ((struct value){ VALUE_NONE, .integer = 1 })

static struct key *add_key(struct key_table *key_table, const struct key *key)
{
    return *vec_push(&key_table->keys, arena_copy(&key_table->arena, key, sizeof *key));
}

static struct key *find_named(const struct key_table *key_table, const char *name)
{
    for (size_t i = 0; i < key_table->names.count; i++) {
        if (strcasecmp(key_table->names.items[i], name) == 0)
            return key_table->keys.items[i];
    }
    return NULL;
}

// A user's key hides a built-in one of the same name, so that new ones break no .payoffrc.
void key_table_init(struct key_table *key_table, const struct run *run,
                    const struct settings *settings)
{
    *key_table = (struct key_table){ .run = run, .ownership.run = run };
    vec_foreach (formula, &settings->keys) {
        enum column_kind kind = formula->is_address ? COLUMN_ADDRESS : COLUMN_PLAIN;
        add_key(key_table,
                &(struct key){ .name = formula->name, .kind = kind, .formula = formula });
        vec_push(&key_table->names, formula->name);
    }
    for (size_t i = 0; i < built_in_key_count; i++) {
        add_key(key_table, &built_in_keys[i]);
        vec_push(&key_table->names, built_in_keys[i].name);
    }
}

void key_table_deinit(struct key_table *key_table)
{
    vec_foreach (key, &key_table->keys) {
        expression_deinit(&(*key)->expression);
        vec_deinit(&(*key)->known);
    }
    vec_deinit(&key_table->keys);
    vec_deinit(&key_table->names);
    strset_deinit(&key_table->strings);
    ownership_deinit(&key_table->ownership);
    strbuf_deinit(&key_table->scratch);
    arena_deinit(&key_table->arena);
}

static struct error *compile(struct key_table *key_table, struct key *key);

// A metric where a key belongs is a natural slip, for which the nearest keys are no help.
static struct error *explain_metric(const struct key_table *key_table,
                                    const struct expression *expression, struct error *error)
{
    const char *name = expression_missing_name(expression);
    if (!name)
        return error;
    const char *own = text_starts_with(name, "total_") ? name + strlen("total_") : name;
    if (!run_find_metric(key_table->run, own) && !text_equal(name, "samples"))
        return error;
    error_destroy(error);
    return error_usage("'%s' is a metric, not a key: it is known only once costs are grouped. "
                       "Choose rows with --sort %s and --limit, or use payoff sql",
                       name, name);
}

static struct error *compile_formula(struct key_table *key_table, struct key *key)
{
    struct expression *expression = &key->expression;
    struct error *error = expression_init(expression, key->formula->text, &key_table->names, "key");
    if (error)
        return explain_metric(key_table, expression, error);
    key->inputs = arena_array(&key_table->arena, struct key *, expression->inputs.count);
    for (size_t i = 0; i < expression->inputs.count; i++) {
        key->inputs[i] = key_table->keys.items[expression->inputs.items[i]];
        TRY(compile(key_table, key->inputs[i]));
        key->needs |= key->inputs[i]->needs;
    }
    return NULL;
}

static struct error *compile(struct key_table *key_table, struct key *key)
{
    if (key->is_compiling)
        return error_usage("the key '%s' is defined in terms of itself", key->name);
    if (key->get || key->inputs)
        return NULL;
    key->is_compiling = true;
    struct error *error = compile_formula(key_table, key);
    key->is_compiling = false;
    return key->formula->origin ? error_wrap(error, "%s", key->formula->origin) : error;
}

struct error *key_table_find(struct key_table *key_table, const char *text, struct key **key)
{
    *key = find_named(key_table, text);
    if (!*key) {
        struct formula *formula = arena_new(&key_table->arena, struct formula);
        formula->name = formula->text = arena_strdup(&key_table->arena, text);
        *key = add_key(key_table, &(struct key){ .name = formula->name, .formula = formula });
    }
    return compile(key_table, *key);
}

struct subject key_table_subject(struct key_table *key_table)
{
    return (struct subject){ key_table->run, .stacks = key_table->run->stacks.items,
                             .ownership = &key_table->ownership, .scratch = &key_table->scratch };
}

static struct error *compute(struct key_table *key_table, struct key *key, struct subject *subject,
                             struct value *value)
{
    if (key->get) {
        key_table->scratch.count = 0;
        if (subject->context && key->needs & NEEDS_PLACE) {
            const struct run *run = subject->run;
            subject->place = place_of_frame(run, run->stacks.items[subject->context->stack].frame);
        }
        *value = key->get(subject);
        if (value->type == VALUE_TEXT)
            value->text = strset_intern(&key_table->strings, value->text);
        return NULL;
    }
    for (size_t i = 0; i < key->expression.inputs.count; i++) {
        struct value input;
        TRY(key_table_evaluate(key_table, key->inputs[i], subject, &input));
        expression_set(&key->expression, i, input);
    }
    return expression_evaluate(&key->expression, &key_table->strings, value);
}

struct error *key_table_evaluate(struct key_table *key_table, struct key *key,
                                 struct subject *subject, struct value *value)
{
    // Only a scan of the samples meets a context more than once. A folded one has many stacks.
    bool is_by_stack = key->needs == NEEDS_STACK;
    if (!subject->sample || key->needs & (NEEDS_SAMPLE | NEEDS_METRIC) ||
        (key->needs & NEEDS_STACK && key_table->run->is_folded && !is_by_stack))
        return compute(key_table, key, subject, value);
    size_t at = is_by_stack ? subject->stack : run_id(&key_table->run->contexts, subject->context);
    if (at >= key->known.count)
        vec_resize(&key->known, at + 1);
    struct value *known = &key->known.items[at];
    if (!known->type && !known->integer) {
        TRY(compute(key_table, key, subject, value));
        *known = value->type ? *value : KNOWN_NONE;
    }
    *value = known->type ? *known : (struct value){ 0 };
    return NULL;
}
