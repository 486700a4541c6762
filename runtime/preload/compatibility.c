#include "runtime/preload/compatibility.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/preload/preload.h"

#define USUAL_LOADER "/lib64/ld-linux-x86-64.so.2"
#define APPARMOR_PROFILES "/etc/apparmor.d/"
#define UNUSUAL "it does not use this system's 64-bit C library"
#define SANITIZED "it runs under a sanitizer, which must have the allocator to itself"

#define CHUNK_SIZE (64 << 10)
#define LONGEST_WORD 32
#define SCRIPT_LINE_SIZE 256 // as in the kernel
#define MOST_INTERPRETERS 4

struct file {
    int fd;
    char *chunk; // CHUNK_SIZE bytes to read into
};

struct word {
    const char *bytes;
    size_t size;
};

#define WORD(text)             \
    {                          \
        text, sizeof(text) - 1 \
    }

static const struct word sanitizer_libraries[] = {
    WORD("libasan.so"), WORD("libtsan.so"), WORD("liblsan.so"), WORD("libclang_rt"), { 0 },
};

// Go's linker can ask for the loader and no library, and ours would then find no functions.
static const struct word c_library[] = { WORD("libc.so.6\0"), { 0 } };

// The library's few MiB could take such a program over its limit.
static const struct word locking_calls[] = { WORD("\0mlockall\0"), { 0 } };

static bool holds(const char *bytes, size_t size, const struct word *words)
{
    while (words->bytes && !memmem(bytes, size, words->bytes, words->size))
        words++;
    return words->bytes;
}

// The C library's own wrappers may cancel the thread.
static long read_at(const struct file *file, void *bytes, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, file->fd, bytes, size, offset);
}

static bool read_all(const struct file *file, void *bytes, size_t size, uint64_t offset)
{
    return read_at(file, bytes, size, offset) == (long)size;
}

static bool section_holds(const struct file *file, const Elf64_Shdr *section,
                          const struct word *words)
{
    for (uint64_t at = 0; at < section->sh_size; at += CHUNK_SIZE - LONGEST_WORD) {
        uint64_t left = section->sh_size - at;
        long size = read_at(file, file->chunk, left < CHUNK_SIZE ? left : CHUNK_SIZE,
                            section->sh_offset + at);
        if (size <= 0)
            break;
        if (holds(file->chunk, (size_t)size, words))
            return true;
    }
    return false;
}

// A runtime that is linked in may have been stripped of its symbols, but keeps its messages.
static bool has_sanitizer_inside(const struct file *file, const Elf64_Shdr *constants)
{
    // Spelt only now, or payoff would find the words in itself.
    static const volatile char initial = 's';
    char message[] = "?anitizer_allocator.cpp";
    message[0] = initial;
    return section_holds(file, constants,
                         (struct word[]){ { message, sizeof message - 1 }, { 0 } });
}

static const char *section_objection(const struct file *file, const Elf64_Shdr *section,
                                     const Elf64_Shdr *names)
{
    char name[sizeof ".dynstr"];
    if (!read_all(file, name, sizeof name, names->sh_offset + section->sh_name))
        return NULL;
    if (memcmp(name, ".rodata", sizeof name) == 0)
        return has_sanitizer_inside(file, section) ? SANITIZED : NULL;
    if (memcmp(name, ".dynstr", sizeof name) != 0)
        return NULL;
    if (!section_holds(file, section, c_library))
        return UNUSUAL;
    if (section_holds(file, section, sanitizer_libraries))
        return SANITIZED;
    return section_holds(file, section, locking_calls)
               ? "it may call mlockall, which the library could make fail"
               : NULL;
}

static const char *content_objection(const struct file *file, const Elf64_Ehdr *header)
{
    Elf64_Shdr names, section;
    if (!read_all(file, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names))
        return NULL;
    const char *objection = NULL;
    for (size_t i = 0; i < header->e_shnum && !objection; i++) {
        if (read_all(file, &section, sizeof section, header->e_shoff + i * sizeof section) &&
            section.sh_flags == SHF_ALLOC + (section.sh_flags & (SHF_MERGE | SHF_STRINGS)))
            objection = section_objection(file, &section, &names);
    }
    return objection;
}

static const char *loader_objection(const struct file *file, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return UNUSUAL;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (!read_all(file, &segment, sizeof segment, header->e_phoff + i * sizeof segment) ||
            segment.p_type != PT_INTERP)
            continue;
        char loader[sizeof USUAL_LOADER];
        bool is_usual = read_all(file, loader, sizeof loader, segment.p_offset) &&
                        memcmp(loader, USUAL_LOADER, sizeof loader) == 0;
        return is_usual ? NULL : UNUSUAL;
    }
    return "it is linked statically";
}

static bool gains_privilege(const struct file *file)
{
    struct stat status;
    return syscall(SYS_fstat, file->fd, &status) < 0 || (status.st_mode & (S_ISUID | S_ISGID)) ||
           syscall(SYS_fgetxattr, file->fd, "security.capability", NULL, 0) >= 0 ||
           getuid() != geteuid() || getgid() != getegid();
}

// By custom, the profile for /usr/bin/man is usr.bin.man.
static bool has_apparmor_profile(const struct file *file, const char *path)
{
    if (path[0] != '/' || strlen(path) > CHUNK_SIZE / 2)
        return false;
    char *name = stpcpy(file->chunk, APPARMOR_PROFILES);
    stpcpy(name, path + 1);
    while ((name = strchr(name, '/')))
        *name = '.';
    return access(file->chunk, F_OK) == 0;
}

static const char *executable_objection(const struct file *file)
{
    Elf64_Ehdr header;
    if (!read_all(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "it is neither an executable nor a script that begins with #!";
    if (gains_privilege(file))
        return "it gains privileges when it starts";
    return loader_objection(file, &header) ?: content_objection(file, &header);
}

// NULL if the file is no script. The name is put in `line`.
static const char *interpreter_of(const struct file *file, char line[SCRIPT_LINE_SIZE])
{
    long size = read_at(file, line, SCRIPT_LINE_SIZE - 1, 0);
    if (size < 2 || memcmp(line, "#!", 2) != 0)
        return NULL;
    line[size] = '\0';
    char *name = line + 2 + strspn(line + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    return name;
}

static const char *file_objection(const char *path, struct file *file)
{
    char line[SCRIPT_LINE_SIZE];
    const char *objection = NULL;
    for (int depth = 0; path && !objection; depth++) {
        if (has_apparmor_profile(file, path))
            return "AppArmor may forbid it to load the library";
        file->fd =
            (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (file->fd < 0)
            return "its file cannot be read";
        path = depth < MOST_INTERPRETERS ? interpreter_of(file, line) : NULL;
        objection = path ? NULL : executable_objection(file);
        syscall(SYS_close, file->fd);
    }
    return objection;
}

static const char *environment_objection(char *const *environment)
{
    for (char *const *variable = environment; *variable; variable++) {
        if (starts_with(*variable, "LD_PRELOAD=") &&
            holds(*variable, strlen(*variable), sanitizer_libraries))
            return SANITIZED;
        if (starts_with(*variable, "LD_TRACE_LOADED_OBJECTS=") ||
            starts_with(*variable, "LD_DEBUG=") || starts_with(*variable, "LD_AUDIT="))
            return "the loader has been asked to report what it loads";
        if (starts_with(*variable, PRELOAD_VARIABLE))
            return "another payoff is recording it";
    }
    return NULL;
}

static bool is_below(int resource, rlim_t least)
{
    struct rlimit limit;
    return getrlimit((__rlimit_resource_t)resource, &limit) == 0 && limit.rlim_cur < least;
}

static const char *limit_objection(void)
{
    if (is_below(RLIMIT_AS, 64 * sizeof(struct channel)))
        return "ulimit -v is too low";
    if (is_below(RLIMIT_DATA, 64 * sizeof(struct channel)))
        return "ulimit -d is too low";
    return is_below(RLIMIT_NOFILE, 32) ? "ulimit -n is too low" : NULL;
}

const char *preload_objection(const char *path, char *const *environment)
{
    const char *objection = environment_objection(environment) ?: limit_objection();
    if (objection)
        return objection;
    struct file file = {
        .chunk = mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
    };
    if (file.chunk == MAP_FAILED)
        return "memory is short";
    objection = file_objection(path, &file);
    munmap(file.chunk, CHUNK_SIZE);
    return objection;
}
