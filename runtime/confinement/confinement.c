#include "runtime/confinement/confinement.h"

#include <fcntl.h>
#include <link.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/confinement/dynamic.h"

// How far from a call its arguments are loaded, and how far into a wrapper its system call is.
#define ARGUMENT_REACH 64
#define WRAPPER_REACH 128

#define UNKNOWN (-1)

// The first argument is in RDI, the second in RSI, and the third in RDX.
enum reg {
    RAX = 0,
    RDX = 2,
    RSI = 6,
    RDI = 7,
};

enum callee {
    CALLEE_OTHER,
    CALLEE_PRCTL,
    CALLEE_SYSCALL,
};

// One segment of code, and its file's tables.
struct code {
    const uint8_t *start;
    const uint8_t *end;
    const struct dl_phdr_info *file;
};

struct search {
    size_t most_code;
    enum confinement found;
};

static int32_t int_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static bool matches(const struct code *code, const uint8_t *at, const char *bytes, size_t size)
{
    return at >= code->start && at + size <= code->end && memcmp(at, bytes, size) == 0;
}

// Whether the four bytes at `constant` end a move into the register, in either encoding.
static bool is_loaded_into(const struct code *code, const uint8_t *constant, enum reg reg)
{
    return matches(code, constant - 1, (char[]){ (char)(0xb8 + reg) }, 1) ||
           matches(code, constant - 2, (char[]){ '\xc7', (char)(0xc0 + reg) }, 2);
}

// The constant that was last put into a register, perhaps by way of others.
static int32_t argument_of(const struct code *code, const uint8_t *call, enum reg reg)
{
    for (const uint8_t *end = call; end > call - ARGUMENT_REACH && end - 3 >= code->start; end--) {
        if (end[-2] == 0x89 && (end[-1] & 0xc7) == 0xc0 + reg) {
            bool has_high_source = (end[-3] & 0xf5) == 0x44;
            bool has_high_target = (end[-3] & 0xf1) == 0x41;
            if (has_high_source)
                return UNKNOWN;
            reg = has_high_target ? reg : end[-1] >> 3 & 7;
        }
        if (matches(code, end - 2, (char[]){ '\x31', (char)(0xc0 + 9 * reg) }, 2))
            return 0;
        if (is_loaded_into(code, end - 4, reg) && (uint32_t)int_at(end - 4) <= SYS_seccomp)
            return int_at(end - 4);
    }
    return UNKNOWN;
}

static const char *import_at(const struct dl_phdr_info *file, uintptr_t slot, Elf64_Sxword table,
                             Elf64_Sxword size)
{
    const Elf64_Rela *relocations = dynamic_table(file, table);
    const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);
    size_t count = dynamic_entry(file, size) / sizeof *relocations;
    for (size_t i = 0; relocations && symbols && names && i < count; i++) {
        if (file->dlpi_addr + relocations[i].r_offset == slot)
            return names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
    }
    return NULL;
}

// `jump` is an indirect call or jump through a slot of the global offset table.
static enum callee imported_callee(const struct code *code, const uint8_t *jump)
{
    if (jump + 6 > code->end)
        return CALLEE_OTHER;
    uintptr_t slot = (uintptr_t)(jump + 6 + int_at(jump + 2));
    const char *name = import_at(code->file, slot, DT_JMPREL, DT_PLTRELSZ)
                           ?: import_at(code->file, slot, DT_RELA, DT_RELASZ);
    if (name && strcmp(name, "prctl") == 0)
        return CALLEE_PRCTL;
    return name && strcmp(name, "syscall") == 0 ? CALLEE_SYSCALL : CALLEE_OTHER;
}

static enum callee function_at(const struct code *code, const uint8_t *start)
{
    start += matches(code, start, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0; // endbr64
    start += matches(code, start, "\xf2", 1);                     // bnd
    if (matches(code, start, "\xff\x25", 2))
        return imported_callee(code, start);
    for (const uint8_t *at = start; at < start + WRAPPER_REACH; at++) {
        if (matches(code, at, "\x0f\x05", 2))
            return argument_of(code, at, RAX) == SYS_prctl ? CALLEE_PRCTL : CALLEE_SYSCALL;
    }
    return CALLEE_OTHER;
}

static enum callee callee_of(const struct code *code, const uint8_t *call)
{
    if (matches(code, call, "\xff\x15", 2) || matches(code, call, "\xff\x25", 2))
        return imported_callee(code, call);
    bool is_direct = call + 5 <= code->end && (*call == 0xe8 || *call == 0xe9);
    return is_direct ? function_at(code, call + 5 + int_at(call + 1)) : CALLEE_OTHER;
}

// A mode that is not plainly a filter or a question may be strict.
static enum confinement judge_call(int32_t number, int32_t first, int32_t second)
{
    if (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER)
        return CONFINEMENT_CALLS;
    if (number == SYS_seccomp)
        return first >= SECCOMP_GET_ACTION_AVAIL ? CONFINEMENT_NONE : CONFINEMENT_CLOCK;
    if (number == SYS_prctl && first == PR_SET_SECCOMP)
        return second == SECCOMP_MODE_FILTER ? CONFINEMENT_CALLS : CONFINEMENT_CLOCK;
    return number == SYS_prctl && first == PR_SET_TSC ? CONFINEMENT_CLOCK : CONFINEMENT_NONE;
}

// `constant` may be a system call's number, or an option of prctl().
static enum confinement judge_constant(const struct code *code, const uint8_t *constant)
{
    int32_t value = int_at(constant);
    bool is_number = value == SYS_prctl || value == SYS_seccomp;
    bool is_loaded = false;
    for (enum reg reg = RAX; reg <= RDI; reg++)
        is_loaded |= is_loaded_into(code, constant, reg);
    if (!is_loaded)
        return CONFINEMENT_NONE;
    for (const uint8_t *at = constant + 4; at < constant + ARGUMENT_REACH; at++) {
        if (is_number && matches(code, at, "\x0f\x05", 2))
            return judge_call(value, argument_of(code, at, RDI), argument_of(code, at, RSI));
        enum callee callee = callee_of(code, at);
        if (callee != CALLEE_OTHER && argument_of(code, at, RDI) != value)
            continue;
        if (callee == CALLEE_SYSCALL && is_number)
            return judge_call(value, argument_of(code, at, RSI), argument_of(code, at, RDX));
        if (callee == CALLEE_PRCTL && !is_number)
            return judge_call(SYS_prctl, value, argument_of(code, at, RSI));
    }
    return CONFINEMENT_NONE;
}

static void search_for(struct search *search, const struct code *code, int32_t value)
{
    const uint8_t *last = code->end - sizeof value;
    for (const uint8_t *at = code->start;
         at < last && (at = memchr(at, value & 0xff, (size_t)(last - at))); at++) {
        enum confinement found = int_at(at) == value ? judge_constant(code, at) : CONFINEMENT_NONE;
        search->found = found > search->found ? found : search->found;
    }
}

// The C library has the wrappers, and never confines a process of its own accord.
static bool is_c_library(const struct dl_phdr_info *file)
{
    return strstr(file->dlpi_name, "/libc.so") || strstr(file->dlpi_name, "/ld-linux");
}

static int search_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    for (const Elf64_Phdr *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD || (~part->p_flags & (PF_R | PF_X)) ||
            part->p_filesz > search->most_code || is_c_library(file))
            continue;
        const uint8_t *start = (const void *)(file->dlpi_addr + part->p_vaddr);
        struct code code = { start, start + part->p_filesz, file };
        search_for(search, &code, SYS_prctl);
        search_for(search, &code, SYS_seccomp);
        search_for(search, &code, PR_SET_SECCOMP);
        search_for(search, &code, PR_SET_TSC);
    }
    return 0;
}

// The vDSO can read only some clocks by itself.
static bool clock_needs_call(void)
{
    char name[32] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_known = read(fd, name, sizeof name - 1) > 0;
    close(fd);
    return is_known && !strstr(name, "tsc") && !strstr(name, "kvm-clock");
}

enum confinement payoff_foresee_confinement(size_t most_code)
{
    struct search search = { most_code, CONFINEMENT_NONE };
    dl_iterate_phdr(search_file, &search);
    return search.found == CONFINEMENT_CALLS && clock_needs_call() ? CONFINEMENT_CLOCK
                                                                   : search.found;
}

// The C library knows the id, and the number of a thread's clock is made from it.
int payoff_thread_id(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}
