#include "run/stored_code.h"

#include "x86/operands.h"

static const uint8_t *bytes_at(void *context, uint64_t address, size_t *size)
{
    const struct stored_code *code = context;
    vec_foreach (id, &code->ranges) {
        const struct run_code *range = &code->run->codes.items[*id];
        uint64_t offset = address - range->address;
        if (offset < range->bytes.size) {
            *size = range->bytes.size - offset;
            return range->bytes.bytes + offset;
        }
    }
    return NULL;
}

static int by_address(const void *left, const void *right, void *context)
{
    const struct run_frame *frames = context;
    return COMPARE(frames[*(const uint32_t *)left].address,
                   frames[*(const uint32_t *)right].address);
}

void stored_code_list_frames(const struct run *run, uint32_t function, struct u32_vec *frames)
{
    run_foreach (frame, &run->frames) {
        if (frame->function == function)
            vec_push(frames, run_id(&run->frames, frame));
    }
    vec_sort_with(frames, by_address, run->frames.items);
}

static void index_labels(struct stored_code *code)
{
    const struct run *run = code->run;
    run_foreach (label, &run->labels) {
        if (label->module == run->functions.items[code->function].module)
            *id_map_get(&code->labels, label->address, NULL) = run_id(&run->labels, label);
    }
}

struct stored_code *stored_code_create(const struct run *run, uint32_t function)
{
    AUTO_PTR(stored_code_destroy) struct stored_code *code = new_object(struct stored_code);
    *code = (struct stored_code){ .run = run, .function = function };
    AUTO_VEC VEC(struct x86_range) ranges = { 0 };
    run_foreach (range, &run->codes) {
        uint64_t end = range->address + range->bytes.size;
        if (range->function == function && end > range->address) {
            vec_push(&code->ranges, run_id(&run->codes, range));
            vec_push(&ranges, (struct x86_range){ range->address, end });
        }
    }
    if (!ranges.count)
        return NULL;
    struct x86_program program = { .bytes_at = bytes_at, .context = code };
    code->cfg = x86_cfg_create(&program, ranges.items, ranges.count);
    code->loops = x86_loops_create(code->cfg);
    stored_code_list_frames(run, function, &code->frames);
    index_labels(code);
    return take(&code);
}

void stored_code_destroy(struct stored_code *code)
{
    if (code->cfg) {
        x86_loops_destroy(code->loops);
        x86_cfg_destroy(code->cfg);
    }
    vec_deinit(&code->ranges);
    vec_deinit(&code->frames);
    id_map_deinit(&code->labels);
    free(code);
}

uint32_t stored_code_frame_at(const struct stored_code *code, uint64_t address)
{
    size_t low = 0;
    size_t high = code->frames.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (code->run->frames.items[code->frames.items[middle]].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? code->frames.items[low - 1] : 0;
}

const char *stored_code_label(const struct stored_code *code, uint64_t address)
{
    const uint32_t *label = id_map_find(&code->labels, address);
    return label ? code->run->labels.items[*label].name : NULL;
}

bool stored_code_add_label(void *code, uint64_t address, struct strbuf *name)
{
    const char *label = stored_code_label(code, address);
    if (label)
        strbuf_puts(name, label);
    return label;
}

const char *stored_code_callee(const struct stored_code *code, uint64_t address)
{
    uint32_t index = x86_cfg_insn_at(code->cfg, address);
    struct x86_insn insn;
    uint64_t target;
    if (index == X86_NONE || !x86_cfg_decode(code->cfg, index, &insn) ||
        !x86_named_target(&insn, &target))
        return NULL;
    return stored_code_label(code, target);
}
