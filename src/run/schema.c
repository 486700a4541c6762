#include "run/schema.h"

// clang-format off
#define TYPE_OF(member)                    \
    _Generic((member),                     \
             const char *: FIELD_TEXT,     \
             struct run_bytes: FIELD_BYTES, \
             bool: FIELD_BOOL,             \
             int32_t: FIELD_INT32,         \
             int64_t: FIELD_INT64,         \
             uint64_t: FIELD_ADDRESS,      \
             double: FIELD_REAL,           \
             uint32_t: FIELD_NUMBER)

#define PLACE(row, member) .name = #member, .offset = offsetof(struct run_##row, member)
#define FIELD(row, member) { PLACE(row, member), TYPE_OF(((struct run_##row *)0)->member) }
#define NEEDED_TEXT(row, member) { PLACE(row, member), FIELD_TEXT, .is_required = true }
#define BASIS(row) { PLACE(row, basis), FIELD_BASIS, .is_required = true }
#define LINK(row, member, table) { PLACE(row, member), FIELD_REFERENCE, table }
#define NEEDED_LINK(row, member, table) { PLACE(row, member), FIELD_REFERENCE, table, true }

#define TABLE(row)                                                          \
    .name = #row, .row_size = sizeof(struct run_##row), .fields = row##_fields, \
    .field_count = ARRAY_SIZE(row##_fields)
#define SHARED_TABLE(row) TABLE(row), .identity = ARRAY_SIZE(row##_fields)

static const struct schema_field recording_fields[] = {
    NEEDED_TEXT(recording, program),
    NEEDED_TEXT(recording, command),
    FIELD(recording, label),
    NEEDED_TEXT(recording, collector),
    FIELD(recording, scope),
    FIELD(recording, version),
    FIELD(recording, processor),
    FIELD(recording, kernel),
    FIELD(recording, cpus),
    FIELD(recording, rate),
    FIELD(recording, started),
    FIELD(recording, elapsed),
    FIELD(recording, paused_time),
FIELD(recording, snapshots),
FIELD(recording, snapshot_time),
    FIELD(recording, user_time),
    FIELD(recording, system_time),
    FIELD(recording, other_time),
    FIELD(recording, steal_time),
    FIELD(recording, own_time),
    FIELD(recording, status),
    FIELD(recording, lost),
    FIELD(recording, throttled),
    FIELD(recording, is_complete),
    FIELD(recording, rank),
    FIELD(recording, ranks),
};

static const struct schema_field note_fields[] = {
    NEEDED_TEXT(note, text),
};

static const struct schema_field machine_fields[] = {
    NEEDED_TEXT(machine, key),
    NEEDED_TEXT(machine, name),
    NEEDED_TEXT(machine, vendor),
    FIELD(machine, family),
    FIELD(machine, model),
    FIELD(machine, stepping),
    NEEDED_TEXT(machine, extensions),
    FIELD(machine, is_virtual),
    FIELD(machine, packages),
    FIELD(machine, cores),
    FIELD(machine, threads),
    FIELD(machine, nodes),
    FIELD(machine, memory),
};

static const struct schema_field cache_fields[] = {
    NEEDED_LINK(cache, machine, RUN_MACHINES),
    NEEDED_TEXT(cache, level),
    FIELD(cache, size),
    FIELD(cache, ways),
    FIELD(cache, line),
    FIELD(cache, instances),
};

static const struct schema_field ceiling_fields[] = {
    NEEDED_LINK(ceiling, machine, RUN_MACHINES),
    NEEDED_TEXT(ceiling, quantity),
    FIELD(ceiling, kernel),
    FIELD(ceiling, level),
    FIELD(ceiling, vector_bytes),
    FIELD(ceiling, element_bytes),
    FIELD(ceiling, misalignment),
    FIELD(ceiling, cores),
    FIELD(ceiling, streams),
    FIELD(ceiling, working_set),
    FIELD(ceiling, value),
    FIELD(ceiling, by_clock),
    FIELD(ceiling, is_noisy),
};

static const struct schema_field insn_cost_fields[] = {
    NEEDED_LINK(insn_cost, machine, RUN_MACHINES),
    NEEDED_TEXT(insn_cost, form),
    NEEDED_TEXT(insn_cost, quantity),
    FIELD(insn_cost, value),
    FIELD(insn_cost, is_noisy),
};

static const struct schema_field geometry_fields[] = {
    NEEDED_TEXT(geometry, level),
    FIELD(geometry, sets),
    FIELD(geometry, ways),
    FIELD(geometry, line),
    FIELD(geometry, is_assumed),
};

static const struct schema_field message_fields[] = {
    NEEDED_LINK(message, recording, RUN_RECORDINGS),
    NEEDED_TEXT(message, call),
    FIELD(message, size_limit),
    FIELD(message, count),
    FIELD(message, bytes),
};

static const struct schema_field try_fields[] = {
    NEEDED_TEXT(try, remedy),
    NEEDED_TEXT(try, kind),
    NEEDED_TEXT(try, verdict),
    FIELD(try, speedup),
    FIELD(try, least_speedup),
    FIELD(try, most_speedup),
    FIELD(try, runs),
    NEEDED_TEXT(try, output),
    FIELD(try, difference),
    FIELD(try, assumes),
    FIELD(try, problem),
    FIELD(try, how),
    FIELD(try, same_code_as),
    FIELD(try, is_best),
    FIELD(try, is_best_portable),
    FIELD(try, baseline_seconds),
    FIELD(try, baseline_runs),
};

static const struct schema_field try_fix_fields[] = {
    NEEDED_LINK(try_fix, try, RUN_TRIES),
    NEEDED_TEXT(try_fix, cause),
    NEEDED_TEXT(try_fix, function),
    FIELD(try_fix, file),
    FIELD(try_fix, line),
    FIELD(try_fix, share),
};

static const struct schema_field metric_fields[] = {
    NEEDED_TEXT(metric, name),
    NEEDED_TEXT(metric, unit),
    BASIS(metric),
    FIELD(metric, event),
    FIELD(metric, period),
    FIELD(metric, is_sampled),
    FIELD(metric, has_callers),
    FIELD(metric, precision),
};

static const struct schema_field process_fields[] = {
    NEEDED_LINK(process, recording, RUN_RECORDINGS),
    FIELD(process, pid),
    NEEDED_TEXT(process, name),
    FIELD(process, command),
};

static const struct schema_field thread_fields[] = {
    NEEDED_LINK(thread, process, RUN_PROCESSES),
    FIELD(thread, tid),
    NEEDED_TEXT(thread, name),
    FIELD(thread, began),
    FIELD(thread, ended),
    FIELD(thread, cpus),
};

static const struct schema_field thread_name_fields[] = {
    NEEDED_TEXT(thread_name, text),
};

static const struct schema_field state_fields[] = {
    NEEDED_TEXT(state, name),
    FIELD(state, syscall),
};

static const struct schema_field region_fields[] = {
    LINK(region, parent, RUN_REGIONS),
    NEEDED_TEXT(region, name),
};

static const struct schema_field reading_fields[] = {
    LINK(reading, thread, RUN_THREADS),
    FIELD(reading, region),
    NEEDED_TEXT(reading, name),
    NEEDED_TEXT(reading, unit),
    BASIS(reading),
    FIELD(reading, repeat),
    FIELD(reading, amount),
    FIELD(reading, share),
};

static const struct schema_field module_fields[] = {
    NEEDED_TEXT(module, path),
    FIELD(module, build_id),
    FIELD(module, modified),
    FIELD(module, remedy),
};

static const struct schema_field file_fields[] = {
    NEEDED_TEXT(file, path),
    FIELD(file, modified),
    FIELD(file, is_user),
    FIELD(file, digest),
};

static const struct schema_field source_fields[] = {
    NEEDED_LINK(source, file, RUN_FILES),
    FIELD(source, line),
    NEEDED_TEXT(source, text),
};

static const struct schema_field producer_fields[] = {
    NEEDED_TEXT(producer, text),
};

static const struct schema_field function_fields[] = {
    LINK(function, module, RUN_MODULES),
    FIELD(function, address),
    NEEDED_TEXT(function, name),
    LINK(function, file, RUN_FILES),
    FIELD(function, line),
    LINK(function, producer, RUN_PRODUCERS),
    FIELD(function, signature),
    FIELD(function, unit),
    FIELD(function, aliases),
};

static const struct schema_field code_fields[] = {
    NEEDED_LINK(code, function, RUN_FUNCTIONS),
    FIELD(code, address),
    FIELD(code, bytes),
};

static const struct schema_field label_fields[] = {
    NEEDED_LINK(label, module, RUN_MODULES),
    FIELD(label, address),
    NEEDED_TEXT(label, name),
};

static const struct schema_field remark_fields[] = {
    NEEDED_LINK(remark, function, RUN_FUNCTIONS),
    NEEDED_LINK(remark, file, RUN_FILES),
    FIELD(remark, line),
    NEEDED_TEXT(remark, outcome),
    NEEDED_TEXT(remark, pass),
    NEEDED_TEXT(remark, text),
};

static const struct schema_field inline_fields[] = {
    LINK(inline, caller, RUN_INLINES),
    NEEDED_TEXT(inline, name),
    LINK(inline, file, RUN_FILES),
    FIELD(inline, line),
};

static const struct schema_field loop_fields[] = {
    NEEDED_LINK(loop, function, RUN_FUNCTIONS),
    LINK(loop, parent, RUN_LOOPS),
    FIELD(loop, address),
    LINK(loop, inlined, RUN_INLINES),
    LINK(loop, file, RUN_FILES),
    FIELD(loop, line),
    FIELD(loop, is_innermost),
};

static const struct schema_field frame_fields[] = {
    NEEDED_LINK(frame, function, RUN_FUNCTIONS),
    FIELD(frame, address),
    LINK(frame, inlined, RUN_INLINES),
    LINK(frame, loop, RUN_LOOPS),
    LINK(frame, file, RUN_FILES),
    FIELD(frame, line),
};

static const struct schema_field stride_fields[] = {
    NEEDED_LINK(stride, frame, RUN_FRAMES),
    FIELD(stride, bytes),
    FIELD(stride, steps),
};

static const struct schema_field trip_fields[] = {
NEEDED_LINK(trip, frame, RUN_FRAMES),
FIELD(trip, iterations),
FIELD(trip, instances),
};

static const struct schema_field experiment_fields[] = {
    NEEDED_LINK(experiment, loop, RUN_LOOPS),
    FIELD(experiment, problem),
    FIELD(experiment, meter),
    FIELD(experiment, ns),
    FIELD(experiment, cycles),
    FIELD(experiment, spread),
    FIELD(experiment, trips),
    FIELD(experiment, threads),
    FIELD(experiment, has_subnormals),
};

static const struct schema_field variant_fields[] = {
    NEEDED_LINK(variant, loop, RUN_LOOPS),
    NEEDED_TEXT(variant, name),
    FIELD(variant, problem),
    FIELD(variant, ratio),
    FIELD(variant, spread),
    FIELD(variant, rounds),
    FIELD(variant, is_partial),
};

static const struct schema_field access_group_fields[] = {
    NEEDED_LINK(access_group, loop, RUN_LOOPS),
    FIELD(access_group, number),
    FIELD(access_group, address),
    NEEDED_TEXT(access_group, pattern),
    FIELD(access_group, stride),
    FIELD(access_group, outer_step),
    FIELD(access_group, span),
    FIELD(access_group, footprint),
    FIELD(access_group, mapping),
    FIELD(access_group, pages),
    FIELD(access_group, bytes),
    FIELD(access_group, loads),
    FIELD(access_group, stores),
    FIELD(access_group, rate),
    FIELD(access_group, split),
    FIELD(access_group, aliased),
    FIELD(access_group, steers),
};

static const struct schema_field hazard_fields[] = {
    NEEDED_LINK(hazard, loop, RUN_LOOPS),
    NEEDED_TEXT(hazard, kind),
    FIELD(hazard, is_seen),
    FIELD(hazard, checked),
};

static const struct schema_field type_fields[] = {
    NEEDED_TEXT(type, name),
    FIELD(type, size),
};

static const struct schema_field member_fields[] = {
    NEEDED_LINK(member, type, RUN_TYPES),
    NEEDED_TEXT(member, name),
    FIELD(member, declaration),
    FIELD(member, start),
    FIELD(member, size),
    FIELD(member, alignment),
};

static const struct schema_field object_fields[] = {
    NEEDED_TEXT(object, kind),
    NEEDED_TEXT(object, name),
    FIELD(object, variable),
    LINK(object, function, RUN_FUNCTIONS),
    LINK(object, file, RUN_FILES),
    FIELD(object, line),
    FIELD(object, size),
};

static const struct schema_field heap_use_fields[] = {
    NEEDED_LINK(heap_use, object, RUN_OBJECTS),
    FIELD(heap_use, blocks),
    FIELD(heap_use, bytes),
    FIELD(heap_use, peak),
    FIELD(heap_use, at_peak),
    FIELD(heap_use, is_estimate),
};

static const struct schema_field datum_fields[] = {
    LINK(datum, object, RUN_OBJECTS),
    LINK(datum, type, RUN_TYPES),
    FIELD(datum, field),
    FIELD(datum, variable),
    FIELD(datum, start),
    FIELD(datum, width),
    FIELD(datum, is_written),
    FIELD(datum, is_atomic),
    FIELD(datum, is_estimate),
};

static const struct schema_field access_fields[] = {
    NEEDED_LINK(access, loop, RUN_LOOPS),
    FIELD(access, address),
    NEEDED_LINK(access, datum, RUN_DATA),
};

static const struct schema_field replay_fields[] = {
    NEEDED_LINK(replay, function, RUN_FUNCTIONS),
    FIELD(replay, time),
    FIELD(replay, basis),
    FIELD(replay, problem),
    FIELD(replay, windows),
    FIELD(replay, memory),
    FIELD(replay, branches),
    FIELD(replay, fetch),
    FIELD(replay, core),
    FIELD(replay, contention),
    FIELD(replay, error),
    FIELD(replay, ipc),
    FIELD(replay, core_ipc),
    FIELD(replay, core_limit),
    FIELD(replay, is_apportioned),
};

static const struct schema_field replay_site_fields[] = {
    NEEDED_LINK(replay_site, frame, RUN_FRAMES),
    NEEDED_LINK(replay_site, function, RUN_FUNCTIONS),
    NEEDED_TEXT(replay_site, kind),
    FIELD(replay_site, share),
    LINK(replay_site, datum, RUN_DATA),
    FIELD(replay_site, miss_rate),
    FIELD(replay_site, latency),
};

static const struct schema_field replay_gain_fields[] = {
    NEEDED_LINK(replay_gain, frame, RUN_FRAMES),
    NEEDED_TEXT(replay_gain, kind),
    FIELD(replay_gain, share),
    FIELD(replay_gain, error),
    FIELD(replay_gain, windows),
    FIELD(replay_gain, is_bound),
};

static const struct schema_field stack_fields[] = {
    LINK(stack, caller, RUN_STACKS),
    NEEDED_LINK(stack, frame, RUN_FRAMES),
};

static const struct schema_field context_fields[] = {
    NEEDED_LINK(context, stack, RUN_STACKS),
    LINK(context, thread, RUN_THREADS),
    LINK(context, state, RUN_STATES),
    FIELD(context, skid),
    LINK(context, region, RUN_REGIONS),
    LINK(context, datum, RUN_DATA),
    LINK(context, thread_name, RUN_THREAD_NAMES),
};

static const struct schema_field total_fields[] = {
    NEEDED_LINK(total, context, RUN_CONTEXTS),
    NEEDED_LINK(total, metric, RUN_METRICS),
    FIELD(total, samples),
    FIELD(total, amount),
};

static const struct schema_field sample_fields[] = {
    FIELD(sample, microseconds),
    NEEDED_LINK(sample, context, RUN_CONTEXTS),
    NEEDED_LINK(sample, metric, RUN_METRICS),
    FIELD(sample, cpu),
    FIELD(sample, addr),
    FIELD(sample, amount),
    FIELD(sample, is_from_clock),
    FIELD(sample, latency),
    FIELD(sample, supplier),
    FIELD(sample, physical_page),
    FIELD(sample, node_number),
};
// clang-format on

const struct schema_table schema[RUN_TABLE_COUNT] = {
    [RUN_RECORDINGS] = { TABLE(recording) },
    [RUN_NOTES] = { SHARED_TABLE(note) },
    [RUN_MACHINES] = { TABLE(machine), .identity = 1 },
    [RUN_CACHES] = { TABLE(cache), .identity = 2 },
    [RUN_CEILINGS] = { TABLE(ceiling), .identity = 9 },
    [RUN_INSN_COSTS] = { TABLE(insn_cost), .identity = 3 },
    [RUN_GEOMETRIES] = { SHARED_TABLE(geometry) },
    [RUN_MESSAGES] = { TABLE(message) },
    [RUN_TRIES] = { TABLE(try) },
    [RUN_TRY_FIXES] = { TABLE(try_fix) },
    [RUN_METRICS] = { TABLE(metric), .identity = 3 },
    [RUN_PROCESSES] = { TABLE(process) },
    [RUN_THREADS] = { TABLE(thread) },
    [RUN_THREAD_NAMES] = { SHARED_TABLE(thread_name) },
    [RUN_STATES] = { SHARED_TABLE(state) },
    [RUN_REGIONS] = { SHARED_TABLE(region) },
    [RUN_READINGS] = { TABLE(reading) },
    [RUN_MODULES] = { TABLE(module), .identity = 3 },
    [RUN_FILES] = { SHARED_TABLE(file) },
    [RUN_SOURCES] = { TABLE(source), .identity = 2, .key = "file, line" },
    [RUN_PRODUCERS] = { SHARED_TABLE(producer) },
    [RUN_FUNCTIONS] = { TABLE(function), .identity = 3 },
    [RUN_CODES] = { TABLE(code), .identity = 2 },
    [RUN_LABELS] = { TABLE(label), .identity = 2 },
    [RUN_REMARKS] = { SHARED_TABLE(remark) },
    [RUN_INLINES] = { SHARED_TABLE(inline) },
    [RUN_LOOPS] = { SHARED_TABLE(loop) },
    [RUN_FRAMES] = { SHARED_TABLE(frame), .is_packed = true },
    [RUN_STRIDES] = { SHARED_TABLE(stride) },
    [RUN_TRIPS] = { TABLE(trip) },
    [RUN_EXPERIMENTS] = { TABLE(experiment) },
    [RUN_VARIANTS] = { TABLE(variant) },
    [RUN_ACCESS_GROUPS] = { TABLE(access_group) },
    [RUN_HAZARDS] = { TABLE(hazard) },
    [RUN_TYPES] = { SHARED_TABLE(type) },
    [RUN_MEMBERS] = { TABLE(member), .identity = 2 },
    [RUN_OBJECTS] = { SHARED_TABLE(object) },
    [RUN_HEAP_USES] = { TABLE(heap_use) },
    [RUN_DATA] = { SHARED_TABLE(datum) },
    [RUN_ACCESSES] = { SHARED_TABLE(access) },
    [RUN_REPLAYS] = { TABLE(replay) },
    [RUN_REPLAY_SITES] = { TABLE(replay_site) },
    [RUN_REPLAY_GAINS] = { TABLE(replay_gain) },
    [RUN_STACKS] = { SHARED_TABLE(stack), .is_packed = true },
    [RUN_CONTEXTS] = { TABLE(context), .is_packed = true },
    [RUN_TOTALS] = { TABLE(total), .key = "context, metric", .is_packed = true },
    [RUN_SAMPLES] = { TABLE(sample), .key = "", .is_packed = true },
};
