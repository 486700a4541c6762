#include "analyze/loops/remarks.h"

// An outer loop's line is among those of an inner loop's code at times, but its remarks are its
// own.
static bool is_of_loop(const struct stored_code *code, uint32_t loop,
                       const struct run_remark *remark)
{
    const struct run *run = code->run;
    const struct run_loop *own = &run->loops.items[loop];
    if (own->file == remark->file && own->line == remark->line)
        return true;
    for (uint32_t outer = own->parent; outer; outer = run->loops.items[outer].parent)
        if (run->loops.items[outer].file == remark->file &&
            run->loops.items[outer].line == remark->line)
            return false;
    vec_foreach (id, &code->frames) {
        const struct run_frame *frame = &run->frames.items[*id];
        if (frame->loop == loop && frame->file == remark->file && frame->line == remark->line)
            return true;
    }
    return false;
}

static int by_line(const void *left, const void *right, void *context)
{
    const struct run_remark *remarks = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(remarks[a].line, remarks[b].line) ?: COMPARE(a, b);
}

void remarks_of_loop(const struct stored_code *code, uint32_t loop, struct u32_vec *remarks)
{
    const struct run *run = code->run;
    run_foreach (remark, &run->remarks) {
        if (remark->function == code->function && is_of_loop(code, loop, remark))
            vec_push(remarks, run_id(&run->remarks, remark));
    }
    vec_sort_with(remarks, by_line, run->remarks.items);
}

void remarks_of_line(const struct run *run, uint32_t function, uint32_t file, uint32_t line,
                     struct u32_vec *remarks)
{
    run_foreach (remark, &run->remarks) {
        if (remark->function == function && remark->file == file && remark->line == line)
            vec_push(remarks, run_id(&run->remarks, remark));
    }
}
