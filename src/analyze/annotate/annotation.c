#include "analyze/annotate/annotation.h"

#include "analyze/annotate/function_choice.h"
#include "analyze/annotate/function_costs.h"
#include "analyze/annotate/source_finder.h"
#include "analyze/loops/remarks.h"
#include "analyze/query/measures.h"
#include "base/text.h"
#include "run/stored_code.h"

#define MOST_FUNCTIONS 20

// What all the functions of one request share.
struct annotator {
    const struct run *run;
    const struct annotation_options *options;
    struct tally tally;
    struct cost_index index;
    struct measures measures;
    struct source_finder finder;
    struct strset *notes;
};

// One function, while it is being annotated.
struct draft {
    struct annotator *annotator;
    const struct run_function *function;
    struct function_costs costs;
    struct u32_vec frames;
    struct annotation *result;
};

static void annotator_deinit(struct annotator *annotator)
{
    source_finder_deinit(&annotator->finder);
    measures_deinit(&annotator->measures);
    cost_index_deinit(&annotator->index);
    tally_deinit(&annotator->tally);
}

static void draft_deinit(struct draft *draft)
{
    function_costs_deinit(&draft->costs);
    vec_deinit(&draft->frames);
}

void annotations_deinit(struct annotation_vec *annotations)
{
    vec_foreach (annotation, annotations) {
        table_deinit(&annotation->lines);
        table_deinit(&annotation->instructions);
        vec_deinit(&annotation->loops);
        vec_deinit(&annotation->frames);
    }
    vec_deinit(annotations);
}

static struct error *add_columns(struct draft *draft, const struct column *keys, size_t count,
                                 struct table *table)
{
    for (size_t i = 0; i < count; i++)
        table_add_column(table, keys[i]);
    struct cost_rows *whole = &draft->costs.whole;
    return measures_add_columns(&draft->annotator->measures, sums_row(&whole->self, 0),
                                sums_row(&whole->inclusive, 0), table);
}

static struct error *fill_figures(struct draft *draft, struct cost_rows *rows, uint32_t row,
                                  struct value *figures)
{
    return measures_fill(&draft->annotator->measures, sums_row(&rows->self, row),
                         sums_row(&rows->inclusive, row), figures);
}

// Fills a file, a line and its source, in that order.
static void fill_line(struct draft *draft, struct source_line_id id, struct table *table,
                      struct value *values)
{
    struct annotator *annotator = draft->annotator;
    const char *source =
        source_finder_line(&annotator->finder, draft->function->module, id.file, id.line);
    values[0] = table_keep(table, value_text(annotator->run->files.items[id.file].path));
    values[1] = value_line(id.line);
    values[2] = table_keep(table, value_text(source));
}

static int by_file_and_line(const void *left, const void *right, void *context)
{
    const struct source_line_id *a = left;
    const struct source_line_id *b = right;
    uint32_t own_file = *(const uint32_t *)context;
    if (a->file == b->file)
        return COMPARE(a->line, b->line);
    return COMPARE(b->file == own_file, a->file == own_file) ?: COMPARE(a->file, b->file);
}

static void want_line(struct draft *draft, uint32_t file, uint32_t line)
{
    if (file && line)
        line_row_map_position(&draft->costs.lines, (struct source_line_id){ file, line });
}

// Every line that has code in the function, whether it has a cost or not.
static void want_all_lines(struct draft *draft)
{
    const struct run *run = draft->annotator->run;
    want_line(draft, draft->function->file, draft->function->line);
    vec_foreach (frame, &draft->frames) {
        struct place place = place_of_frame(run, *frame);
        do
            want_line(draft, place.file, place.line);
        while (place_step_out(run, &place));
    }
}

static struct value remarks_value(const struct draft *draft, struct source_line_id id,
                                  struct table *table)
{
    const struct run *run = draft->annotator->run;
    AUTO_VEC struct u32_vec remarks = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    remarks_of_line(run, draft->result->function, id.file, id.line, &remarks);
    vec_foreach (remark, &remarks)
        strbuf_join(&text, "\n", run->remarks.items[*remark].text);
    return table_keep(table, value_text(remarks.count ? strbuf_text(&text) : NULL));
}

static struct error *add_line(struct draft *draft, struct source_line_id id)
{
    struct table *table = &draft->result->lines;
    struct value *row = table_add_row(table);
    fill_line(draft, id, table, row);
    row[LINE_REMARKS] = remarks_value(draft, id, table);
    return fill_figures(draft, &draft->costs.by_line,
                        line_row_map_position(&draft->costs.lines, id), row + LINE_FIGURES);
}

static struct error *list_lines(struct draft *draft)
{
    static const struct column keys[LINE_FIGURES] = {
        { .name = "file", .kind = COLUMN_PATH },
        { .name = "line" },
        { .name = "source" },
        { .name = "remarks" },
    };
    TRY(add_columns(draft, keys, LINE_FIGURES, &draft->result->lines));
    want_all_lines(draft);
    AUTO_VEC VEC(struct source_line_id) ids = { 0 };
    vec_foreach (entry, &draft->costs.lines)
        vec_push(&ids, entry->key);
    uint32_t own_file = draft->function->file;
    vec_sort_with(&ids, by_file_and_line, &own_file);

    struct source_line_id last = { 0 };
    vec_foreach (id, &ids) {
        bool fills_gap = last.line && last.file == id->file && id->line - last.line <= SOURCE_GAP;
        while (fills_gap && ++last.line < id->line)
            TRY(add_line(draft, last));
        if (id->file)
            TRY(add_line(draft, *id));
        last = *id;
    }
    return NULL;
}

// `frame` has the instruction's place, and its cost too if it is at the same address.
static struct error *add_instruction(struct draft *draft, uint64_t address, uint32_t frame,
                                     const char *bytes, const char *text)
{
    const struct run *run = draft->annotator->run;
    struct table *table = &draft->result->instructions;
    struct place place = place_of_frame(run, frame);
    int64_t depth = 0;
    for (uint32_t loop = place.loop; loop; loop = run->loops.items[loop].parent)
        depth++;
    vec_push(&draft->result->loops, place.loop);
    vec_push(&draft->result->frames, frame);

    struct value *row = table_add_row(table);
    row[INSTRUCTION_ADDRESS] = value_integer((int64_t)address);
    row[INSTRUCTION_BYTES] = table_keep(table, value_text(bytes));
    row[INSTRUCTION_TEXT] = table_keep(table, value_text(text));
    row[INSTRUCTION_LOOP_DEPTH] = value_integer(depth);
    row[INSTRUCTION_INLINE] = table_keep(table, value_text(place_function_name(run, &place)));
    fill_line(draft, (struct source_line_id){ place.file, place.line }, table,
              &row[INSTRUCTION_FILE]);
    uint32_t costly = run->frames.items[frame].address == address ? frame : 0;
    return fill_figures(draft, &draft->costs.by_frame,
                        id_map_position(&draft->costs.frames, costly), row + INSTRUCTION_FIGURES);
}

static struct error *add_decoded(struct draft *draft, struct stored_code *code, uint32_t index)
{
    const struct x86_cfg_insn *slim = &code->cfg->insns.items[index];
    AUTO(strbuf_deinit) struct strbuf bytes = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    size_t available;
    text_add_hex(&bytes, code->cfg->program.bytes_at(code, slim->address, &available),
                 slim->length);
    struct x86_insn insn;
    struct x86_print_options printing = { draft->annotator->options->syntax, stored_code_add_label,
                                          code };
    if (x86_cfg_decode(code->cfg, index, &insn))
        x86_print(&insn, &printing, &text);
    else
        strbuf_puts(&text, "(no instruction)");
    return add_instruction(draft, slim->address, stored_code_frame_at(code, slim->address),
                           strbuf_text(&bytes), strbuf_text(&text));
}

static struct error *list_instructions(struct draft *draft)
{
    static const struct column keys[INSTRUCTION_FIGURES] = {
        { .name = "address", .kind = COLUMN_ADDRESS },
        { .name = "bytes" },
        { .name = "instruction" },
        { .name = "loop_depth" },
        { .name = "inline" },
        { .name = "file", .kind = COLUMN_PATH },
        { .name = "line" },
        { .name = "source" },
    };
    const struct run *run = draft->annotator->run;
    TRY(add_columns(draft, keys, INSTRUCTION_FIGURES, &draft->result->instructions));
    AUTO_PTR(stored_code_destroy)
    struct stored_code *code = stored_code_create(run, draft->result->function);
    for (uint32_t i = 0; code && i < code->cfg->insns.count; i++)
        TRY(add_decoded(draft, code, i));
    if (code)
        return NULL;
    strset_printf(
        draft->annotator->notes,
        "The run file has no machine code for %s, so only addresses are shown. It keeps "
        "the code of your own functions and of hot ones, but not the kernel's or a JIT's.",
        draft->function->name);
    vec_foreach (frame, &draft->frames)
        TRY(add_instruction(draft, run->frames.items[*frame].address, *frame, NULL, NULL));
    return NULL;
}

static void find_density(struct draft *draft)
{
    const struct measures *measures = &draft->annotator->measures;
    struct annotation *result = draft->result;
    const struct table *table = &result->instructions;
    int column = table_find_column(table, measures->names.items[measures->main]);
    double whole = value_number(table->columns.items[column].total);
    if (whole <= 0 || measures->all.items[measures->main].formula)
        return;
    result->density_count = MIN(table->row_count, DENSITY_BUCKETS);
    for (size_t row = 0; row < table->row_count; row++) {
        result->density[row * result->density_count / table->row_count] +=
            value_number(table_row(table, row)[column]) / whole;
    }
}

static struct error *annotate_function(struct annotator *annotator, struct annotation *result)
{
    AUTO(draft_deinit)
    struct draft draft = {
        .annotator = annotator,
        .function = &annotator->run->functions.items[result->function],
        .result = result,
    };
    function_costs_init(&draft.costs, &annotator->index, result->function);
    stored_code_list_frames(annotator->run, result->function, &draft.frames);
    TRY(list_lines(&draft));
    TRY(list_instructions(&draft));
    find_density(&draft);
    return NULL;
}

struct error *annotate(const struct query *query, const struct annotation_options *options,
                       struct annotation_vec *annotations, struct strset *notes)
{
    AUTO(annotator_deinit)
    struct annotator annotator = {
        .run = query->run,
        .options = options,
        .finder = { .run = query->run, .source_map = &options->source_map, .notes = notes },
        .notes = notes,
    };
    struct tally_options filter = { .where = query->view.where,
                                    .keeps_stacks = true,
                                    .counts_kinds = true };
    struct measure_options figures = { .list = query->view.metrics, .has_inclusive = true };
    TRY(tally_init(&annotator.tally, query->run, query->settings, &filter));
    TRY(measures_init(&annotator.measures, &annotator.tally, query->settings, &figures));
    cost_index_init(&annotator.index, &annotator.tally);

    AUTO_VEC struct u32_vec functions = { 0 };
    size_t slot = measures_main_slot(&annotator.measures);
    if (options->costliest)
        choose_costliest_functions(&annotator.index, slot, options->costliest, &functions);
    else
        TRY(choose_functions(&annotator.tally, slot, options->function, &functions));
    if (!options->costliest && functions.count > MOST_FUNCTIONS) {
        strset_printf(notes, "%zu functions match; the %d that cost most are shown.",
                      functions.count, MOST_FUNCTIONS);
        functions.count = MOST_FUNCTIONS;
    }
    vec_foreach (function, &functions) {
        struct annotation *result =
            vec_push(annotations, (struct annotation){ .function = *function });
        TRY(annotate_function(&annotator, result));
    }
    return NULL;
}
