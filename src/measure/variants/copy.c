#include "measure/variants/copy.h"

#include "measure/variants/rewrite.h"
#include "measure/variants/stubs.h"

#define LONGEST_STUB 320
#define LONGEST_REWRITE 128
#define JMP_SHORT 0xeb

// So few instructions before the header leave it in reach of a short jump to the copy's start.
#define FEW_BEFORE_HEADER 6

struct exit {
    uint64_t target;
    enum exit_kind kind;
    uint32_t label;
};

// An instruction's label is its index.
struct builder {
    const struct subject *subject;
    struct assembly code;
    struct stubs stubs;
    VEC(struct exit) exits;
    uint32_t entry;
    uint32_t springboard; // a long jump to `departure`, within a short one of the header
    uint32_t departure;
    uint32_t body_end;
};

static void builder_deinit(struct builder *builder)
{
    assembly_deinit(&builder->code);
    vec_deinit(&builder->exits);
}

size_t code_space_size(const struct subject *subject)
{
    size_t size = 4 * LONGEST_STUB;
    vec_foreach (insn, &subject->insns) {
        bool may_exit = insn->leaves || insn->insn.flow != X86_FLOW_NEXT || insn->next == X86_NONE;
        size += may_exit ? LONGEST_STUB + LONGEST_REWRITE : 2 * ZYDIS_MAX_INSTRUCTION_LENGTH;
    }
    return roundup(size * MOST_COPIES + subject->insns.count * LONGEST_REWRITE, 4 * KIB);
}

static uint32_t exit_label(struct builder *builder, uint64_t target, enum exit_kind kind)
{
    vec_foreach (known, &builder->exits) {
        if (known->target == target)
            return known->label;
    }
    struct exit exit = { target, kind, asm_new_label(&builder->code) };
    return vec_push(&builder->exits, exit)->label;
}

static void emit_exit(struct builder *builder, uint64_t target, enum exit_kind kind)
{
    stub_exit(&builder->stubs, kind);
    asm_jump_out(&builder->code, target);
}

static unsigned condition_of(const struct subject_insn *insn)
{
    return insn->insn.flow == X86_FLOW_JUMP ? ASM_ALWAYS : insn->insn.info.opcode & 0xfU;
}

static void emit_branch(struct builder *builder, const struct subject_insn *insn)
{
    enum form form = builder->stubs.plan->edits[subject_index(builder->subject, insn)].form;
    if (form == FORM_DROPPED)
        return;
    uint32_t target = insn->taken;
    if (target == X86_NONE)
        target = exit_label(builder, insn->insn.target, EXIT_END);
    stub_branch(&builder->stubs, insn, false);
    asm_branch(&builder->code, form == FORM_ALWAYS_TAKEN ? ASM_ALWAYS : condition_of(insn), target);
    stub_branch(&builder->stubs, insn, true);
}

static void emit_insn(struct builder *builder, const struct subject_insn *insn)
{
    struct assembly *code = &builder->code;
    if (insn->leaves) {
        asm_branch(code, ASM_ALWAYS, exit_label(builder, insn->insn.address, EXIT_CALL));
        return;
    }
    if (insn->insn.flow == X86_FLOW_NEXT) {
        stub_access(&builder->stubs, insn);
        rewrite_insn(code, builder->stubs.plan, insn);
    } else {
        emit_branch(builder, insn);
    }
    bool falls_out = insn->insn.flow != X86_FLOW_JUMP && insn->next == X86_NONE;
    if (falls_out && insn != vec_last(&builder->subject->insns))
        asm_branch(code, ASM_ALWAYS, exit_label(builder, subject_insn_end(insn), EXIT_END));
}

static void emit_springboard(struct builder *builder)
{
    asm_bind(&builder->code, builder->springboard);
    asm_branch(&builder->code, ASM_ALWAYS, builder->departure);
}

static void emit_header(struct builder *builder, bool has_springboard)
{
    const struct subject *subject = builder->subject;
    if (has_springboard) {
        asm_branch(&builder->code, ASM_ALWAYS, subject->header);
        emit_springboard(builder);
    }
    asm_bind(&builder->code, subject->header);
    // The jump that is patched in must not cover the start of a second instruction.
    if (subject->insns.items[subject->header].insn.info.length < 2)
        ASM(&builder->code, XCHG, ASM_REG(AX), ASM_REG(AX));
    stub_iteration(&builder->stubs);
    rewrite_header(&builder->code, builder->stubs.plan);
}

static void emit_body(struct builder *builder)
{
    const struct subject *subject = builder->subject;
    enum copy_kind kind = builder->stubs.kind;
    bool is_near =
        !subject->header || (subject->header <= FEW_BEFORE_HEADER && kind != COPY_ACCESS_LOG);
    if (is_near || kind == COPY_BATCHED)
        emit_springboard(builder);
    vec_foreach (insn, &subject->insns) {
        uint32_t index = subject_index(subject, insn);
        if (index == subject->header)
            emit_header(builder, !is_near && kind != COPY_BATCHED);
        else
            asm_bind(&builder->code, index);
        emit_insn(builder, insn);
    }
    asm_bind(&builder->code, builder->body_end);
}

static void emit_all(struct builder *builder)
{
    struct assembly *code = &builder->code;
    emit_body(builder);
    const struct subject_insn *last = vec_last(&builder->subject->insns);
    if (!last->leaves && last->insn.flow != X86_FLOW_JUMP)
        emit_exit(builder, subject_insn_end(last), EXIT_END);
    vec_foreach (exit, &builder->exits) {
        asm_bind(code, exit->label);
        emit_exit(builder, exit->target, exit->kind);
    }

    asm_bind(code, builder->departure);
    stub_exit(&builder->stubs, EXIT_SWITCH);
    ASM(code, JMP, IN_WORKSPACE(next));

    asm_bind(code, builder->entry);
    stub_entry(&builder->stubs);
    asm_branch(code, ASM_ALWAYS, builder->subject->header);
}

static size_t lines_spanned(uint64_t start, size_t size)
{
    return (start % LINE_BYTES + size + LINE_BYTES - 1) / LINE_BYTES;
}

// Where in a line the code should begin. A small loop can run at half speed across two lines, so
// one that has grown out of the original's lines is moved to the start of one.
static size_t choose_phase(const struct builder *builder)
{
    const struct subject *subject = builder->subject;
    size_t start = assembly_offset(&builder->code, 0);
    size_t header = assembly_offset(&builder->code, subject->header);
    size_t size = assembly_offset(&builder->code, builder->body_end) - start;
    size_t phase = (subject_address(subject) - header) % LINE_BYTES;

    uint64_t old_start = subject->insns.items[0].insn.address;
    size_t old_size = subject_insn_end(vec_last(&subject->insns)) - old_start;
    if (lines_spanned(phase + start, size) > lines_spanned(old_start, old_size))
        phase = -start % LINE_BYTES;
    // The patch to the header is atomic only within a line.
    return (phase + header) % LINE_BYTES == LINE_BYTES - 1 ? phase + 1 : phase;
}

// Gives the offset in the space at which the code was put.
static struct error *place(struct code_space *space, const struct assembly *code, size_t size,
                           size_t phase, size_t *offset)
{
    if (code->failed)
        return error_new("one of its instructions has no such form");
    *offset = roundup(space->used, (size_t)LINE_BYTES) + phase;
    if (*offset + size > space->area.size)
        return error_new("there is no room for another copy of the loop");
    if (!assembly_write(code, space->area.address + *offset, space->area.bytes + *offset))
        return error_new("its data lies too far from its code");
    space->used = *offset + size;
    return NULL;
}

static struct error *prepare_patch(const struct builder *builder, uint8_t *bytes, struct copy *copy)
{
    size_t header = assembly_offset(&builder->code, builder->subject->header);
    size_t back = header + 2 - assembly_offset(&builder->code, builder->springboard);
    if (back > -INT8_MIN)
        return error_new("the altered loop has grown too long before its header");
    copy->header = bytes + header;
    memcpy(&copy->stay, copy->header, sizeof copy->stay);
    copy->leave = (uint16_t)(JMP_SHORT | (uint8_t)-back << 8);
    return NULL;
}

struct error *copy_make(struct code_space *space, const struct plan *plan, enum copy_kind kind,
                        struct copy *copy)
{
    if (space->copy_count == MOST_COPIES)
        return error_new("too many variants of one loop were asked for");
    AUTO(builder_deinit) struct builder builder = { .subject = plan->subject };
    struct assembly *code = &builder.code;
    builder.stubs = stubs_for(code, plan, kind, space->copy_count);
    vec_resize(&code->labels, plan->subject->insns.count);
    builder.entry = asm_new_label(code);
    builder.springboard = asm_new_label(code);
    builder.departure = asm_new_label(code);
    builder.body_end = asm_new_label(code);
    emit_all(&builder);

    size_t size = assembly_lay_out(code);
    size_t offset;
    TRY(place(space, code, size, choose_phase(&builder), &offset));
    *copy = (struct copy){
        .entry = space->area.address + offset + assembly_offset(code, builder.entry),
        .tally = space->copy_count++,
        .step = builder.stubs.counts ? 1 : plan->subject->step,
    };
    return kind == COPY_BATCHED ? NULL : prepare_patch(&builder, space->area.bytes + offset, copy);
}

// Runs the instructions under the hook, each after a label that is its distance from the header.
static void emit_bridge(struct assembly *code, const struct subject *subject)
{
    uint64_t header = subject_address(subject);
    const struct subject_insn *insn = &subject->insns.items[subject->header];
    for (;; insn++) {
        asm_bind(code, (uint32_t)(insn->insn.address - header));
        if (insn->insn.flow == X86_FLOW_NEXT) {
            asm_copy(code, &insn->insn, insn->bytes);
        } else {
            uint32_t not_taken = asm_new_label(code);
            if (insn->insn.flow == X86_FLOW_BRANCH)
                asm_branch(code, condition_of(insn) ^ 1, not_taken);
            asm_jump_out(code, insn->insn.target);
            asm_bind(code, not_taken);
        }
        if (subject_insn_end(insn) >= header + HOOK_SIZE)
            break;
    }
    asm_jump_out(code, subject_insn_end(insn));
}

struct error *junction_make(struct code_space *space, const struct subject *subject,
                            struct junction *junction)
{
    AUTO(assembly_deinit) struct assembly code = { 0 };
    vec_resize(&code.labels, HOOK_SIZE);
    uint32_t dispatch = asm_new_label(&code);
    ASM(&code, PAUSE);
    asm_bind(&code, dispatch);
    ASM(&code, JMP, IN_WORKSPACE(next));
    emit_bridge(&code, subject);

    size_t offset;
    TRY(place(space, &code, assembly_lay_out(&code), 0, &offset));
    junction->park = space->area.address + offset;
    for (uint32_t i = 0; i < HOOK_SIZE; i++)
        junction->bridges[i] = junction->park + assembly_offset(&code, i);

    AUTO(assembly_deinit) struct assembly hook = { 0 };
    asm_jump_out(&hook, junction->park + assembly_offset(&code, dispatch));
    assembly_lay_out(&hook);
    if (!assembly_write(&hook, subject_address(subject), junction->hook))
        return error_new("there is no free memory near its code");
    return NULL;
}
