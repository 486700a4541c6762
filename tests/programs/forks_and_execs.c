// Allocates a block in itself, in a child, and in a new program. It does not link libpthread.
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

static void *volatile block;

static KEEP void allocate(size_t mebibytes)
{
    block = malloc(mebibytes << 20);
    spin(0.05);
}

int main(int argc, char **argv)
{
    allocate(argc == 1 ? 1 : 4);
    if (argc > 1)
        return 0;
    int status;
    if (fork() == 0) {
        allocate(2);
        return 0;
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    REQUIRE(execl(argv[0], argv[0], "again", NULL) == 0);
}
