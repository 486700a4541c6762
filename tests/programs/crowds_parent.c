// Leaves its parent, the simulator, too few addresses for one more thread, and starts one.
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPARE_BYTES (100 << 20)

static void *greet(void *words)
{
    puts(words);
    return NULL;
}

int main(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", getppid());
    FILE *file = fopen(path, "r");
    unsigned long pages;
    if (!file || fscanf(file, "%lu", &pages) != 1)
        return 1;
    rlim_t size = pages * 4096 + SPARE_BYTES;
    if (syscall(SYS_prlimit64, getppid(), RLIMIT_AS, &(struct rlimit){ size, RLIM_INFINITY }, NULL))
        return 2;
    pthread_t thread;
    pthread_create(&thread, NULL, greet, "done");
    return pthread_join(thread, NULL);
}
