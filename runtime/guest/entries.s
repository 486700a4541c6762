# Where translated code leaves itself. state.h says what the registers hold, and helpers.c defines
# the LOCAL_ offsets. The program's stack is never touched, because its red zone is live, and no
# signal is delivered in here: the supervisor holds it back until the thread traps.
    .intel_syntax noprefix

    .section .text.entries, "ax"
    # struct guest_entries
start:
    .irp name, dispatch, mismatch, lookup, full, stale, trapped, call, call_check
    .long entry_\name - start
    .endr
    .irp name, call_instruction, fetch, count_lanes, enter_block, enter_callee
    .long entry_\name - start
    .endr

# Calls function(thread, r10) on the helpers' stack, and leaves its result in r10. It keeps the
# status flags with lahf, as popf is several times slower. `pushed` keeps the stack aligned.
.macro call_helper function, pushed
    mov gs:[LOCAL_cursor], r11
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9
    push \register
    .endr
    lahf
    seto al
    push rax
    .if \pushed
    push rax
    .endif
    mov rdi, gs:[LOCAL_self]
    mov rsi, r10
    call \function
    mov r10, rax
    .if \pushed
    pop rax
    .endif
    pop rax
    add al, 0x7f
    sahf
    .irp register, r9, r8, rdi, rsi, rdx, rcx, rax
    pop \register
    .endr
    mov r11, gs:[LOCAL_cursor]
.endm

.macro leave_program_stack
    mov gs:[LOCAL_rsp], rsp
    mov rsp, gs:[LOCAL_helper_stack]
.endm

# These are called, from the helpers' stack, with an argument in r10.
.irp name, count_lanes, enter_block, enter_callee
    .p2align 4
entry_\name:
    call_helper guest_\name, 1
    ret
.endr

# A line of code is not in I1. r10 points to a struct guest_fetch.
    .p2align 4
entry_fetch:
    leave_program_stack
    call_helper guest_fetch, 0
    mov rsp, gs:[LOCAL_rsp]
    jmp r10

# The chunk is full, or the supervisor has lowered its limit. Goes on at the address in r10.
entry_full:
    mov gs:[LOCAL_address], r10
    leave_program_stack
    pushfq
    cld
    call_helper guest_drain, 1
    cmp qword ptr gs:[LOCAL_must_stop], 0
    jne 1f
    popfq
    mov rsp, gs:[LOCAL_rsp]
    mov r10, gs:[LOCAL_address]
    jmp entry_dispatch
1:  popfq
    mov rsp, gs:[LOCAL_rsp]
    mov qword ptr gs:[LOCAL_trap], GUEST_TRAP_ATTENTION
    jmp entry_trap

# An indirect jump came to the wrong entry. That left minus its own address in r10, and added it
# to the target in rcx.
entry_mismatch:
    not r10
    lea rcx, [rcx + r10 + 1]
    jmp entry_lookup

# Goes to the translation of the address in r10.
    .p2align 4
entry_dispatch:
    mov gs:[LOCAL_borrowed], rcx
    mov rcx, r10
# The same with the address in rcx, which is borrowed, as in an indirect jump.
entry_lookup:
    leave_program_stack
    mov r10, rcx
    call_helper guest_find, 0
    mov rsp, gs:[LOCAL_rsp]
    jmp r10

# Where guest_find() sends an address that has no translation.
    .globl guest_missing
guest_missing:
    mov gs:[LOCAL_address], rcx
    mov rcx, gs:[LOCAL_borrowed]
    mov qword ptr gs:[LOCAL_trap], GUEST_TRAP_MISSING
    jmp entry_trap

# The code at the address in r10 is not what was translated. rcx is borrowed.
entry_stale:
    mov gs:[LOCAL_address], r10
    mov rcx, gs:[LOCAL_borrowed]
    mov qword ptr gs:[LOCAL_trap], GUEST_TRAP_STALE

# Stops for the supervisor, which moves the thread on. A breakpoint would not do: the kernel would
# unblock SIGTRAP and reset its handler. SIGSTOP is lost if SIGCONT overtakes it, hence the loop.
entry_trap:
    mov gs:[LOCAL_cursor], r11
    mov gs:[LOCAL_trap_rax], rax
    mov gs:[LOCAL_trap_rcx], rcx
    mov gs:[LOCAL_trap_rsi], rsi
    mov gs:[LOCAL_trap_rdi], rdi
1:  mov eax, 186 # gettid
    syscall
    mov edi, eax
    mov esi, 19  # SIGSTOP
    mov eax, 200 # tkill
    syscall
entry_trapped:
    jmp 1b

# Makes the program's system call, which ends at the address in r10. The call itself spoils rcx
# and r11, so they are free. From entry_call_check to the instruction nothing is left half done,
# so a signal that comes too late for the check can be delivered as if before the call.
entry_call:
    mov gs:[LOCAL_address], r10
    mov gs:[LOCAL_cursor], r11
    mov r10, gs:[LOCAL_r10]
entry_call_check:
    movzx ecx, ax
    lea r11, [rip + start + CODE_is_call_supervised]
    movzx ecx, byte ptr [r11 + rcx]
    mov r11, gs:[LOCAL_attention]
    lea rcx, [rcx + r11]
    jrcxz entry_call_instruction
    jmp 1f
entry_call_instruction:
    syscall
    mov gs:[LOCAL_r11], r11
    mov r11, gs:[LOCAL_cursor]
    mov rcx, gs:[LOCAL_address]
    mov r10, rcx
    jmp entry_dispatch
1:  mov r11, gs:[LOCAL_cursor]
    mov qword ptr gs:[LOCAL_trap], GUEST_TRAP_CALL
    jmp entry_trap

    .text
    .att_syntax
