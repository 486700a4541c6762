#include "import/perf/layout.h"

#include "import/job.h"

#define MAGIC_SIZE 8
#define MAGIC "PERFILE2"
#define BIG_ENDIAN_MAGIC "2ELIFREP"
#define ANCIENT_MAGIC "PERFFILE"

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define FEATURE_COUNT 256

struct section {
    uint64_t offset;
    uint64_t size;
};

static bool has_magic(struct cursor file, const char *magic)
{
    return file.size >= MAGIC_SIZE && memcmp(file.base, magic, MAGIC_SIZE) == 0;
}

bool is_perf_data(struct cursor bytes)
{
    return has_magic(bytes, MAGIC) || has_magic(bytes, BIG_ENDIAN_MAGIC) ||
           has_magic(bytes, ANCIENT_MAGIC);
}

static struct section take_section(struct cursor *bytes)
{
    uint64_t offset = cursor_u64(bytes);
    return (struct section){ offset, cursor_u64(bytes) };
}

// It is `failed` and empty if the file does not hold it all.
static struct cursor contents_of(struct cursor file, struct section section)
{
    if (section.offset > file.size || section.size > file.size - section.offset)
        return (struct cursor){ .base = file.base, .failed = true };
    return cursor_over(file.base + section.offset, section.size);
}

static struct error *read_events(struct cursor file, struct section section, uint64_t entry_size,
                                 struct perf_header *header)
{
    struct cursor entries = contents_of(file, section);
    bool is_sound = !entries.failed && entry_size > sizeof section && entry_size <= entries.size;
    size_t id_bytes = 0;
    while (is_sound && cursor_left(&entries) >= entry_size) {
        size_t attr_size = entry_size - sizeof section;
        struct cursor attr = cursor_over(cursor_take(&entries, attr_size), attr_size);
        struct cursor ids = contents_of(file, take_section(&entries));
        id_bytes += ids.size;
        is_sound = !ids.failed && id_bytes <= file.size && perf_header_add_event(header, attr, ids);
    }
    if (is_sound)
        return NULL;
    return error_new("its list of events, at offset %ju, is damaged", (uintmax_t)section.offset);
}

// After the records comes a section for each bit that is set in `present`.
static struct error *read_features(struct cursor file, size_t offset, const uint8_t *present,
                                   struct perf_header *header)
{
    struct cursor sections = { file.base, file.size, offset, false };
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(present[feature / 8] >> feature % 8 & 1))
            continue;
        size_t place = sections.offset;
        struct cursor contents = contents_of(file, take_section(&sections));
        if (sections.failed || contents.failed)
            return error_new("the description that offset %zu leads to is missing", place);
        perf_header_add_feature(header, feature, contents);
    }
    return NULL;
}

static struct error *read_file_form(struct cursor file, struct perf_header *header,
                                    struct perf_layout *layout)
{
    uint64_t entry_size = cursor_u64(&file);
    struct section events = take_section(&file);
    struct section records = take_section(&file);
    take_section(&file); // names of events, which perf no longer writes
    const uint8_t *features = cursor_take(&file, FEATURE_COUNT / 8);
    if (file.failed || records.offset > file.size)
        return error_new("it ends at offset %zu, before its first record", file.size);
    TRY(read_events(file, events, entry_size, header));

    layout->records = (struct cursor){ file.base, file.size, records.offset, false };
    if (!records.size) { // perf writes it last
        layout->damage = error_new("it ends at offset %zu, where perf was stopped before it could "
                                   "finish the file",
                                   file.size);
    } else if (contents_of(file, records).failed) {
        layout->damage = error_new("it ends at offset %zu, amid its records", file.size);
    } else {
        layout->records.size = records.offset + records.size;
        layout->damage = read_features(file, layout->records.size, features, header);
    }
    return NULL;
}

struct error *perf_layout_read(struct cursor file, struct perf_header *header,
                               struct perf_layout *layout)
{
    *layout = (struct perf_layout){ 0 };
    if (has_magic(file, BIG_ENDIAN_MAGIC))
        return error_new("it was recorded on a big-endian machine. Read it with perf report");
    if (has_magic(file, ANCIENT_MAGIC))
        return error_new("it is in the format of perf before Linux 3.4. Record it again");
    cursor_take(&file, MAGIC_SIZE);
    uint64_t size = cursor_u64(&file);
    if (size == PIPE_HEADER_SIZE) {
        layout->records = file;
        return NULL;
    }
    if (size != FILE_HEADER_SIZE)
        return error_new("the size of its header, at offset %d, is damaged", MAGIC_SIZE);
    return read_file_form(file, header, layout);
}
