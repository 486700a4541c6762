// `html` writes the page, and `view` opens it too.
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "cli/page_content.h"
#include "present/page/page.h"
#include "run/database.h"
#include "run/source_map.h"

#define RUN_SUFFIX ".payoff"

static void page_request_deinit(struct page_request *request)
{
    vec_deinit(&request->source_map);
    hiding_deinit(&request->hiding);
}

static struct error *parse(struct invocation *call, struct page_request *request, const char **path)
{
    const struct option options[] = {
        { "-o", "FILE", "Where to write the page (default: the run's name, with .html)",
          .text = path },
        { "--baseline", "RUN", "Compare with this earlier run, or folder of them",
          .text = &request->baseline },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &request->source_map },
        HIDING_OPTIONS(&request->hiding),
        { 0 },
    };
    TRY(options_parse(call, options));
    request->operands = &call->operands;
    if (request->baseline && call->operands.count > 1)
        return error_usage("with --baseline, name one run, or one folder of them");
    if (text_equal(*path, "-"))
        return error_usage("the page goes to a file. Give -o a name, such as report.html");
    if (*path && database_is_run_file(*path))
        return error_usage("%s is a run file, which the page would destroy. Give -o another name",
                           *path);
    return source_map_check(&request->source_map);
}

static bool is_page_or_absent(const char *path)
{
    char start[sizeof PAGE_SIGNATURE] = { 0 };
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return access(path, F_OK) < 0;
    return pread(fd, start, sizeof start - 1, 0) > 0 && text_equal(start, PAGE_SIGNATURE);
}

// The user did not choose this name, so only an earlier page is replaced under it.
static struct error *choose_path(const struct run *run, char **path)
{
    const char *name = path_base(run->parts.items[1].path);
    size_t length = strlen(name) - (text_ends_with(name, RUN_SUFFIX) ? strlen(RUN_SUFFIX) : 0);
    *path = xasprintf("%.*s.html", (int)length, name);
    if (!is_page_or_absent(*path))
        return error_new("%s exists, and payoff did not write it. Choose a name with -o", *path);
    return NULL;
}

// The page is made in memory, so that a failure leaves an earlier file as it was.
static struct error *save_page(const struct page_request *request, struct run *run,
                               const struct strset *notes, const char *path)
{
    AUTO(memory_file_deinit) struct memory_file memory = { 0 };
    TRY(memory_file_open(&memory));
    struct error *error = page_write(request, run, notes, memory.stream);
    TRY(memory_file_close(&memory, error));
    return error_advise(file_write(path, memory.bytes, memory.size),
                        "Choose another place with -o");
}

// Gives the page's path, for the caller to free even after an error.
static struct error *make_page(struct invocation *call, char **path)
{
    AUTO(page_request_deinit) struct page_request request = { 0 };
    AUTO(output_deinit) struct output output = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    const char *wanted = NULL;
    TRY(parse(call, &request, &wanted));
    TRY(output_begin(&output));
    TRY(load_runs(&call->operands, &output.notes, &run));
    if (wanted)
        *path = xstrdup(wanted);
    else
        TRY(choose_path(run, path));
    return save_page(&request, run, &output.notes, *path);
}

static struct error *html(struct invocation *call)
{
    AUTO_FREE char *path = NULL;
    TRY(make_page(call, &path));
    struct terminal errors = terminal_on(stderr);
    terminal_paragraph(&errors, STYLE_PLAIN, "", "Wrote %s", path);
    return NULL;
}

// An editor's remote session sets $BROWSER, and has no display.
static const char *find_opener(void)
{
    const char *browser = text_from_environment("BROWSER");
    if (browser)
        return browser;
    bool has_display = text_from_environment("DISPLAY") || text_from_environment("WAYLAND_DISPLAY");
    return has_display ? "xdg-open" : NULL;
}

// Does not wait: the opener may be the browser itself. Gives an errno value, or 0.
static int start_opener(const char *opener, const char *path)
{
    const char *words[] = { opener, path, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int failure = posix_spawnp(NULL, opener, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static struct error *view(struct invocation *call)
{
    AUTO_FREE char *path = NULL;
    TRY(make_page(call, &path));
    AUTO_FREE char *whole_path = realpath(path, NULL);
    if (!whole_path)
        return error_errno("finding %s", path);
    puts(whole_path);
    fflush(stdout);

    struct terminal errors = terminal_on(stderr);
    const char *opener = find_opener();
    int failure = opener ? start_opener(opener, whole_path) : 0;
    if (!opener) {
        terminal_paragraph(
            &errors, STYLE_PLAIN, "",
            "There is no display here. Copy that one file to where your browser is.");
    } else if (failure) {
        terminal_paragraph(&errors, STYLE_PLAIN, "",
                           "Could not start %s: %s. Open that file yourself, or set BROWSER.",
                           opener, strerror(failure));
    }
    return NULL;
}

const struct command html_command = {
    .name = "html",
    .operands = "[RUN...]",
    .summary = "Write one page that shows it all, and works offline",
    .details = RUN_DETAILS,
    .examples = "payoff html -o report.html\n"
                "payoff html matmul.2.payoff --baseline matmul.1.payoff -o faster.html",
    .run = html,
};

const struct command view_command = {
    .name = "view",
    .operands = "[RUN...]",
    .summary = "Write that page and open it in a browser",
    .details = RUN_DETAILS " The page's path is printed. It is opened with $BROWSER, or with "
                           "xdg-open if there is a display.",
    .examples = "payoff view\n"
                "payoff view matmul.2.payoff --baseline matmul.1.payoff",
    .run = view,
};
