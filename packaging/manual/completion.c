#include "analyze/query/vocabulary.h"
#include "base/text.h"
#include "manual.h"
#include "present/export/export.h"

// The options whose values are names of some kind in the built-in vocabulary.
static const struct {
    const char *option;
    const char *kind;
} named_values[] = {
    { "--by", "key" },        { "--view", "view" },      { "--group", "group" },
    { "--preset", "preset" }, { "--metrics", "metric" }, { "--sort", "metric" },
};

static void add_names(struct strbuf *choices, const char *kind)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO(table_deinit) struct table names = { 0 };
    if (!succeeded(settings_load_built_in(&settings)))
        abort();
    vocabulary_list(&settings, &names);
    for (size_t i = 0; i < names.row_count; i++) {
        const struct value *row = table_row(&names, i);
        if (text_equal(row[0].text, kind))
            strbuf_join(choices, "|", row[1].text);
    }
}

static void add_choices(struct strbuf *choices, const struct option *option)
{
    array_foreach (named, named_values) {
        if (text_equal(named->option, option->name))
            add_names(choices, named->kind);
    }
    for (size_t i = 0; text_equal(option->name, "--to") && i < export_format_count; i++)
        strbuf_join(choices, "|", export_formats[i].name);
}

static void write_option(const struct command *command, const char *name, const char *value)
{
    if (name)
        printf("_payoff_values['%s %s']='%s'\n", command->name, name, value ?: "");
}

void completion_write_command(const struct command *command, const struct option_vec *options)
{
    printf("_payoff_operands[%s]='%s'\n", command->name, command->operands);
    vec_foreach (option, options) {
        AUTO(strbuf_deinit) struct strbuf choices = { 0 };
        add_choices(&choices, option);
        const char *value = choices.count ? strbuf_text(&choices) : option->value;
        write_option(command, option->name, value);
        write_option(command, option->alias, value);
    }
    write_option(command, "--help", NULL);
}
