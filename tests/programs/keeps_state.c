// Works until its standard input ends, and checks all the while that its registers, signal mask,
// alternate stack and children are as it left them.
// Usage: keeps_state first|thread|coroutine [child]
#define _GNU_SOURCE 1
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "require.h"

#define ROUNDS 200000

typedef long lanes __attribute__((vector_size(32)));

// The stack is small, and there is data just below it.
static struct {
    char data[16384];
    char stack[2048];
} coroutine;

static char alternate_stack[65536];

__attribute__((target_clones("avx2", "default"))) static void count(void)
{
    static volatile long step = 1;
    lanes sums = { 1, 2, 3, 4 };
    long sum = 0;
    for (long i = 0; i < ROUNDS; i++) {
        sums += step;
        sum += step;
    }
    REQUIRE(sum == ROUNDS && sums[0] == ROUNDS + 1 && sums[3] == ROUNDS + 4);
}

static void count_in_coroutine(void)
{
    static ucontext_t caller, callee;
    memset(coroutine.data, 1, sizeof coroutine.data);
    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = coroutine.stack, .ss_size = sizeof coroutine.stack };
    callee.uc_link = &caller;
    makecontext(&callee, count, 0);
    swapcontext(&caller, &callee);
    REQUIRE(!memchr(coroutine.data, 0, sizeof coroutine.data));
}

static void check_childless(void)
{
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

static void *work(void *where)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    stack_t stack = { .ss_sp = alternate_stack, .ss_size = sizeof alternate_stack };
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    count(); // binds its symbols on a large stack
    while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
        (strcmp(where, "coroutine") ? count : count_in_coroutine)();
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
    REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate_stack);
    check_childless();
    return NULL;
}

int main(int argc, char **argv)
{
    pid_t child = argc > 2 ? fork() : 0;
    int status;
    pthread_t thread;
    if (child)
        REQUIRE(waitpid(-1, &status, __WALL) == child && status == 0);
    else if (strcmp(argv[1], "thread"))
        work(argv[1]);
    else
        REQUIRE(!pthread_create(&thread, NULL, work, argv[1]) && !pthread_join(thread, NULL));
    check_childless();
    puts("intact");
}
