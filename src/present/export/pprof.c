// pprof's gzipped protocol buffer. A location has the id of its frame, and a mapping that of its
// module.
#include <libdeflate.h>

#include "base/text.h"
#include "present/escape.h"
#include "present/export/export.h"
#include "present/export/protobuf.h"

#define COMPRESSION_LEVEL 6
#define LABEL_KEYS "process,pid,thread,state,region"

// The numbers of the fields in profile.proto.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE,
};
enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES,
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE
};

struct source_function {
    const char *name;
    const char *file;
};

MAP_TYPE(source_function_map, struct source_function, bool);

struct pprof {
    const struct run *run;
    struct strbuf profile;
    struct strset strings;
    struct source_function_map functions;
    bool *has_location; // by frame
    bool is_sampled;
};

static void pprof_deinit(struct pprof *pprof)
{
    strbuf_deinit(&pprof->profile);
    strset_deinit(&pprof->strings);
    source_function_map_deinit(&pprof->functions);
    free(pprof->has_location);
}

static void add_text(struct pprof *pprof, struct strbuf *message, unsigned field, const char *text)
{
    protobuf_add_number(message, field, strset_add(&pprof->strings, text ?: "", NULL));
}

static void add_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    struct strbuf type = { 0 };
    add_text(pprof, &type, TYPE_NAME, name);
    add_text(pprof, &type, TYPE_UNIT, text_equal(unit, "ns") ? "nanoseconds" : "count");
    protobuf_add_nested(&pprof->profile, field, &type);
}

static void add_description(struct pprof *pprof, const struct export_request *request,
                            const struct run_metric *chosen)
{
    const struct run *run = pprof->run;
    struct strbuf *profile = &pprof->profile;
    if (pprof->is_sampled)
        add_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    run_foreach (metric, &run->metrics) {
        add_type(pprof, PROFILE_SAMPLE_TYPE, metric->name, metric->unit);
        AUTO_FREE char *title = export_title(request, run_id(&run->metrics, metric));
        add_text(pprof, profile, PROFILE_COMMENT, title);
    }
    add_text(pprof, profile, PROFILE_DEFAULT_TYPE, chosen->name);
    add_type(pprof, PROFILE_PERIOD_TYPE, chosen->name, chosen->unit);
    protobuf_add_number(profile, PROFILE_PERIOD, (uint64_t)MAX(chosen->period, 0));
    const struct run_recording *first = &run->recordings.items[1];
    protobuf_add_number(profile, PROFILE_TIME, (uint64_t)MAX(first->started, 0));
    if (run->recordings.count == 2)
        protobuf_add_number(profile, PROFILE_DURATION, (uint64_t)MAX(first->elapsed, 0));
}

// It claims to have every kind of name, or pprof would look for them in the binary.
static void add_mapping(struct pprof *pprof, uint32_t id)
{
    const struct run_module *module = &pprof->run->modules.items[id];
    struct strbuf mapping = { 0 };
    protobuf_add_number(&mapping, MAPPING_ID, id);
    protobuf_add_number(&mapping, MAPPING_LIMIT, UINT64_MAX);
    add_text(pprof, &mapping, MAPPING_FILE, module->path);
    add_text(pprof, &mapping, MAPPING_BUILD_ID, module->build_id);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        protobuf_add_number(&mapping, field, true);
    protobuf_add_nested(&pprof->profile, PROFILE_MAPPING, &mapping);
}

// pprof takes the first for the program's.
static void add_mappings(struct pprof *pprof)
{
    const struct run *run = pprof->run;
    uint32_t program = 0;
    for (uint32_t id = 1; id < run->modules.count && !program; id++) {
        if (text_equal(run_module_name(run, id), run->recordings.items[1].program))
            program = id;
    }
    if (program)
        add_mapping(pprof, program);
    for (uint32_t id = 1; id < run->modules.count; id++) {
        if (id != program)
            add_mapping(pprof, id);
    }
}

static uint32_t function_id(struct pprof *pprof, const struct place *place)
{
    const struct run *run = pprof->run;
    struct source_function key = { place_full_name(run, place),
                                   run->files.items[place->file].path };
    size_t known = pprof->functions.count;
    uint32_t id = 1 + source_function_map_position(&pprof->functions, key);
    if (id <= known)
        return id;
    const struct run_function *compiled = &run->functions.items[place->function];
    struct strbuf function = { 0 };
    protobuf_add_number(&function, FUNCTION_ID, id);
    add_text(pprof, &function, FUNCTION_NAME, key.name);
    add_text(pprof, &function, FUNCTION_FILE, key.file);
    if (!place->inlined && place->file == compiled->file)
        protobuf_add_number(&function, FUNCTION_START_LINE, compiled->line);
    protobuf_add_nested(&pprof->profile, PROFILE_FUNCTION, &function);
    return id;
}

static void add_location(struct pprof *pprof, uint32_t frame)
{
    const struct run *run = pprof->run;
    struct place place = place_of_frame(run, frame);
    struct strbuf location = { 0 };
    protobuf_add_number(&location, LOCATION_ID, frame);
    protobuf_add_number(&location, LOCATION_MAPPING, run->functions.items[place.function].module);
    protobuf_add_number(&location, LOCATION_ADDRESS, run->frames.items[frame].address);
    do {
        struct strbuf line = { 0 };
        protobuf_add_number(&line, LINE_FUNCTION, function_id(pprof, &place));
        protobuf_add_number(&line, LINE_NUMBER, place.line);
        protobuf_add_nested(&location, LOCATION_LINE, &line);
    } while (place_step_out(run, &place));
    protobuf_add_nested(&pprof->profile, PROFILE_LOCATION, &location);
    pprof->has_location[frame] = true;
}

// pprof would add up a label that is a number, so all are text.
static void add_labels(struct pprof *pprof, const struct tally *tally, uint32_t tuple,
                       struct strbuf *sample)
{
    vec_foreach (key, &tally->keys) {
        struct value value = tuples_at(&tally->outer, tuple)[key->position];
        if (value.type != VALUE_TEXT && value.type != VALUE_INTEGER)
            continue;
        AUTO_FREE char *text =
            value.type == VALUE_TEXT ? xstrdup(value.text) : xasprintf("%.0f", value_number(value));
        struct strbuf label = { 0 };
        add_text(pprof, &label, LABEL_KEY, key->title);
        add_text(pprof, &label, LABEL_TEXT, text);
        protobuf_add_nested(sample, SAMPLE_LABEL, &label);
    }
}

static void add_sample(struct pprof *pprof, struct tally *tally, uint32_t position)
{
    const struct run *run = pprof->run;
    struct tally_cell cell = tally->cells.items[position].key;
    struct strbuf sample = { 0 };
    struct strbuf list = { 0 };
    for (uint32_t id = cell.stack; id; id = run->stacks.items[id].caller) {
        uint32_t frame = run->stacks.items[id].frame;
        if (!pprof->has_location[frame])
            add_location(pprof, frame);
        protobuf_add_varint(&list, frame);
    }
    protobuf_add_nested(&sample, SAMPLE_LOCATIONS, &list);
    for (size_t slot = pprof->is_sampled ? 0 : 1; slot < tally->sums.width; slot++)
        protobuf_add_varint(&list, (uint64_t)sums_row(&tally->sums, position)[slot]);
    protobuf_add_nested(&sample, SAMPLE_VALUES, &list);
    add_labels(pprof, tally, cell.outer, &sample);
    protobuf_add_nested(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void add_strings(struct pprof *pprof)
{
    vec_foreach (text, &pprof->strings.strings) {
        struct strbuf escaped = { 0 };
        escape_invalid_utf8(&escaped, *text);
        protobuf_add_nested(&pprof->profile, PROFILE_STRING, &escaped);
    }
}

static struct error *write_gzipped(const struct strbuf *bytes, FILE *stream)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        return error_new("there is no memory to compress the export");
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes->count);
    AUTO_FREE char *packed = xmalloc(room);
    size_t size = libdeflate_gzip_compress(compressor, bytes->items, bytes->count, packed, room);
    libdeflate_free_compressor(compressor);
    fwrite(packed, 1, size, stream);
    return NULL;
}

struct error *export_pprof(const struct export_request *request, FILE *stream)
{
    const struct run *run = request->run;
    uint32_t chosen;
    TRY(export_choose_metric(request, &chosen));
    AUTO(tally_deinit) struct tally tally = { 0 };
    TRY(export_tally_by(request, LABEL_KEYS, &tally));

    AUTO(pprof_deinit)
    struct pprof pprof = { run, .has_location = new_array(bool, run->frames.count) };
    strset_add(&pprof.strings, "", NULL);
    run_foreach (metric, &run->metrics)
        pprof.is_sampled |= metric->is_sampled;
    add_description(&pprof, request, &run->metrics.items[chosen]);
    add_mappings(&pprof);
    for (uint32_t position = 0; position < tally.cells.count; position++)
        add_sample(&pprof, &tally, position);
    add_strings(&pprof);
    return write_gzipped(&pprof.profile, stream);
}
