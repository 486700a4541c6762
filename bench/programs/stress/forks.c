// Starts 2,000 short children, 20 at a time, which exit, die or execute another program.
// A child or a SIGCHLD that is not its own changes what it prints.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAVES 100
#define WAVE_SIZE 20

static void be_child(int number)
{
    for (volatile int i = 0; i < 20000; i++)
        ;
    if (number % 10 == 0)
        execl("/bin/false", "false", NULL);
    if (number % 10 == 1)
        raise(SIGTERM);
    _exit(number % 7);
}

int main(void)
{
    long children = 0;
    long statuses = 0;
    for (int wave = 0; wave < WAVES; wave++) {
        for (int i = 0; i < WAVE_SIZE; i++) {
            if (fork() == 0)
                be_child(wave * WAVE_SIZE + i);
        }
        for (int status; waitpid(-1, &status, __WALL) > 0; children++)
            statuses += status;
        for (volatile int i = 0; i < 1000000; i++)
            ;
    }
    printf("%ld children: %ld\n", children, statuses);
    return 4;
}
