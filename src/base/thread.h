// payoff's helper threads. Signals are for the thread that stands in for the program.
#pragma once

#include <pthread.h>

// As pthread_create(), with every signal blocked in the new thread but SIGBUS, which a file that
// shrinks while it is mapped may cause: see binary/image.h.
int thread_start(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                 void *context);
