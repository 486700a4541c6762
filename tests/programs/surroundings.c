// Prints all by which a program could tell that a library was preloaded, then runs its arguments.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    printf("errno %d, dlerror %s\n", errno, dlerror() ? "set" : "clear");
    char **variable = environ;
    for (; *variable; variable++)
        puts(*variable);
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)(variable + 1); entry->a_type; entry++) {
        if (entry->a_type == AT_PAGESZ)
            printf("page size %lu\n", entry->a_un.a_val);
    }
    for (int fd = 0; fd < 256; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("descriptor %d\n", fd);
    }
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[4096]; fgets(line, sizeof line, maps);) {
        if (strstr(line, "r--p 00000000") && strrchr(line, '/'))
            fputs(strrchr(line, '/'), stderr);
    }
    fflush(stdout);
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
