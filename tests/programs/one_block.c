// Holds one block of 5 MiB for a tenth of a second. Given a way and a program, starts that instead.
#define _GNU_SOURCE 1
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int launch(const char *way, char **command)
{
    pid_t child = 0;
    if (strcmp(way, "execlp") == 0)
        return execlp(command[0], command[0], NULL);
    if (strcmp(way, "system") == 0)
        return system(command[0]); // NOLINT(cert-env33-c)
    int status = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
    if (status == 0)
        waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 2)
        return launch(argv[1], argv + 2);
    char *volatile block = malloc(5 << 20); // the block
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (int i = 0; i < 100000; i++)
            ((volatile char *)block)[i]++;
    }
    free(block);
}
