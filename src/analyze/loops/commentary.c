#include "analyze/loops/commentary.h"

#include <math.h>

#include "analyze/loops/remarks.h"

static uint32_t line_within(const struct studied_loop *loop, uint64_t address)
{
    const struct run *run = loop->code->run;
    struct place place = place_of_frame(run, stored_code_frame_at(loop->code, address));
    while (place.file != loop->place.file)
        if (!place_step_out(run, &place))
            return 0;
    return place.line;
}

static void list_insns(struct commentary *commentary, const struct loop_study *study,
                       const struct studied_loop *loop, size_t path, enum x86_syntax syntax)
{
    struct x86_print_options printing = { syntax, stored_code_add_label, (void *)loop->code };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (insn, &loop->model->paths.items[path].insns) {
        struct x86_insn decoded;
        text.count = 0;
        if (x86_cfg_decode(loop->code->cfg, insn->index, &decoded))
            x86_print(&decoded, &printing, &text);
        double time = evidence_time_at(&study->evidence, loop->code, insn->index);
        struct listed_insn listed = {
            .insn = insn,
            .text = arena_strdup(&commentary->arena, strbuf_text(&text)),
            .line = line_within(loop, insn->address),
            .share = loop->time > 0 ? time / loop->time : NAN,
            .cost = cost_table_find(study->costs, insn->form.name),
        };
        vec_push(&commentary->insns, listed);
    }
    vec_foreach (link, &loop->estimates[path].chain)
        commentary->insns.items[link->insn].link = link;
}

void commentary_init(struct commentary *commentary, const struct loop_study *study,
                     const struct studied_loop *loop, size_t path, enum x86_syntax syntax)
{
    *commentary =
        (struct commentary){ .compiler = compiler_of_function(study->run, loop->row->function) };
    if (commentary->compiler.flags) {
        AUTO(strbuf_deinit) struct strbuf flags = { 0 };
        compiler_list_flags(&commentary->compiler, &flags);
        commentary->flags = arena_strdup(&commentary->arena, strbuf_text(&flags));
    }
    if (loop->code)
        remarks_of_loop(loop->code, loop->id, &commentary->remarks);
    if (loop->model && path < loop->model->paths.count)
        list_insns(commentary, study, loop, path, syntax);
}

void commentary_deinit(struct commentary *commentary)
{
    vec_deinit(&commentary->remarks);
    vec_deinit(&commentary->insns);
    arena_deinit(&commentary->arena);
}
