#include "import/perf/header.h"

#include "base/text.h"

// Each becomes a column of every sum that a report makes.
#define MOST_EVENTS 4096

#define BUILD_ID_SIZE 20
#define BUILD_ID_ROOM 24
#define MISC_BUILD_ID_SIZE (1 << 15)
#define UPDATE_NAME 2

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_KERNEL = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPUS = 7,
    FEATURE_PROCESSOR = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
};

void perf_header_deinit(struct perf_header *header)
{
    vec_deinit(&header->events);
    id_map_deinit(&header->position_by_id);
    build_id_map_deinit(&header->build_ids);
    strset_deinit(&header->strings);
    arena_deinit(&header->arena);
}

// Attributes grow with the kernel: what a shorter form lacks is 0, and a longer one adds nothing.
bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
    if (header->events.count == MOST_EVENTS)
        return false;
    struct recorded_event *event = arena_new(&header->arena, struct recorded_event);
    memcpy(&event->attr, attr.base, MIN(attr.size, sizeof event->attr));
    while (cursor_left(&ids) >= sizeof(uint64_t))
        *id_map_get(&header->position_by_id, cursor_u64(&ids), NULL) =
            (uint32_t)header->events.count;
    vec_push(&header->events, event);
    return true;
}

struct recorded_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
    const uint32_t *position = id_map_find(&header->position_by_id, id);
    return position ? header->events.items[*position] : NULL;
}

// All the events of a recording have their id in the same place. False if they have none.
static bool find_id(const struct perf_event_attr *attr, struct cursor record, uint64_t *id)
{
    uint64_t fields = attr->sample_type;
    bool is_sample = cursor_u32(&record) == PERF_RECORD_SAMPLE;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        !(is_sample || attr->sample_id_all))
        return false;
    uint64_t between = is_sample
                           ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                           : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t words =
        fields & PERF_SAMPLE_IDENTIFIER ? 0 : (size_t)__builtin_popcountll(fields & between);
    size_t from_edge = (words + 1) * sizeof *id;
    if (record.size < from_edge + sizeof *id)
        return false;
    record.offset = is_sample ? from_edge : record.size - from_edge;
    *id = cursor_u64(&record);
    return true;
}

// The records that perf makes up, for what was there before it began, have the id 0.
struct recorded_event *perf_header_event_of(const struct perf_header *header, struct cursor record)
{
    if (!header->events.count)
        return NULL;
    struct recorded_event *first = header->events.items[0];
    uint64_t id;
    if (header->events.count == 1 || !find_id(&first->attr, record, &id) || !id)
        return first;
    return perf_header_event(header, id);
}

static const char *take_padded_text(struct perf_header *header, struct cursor *bytes, size_t room)
{
    const char *text = (const char *)cursor_take(bytes, room);
    return text && room && *text ? arena_strndup(&header->arena, text, strnlen(text, room)) : NULL;
}

static const char *take_text(struct perf_header *header, struct cursor *bytes)
{
    return take_padded_text(header, bytes, cursor_u32(bytes));
}

static const char *take_command(struct perf_header *header, struct cursor *bytes)
{
    AUTO(strbuf_deinit) struct strbuf command = { 0 };
    for (uint32_t words = cursor_u32(bytes); words && cursor_left(bytes); words--)
        text_add_shell_word(&command, take_text(header, bytes) ?: "");
    return command.count ? arena_strdup(&header->arena, strbuf_text(&command)) : NULL;
}

static void name_events(struct perf_header *header, struct cursor *bytes)
{
    uint32_t count = cursor_u32(bytes);
    uint32_t attr_size = cursor_u32(bytes);
    for (uint32_t position = 0; position < MIN(count, header->events.count); position++) {
        cursor_take(bytes, attr_size);
        size_t id_count = cursor_u32(bytes);
        const char *name = take_text(header, bytes);
        struct cursor ids = *bytes;
        if (!cursor_take(bytes, id_count * sizeof(uint64_t)))
            return;
        struct recorded_event *event =
            id_count ? perf_header_event(header, cursor_u64(&ids)) : NULL;
        (event ?: header->events.items[position])->name = name;
    }
}

void perf_header_update_event(struct perf_header *header, struct cursor body)
{
    uint64_t kind = cursor_u64(&body);
    struct recorded_event *event = perf_header_event(header, cursor_u64(&body));
    if (event && kind == UPDATE_NAME)
        event->name = take_padded_text(header, &body, cursor_left(&body));
}

static bool add_build_id(struct perf_header *header, struct cursor *records)
{
    size_t start = records->offset;
    cursor_u32(records); // the record's type
    uint16_t misc = cursor_u16(records);
    size_t size = cursor_u16(records);
    cursor_u32(records); // the pid of a guest's machine
    const uint8_t *id = cursor_take(records, BUILD_ID_ROOM);
    const char *path = take_padded_text(header, records, size - (records->offset - start));
    if (!id || !path)
        return false;
    AUTO(strbuf_deinit) struct strbuf hex = { 0 };
    text_add_hex(&hex, id,
                 misc & MISC_BUILD_ID_SIZE ? MIN(id[BUILD_ID_SIZE], BUILD_ID_SIZE) : BUILD_ID_SIZE);
    if (hex.count) {
        *build_id_map_get(&header->build_ids, strset_intern(&header->strings, path), NULL) =
            strset_intern(&header->strings, strbuf_text(&hex));
    }
    return true;
}

void perf_header_add_build_ids(struct perf_header *header, struct cursor records)
{
    while (add_build_id(header, &records))
        continue;
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
    uint32_t number = strset_find(&header->strings, path);
    if (number == HASH_ABSENT)
        return NULL;
    const char **id = build_id_map_find(&header->build_ids, header->strings.strings.items[number]);
    return id ? *id : NULL;
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
    switch (feature) {
    case FEATURE_BUILD_IDS:
        perf_header_add_build_ids(header, bytes);
        break;
    case FEATURE_KERNEL:
        header->kernel = take_text(header, &bytes);
        break;
    case FEATURE_ARCHITECTURE:
        header->architecture = take_text(header, &bytes);
        break;
    case FEATURE_CPUS:
        cursor_u32(&bytes); // those that could be online
        header->cpus = cursor_u32(&bytes);
        break;
    case FEATURE_PROCESSOR:
        header->processor = take_text(header, &bytes);
        break;
    case FEATURE_COMMAND:
        header->command = take_command(header, &bytes);
        break;
    case FEATURE_EVENT_NAMES:
        name_events(header, &bytes);
        break;
    default:
        break;
    }
}
