// A program, and with -DPLUGIN the library that it loads. Each has its own copy of the markers.
#include <dlfcn.h>
#include <payoff.h>

#include "spin.h"

static volatile long loaded;

KEEP static void load(long count)
{
    for (long i = 0; i < count; i++)
        (void)loaded;
}

#ifdef PLUGIN
void enter(void)
{
    payoff_region_begin("inner");
    load(300);
    payoff_region_end("inner");
}
#else
int main(int argc, char **argv)
{
    payoff_region_begin("outer");
    load(1000);
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "enter"))();
    dlclose(plugin);
    load(1000);
    payoff_region_end("outer");
}
#endif
