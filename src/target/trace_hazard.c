#include "target/trace_hazard.h"

#include <gelf.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "target/procfs.h"

enum trait {
    TRAIT_32_BIT = 1 << 0,
    TRAIT_ASAN = 1 << 1, // which includes LeakSanitizer
    TRAIT_LSAN = 1 << 2,
    TRAIT_CALLS_PTRACE = 1 << 3,
    TRAIT_CLAIMS_ADDRESSES = 1 << 4,
};

DEFINE_AUTO_PTR(Elf, elf_end)

static bool holds_text(const char *bytes, size_t size, const char *text)
{
    return memmem(bytes, size, text, strlen(text)) != NULL;
}

static unsigned traits_of_libraries(const char *names, size_t size)
{
    if (holds_text(names, size, "libasan.so") || holds_text(names, size, "libclang_rt.asan"))
        return TRAIT_ASAN;
    if (holds_text(names, size, "libtsan.so") || holds_text(names, size, "libclang_rt.tsan"))
        return TRAIT_CLAIMS_ADDRESSES;
    return holds_text(names, size, "liblsan.so") ? TRAIT_LSAN : 0;
}

// It comes in two pieces, or payoff would find the words in itself.
static bool holds_message(const char *bytes, size_t size, const char *kind, const char *rest)
{
    AUTO_FREE char *message = xasprintf("%sSanitizer%s", kind, rest);
    return holds_text(bytes, size, message);
}

// A runtime that is linked in may have been stripped of its symbols, but keeps its messages.
static unsigned traits_of_constants(const char *bytes, size_t size)
{
    if (holds_message(bytes, size, "Thread", ": unexpected memory mapping") ||
        holds_message(bytes, size, "Memory", " can not mmap the shadow memory"))
        return TRAIT_CLAIMS_ADDRESSES;
    if (!holds_message(bytes, size, "Leak", " does not work under ptrace"))
        return 0;
    return holds_text(bytes, size, "ASAN_OPTIONS") ? TRAIT_ASAN : TRAIT_LSAN;
}

static unsigned traits_of_symbols(Elf *elf, const GElf_Shdr *header, Elf_Data *data)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        // Sanitizers define a weak one, to intercept the call.
        if (GELF_ST_BIND(symbol.st_info) == STB_GLOBAL &&
            text_equal(elf_strptr(elf, header->sh_link, symbol.st_name), "ptrace"))
            return TRAIT_CALLS_PTRACE;
    }
    return 0;
}

static unsigned traits_of_section(Elf *elf, Elf_Scn *section, size_t names)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return 0;
    const char *name = elf_strptr(elf, names, header.sh_name);
    bool is_constants = text_equal(name, ".rodata");
    bool is_libraries = text_equal(name, ".dynstr");
    if (!is_constants && !is_libraries && header.sh_type != SHT_DYNSYM)
        return 0;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return 0;
    if (is_constants)
        return traits_of_constants(data->d_buf, data->d_size);
    if (is_libraries)
        return traits_of_libraries(data->d_buf, data->d_size);
    return traits_of_symbols(elf, &header, data);
}

// Mapping the file is safe: the kernel lets nobody shorten one that is being run.
static unsigned traits_of_file(int fd)
{
    elf_version(EV_CURRENT);
    AUTO_PTR(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && gelf_getclass(elf) == ELFCLASS32)
        return TRAIT_32_BIT;
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return 0;
    unsigned traits = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        traits |= traits_of_section(elf, section, names);
    return traits;
}

static unsigned traits_of_executable(struct trace_hazard_cache *cache, pid_t pid)
{
    AUTO_FD int fd = procfs_open(pid, 0, "exe");
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    uint64_t change_time =
        (uint64_t)status.st_ctim.tv_sec * NS_PER_S + (uint64_t)status.st_ctim.tv_nsec;
    struct file_identity identity = { status.st_dev, status.st_ino, change_time };
    bool is_new;
    unsigned *traits = trace_hazard_cache_get(cache, identity, &is_new);
    if (is_new)
        *traits = traits_of_file(fd);
    return *traits;
}

// Applies the detect_leaks settings in one of the sanitizers' variables. The last one wins.
static void apply_options(pid_t pid, const char *variable, bool *detects_leaks)
{
    static const char *const off[] = { "detect_leaks=0", "detect_leaks=false", "detect_leaks=no" };
    AUTO_FREE char *options = procfs_getenv(pid, variable);
    for (char *rest = options; rest;) {
        const char *option = strsep(&rest, " ,:\t\n");
        if (text_starts_with(option, "detect_leaks="))
            *detects_leaks = !text_matches_any(option, off, ARRAY_SIZE(off));
    }
}

static const char *leak_check_reason(pid_t pid, unsigned traits)
{
    bool detects_leaks = traits & (TRAIT_ASAN | TRAIT_LSAN);
    if (!detects_leaks)
        return NULL;
    if (traits & TRAIT_ASAN)
        apply_options(pid, "ASAN_OPTIONS", &detects_leaks);
    apply_options(pid, "LSAN_OPTIONS", &detects_leaks);
    if (!detects_leaks)
        return NULL;
    if (traits & TRAIT_ASAN)
        return "AddressSanitizer's leak check fails if it meets a tracer. Set "
               "ASAN_OPTIONS=detect_leaks=0, or build without it";
    return "LeakSanitizer fails if it meets a tracer. Set LSAN_OPTIONS=detect_leaks=0, or build "
           "without it";
}

struct trace_hazard trace_hazard_of(struct trace_hazard_cache *cache, pid_t pid)
{
    unsigned traits = traits_of_executable(cache, pid);
    AUTO_FREE char *preloaded = procfs_getenv(pid, "LD_PRELOAD");
    if (preloaded)
        traits |= traits_of_libraries(preloaded, strlen(preloaded));

    struct trace_hazard trace_hazard = { leak_check_reason(pid, traits),
                                         traits & TRAIT_CALLS_PTRACE,
                                         traits & TRAIT_CLAIMS_ADDRESSES };
    if (traits & TRAIT_32_BIT)
        trace_hazard.reason = "it is a 32-bit program. Build it for x86-64";
    return trace_hazard;
}

const char *trace_hazard_in_family(struct trace_hazard_cache *cache, pid_t pid, pid_t root)
{
    const char *reason = trace_hazard_of(cache, pid).reason;
    struct task_stat stat;
    while (!reason && pid != root && procfs_stat(pid, 0, &stat) && stat.parent_pid > 1) {
        pid = stat.parent_pid;
        if (pid == getpid()) // which adopts orphans under --follow
            break;
        if (trace_hazard_of(cache, pid).may_trace)
            reason = "a program that uses ptrace started it. Run it directly under payoff";
    }
    return reason;
}
