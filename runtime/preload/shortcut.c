// A program that does little but allocate runs 10% slower if the jumps go through pointers, and 4%
// if they are direct. So the addresses are written into the jumps, where the system allows that.
#include "runtime/preload/shortcut.h"

#include <string.h>
#include <sys/mman.h>

#include "runtime/preload/heap_sampler.h"
#include "runtime/preload/tracked.h"

#define PAGE_SIZE 4096
#define QUOTE(text) #text
#define NUMBER(macro) QUOTE(macro)

// These do as heap_sampler_passes_over() and tracked_may_hold() do.
// clang-format off
__asm__(".pushsection .text\n"
        ".p2align 7\n" // so both lie in one page
        ".globl malloc, free\n"
        ".type malloc, @function\n"
        ".type free, @function\n"
        "own_malloc:\n"
        "malloc: .cfi_startproc\n"
        "    cmp $" NUMBER(HEAP_LARGE_BLOCK) ", %rdi\n"
        "    jae after_malloc_jump\n"
        "    mov heap_sampler_small_bytes@gottpoff(%rip), %rax\n"
        "    sub %rdi, %fs:(%rax)\n"
        "    {disp32} jg real_malloc_stub\n"
        "after_malloc_jump:\n"
        "    jmp track_malloc\n"
        "real_malloc_stub:\n"
        "    jmp pass_on_malloc\n"
        ".cfi_endproc\n"
        ".size malloc, . - malloc\n"
        ".p2align 6\n"
        "free: .cfi_startproc\n"
        "    imul $" NUMBER(TRACKED_MULTIPLIER) ", %edi, %eax\n"
        "    lea tracked_counts(%rip), %rdx\n"
        "    shr $" NUMBER(TRACKED_SHIFT) ", %eax\n"
        "    cmpb $0, (%rdx, %rax)\n"
        "    {disp32} je after_free_jump\n"
        "after_free_jump:\n"
        "    jmp track_free\n"
        ".cfi_endproc\n"
        ".size free, . - free\n"
        ".popsection");
// clang-format on

extern char own_malloc[] __attribute__((visibility("hidden")));
extern char after_malloc_jump[] __attribute__((visibility("hidden")));
extern char after_free_jump[] __attribute__((visibility("hidden")));

static void aim_jump(uintptr_t end, const void *target)
{
    int64_t distance = (int64_t)((uintptr_t)target - end);
    int32_t near = (int32_t)distance;
    if (near == distance)
        memcpy((void *)(end - sizeof near), &near, sizeof near);
}

void shortcut_aim(void *real_malloc, void *real_free)
{
    void *page = (void *)((uintptr_t)after_malloc_jump & -(uintptr_t)PAGE_SIZE);
    if (mprotect(page, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return;
    aim_jump((uintptr_t)after_malloc_jump, real_malloc);
    aim_jump((uintptr_t)after_free_jump, real_free);
    mprotect(page, PAGE_SIZE, PROT_READ | PROT_EXEC);
}

// An executable that takes the address of a library's function gets that of a stub of its own.
bool shortcut_is_malloc(const void *function)
{
    const char *code = function;
    code += memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; // endbr64
    code += *code == '\xf2';                                  // bnd
    return function == own_malloc || memcmp(code, "\xff\x25", 2) == 0;
}
