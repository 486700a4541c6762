#include "import/perf/reader.h"

#include <zstd.h>

#include "base/strbuf.h"

#define UNPACKING_STEP (256 * KIB)

// The types of the records that perf itself writes.
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

struct framed {
    uint32_t type;
    struct cursor whole;
    struct cursor body;
};

enum framing {
    FRAMED,
    FRAME_INCOMPLETE,
    FRAME_BROKEN
};

// All the compressed records make one zstd stream, in which a record may straddle two of them.
struct unpacker {
    ZSTD_DStream *zstd;
    struct strbuf unpacked;
};

static void unpacker_deinit(struct unpacker *unpacker)
{
    ZSTD_freeDStream(unpacker->zstd);
    strbuf_deinit(&unpacker->unpacked);
}

// Two types are followed by bytes that their size leaves out.
static uint64_t payload_size(struct framed record)
{
    if (record.type == RECORD_TRACING_DATA)
        return roundup((uint64_t)cursor_u32(&record.body), sizeof(uint64_t));
    return record.type == RECORD_AUXTRACE ? cursor_u64(&record.body) : 0;
}

// Moves past the record only if it is FRAMED.
static enum framing frame_next(struct cursor *records, struct framed *record)
{
    struct cursor rest = *records;
    record->type = cursor_u32(&rest);
    cursor_u16(&rest);
    size_t size = cursor_u16(&rest);
    if (rest.failed)
        return FRAME_INCOMPLETE;
    if (!record->type || size < sizeof(struct perf_event_header))
        return FRAME_BROKEN;
    size_t body_size = size - sizeof(struct perf_event_header);
    const uint8_t *body = cursor_take(&rest, body_size);
    if (!body)
        return FRAME_INCOMPLETE;
    record->whole = cursor_over(records->base + records->offset, size);
    record->body = cursor_over(body, body_size);
    if (!cursor_take(&rest, payload_size(*record)))
        return FRAME_INCOMPLETE;
    *records = rest;
    return FRAMED;
}

static bool take_attr(struct perf_reader *reader, struct cursor body)
{
    struct cursor head = body;
    cursor_u32(&head); // the event's type
    size_t size = cursor_u32(&head);
    const uint8_t *attr = cursor_take(&body, size);
    return attr && size >= PERF_ATTR_SIZE_VER0 &&
           perf_header_add_event(reader->header, cursor_over(attr, size), body);
}

static bool take_kernel_record(struct perf_reader *reader, struct cursor bytes, bool is_fleeting)
{
    struct recorded_event *event = perf_header_event_of(reader->header, bytes);
    if (!event) {
        reader->strays++;
        return true;
    }
    struct perf_record record;
    if (!perf_record_parse(bytes, &event->attr, &record))
        return false;

    // Where only some records have times, their order in the file is all there is to go by.
    uint64_t time = event->attr.sample_id_all && record.time != UINT64_MAX ? record.time : 0;
    sorter_add(reader->sorter, event, bytes, time, is_fleeting);
    return true;
}

// False if the record is damaged.
static bool take_record(struct perf_reader *reader, struct framed record, bool is_fleeting)
{
    switch (record.type) {
    case RECORD_ATTR:
        return take_attr(reader, record.body);
    case RECORD_BUILD_ID:
        perf_header_add_build_ids(reader->header, record.whole);
        return true;
    case RECORD_FINISHED_ROUND:
        if (!reader->ignores_rounds)
            sorter_end_round(reader->sorter);
        return true;
    case RECORD_AUXTRACE:
        reader->has_hardware_trace = true;
        return true;
    case RECORD_EVENT_UPDATE:
        perf_header_update_event(reader->header, record.body);
        return true;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&record.body);
        perf_header_add_feature(reader->header, feature, record.body);
        return true;
    }
    default:
        return record.type > RECORD_ATTR || take_kernel_record(reader, record.whole, is_fleeting);
    }
}

// Leaves in `unpacked` the start of a record that is yet to come, which is never over 64 KiB.
static bool take_unpacked(struct perf_reader *reader, struct strbuf *unpacked)
{
    struct cursor records = cursor_over(unpacked->items, unpacked->count);
    struct framed record;
    enum framing framing;
    while ((framing = frame_next(&records, &record)) == FRAMED) {
        if (!take_record(reader, record, true))
            return false;
    }
    unpacked->count = cursor_left(&records);
    memmove(unpacked->items, unpacked->items + records.offset, unpacked->count);
    return framing == FRAME_INCOMPLETE && unpacked->count <= UINT16_MAX;
}

static bool take_compressed(struct perf_reader *reader, struct unpacker *unpacker,
                            struct framed record)
{
    size_t size = record.type == RECORD_COMPRESSED2 ? cursor_u64(&record.body) : record.body.size;
    ZSTD_inBuffer input = { cursor_take(&record.body, size), size, 0 };
    unpacker->zstd = unpacker->zstd ?: ZSTD_createDStream();
    if (!input.src || !unpacker->zstd)
        return false;
    struct strbuf *unpacked = &unpacker->unpacked;
    ZSTD_outBuffer output;
    do {
        vec_reserve(unpacked, unpacked->count + UNPACKING_STEP);
        output = (ZSTD_outBuffer){ unpacked->items + unpacked->count, UNPACKING_STEP, 0 };
        if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &output, &input)))
            return false;
        unpacked->count += output.pos;
        if (!take_unpacked(reader, unpacked))
            return false;
    } while (input.pos < input.size || output.pos == output.size);
    return true;
}

struct error *perf_reader_read(struct perf_reader *reader, struct cursor records)
{
    AUTO(unpacker_deinit) struct unpacker unpacker = { 0 };
    while (cursor_left(&records)) {
        size_t offset = records.offset;
        struct framed record;
        enum framing framing = frame_next(&records, &record);
        if (framing == FRAME_INCOMPLETE)
            return error_new("the record at offset %zu is cut off", offset);
        bool is_compressed = record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
        if (framing == FRAME_BROKEN || !(is_compressed ? take_compressed(reader, &unpacker, record)
                                                       : take_record(reader, record, false)))
            return error_new("the record at offset %zu makes no sense", offset);
        progress_add(reader->progress, records.offset - offset);
    }
    if (unpacker.unpacked.count)
        return error_new("the compressed record that ends at offset %zu is cut off", records.size);
    return NULL;
}
