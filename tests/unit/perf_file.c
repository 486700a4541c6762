#include "perf_file.h"

#include <linux/perf_event.h>
#include <zstd.h>

#define TASK (UINT64_C(7) << 32 | 7)
#define LIBRARY 0x400000
#define HEADER_SIZE 104
#define EVENT_COUNT 2
#define NAME_ROOM 16
#define FEATURE_BUILD_IDS 2
#define FEATURE_EVENT_NAMES 12
#define CHUNK_SIZE 100

#define PUT(bytes, ...)                                             \
    strbuf_append(bytes, (const char *)(uint64_t[]){ __VA_ARGS__ }, \
                  sizeof((uint64_t[]){ __VA_ARGS__ }))

static const char names[EVENT_COUNT][NAME_ROOM] = { "cycles:u", "instructions:u" };

static void put_attr(struct strbuf *bytes, uint64_t event)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .config = event,
        .sample_period = 100,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
        .sample_id_all = true,
        .comm_exec = true,
        .enable_on_exec = true,
    };
    strbuf_append(bytes, (const char *)&attr, sizeof attr);
}

// Leaves `body` empty.
static void put_record(struct strbuf *bytes, uint32_t type, uint16_t misc, struct strbuf *body)
{
    struct perf_event_header header = { type, misc, (uint16_t)(sizeof header + body->count) };
    strbuf_append(bytes, (const char *)&header, sizeof header);
    strbuf_append(bytes, strbuf_text(body), body->count);
    strbuf_deinit(body);
}

static void put_sample(struct strbuf *bytes, uint64_t microseconds, uint64_t cycles,
                       uint64_t instructions)
{
    struct strbuf body = { 0 };
    PUT(&body, 1, LIBRARY + 0x10, TASK, microseconds * 1000);
    PUT(&body, EVENT_COUNT, cycles, 1, instructions, 2);
    PUT(&body, 4, PERF_CONTEXT_USER, LIBRARY + 0x10, LIBRARY + 0x25, 0x1234);
    put_record(bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, &body);
}

static struct strbuf make_records(void)
{
    struct strbuf bytes = { 0 };
    struct strbuf body = { 0 };
    PUT(&body, TASK, 0x676f7270, TASK, 5000, 1);
    put_record(&bytes, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &body);
    put_sample(&bytes, 20, 100, 400);
    put_record(&bytes, 68, 0, &body);
    PUT(&body, TASK, LIBRARY, 0x1000, 0, 0, 99, 0, 5);
    strbuf_append(&body, "/absent/lib.so\0", 16);
    PUT(&body, TASK, 10000, 1);
    put_record(&bytes, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body);
    put_sample(&bytes, 40, 600, 900);
    put_sample(&bytes, 30, 300, 400);
    PUT(&body, 1, 5, TASK, 41000, 2);
    put_record(&bytes, PERF_RECORD_LOST, 0, &body);
    put_record(&bytes, 68, 0, &body);
    PUT(&body, TASK, UINT64_C(7) << 32 | 8, 42000, TASK, 42000, 1);
    put_record(&bytes, PERF_RECORD_FORK, 0, &body);
    PUT(&body, TASK, TASK, 45000, TASK, 45000, 1);
    put_record(&bytes, PERF_RECORD_EXIT, 0, &body);
    return bytes;
}

static void compress(struct strbuf *records, bool is_second_kind)
{
    struct strbuf packed = { 0 };
    ZSTD_CStream *zstd = ZSTD_createCStream();
    for (size_t at = 0; at < records->count; at += CHUNK_SIZE) {
        char room[4 * CHUNK_SIZE] = { 0 };
        ZSTD_inBuffer input = { records->items + at, MIN(CHUNK_SIZE, records->count - at), 0 };
        ZSTD_outBuffer output = { room, sizeof room, 0 };
        ZSTD_compressStream2(zstd, &output, &input, ZSTD_e_flush);
        struct strbuf body = { 0 };
        if (is_second_kind)
            PUT(&body, output.pos);
        strbuf_append(&body, room, is_second_kind ? roundup(output.pos, 8) : output.pos);
        put_record(&packed, is_second_kind ? 83 : 81, 0, &body);
    }
    ZSTD_freeCStream(zstd);
    strbuf_deinit(records);
    *records = packed;
}

static void put_names(struct strbuf *bytes)
{
    PUT(bytes, sizeof(struct perf_event_attr) << 32 | EVENT_COUNT);
    for (uint64_t event = 0; event < EVENT_COUNT; event++) {
        put_attr(bytes, event);
        PUT(bytes, (uint64_t)NAME_ROOM << 32 | 1);
        strbuf_append(bytes, names[event], NAME_ROOM);
        PUT(bytes, event + 1);
    }
}

static void put_build_id(struct strbuf *bytes)
{
    struct strbuf body = { 0 };
    PUT(&body, UINT64_C(0xefbeadde) << 32, 0, 0);
    strbuf_append(&body, "\4\0\0\0/absent/lib.so\0\0\0\0\0", 24);
    put_record(bytes, 67, 1 << 15, &body);
}

static void put_pipe(struct strbuf *bytes, const struct strbuf *records)
{
    struct strbuf body = { 0 };
    PUT(bytes, 16);
    for (uint64_t event = 0; event < EVENT_COUNT; event++) {
        put_attr(&body, event);
        PUT(&body, event + 1);
        put_record(bytes, 64, 0, &body);
    }
    PUT(&body, FEATURE_EVENT_NAMES);
    put_names(&body);
    put_record(bytes, 80, 0, &body);
    put_build_id(bytes);
    strbuf_append(bytes, records->items, records->count);
}

static void put_file(struct strbuf *bytes, const struct strbuf *records)
{
    uint64_t entry_size = sizeof(struct perf_event_attr) + 16;
    uint64_t entries = HEADER_SIZE + 8 * EVENT_COUNT;
    uint64_t data = entries + EVENT_COUNT * entry_size;
    PUT(bytes, HEADER_SIZE, entry_size, entries, data - entries, data, records->count, 0, 0);
    PUT(bytes, 1 << FEATURE_BUILD_IDS | 1 << FEATURE_EVENT_NAMES, 0, 0, 0);
    PUT(bytes, 1, 2);
    for (uint64_t event = 0; event < EVENT_COUNT; event++) {
        put_attr(bytes, event);
        PUT(bytes, HEADER_SIZE + 8 * event, 8);
    }
    strbuf_append(bytes, records->items, records->count);

    AUTO(strbuf_deinit) struct strbuf features = { 0 };
    put_build_id(&features);
    uint64_t first_size = features.count;
    put_names(&features);
    uint64_t first = bytes->count + 32;
    PUT(bytes, first, first_size, first + first_size, features.count - first_size);
    strbuf_append(bytes, features.items, features.count);
}

struct strbuf perf_file_make(enum perf_form form)
{
    AUTO(strbuf_deinit) struct strbuf records = make_records();
    if (form == PERF_FORM_COMPRESSED || form == PERF_FORM_COMPRESSED2)
        compress(&records, form == PERF_FORM_COMPRESSED2);
    struct strbuf bytes = { 0 };
    strbuf_puts(&bytes, "PERFILE2");
    if (form == PERF_FORM_FILE || form == PERF_FORM_COMPRESSED)
        put_file(&bytes, &records);
    else
        put_pipe(&bytes, &records);
    return bytes;
}
