// Usage: write-manual FORMAT TEMPLATE. Prints the template, with the commands in place of its mark.
#include "base/file.h"
#include "base/text.h"
#include "manual.h"

#define MARK "@COMMANDS@\n"

static const struct format {
    const char *name;
    void (*write_command)(const struct command *, const struct option_vec *);
} formats[] = {
    { "man", man_write_command },
    { "markdown", markdown_write_command },
    { "completion", completion_write_command },
};

static struct error *write_manual(const struct format *format, const char *path)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    TRY(file_read(path, MIB, &contents));
    const char *template = strbuf_text(&contents);
    const char *mark = strstr(template, MARK);
    if (!mark)
        return error_new("%s has no place for the commands", path);

    printf("%.*s", (int)(mark - template), template);
    for (size_t i = 0; i < command_count; i++) {
        AUTO_VEC struct option_vec options = { 0 };
        options_list(commands[i], &options);
        format->write_command(commands[i], &options);
    }
    fputs(mark + strlen(MARK), stdout);
    return fflush(stdout) == 0 ? NULL : error_errno("cannot write the manual");
}

static struct error *write_named(int argc, char **argv)
{
    array_foreach (format, formats) {
        if (argc == 3 && text_equal(format->name, argv[1]))
            return write_manual(format, argv[2]);
    }
    return error_usage("usage: write-manual man|markdown|completion TEMPLATE");
}

int main(int argc, char **argv)
{
    AUTO_PTR(error_destroy) struct error *error = write_named(argc, argv);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
