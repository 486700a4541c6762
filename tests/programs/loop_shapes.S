// Loops whose figures can be worked out by hand. A library, and never run.
#define BEGIN(name) .globl name; .type name, @function; .p2align 6; name:
#define END(name) ret; .size name, . - name

// Four dependent multiplies, of three cycles each on any recent core.
BEGIN(chain)
1:  imul %rsi, %rax
    imul %rsi, %rax
    imul %rsi, %rax
    imul %rsi, %rax
    dec %rdi
    jnz 1b
END(chain)

// a[i] = b[i] + s * c[i] on two doubles at a time: 4 flops, 32 bytes loaded and 16 stored.
BEGIN(triad)
1:  movupd (%rdx,%rax), %xmm1
    movupd (%rsi,%rax), %xmm2
    mulpd %xmm0, %xmm1
    addpd %xmm2, %xmm1
    movupd %xmm1, (%rdi,%rax)
    add $16, %rax
    cmp %rax, %rcx
    jne 1b
END(triad)

// The same with other registers and two of everything.
BEGIN(triad_unrolled)
1:  movupd (%r8,%rax), %xmm3
    movupd (%r9,%rax), %xmm4
    mulpd %xmm0, %xmm3
    addpd %xmm4, %xmm3
    movupd %xmm3, (%rdi,%rax)
    movupd 16(%r8,%rax), %xmm5
    movupd 16(%r9,%rax), %xmm6
    mulpd %xmm0, %xmm5
    addpd %xmm6, %xmm5
    movupd %xmm5, 16(%rdi,%rax)
    add $32, %rax
    cmp %rax, %rcx
    jne 1b
END(triad_unrolled)

// Independent divisions, of one field in each record of 200 bytes.
BEGIN(quotients)
1:  movsd (%rdi), %xmm1
    divsd %xmm0, %xmm1
    movsd %xmm1, (%rdi)
    add $200, %rdi
    cmp %rdi, %rsi
    jne 1b
END(quotients)

// One path divides, and the other does not.
BEGIN(forked)
1:  cmpb $0, (%rdi)
    je 2f
    divsd %xmm1, %xmm0
2:  inc %rdi
    cmp %rdi, %rsi
    jne 1b
END(forked)

// The likelier path could be vectorised, but the other calls.
BEGIN(rarely_calls)
1:  mov (%rbx), %eax
    cmp $5, %eax
    jle 2f
    call *%r12
2:  add $3, %eax
    mov %eax, (%rbx)
    add $4, %rbx
    cmp %rbx, %r13
    jne 1b
END(rarely_calls)

// A privileged instruction cannot be measured.
BEGIN(privileged)
1:  wrmsr
    dec %rdi
    jnz 1b
END(privileged)

BEGIN(straight)
    mov %rdi, %rax
END(straight)

// One source loop in four parts, which all have its line.
    .file 1 "parts.c"
BEGIN(parts)
    .loc 1 7
    cmp %rdi, %rsi
    je 4f
    .loc 1 7
1:  movsd (%rdi), %xmm1
    mulsd %xmm0, %xmm1
    movsd %xmm1, (%rdi)
    add $8, %rdi
    test $15, %dil
    jnz 1b
2:  movapd (%rdi), %xmm1
    mulpd %xmm0, %xmm1
    movapd %xmm1, (%rdi)
    add $16, %rdi
    cmp %rdi, %rdx
    jne 2b
3:  movsd (%rdi), %xmm1
    mulsd %xmm0, %xmm1
    movsd %xmm1, (%rdi)
    add $8, %rdi
    cmp %rdi, %rcx
    jne 3b
    ret
4:  movsd (%rdi), %xmm1
    mulsd %xmm0, %xmm1
    movsd %xmm1, (%rdi)
    add $8, %rdi
    cmp %rdi, %rcx
    jne 4b
END(parts)

    .section .note.GNU-stack, "", @progbits
