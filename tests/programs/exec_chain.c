// A thread that is not the first executes this program again, amid busy threads, COUNT times over.
// The last one spins for 0.1 s. Usage: exec_chain COUNT
#include <pthread.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

static char **arguments;

static void *keep_busy(void *unused)
{
    spin(100);
    return unused;
}

static void *execute(void *unused)
{
    spin(0.001);
    char count[16];
    snprintf(count, sizeof count, "%d", atoi(arguments[1]) - 1);
    REQUIRE(execl(arguments[0], arguments[0], count, NULL) == 0);
    return unused;
}

static KEEP void last_link(void)
{
    spin(0.1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    arguments = argv;
    if (atoi(argv[1]) == 0) {
        last_link();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, keep_busy, NULL);
    pthread_create(&thread, NULL, execute, NULL);
    keep_busy(NULL);
}
