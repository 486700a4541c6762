#include "target/resume_stub.h"

#include "base/granules.h"
#include "base/text.h"
#include "target/memory.h"
#include "target/tracee.h"

#define CODE_SIZE 128

_Static_assert(offsetof(struct resume_frame, call) == 72 && sizeof(struct resume_frame) == 160,
               "the offsets below follow the frame");

// RCX and R11 are free, as after any system call.
extern const uint8_t resume_stub_code[CODE_SIZE];
__asm__(".pushsection .rodata\n"
        "resume_stub_code:\n"
        "0:  syscall\n"
        "    test %rax, %rax\n"
        "    jle 2f\n"
        "    add %rax, 104(%rsp)\n" // total
        "    cmp %rax, 8(%rsp)\n"   // part.iov_len
        "    jne 2f\n"
        "1:  decq 88(%rsp)\n" // parts_left
        "    js 2f\n"
        "    mov 80(%rsp), %rcx\n" // next_part
        "    addq $16, 80(%rsp)\n"
        "    mov (%rcx), %rax\n"
        "    mov %rax, (%rsp)\n"
        "    mov 8(%rcx), %rax\n"
        "    mov %rax, 8(%rsp)\n"
        "    test %rax, %rax\n"
        "    jz 1b\n"
        "    mov 72(%rsp), %rax\n" // call
        "    jmp 0b\n"
        "2:  add $96, %rsp\n"
        "    pop %r11\n" // stack
        "    pop %rax\n"
        "    pop %rdi\n"
        "    pop %rsi\n"
        "    pop %rdx\n"
        "    pop %r10\n"
        "    popf\n"
        "    pop %rcx\n"
        "    mov %r11, %rsp\n"
        "    jmp *%rcx\n"
        "    .org resume_stub_code + 128\n"
        ".popsection");

static uint64_t find_end_of_vdso(pid_t tid)
{
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    procfs_maps(tid, &list);
    vec_foreach (mapping, &list) {
        if (text_equal(mapping->path, "[vdso]"))
            return mapping->end;
    }
    return 0;
}

static bool is_installed_at(pid_t tid, uint64_t address)
{
    uint8_t present[CODE_SIZE];
    return memory_read(tid, address, present, CODE_SIZE) == CODE_SIZE &&
           memcmp(present, resume_stub_code, CODE_SIZE) == 0;
}

// The section headers end the file, and never have so many zeros in a row.
static bool is_unused_before(pid_t tid, uint64_t end)
{
    static const uint8_t zeros[2 * CODE_SIZE];
    uint8_t present[sizeof zeros];
    return memory_read(tid, end - sizeof present, present, sizeof present) == sizeof present &&
           memcmp(present, zeros, sizeof zeros) == 0;
}

uint64_t resume_stub_install(pid_t tid)
{
    static uint64_t latest; // reading the mappings is slow, and the thread is not yet safe
    if (is_installed_at(tid, latest))
        return latest;
    uint64_t end = find_end_of_vdso(tid);
    latest = end - CODE_SIZE;
    bool is_there =
        is_installed_at(tid, latest) ||
        (is_unused_before(tid, end) && tracee_write(tid, latest, resume_stub_code, CODE_SIZE));
    return is_there ? latest : 0;
}

void resume_stub_find_call(pid_t tid, struct task_syscall *call)
{
    uint64_t start = call->ip - SYSCALL_INSTRUCTION_SIZE;
    struct resume_frame frame;
    if ((start + CODE_SIZE) % PAGE_BYTES == 0 && is_installed_at(tid, start) &&
        memory_read(tid, call->sp, &frame, sizeof frame) == sizeof frame) {
        call->ip = frame.rip;
        call->sp = frame.stack;
    }
}
