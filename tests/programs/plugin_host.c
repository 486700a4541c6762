// Loads, runs and unloads each library in turn, and prints the address that it was given.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            return 1;
        void *run = dlsym(library, "plugin_run");
        ((void (*)(void))run)();
        dlclose(library);
        printf("%p\n", run);
    }
    return 0;
}
