#include "import/temp_files.h"

#include <signal.h>
#include <unistd.h>

static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ };
static struct sigaction former_actions[ARRAY_SIZE(endings)];
static sigset_t former_mask;
static const struct string_vec *temp_files;

static void remove_and_end(int signal)
{
    vec_foreach (path, temp_files)
        unlink(*path);
    raise(signal);
}

void temp_files_expect(void)
{
    sigset_t held;
    sigemptyset(&held);
    array_foreach (ending, endings)
        sigaddset(&held, *ending);
    pthread_sigmask(SIG_BLOCK, &held, &former_mask);
}

void temp_files_watch(const struct string_vec *paths)
{
    temp_files = paths;
    struct sigaction action = { .sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND };
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        sigaction(endings[i], NULL, &former_actions[i]);
        if (former_actions[i].sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &former_mask, NULL);
}

void temp_files_forget(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        sigaction(endings[i], &former_actions[i], NULL);
    temp_files = NULL;
}
