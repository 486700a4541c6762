#include "base/suggest.h"
#include "base/text.h"
#include "cli/command.h"

// In the order of the help.
const struct command *const commands[] = {
    // Those that run a program.
    &run_command,
    &try_command,
    &record_command,
    &sim_command,
    &stat_command,
    // Those that read.
    &advise_command,
    &why_command,
    &report_command,
    &annotate_command,
    &loops_command,
    &threads_command,
    &data_command,
    &roofline_command,
    &diff_command,
    &html_command,
    &view_command,
    &export_command,
    &import_command,
    &sql_command,
    &runs_command,
    // The rest.
    &machine_command,
    &doctor_command,
    &ctl_command,
};

const size_t command_count = ARRAY_SIZE(commands);

const struct command *command_find(const char *name)
{
    array_foreach (command, commands) {
        if (text_equal((*command)->name, name))
            return *command;
    }
    return NULL;
}

const struct command *command_meant(const char *word)
{
    array_foreach (command, commands) {
        if (edit_distance((*command)->name, word) <= strlen(word) / 3)
            return *command;
    }
    return NULL;
}

struct error *command_suggest(struct error *error, const char *name)
{
    AUTO_VEC struct string_vec names = { 0 };
    array_foreach (command, commands)
        vec_push(&names, (*command)->name);
    return error_suggest(error, name, &names);
}
