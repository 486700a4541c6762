#include "target/resume_stub.h"

#include "base/text.h"
#include "target/memory.h"
#include "target/procfs.h"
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

// The last of the section headers, which end the file, has fewer zeros in a row than this asks for.
uint64_t resume_stub_install(pid_t tid)
{
    static const uint8_t unused[2 * CODE_SIZE];
    uint8_t present[sizeof unused];
    uint64_t end = find_end_of_vdso(tid);
    if (!end || memory_read(tid, end - sizeof present, present, sizeof present) != sizeof present)
        return 0;
    bool is_there = memcmp(present + CODE_SIZE, resume_stub_code, CODE_SIZE) == 0;
    if (!is_there && (memcmp(present, unused, sizeof unused) != 0 ||
                      !tracee_write(tid, end - CODE_SIZE, resume_stub_code, CODE_SIZE)))
        return 0;
    return end - CODE_SIZE;
}
