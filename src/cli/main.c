#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "cli/help.h"
#include "present/escape.h"
#include "present/terminal.h"
#include "run/paths.h"
#include "target/inheritance.h"
#include "target/program.h"
#include "target/title.h"

// An error's own line breaks stay; anything else that could act on a terminal is escaped.
static void write_error(struct error *error)
{
    struct terminal terminal = terminal_on(stderr);
    fputs("payoff: ", stderr);
    char *rest = error->message;
    while (rest) {
        terminal_write(&terminal, STYLE_PLAIN, strsep(&rest, "\n"));
        terminal_newline(&terminal);
    }
}

// `payoff diff a.txt b.txt` may have been meant to profile the program diff.
static void mention_namesake(const struct invocation *call)
{
    if (!call->command || call->command->runs_program || !call->arguments[0])
        return;
    for (char **word = call->arguments; *word; word++) {
        if (run_path_names_runs(*word))
            return;
    }
    const char *name = call->command->name;
    if (program_is_on_path(name))
        fprintf(stderr, "To profile the program %s instead: payoff run -- %s ...\n", name, name);
}

static int status_for(const struct invocation *call, const struct error *error)
{
    if (call->has_status)
        return call->status;
    if (!error)
        return EXIT_SUCCESS;
    if (call->command && call->command->runs_program)
        return EXIT_PAYOFF_FAILED;
    return error->is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

static struct error *give_help(struct invocation *call, const char *topic)
{
    static char *asking[] = { "--help", NULL };
    if (!topic) {
        help_write_overview(stdout);
        return NULL;
    }
    call->command = command_find(topic);
    call->arguments = asking;
    if (!call->command)
        return command_suggest(error_usage("there is no command '%s'", topic), topic);
    return call->command->run(call);
}

static struct error *dispatch(struct invocation *call, char **words)
{
    if (text_equal(words[0], "--help") || text_equal(words[0], "-h") ||
        text_equal(words[0], "help"))
        return give_help(call, words[1]);
    if (text_equal(words[0], "--version")) {
        puts("payoff " PAYOFF_VERSION);
        return NULL;
    }
    call->command = command_find(words[0]);
    call->arguments = call->command ? words + 1 : words;
    if (!call->command)
        call->command = &run_command;
    if (call->command->runs_program)
        title_shorten(call->arguments == words ? 1 : 2);
    return call->command->run(call);
}

static void die_of_interrupt(void)
{
    fflush(stderr);
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    raise(SIGINT);
}

int main(int argc, char **argv)
{
    inheritance_save();
    argv = title_init(argv);
    escape_init();
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc < 2) {
        help_write_overview(stderr);
        return EXIT_USAGE;
    }

    struct invocation call = { 0 };
    AUTO_PTR(error_destroy) struct error *error = dispatch(&call, argv + 1);
    if (!error && (fflush(stdout) != 0 || ferror(stdout))) {
        error = error_errno("cannot write the output");
        call.has_status = false;
    }
    if (error) {
        write_error(error);
        mention_namesake(&call);
    }
    vec_deinit(&call.operands);
    if (program_was_interrupted())
        die_of_interrupt();
    return status_for(&call, error);
}
