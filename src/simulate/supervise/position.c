// Between the registers of translated code and the program's own.
#include "simulate/supervise/internal.h"
#include "target/restart.h"
#include "target/tracee.h"

static uint64_t place_of(const struct sim_thread *thread)
{
    return thread->regs.rip - thread->space->memory.address;
}

enum position sim_position(const struct sim_thread *thread)
{
    const struct code_cache *cache = &thread->space->translator.cache;
    uint64_t place = place_of(thread);
    if (place == cache->entries.trapped)
        return POSITION_TRAPPED;
    if (place == cache->entries.dispatch)
        return POSITION_DISPATCHING;
    if (place >= cache->entries.call_check && place <= cache->entries.call_instruction)
        return POSITION_BEFORE_CALL;
    if (place == cache->entries.call_instruction + SYSCALL_INSTRUCTION_SIZE)
        return POSITION_AFTER_CALL;
    return code_cache_point(cache, place) ? POSITION_FAULT_POINT : POSITION_ELSEWHERE;
}

static void return_borrowed(struct user_regs_struct *regs, enum x86_gpr gpr, uint64_t value)
{
    if (gpr == X86_RCX)
        regs->rcx = value;
    else if (gpr == X86_RBX)
        regs->rbx = value;
    else if (gpr == X86_RSI)
        regs->rsi = value;
    else if (gpr == X86_RDI)
        regs->rdi = value;
}

static void leave_block(struct sim_thread *thread)
{
    struct guest_locals *locals = thread_locals(thread);
    const struct fault_point *point =
        code_cache_point(&thread->space->translator.cache, place_of(thread));
    if (!point->is_cursor_parked)
        locals->cursor = (int64_t)thread->regs.r11;
    locals->cursor += point->entries * GUEST_CURSOR_STEP;
    guest_age_stamps(thread->slot.guest, 0); // the handler may be anywhere: see fetch.c
    return_borrowed(&thread->regs, point->borrowed, locals->borrowed);
    thread->regs.rip = point->address;
    if (point->block) {
        uint32_t context = thread->slot.guest->calls.block_context;
        struct block_exit exit = { context, point->block, point->done };
        *block_exit_map_get(&thread->exits, exit, NULL) += 1;
    }
}

static void leave_trap(struct user_regs_struct *regs, const struct guest_locals *locals)
{
    regs->rip = locals->address - (locals->trap == GUEST_TRAP_CALL ? SYSCALL_INSTRUCTION_SIZE : 0);
    regs->rax = locals->trap_rax;
    regs->rcx = locals->trap_rcx;
    regs->rsi = locals->trap_rsi;
    regs->rdi = locals->trap_rdi;
    regs->orig_rax = UINT64_MAX;
}

void sim_make_native(struct sim_thread *thread, enum position position)
{
    struct user_regs_struct *regs = &thread->regs;
    struct guest_locals *locals = thread_locals(thread);
    if (position == POSITION_AFTER_CALL) {
        regs->rip = regs->rcx = locals->address;
        return;
    }
    if (position == POSITION_TRAPPED) {
        leave_trap(regs, locals);
    } else if (position == POSITION_DISPATCHING) {
        regs->rip = regs->r10;
        locals->cursor = (int64_t)regs->r11;
    } else if (position == POSITION_BEFORE_CALL) {
        regs->rip = locals->address - SYSCALL_INSTRUCTION_SIZE;
    } else {
        leave_block(thread);
    }
    regs->r10 = locals->r10;
    regs->r11 = locals->r11;
}

void sim_make_translated(struct sim_thread *thread)
{
    const struct guest_entries *entries = &thread->space->translator.cache.entries;
    uint64_t code = thread->space->memory.address;
    struct user_regs_struct *regs = &thread->regs;
    struct guest_locals *locals = thread_locals(thread);
    locals->r10 = regs->r10;
    locals->r11 = regs->r11;
    locals->fs_base = regs->fs_base;
    regs->gs_base = thread->slot.address + GUEST_GS_OFFSET;
    if (restart_is_pending(regs)) {
        // Whether to restart is left to the kernel, because it depends on the signals to come.
        locals->address = regs->rip;
        regs->rip = regs->rcx = code + entries->call_instruction + SYSCALL_INSTRUCTION_SIZE;
        return;
    }
    regs->r10 = regs->rip;
    regs->r11 = (uint64_t)locals->cursor;
    regs->rip = code + entries->dispatch;
    regs->orig_rax = UINT64_MAX;
}

void sim_park_cursor(struct sim_thread *thread)
{
    if (thread->phase != PHASE_TRANSLATED)
        return;
    enum position position = sim_position(thread);
    bool is_in_helper = place_of(thread) < thread->space->translator.cache.first_translation;
    if (position != POSITION_ELSEWHERE)
        sim_make_native(thread, position);
    else if (!is_in_helper &&
             guest_entry_count(thread->slot.guest, (int64_t)thread->regs.r11) <= TRACE_CAPACITY)
        thread_locals(thread)->cursor = (int64_t)thread->regs.r11;
}

void sim_set_attention(struct sim_thread *thread, bool before_call, bool at_once)
{
    volatile struct guest_locals *locals = thread_locals(thread);
    locals->attention = before_call;
    locals->must_stop = at_once;
    guest_set_limit(locals, at_once ? GUEST_CURSOR_START
                                    : guest_cursor_at(thread->slot.guest, locals->trace_limit));
}
