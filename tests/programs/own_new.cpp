// With -DALLOCATOR, a library that has new and delete of its own, as jemalloc does; with -DPLAIN
// too, they go through malloc(). With -DPLUGIN, a library to load later. Otherwise, their user.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <new>

#if defined(ALLOCATOR)

extern "C" void *__libc_malloc(size_t size);
extern "C" void __libc_free(void *block);

void *operator new[](size_t size)
{
#ifdef PLAIN
    void *block = malloc(size);
#else
    void *block = __libc_malloc(size);
#endif
    if (!block)
        throw std::bad_alloc();
    return block;
}

void operator delete[](void *block) noexcept
{
    __libc_free(block);
}

#elif defined(PLUGIN)

extern "C" char *volatile kept;
char *volatile kept;

extern "C" void plugin()
{
    kept = new char[3 << 20]; // in the plugin
}

#else

static char *volatile block;

int main(int, char **argv)
{
    for (int i = 0; i < 3; i++) {
        block = new char[64 << 20]; // thrice
        delete[] block;
        block = static_cast<char *>(malloc(1 << 20)); // lest the next block take the same address
    }
    reinterpret_cast<void (*)()>(dlsym(dlopen(argv[1], RTLD_NOW), "plugin"))();
    void *volatile pair[] = { malloc(5 << 20), malloc(7 << 20) }; // two calls
    free(pair[0]);
    free(pair[1]);
    try {
        volatile size_t too_much = size_t{ 1 } << 60;
        block = new char[too_much];
    } catch (const std::bad_alloc &) {
        puts("caught");
    }
    for (volatile long i = 0; i < 100000000; i = i + 1)
        ;
}

#endif
