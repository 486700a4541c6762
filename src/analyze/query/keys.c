// The keys that are built in. To add one, write its getter and give it a row in the table.
#include "analyze/query/keys.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

static struct value number_or_none(uint32_t number)
{
    return number ? value_integer(number) : (struct value){ 0 };
}

static const struct run_thread *thread_of(const struct subject *subject)
{
    return &subject->run->threads.items[subject->context->thread];
}

static const struct run_process *process_of(const struct subject *subject)
{
    return &subject->run->processes.items[thread_of(subject)->process];
}

static const struct run_function *function_of(const struct subject *subject)
{
    return &subject->run->functions.items[subject->place.function];
}

static struct value get_run(const struct subject *subject)
{
    const struct run *run = subject->run;
    return value_text(
        run_part_of_row(run, RUN_CONTEXTS, run_id(&run->contexts, subject->context))->path);
}

static struct value get_process(const struct subject *subject)
{
    return value_text(process_of(subject)->name);
}

static struct value get_command(const struct subject *subject)
{
    return value_text(process_of(subject)->command);
}

static struct value get_pid(const struct subject *subject)
{
    return subject->context->thread ? value_integer(process_of(subject)->pid) : (struct value){ 0 };
}

static struct value get_tid(const struct subject *subject)
{
    return subject->context->thread ? value_integer(thread_of(subject)->tid) : (struct value){ 0 };
}

static struct value get_thread_name(const struct subject *subject)
{
    const char *then = subject->run->thread_names.items[subject->context->thread_name].text;
    return value_text(then ?: thread_of(subject)->name);
}

static struct value get_thread(const struct subject *subject)
{
    if (!subject->context->thread)
        return (struct value){ 0 };
    strbuf_printf(subject->scratch, "%s/%u", thread_of(subject)->name, thread_of(subject)->tid);
    return value_text(strbuf_text(subject->scratch));
}

static struct value get_state(const struct subject *subject)
{
    return value_text(subject->run->states.items[subject->context->state].name);
}

static struct value get_syscall(const struct subject *subject)
{
    return value_text(subject->run->states.items[subject->context->state].syscall);
}

static struct value get_rank(const struct subject *subject)
{
    const struct run *run = subject->run;
    const struct run_part *part =
        run_part_of_row(run, RUN_CONTEXTS, run_id(&run->contexts, subject->context));
    const struct run_recording *recording = &run->recordings.items[run_id(&run->parts, part)];
    return recording->ranks ? value_if_known(recording->rank) : (struct value){ 0 };
}

static struct value get_region(const struct subject *subject)
{
    return value_text(subject->run->regions.items[subject->context->region].name);
}

static struct value get_regions(const struct subject *subject)
{
    const struct run_region *regions = subject->run->regions.items;
    AUTO_VEC struct string_vec names = { 0 };
    for (uint32_t id = subject->context->region; id; id = regions[id].parent)
        vec_push(&names, regions[id].name);
    while (names.count)
        strbuf_join(subject->scratch, ";", vec_pop(&names));
    return value_text(subject->context->region ? strbuf_text(subject->scratch) : NULL);
}

static struct value get_event(const struct subject *subject)
{
    const struct run_metric *metric = &subject->run->metrics.items[subject->metric];
    return value_text(metric->event ?: metric->name);
}

static struct value get_module(const struct subject *subject)
{
    return value_text(run_module_name(subject->run, function_of(subject)->module));
}

static struct value get_function(const struct subject *subject)
{
    return value_text(function_of(subject)->name);
}

static struct value get_full_name(const struct subject *subject)
{
    return value_text(function_of(subject)->full_name);
}

static struct value get_own(const struct subject *subject)
{
    return value_integer(ownership_has(subject->ownership, &subject->place));
}

static struct value get_inline(const struct subject *subject)
{
    return value_text(place_function_name(subject->run, &subject->place));
}

static struct value get_file(const struct subject *subject)
{
    return value_text(subject->run->files.items[subject->place.file].path);
}

static struct value get_line(const struct subject *subject)
{
    return number_or_none(subject->place.line);
}

static struct value source_at(const struct subject *subject, struct place place)
{
    const char *text = run_source_line(subject->run, place.file, place.line);
    return value_text(text ? text + strspn(text, " \t") : NULL);
}

static struct value get_source(const struct subject *subject)
{
    return source_at(subject, subject->place);
}

static struct place loop_place(const struct subject *subject)
{
    return place_of_loop(subject->run, subject->place.loop);
}

// Named by its statement, so that a source loop's main, peeled and remainder loops are one.
static struct value get_loop(const struct subject *subject)
{
    if (!subject->place.loop)
        return (struct value){ 0 };
    struct place place = loop_place(subject);
    if (place.file && place.line) {
        const char *path = subject->run->files.items[place.file].path;
        strbuf_printf(subject->scratch, "%s:%u", path_base(path), place.line);
    } else {
        strbuf_printf(subject->scratch, "%s+0x%" PRIx64, get_module(subject).text ?: "",
                      subject->run->loops.items[place.loop].address);
    }
    return value_text(strbuf_text(subject->scratch));
}

static struct value get_loop_file(const struct subject *subject)
{
    return value_text(subject->run->files.items[loop_place(subject).file].path);
}

static struct value get_loop_line(const struct subject *subject)
{
    return number_or_none(loop_place(subject).line);
}

static struct value get_loop_source(const struct subject *subject)
{
    return source_at(subject, loop_place(subject));
}

static struct value get_instruction(const struct subject *subject)
{
    uint64_t address = subject->run->frames.items[subject->place.frame].address;
    return address ? value_integer((int64_t)address) : (struct value){ 0 };
}

static struct value get_ip(const struct subject *subject)
{
    uint64_t address = subject->run->frames.items[subject->place.frame].address;
    return address ? value_integer((int64_t)(address + (uint64_t)subject->context->skid))
                   : (struct value){ 0 };
}

static struct value get_stride(const struct subject *subject)
{
    const uint32_t *id = id_map_find(&subject->run->stride_by_frame, subject->place.frame);
    if (!id || !*id)
        return (struct value){ 0 };
    int64_t bytes = subject->run->strides.items[*id].bytes;
    return bytes == RUN_UNKNOWN ? value_text("irregular") : value_integer(bytes);
}

static struct value spell_stack(const struct subject *subject, bool is_full)
{
    const struct run *run = subject->run;
    AUTO_VEC struct string_vec names = { 0 };
    for (uint32_t id = subject->stack; id; id = subject->stacks[id].caller) {
        struct place place = place_of_frame(run, subject->stacks[id].frame);
        do
            vec_push(&names,
                     is_full ? place_full_name(run, &place) : place_function_name(run, &place));
        while (place_step_out(run, &place));
    }
    while (names.count) {
        // Rust spells an array type [T; N].
        for (const char *letter = vec_pop(&names); *letter; letter++)
            strbuf_putc(subject->scratch, *letter == ';' ? ',' : *letter);
        if (names.count)
            strbuf_putc(subject->scratch, ';');
    }
    return value_text(strbuf_text(subject->scratch));
}

static struct value get_stack(const struct subject *subject)
{
    return spell_stack(subject, false);
}

static struct value get_full_stack(const struct subject *subject)
{
    return spell_stack(subject, true);
}

static struct value get_cpu(const struct subject *subject)
{
    return value_if_known(subject->sample->cpu);
}

static struct value get_addr(const struct subject *subject)
{
    return value_if_known(subject->sample->addr);
}

static const struct run_datum *datum_of(const struct subject *subject)
{
    return &subject->run->data.items[subject->context->datum];
}

static const struct run_object *object_of(const struct subject *subject)
{
    return &subject->run->objects.items[datum_of(subject)->object];
}

static struct value get_object(const struct subject *subject)
{
    return value_text(object_of(subject)->name);
}

static struct value get_object_kind(const struct subject *subject)
{
    return value_text(object_of(subject)->kind);
}

static struct value get_type(const struct subject *subject)
{
    return value_text(subject->run->types.items[datum_of(subject)->type].name);
}

static struct value get_field(const struct subject *subject)
{
    return value_text(datum_of(subject)->field);
}

static struct value get_variable(const struct subject *subject)
{
    return value_text(object_of(subject)->variable ?: datum_of(subject)->variable);
}

static struct value get_access(const struct subject *subject)
{
    const struct run_datum *datum = datum_of(subject);
    if (!subject->context->datum)
        return (struct value){ 0 };
    return value_text(datum->is_atomic ? "atomic" : datum->is_written ? "write" : "read");
}

static struct value get_paddr(const struct subject *subject)
{
    int64_t page = subject->sample->physical_page;
    return page ? value_integer(page << 12 | (subject->sample->addr & 4095)) : (struct value){ 0 };
}

static struct value get_node(const struct subject *subject)
{
    uint32_t number = subject->sample->node_number;
    return number ? value_integer(number - 1) : (struct value){ 0 };
}

static struct value sets_of(const struct subject *subject, const char *level)
{
    run_foreach (cache, &subject->run->caches) {
        if (text_equal(cache->level, level) && cache->ways && cache->line && cache->size > 0)
            return value_integer(cache->size / cache->ways / cache->line);
    }
    return (struct value){ 0 };
}

static struct value get_l1_sets(const struct subject *subject)
{
    return sets_of(subject, "L1");
}

static struct value get_l2_sets(const struct subject *subject)
{
    return sets_of(subject, "L2");
}

static struct value get_l3_sets(const struct subject *subject)
{
    return sets_of(subject, "L3");
}

static struct value get_latency(const struct subject *subject)
{
    return number_or_none(subject->sample->latency);
}

static struct value get_data_source(const struct subject *subject)
{
    static const char *const names[] = {
        [RUN_FROM_L1] = "L1",
        [RUN_FROM_FILL_BUFFER] = "fill buffer",
        [RUN_FROM_L2] = "L2",
        [RUN_FROM_L3] = "L3",
        [RUN_FROM_OTHER_CORE] = "other core",
        [RUN_FROM_MEMORY] = "memory",
        [RUN_FROM_REMOTE_CACHE] = "remote cache",
        [RUN_FROM_REMOTE_MEMORY] = "remote memory",
    };
    uint32_t supplier = subject->sample->supplier;
    return value_text(supplier < ARRAY_SIZE(names) ? names[supplier] : NULL);
}

static struct value get_t(const struct subject *subject)
{
    if (subject->sample->microseconds == RUN_UNKNOWN)
        return (struct value){ 0 };
    return value_real((double)subject->sample->microseconds / 1e6);
}

// clang-format off
const struct key built_in_keys[] = {
    { "run", "the run file", NEEDS_CONTEXT, COLUMN_PATH, .get = get_run },
    { "process", "the program's name", NEEDS_CONTEXT, .get = get_process },
    { "command", "the process's command line", NEEDS_CONTEXT, .get = get_command },
    { "pid", "the process id", NEEDS_CONTEXT, .get = get_pid },
    { "thread", "the thread, as NAME/TID", NEEDS_CONTEXT, .get = get_thread },
    { "thread_name", "the thread's name at the time", NEEDS_CONTEXT, .get = get_thread_name },
    { "tid", "the thread id", NEEDS_CONTEXT, .get = get_tid },
    { "cpu", "the CPU's number", NEEDS_SAMPLE, .get = get_cpu },
    { "rank", "the process's rank in its MPI job", NEEDS_CONTEXT, .get = get_rank },
    { "state", "user, system, fault, runnable, lock, io or sleep", NEEDS_CONTEXT,
      .get = get_state },
    { "syscall", "the system call that the thread was in", NEEDS_CONTEXT, .get = get_syscall },
    { "region", "the innermost marked region", NEEDS_CONTEXT, .get = get_region },
    { "regions", "all the open regions, outermost first, joined by ;", NEEDS_CONTEXT,
      .get = get_regions },
    { "event", "what was sampled or counted", NEEDS_METRIC, .get = get_event },
    { "module", "the executable or library", NEEDS_FRAME, .get = get_module },
    { "function", "the function as compiled", NEEDS_FRAME, COLUMN_FUNCTION, .get = get_function },
    { "full_name", "its name, with what tells it from others of that name", NEEDS_FRAME,
      COLUMN_FUNCTION, .get = get_full_name, .brings = "function" },
    { "own", "1 in your own code, and 0 in other code", NEEDS_LINE, .get = get_own },
    { "inline", "the innermost function inlined there", NEEDS_LINE, COLUMN_FUNCTION,
      .get = get_inline },
    { "file", "the source file", NEEDS_LINE, COLUMN_PATH, .get = get_file },
    { "line", "the line number", NEEDS_LINE, .get = get_line, .brings = "file" },
    { "source", "the line's text", NEEDS_LINE, .get = get_source, .is_optional = true },
    { "loop", "the innermost loop, as FILE:LINE", NEEDS_LOOP, COLUMN_PATH, .get = get_loop,
      .brings = "function" },
    { "loop_file", "the file of the loop's statement", NEEDS_LOOP, COLUMN_PATH,
      .get = get_loop_file },
    { "loop_line", "the line of the loop's statement", NEEDS_LOOP, .get = get_loop_line },
    { "loop_source", "the text of the loop's statement", NEEDS_LOOP, .get = get_loop_source,
      .is_optional = true },
    { "instruction", "the address in its module of the instruction that stalled", NEEDS_FRAME,
      COLUMN_ADDRESS, .get = get_instruction, .brings = "function" },
    { "ip", "the address in its module that was sampled", NEEDS_FRAME | NEEDS_CONTEXT,
      COLUMN_ADDRESS, .get = get_ip, .brings = "function" },
    { "stride", "the bytes between an instruction's accesses (sim --models locality)",
      NEEDS_FRAME, .get = get_stride },
    { "stack", "the functions from the root, joined by ;", NEEDS_STACK, COLUMN_PATH,
      .get = get_stack },
    { "full_stack", "the same, with their full names", NEEDS_STACK, COLUMN_PATH,
      .get = get_full_stack },
    { "addr", "the address of the data that the instruction touched", NEEDS_SAMPLE,
      COLUMN_ADDRESS, .get = get_addr },
    { "object", "the variable, heap site or mapping that the instruction touched", NEEDS_CONTEXT,
      .get = get_object },
    { "object_kind", "global, stack, heap, thread-local or mapping", NEEDS_CONTEXT,
      .get = get_object_kind },
    { "type", "the structure that it touched, or the type of the element", NEEDS_CONTEXT,
      .get = get_type },
    { "field", "the structure's field", NEEDS_CONTEXT, .get = get_field, .brings = "type" },
    { "variable", "the source's name for the data, or for the pointer to it", NEEDS_CONTEXT,
      .get = get_variable },
    { "access", "read, write or atomic, if the instruction touches memory", NEEDS_CONTEXT,
      .get = get_access },
    { "paddr", "the data's physical address (root only)", NEEDS_SAMPLE, COLUMN_ADDRESS,
      .get = get_paddr },
    { "node", "the NUMA node that holds the data", NEEDS_SAMPLE, .get = get_node },
    { "l1_sets", "how many sets the host's L1 data cache has", NEEDS_CONTEXT, .get = get_l1_sets },
    { "l2_sets", "how many its L2 cache has", NEEDS_CONTEXT, .get = get_l2_sets },
    { "l3_sets", "how many its L3 cache has", NEEDS_CONTEXT, .get = get_l3_sets },
    { "latency", "the cycles that the access took, by the hardware", NEEDS_SAMPLE,
      .get = get_latency },
    { "data_source", "where the access found its data, by the hardware", NEEDS_SAMPLE,
      .get = get_data_source },
    { "t", "seconds from the start", NEEDS_SAMPLE, .get = get_t },
};
// clang-format on

const size_t built_in_key_count = ARRAY_SIZE(built_in_keys);
