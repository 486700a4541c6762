#include "record/jit/names.h"

#include "record/jit/log.h"

#define AMBIGUOUS_NAME "[ambiguous]"

struct nameless_frame {
    struct catalog_frame frame;
    uint64_t time; // of its first sample
};

MAP_TYPE(nameless_frames, uint64_t, struct nameless_frame);

struct jit_process {
    struct jit_log log;
    struct nameless_frames nameless; // by address
    size_t tried_count;              // the codes that were known when those were last tried
};

MAP_TYPE(jit_processes, const struct jit_site *, struct jit_process);

struct jit_names {
    struct run_writer *writer;
    struct catalog *catalog;
    struct jit_processes processes;
    bool is_finished;
    bool has_ambiguity;
};

struct jit_names *jit_names_create(struct run_writer *writer, struct catalog *catalog)
{
    struct jit_names *names = new_object(struct jit_names);
    *names = (struct jit_names){ .writer = writer, .catalog = catalog };
    return names;
}

void jit_names_destroy(struct jit_names *names)
{
    vec_foreach (entry, &names->processes) {
        jit_log_deinit(&entry->value.log);
        nameless_frames_deinit(&entry->value.nameless);
    }
    jit_processes_deinit(&names->processes);
    free(names);
}

// The process, with its files read at least once since `time`.
static struct jit_process *process_of(struct jit_names *names, const struct code_origin *origin,
                                      uint64_t time)
{
    struct jit_process *process = jit_processes_get(&names->processes, origin->site, NULL);
    process->log.site = origin->site;
    if (process->log.read_time <= time)
        jit_log_read(&process->log, names->is_finished, names->writer);
    return process;
}

// False if nothing is known of the address.
static bool describe(struct jit_names *names, const struct jit_process *process, uint64_t address,
                     uint64_t time, struct generated_code *description)
{
    struct jit_match match = jit_log_find(&process->log, address, time);
    if (!match.code)
        return false;
    *description = (struct generated_code){ .address = address, .name = AMBIGUOUS_NAME };
    names->has_ambiguity |= match.is_ambiguous;
    if (match.is_ambiguous)
        return true;
    description->name = match.code->name;
    description->start = match.code->start;
    const struct jit_line *line = jit_code_line(match.code, address);
    if (line && line->file) {
        description->file = line->file;
        description->line = line->number;
    }
    return true;
}

struct catalog_frame jit_names_frame(struct jit_names *names, const struct code_origin *origin,
                                     uint64_t address, uint64_t time)
{
    struct jit_process *process = process_of(names, origin, time);
    struct generated_code code;
    if (describe(names, process, address, time, &code))
        return catalog_generated_frame(names->catalog, &code, 0);
    bool is_new;
    struct nameless_frame *nameless = nameless_frames_get(&process->nameless, address, &is_new);
    if (is_new)
        *nameless =
            (struct nameless_frame){ catalog_nameless_frame(names->catalog, address), time };
    return nameless->frame;
}

bool jit_names_lag(struct jit_names *names, const struct raw_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++) {
        const struct code_origin *origin = sample->frames[i].origin;
        if (origin->site)
            return jit_log_lags(&process_of(names, origin, sample->time)->log, sample->time);
    }
    return false;
}

static size_t count_codes(const struct jit_log *log)
{
    return log->map.reading.table.codes.count + log->dump.reading.table.codes.count;
}

static void name_late(struct jit_names *names, struct jit_process *process)
{
    if (process->tried_count == count_codes(&process->log))
        return;
    process->tried_count = count_codes(&process->log);
    for (size_t i = process->nameless.count; i-- > 0;) {
        struct nameless_frames_entry entry = process->nameless.items[i];
        struct generated_code code;
        if (describe(names, process, entry.key, entry.value.time, &code)) {
            catalog_generated_frame(names->catalog, &code, entry.value.frame.id);
            nameless_frames_remove(&process->nameless, entry.key);
        }
    }
}

void jit_names_update(struct jit_names *names, bool is_last_call)
{
    names->is_finished = is_last_call;
    vec_foreach (entry, &names->processes) {
        jit_log_read(&entry->value.log, is_last_call, names->writer);
        name_late(names, &entry->value);
    }
}

void jit_names_conclude(struct jit_names *names)
{
    if (names->has_ambiguity)
        run_writer_note(names->writer,
                        "Some generated code is shown as " AMBIGUOUS_NAME ": its address was used "
                        "for several functions, and a perf map does not say when. Have the runtime "
                        "write a jitdump file, as node --perf-prof does.");
    vec_foreach (entry, &names->processes) {
        if (entry->value.nameless.count && !count_codes(&entry->value.log))
            run_writer_note(names->writer,
                            "Generated code is shown as [unknown] in [anonymous]. For names, have "
                            "the runtime write a perf map or a jitdump file, as node "
                            "--perf-basic-prof does.");
    }
}
