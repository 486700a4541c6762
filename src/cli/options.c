#include "cli/options.h"

#include <math.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/help.h"

// Whether `word` is the option `name`. Sets *value if the word holds that too: --by=x or -F99.
static bool is_spelling(const char *word, const char *name, const char **value)
{
    if (!name || !text_starts_with(word, name))
        return false;
    const char *rest = word + strlen(name);
    bool is_long = name[1] == '-';
    if (is_long && rest[0] && rest[0] != '=')
        return false;
    *value = rest[0] ? rest + is_long : NULL;
    return true;
}

static struct error *unknown_option(const struct option *options, const char *word)
{
    AUTO_VEC struct string_vec names = { 0 };
    for (const struct option *option = options; option->name; option++)
        vec_push(&names, option->name);
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    struct error *error = error_usage("there is no option %s", name);
    return name[1] == '-' ? error_suggest(error, name, &names) : error;
}

static struct error *store(const struct option *option, const char *value)
{
    if (option->is_given)
        *option->is_given = true;
    if (option->flag)
        *option->flag = true;
    if (option->text)
        *option->text = value;
    if (option->list)
        vec_push(option->list, value);
    if (option->number && !text_to_unsigned(value, option->number))
        return error_usage("%s needs a whole number, not '%s'", option->name, value);
    if (option->seconds) {
        char *end;
        *option->seconds = strtod(value, &end);
        if (end == value || *end || !(*option->seconds >= 0 && *option->seconds < 1e9))
            return error_usage("%s needs seconds, such as 2.5, not '%s'", option->name, value);
    }
    return NULL;
}

// Leaves *word at the last word that it used.
static struct error *parse_option(const struct option *options, char ***word)
{
    const char *value = NULL;
    const struct option *option = options;
    while (option->name && !is_spelling(**word, option->name, &value) &&
           !is_spelling(**word, option->alias, &value))
        option++;
    if (!option->name)
        return unknown_option(options, **word);
    if (!option->value && value)
        return error_usage("%s takes no value", option->name);
    if (option->value && !value) {
        value = *++*word;
        if (!value)
            return error_usage("%s needs a value: %s %s", option->name, option->name,
                               option->value);
    }
    return store(option, value);
}

static struct error *parse(struct invocation *call, const struct option *options)
{
    bool options_ended = false;
    for (char **word = call->arguments; *word; word++) {
        if (options_ended || (*word)[0] != '-' || !(*word)[1]) {
            call->program = word;
            if (call->command->runs_program)
                return NULL;
            vec_push(&call->operands, *word);
        } else if (text_equal(*word, "--")) {
            options_ended = true;
        } else if (text_equal(*word, "--help") || text_equal(*word, "-h")) {
            help_write_command(call->command, options, stdout);
            exit(EXIT_SUCCESS);
        } else {
            TRY(parse_option(options, &word));
        }
    }
    return NULL;
}

struct error *options_parse(struct invocation *call, const struct option *options)
{
    if (!call->listing)
        return error_advise(parse(call, options), "See payoff %s --help", call->command->name);
    for (const struct option *option = options; option->name; option++)
        vec_push(call->listing, *option);
    return error_new("the options were only listed");
}

// A table points into its command's own variables, so only running the command can give it.
void options_list(const struct command *command, struct option_vec *options)
{
    struct invocation call = { .command = command, .listing = options };
    error_destroy(command->run(&call));
}
