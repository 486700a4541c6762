// Code as it is written for LIKWID. It prints what the markers give back.
#include <likwid-marker.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    LIKWID_MARKER_INIT;
    LIKWID_MARKER_THREADINIT;
    LIKWID_MARKER_REGISTER("nap");
    LIKWID_MARKER_START("all");
    for (int i = 0; i < 5; i++) {
        if (i == 2) {
            LIKWID_MARKER_RESET("nap");
        }
        LIKWID_MARKER_START("nap");
        usleep(2000);
        LIKWID_MARKER_STOP("nap");
    }
    LIKWID_MARKER_STOP("all");

    double events[4];
    double seconds = 0;
    int event_count = sizeof events / sizeof *events;
    int calls = 0;
    LIKWID_MARKER_GET("nap", &event_count, events, &seconds, &calls);
    printf("%d %d %f\n", event_count, calls, seconds);
    LIKWID_MARKER_CLOSE;
    return 0;
}
