#include "snapshot/empty_process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/granules.h"
#include "base/text.h"
#include "snapshot/clone.h"
#include "target/tracee.h"

#define COPY_NAME "payoff-copy"

// The parts of the spare memory. The first page is the empty program.
#define NAME_OFFSET PAGE_BYTES
#define SCRATCH_OFFSET (2 * PAGE_BYTES)
#define PARKING_OFFSET (SCRATCH_OFFSET + SNAPSHOT_SCRATCH_SIZE) // for the vDSO, as it moves

#define MEMFD_EXEC 0x10
#define REQUEST_XSTATE_PERMISSION 0x1023
#define XFEATURE_TILE_DATA 18

struct empty_program {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    uint8_t code[4];
    uint8_t xstate_code[11];
};

static struct empty_program make_program(uint64_t address)
{
    return (struct empty_program){
        .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                 EV_CURRENT },
                    .e_type = ET_EXEC,
                    .e_machine = EM_X86_64,
                    .e_version = EV_CURRENT,
                    .e_entry = address + offsetof(struct empty_program, code),
                    .e_phoff = offsetof(struct empty_program, segments),
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_phnum = 3 },
        .segments = { { PT_LOAD, PF_R | PF_X, .p_vaddr = address,
                        .p_filesz = sizeof(struct empty_program),
                        .p_memsz = sizeof(struct empty_program) },
                      { PT_LOAD, PF_R | PF_W, .p_vaddr = address + PAGE_BYTES,
                        .p_memsz = SPARE_SIZE - PAGE_BYTES },
                      { PT_GNU_STACK, PF_R | PF_W, .p_offset = 0 } },
        .code = { 0x0f, 0x05, 0x0f, 0x0b }, // syscall, ud2
        // xrstor64 (%rdi), and then getpid() by the code above
        .xstate_code = { 0x48, 0x0f, 0xae, 0x2f, 0xb8, SYS_getpid, 0, 0, 0, 0xeb, 0xf1 },
    };
}

static struct error *execute_empty_program(struct injector *copy, uint64_t spare)
{
    uint64_t name = spare + NAME_OFFSET;
    uint64_t arguments = spare + SCRATCH_OFFSET;
    uint64_t nothing = arguments + sizeof name;
    struct empty_program program = make_program(spare);
    clone_write(copy->tid, spare, &program, sizeof program);
    clone_write(copy->tid, arguments, (uint64_t[]){ name, 0 }, 2 * sizeof name);
    long fd = INJECT(copy, SYS_memfd_create, name, MFD_CLOEXEC | MEMFD_EXEC);
    if (fd < 0 && errno == EINVAL) // before Linux 6.3
        fd = INJECT(copy, SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0 || INJECT(copy, SYS_write, (uint64_t)fd, spare, sizeof program) < 0 ||
        INJECT(copy, SYS_execveat, (uint64_t)fd, nothing, arguments, nothing, AT_EMPTY_PATH) < 0 ||
        !tracee_get_regs(copy->tid, &copy->regs))
        return error_errno("cannot execute a file in memory, which a copy starts from");
    copy->instruction = program.header.e_entry;
    return NULL;
}

// The kernel makes room for AMX tiles only when a thread first uses them, and until then refuses
// them from a tracer. So the thread loads its state itself.
bool empty_process_load_xstate(const struct snapshot *snapshot, struct injector *thread,
                               const struct frozen_thread *frozen)
{
    struct injector loader = *thread;
    loader.instruction +=
        offsetof(struct empty_program, xstate_code) - offsetof(struct empty_program, code);
    uint64_t every_part = UINT32_MAX; // in EAX and in EDX
    return clone_write(thread->tid, snapshot->scratch, frozen->xstate.items,
                       frozen->xstate.count) &&
           INJECT(&loader, (long)every_part, snapshot->scratch, 0, every_part) > 0;
}

static bool is_of_vdso(const struct mapping *mapping)
{
    return text_equal(mapping->path, "[vdso]") || text_starts_with(mapping->path, "[vvar");
}

bool empty_process_has_mapping(const struct mapping *mapping)
{
    return is_of_vdso(mapping) || text_equal(mapping->path, "[vsyscall]") ||
           text_equal(mapping->path, "[uprobes]");
}

static const struct mapping *find_mapping(const struct mapping_list *maps, const char *name)
{
    vec_foreach (mapping, maps) {
        if (text_equal(mapping->path, name))
            return mapping;
    }
    return NULL;
}

static struct error *move_mapping(struct injector *copy, struct mapping *mapping, uint64_t to)
{
    uint64_t size = mapping->end - mapping->start;
    if (INJECT(copy, SYS_mremap, mapping->start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) < 0)
        return error_errno("cannot move the vDSO of a copy");
    mapping->start = to;
    mapping->end = to + size;
    return NULL;
}

// By way of the spare memory, as the old and the new places may overlap.
static struct error *arrange_memory(struct snapshot *snapshot, uint64_t spare)
{
    struct injector *copy = &snapshot->copy;
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    if (!procfs_maps(copy->tid, &maps))
        return error_errno("cannot read the mappings of a copy");
    uint64_t parking = spare + PARKING_OFFSET;
    vec_foreach (mapping, &maps) {
        if (is_of_vdso(mapping)) {
            TRY(move_mapping(copy, mapping, parking));
            parking = mapping->end;
        } else if (text_equal(mapping->path, "[stack]")) {
            INJECT(copy, SYS_munmap, mapping->start, mapping->end - mapping->start);
        }
    }
    vec_foreach (mapping, &maps) {
        const struct mapping *place = find_mapping(&snapshot->maps, mapping->path);
        if (is_of_vdso(mapping) && place)
            TRY(move_mapping(copy, mapping, place->start));
    }
    return NULL;
}

// Sets the name and arguments that others see, and where the kernel takes heap and stack to be.
static bool set_landmarks(const struct snapshot *snapshot, struct injector *process, uint64_t spare,
                          struct injector *fork)
{
    struct task_stat stat;
    uint64_t brk = (uint64_t)INJECT(fork, SYS_brk, 0);
    const struct mapping *heap = find_mapping(&snapshot->maps, "[heap]");
    uint64_t name = spare + NAME_OFFSET;
    uint64_t name_end = name + sizeof COPY_NAME;
    if (!procfs_stat(fork->tid, 0, &stat) ||
        !clone_write(process->tid, name, COPY_NAME, sizeof COPY_NAME))
        return false;
    struct prctl_mm_map landmarks = { .start_code = stat.code_start,
                                      .end_code = stat.code_start + 1,
                                      .start_data = stat.code_start,
                                      .end_data = stat.code_start,
                                      .start_brk = heap ? MIN(heap->start, brk) : brk,
                                      .brk = brk,
                                      .start_stack = stat.stack_start,
                                      .arg_start = name,
                                      .arg_end = name_end,
                                      .env_start = name_end,
                                      .env_end = name_end,
                                      .exe_fd = UINT32_MAX };
    uint64_t scratch = spare + SCRATCH_OFFSET;
    return clone_write(process->tid, scratch, &landmarks, sizeof landmarks) &&
           INJECT(process, SYS_prctl, PR_SET_NAME, name) == 0 &&
           INJECT(process, SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, scratch, sizeof landmarks) == 0;
}

void empty_process_lend_name(const struct snapshot *snapshot, struct injector *fork, uint64_t spare)
{
    set_landmarks(snapshot, fork, spare, fork);
}

struct error *empty_process_create(struct snapshot *snapshot, struct injector *fork, uint64_t spare)
{
    struct injector *copy = &snapshot->copy;
    TRY(clone_create(fork, CLONE_VM | CLONE_PARENT, copy));
    snapshot->pid = copy->tid;
    snapshot->scratch = spare + SCRATCH_OFFSET;
    TRY(execute_empty_program(copy, spare));
    TRY(arrange_memory(snapshot, spare));
    if (!set_landmarks(snapshot, copy, spare, fork))
        return error_errno("cannot give a copy the program's heap");
    // An exec ends the permission to use AMX, on the processors that have it.
    INJECT(copy, SYS_arch_prctl, REQUEST_XSTATE_PERMISSION, XFEATURE_TILE_DATA);
    return NULL;
}
