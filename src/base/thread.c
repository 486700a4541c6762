#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                 void *context)
{
    sigset_t blocked, former;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &former);
    int failure = pthread_create(thread, attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return failure;
}
