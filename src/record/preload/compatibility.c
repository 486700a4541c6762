#include "record/preload/compatibility.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/text.h"

#define USUAL_LOADER "/lib64/ld-linux-x86-64.so.2"
#define SANITIZED "it runs under a sanitizer, which must have the allocator to itself"

DEFINE_AUTO_PTR(Elf, elf_end)

static bool names_sanitizer(const char *bytes, size_t size)
{
    static const char *const libraries[] = { "libasan.so", "libtsan.so", "liblsan.so",
                                             "libclang_rt" };
    array_foreach (library, libraries) {
        if (memmem(bytes, size, *library, strlen(*library)))
            return true;
    }
    return false;
}

// A runtime that is linked in may have been stripped of its symbols, but keeps its messages.
static bool holds_sanitizer(const char *bytes, size_t size)
{
    // In two pieces, or payoff would find the words in itself.
    AUTO_FREE char *message = xasprintf("sanitizer_%s.cpp", "allocator");
    return memmem(bytes, size, message, strlen(message));
}

// The library's few MiB could take such a program over its limit.
static bool locks_all_memory(const char *names, size_t size)
{
    static const char name[] = "\0mlockall";
    return memmem(names, size, name, sizeof name);
}

static const char *content_objection(Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool is_libraries = text_equal(name, ".dynstr");
        Elf_Data *data =
            is_libraries || text_equal(name, ".rodata") ? elf_getdata(section, NULL) : NULL;
        if (!data || !data->d_buf)
            continue;
        if ((is_libraries ? names_sanitizer : holds_sanitizer)(data->d_buf, data->d_size))
            return SANITIZED;
        if (is_libraries && locks_all_memory(data->d_buf, data->d_size))
            return "it may call mlockall, which the library could make fail";
    }
    return NULL;
}

static const char *loader_objection(Elf *elf, int fd)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP)
            continue;
        char loader[sizeof USUAL_LOADER];
        bool is_usual =
            pread(fd, loader, sizeof loader, (off_t)segment.p_offset) == sizeof loader &&
            memcmp(loader, USUAL_LOADER, sizeof loader) == 0;
        return is_usual ? NULL : "it does not use this system's 64-bit C library";
    }
    return "it is linked statically";
}

static bool gains_privilege(int fd)
{
    struct stat status;
    return fstat(fd, &status) < 0 || (status.st_mode & (S_ISUID | S_ISGID)) ||
           fgetxattr(fd, "security.capability", NULL, 0) >= 0 || getuid() != geteuid() ||
           getgid() != getegid();
}

static const char *environment_objection(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && names_sanitizer(preloaded, strlen(preloaded)))
        return SANITIZED;
    if (getenv("LD_TRACE_LOADED_OBJECTS") || getenv("LD_DEBUG") || getenv("LD_AUDIT"))
        return "the loader has been asked to report what it loads";
    return NULL;
}

const char *preload_objection(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return "its file cannot be read";
    if (gains_privilege(fd))
        return "it gains privileges when it starts";
    elf_version(EV_CURRENT);
    AUTO_PTR(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!elf || elf_kind(elf) != ELF_K_ELF)
        return "it is a script";
    return content_objection(elf) ?: loader_objection(elf, fd) ?: environment_objection();
}
