#include "runtime/preload/any_glibc.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/confinement/confinement.h"

// Before 2.34 these are in libraries that the program may not have loaded.
#pragma weak dlsym
#pragma weak dlvsym

// Where those releases keep a thread's id, from the thread pointer.
#define OLD_TID_OFFSET 0x2d0

// What their dlsym() calls. Unlike that, it never allocates.
__attribute__((weak)) void *old_dlsym(void *handle, const char *name,
                                      void *caller) __asm__("_dl_sym");
__attribute__((weak)) void *old_dlvsym(void *handle, const char *name, const char *version,
                                       void *caller) __asm__("_dl_vsym");

void *glibc_find_next(const char *name)
{
    void *found = old_dlsym ? old_dlsym(RTLD_NEXT, name, glibc_find_next) : dlsym(RTLD_NEXT, name);
    __asm__("" : "+r"(found)); // no tail call: dlsym() goes by its return address
    return found;
}

void *glibc_find_version(const char *name, const char *version)
{
    void *found = old_dlvsym ? old_dlvsym(RTLD_NEXT, name, version, glibc_find_version)
                             : dlvsym(RTLD_NEXT, name, version);
    __asm__("" : "+r"(found));
    return found;
}

// Before 2.31, clock_gettime() crashes until the library's own start-up, which sets `environ` too.
void glibc_read_clock(struct timespec *now)
{
    if (old_dlsym && !environ)
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, now);
    else
        clock_gettime(CLOCK_MONOTONIC, now);
}

int glibc_forked_pid(void)
{
    return pthread_getcpuclockid ? payoff_thread_id()
                                 : *(const int *)(pthread_self() + OLD_TID_OFFSET);
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE // then the compiler's unwinder calls _dl_find_object(), from 2.35

#define MOST_FILES 512

// Where that is missing, the unwinder knows the files that were loaded at start-up. To ask the
// loader each time would take a lock, which a fork can leave held for good.
static struct {
    uintptr_t start;
    uintptr_t end;
    void *frame_table;
} files[MOST_FILES];
static unsigned file_count;

__attribute__((weak)) int
real_find_object(void *address, struct dl_find_object *result) __asm__("__real__dl_find_object");
int find_object(void *address, struct dl_find_object *result) __asm__("__wrap__dl_find_object");

int find_object(void *address, struct dl_find_object *result)
{
    if (real_find_object)
        return real_find_object(address, result);
    for (unsigned i = 0; i < file_count; i++) {
        if ((uintptr_t)address >= files[i].start && (uintptr_t)address < files[i].end) {
            *result = (struct dl_find_object){ .dlfo_eh_frame = files[i].frame_table };
            return 0;
        }
    }
    return -1;
}

static int add_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    (void)context;
    files[file_count].start = UINTPTR_MAX;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_EH_FRAME)
            files[file_count].frame_table = (void *)start;
        if (part->p_type == PT_LOAD && start < files[file_count].start)
            files[file_count].start = start;
        if (part->p_type == PT_LOAD)
            files[file_count].end = start + part->p_memsz;
    }
    return ++file_count == MOST_FILES;
}

void glibc_prepare_unwinding(void)
{
    if (!real_find_object)
        dl_iterate_phdr(add_file, NULL);
}

#else

void glibc_prepare_unwinding(void)
{
}

#endif
