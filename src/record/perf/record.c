#include "record/perf/record.h"

#include <asm/perf_regs.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define WORD_SIZE sizeof(uint64_t)
#define BUILD_ID_ROOM 20
#define BRANCH_ENTRY_SIZE (3 * WORD_SIZE)

// The fields that `sample_id_all` adds at the end of every record but a sample.
#define TRAILER_FIELDS                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static const enum perf_event_x86_regs perf_number_of[X86_GPR_COUNT] = {
    PERF_REG_X86_AX,  PERF_REG_X86_CX,  PERF_REG_X86_DX,  PERF_REG_X86_BX,
    PERF_REG_X86_SP,  PERF_REG_X86_BP,  PERF_REG_X86_SI,  PERF_REG_X86_DI,
    PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
    PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15,
};

static size_t count_bits(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static uint64_t word_if(struct cursor *bytes, uint64_t is_present)
{
    return is_present ? cursor_u64(bytes) : 0;
}

static struct cursor take_array(struct cursor *bytes, uint64_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    const uint8_t *items = cursor_take(bytes, size);
    return cursor_over(items, items ? size : 0);
}

static void parse_task(struct cursor *bytes, struct perf_record *record)
{
    record->pid = (pid_t)cursor_u32(bytes);
    record->tid = (pid_t)cursor_u32(bytes);
}

// The run of fields that samples and trailers share, but for the address in its middle.
static void parse_run_info(struct cursor *bytes, uint64_t fields, struct perf_record *record)
{
    if (fields & PERF_SAMPLE_TID)
        parse_task(bytes, record);
    record->time = word_if(bytes, fields & PERF_SAMPLE_TIME);
    if (fields & PERF_SAMPLE_ADDR)
        record->sample.data_address = cursor_u64(bytes);
    if (fields & PERF_SAMPLE_ID)
        record->id = cursor_u64(bytes);
    word_if(bytes, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU)
        record->cpu = (int)(uint32_t)cursor_u64(bytes);
}

static size_t count_times(uint64_t format)
{
    return count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

// A group has its times once, before its members. A single event has them after its value.
static struct cursor parse_counts(struct cursor *bytes, uint64_t format)
{
    size_t words = 1 + count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return take_array(bytes, words + count_times(format), WORD_SIZE);
    uint64_t members = cursor_u64(bytes);
    take_array(bytes, count_times(format), WORD_SIZE);
    return take_array(bytes, members, words * WORD_SIZE);
}

bool perf_sample_next_count(struct cursor *counts, uint64_t read_format, struct perf_count *count)
{
    count->value = cursor_u64(counts);
    if (!(read_format & PERF_FORMAT_GROUP))
        take_array(counts, count_times(read_format), WORD_SIZE);
    count->id = word_if(counts, read_format & PERF_FORMAT_ID);
    word_if(counts, read_format & PERF_FORMAT_LOST);
    return !counts->failed;
}

static uint64_t parse_first_count(struct cursor *bytes, uint64_t format)
{
    struct cursor counts = parse_counts(bytes, format);
    return cursor_u64(&counts);
}

// Other records of branches say nothing of the callers.
static struct cursor parse_calls(struct cursor *bytes, const struct perf_event_attr *attr)
{
    uint64_t count = cursor_u64(bytes);
    word_if(bytes, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    struct cursor branches = take_array(bytes, count, BRANCH_ENTRY_SIZE);
    return attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK ? branches
                                                                    : (struct cursor){ 0 };
}

static void parse_user_regs(struct cursor *bytes, uint64_t mask, struct perf_sample *sample)
{
    sample->regs_abi = cursor_u64(bytes);
    if (sample->regs_abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    uint64_t values[64];
    for (unsigned number = 0; number < ARRAY_SIZE(values); number++)
        values[number] = word_if(bytes, mask >> number & 1);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        sample->regs.gpr[gpr] = values[perf_number_of[gpr]];
        sample->known_regs |= (uint32_t)(mask >> perf_number_of[gpr] & 1) << gpr;
    }
    sample->regs.ip = values[PERF_REG_X86_IP];
    sample->regs.flags = values[PERF_REG_X86_FLAGS];
}

static struct cursor parse_user_stack(struct cursor *bytes)
{
    struct cursor stack = take_array(bytes, cursor_u64(bytes), 1);
    uint64_t valid_size = word_if(bytes, stack.size);
    bytes->failed |= valid_size > stack.size;
    stack.size = MIN(stack.size, valid_size);
    return stack;
}

static void parse_sample_head(struct cursor *bytes, uint64_t fields, struct perf_record *record)
{
    record->id = word_if(bytes, fields & PERF_SAMPLE_IDENTIFIER);
    record->sample.ip = word_if(bytes, fields & PERF_SAMPLE_IP);
    parse_run_info(bytes, fields, record);
}

// The fields after the data source are of no use here, and are left unread.
static void parse_sample(struct cursor *bytes, const struct perf_event_attr *attr,
                         struct perf_record *record)
{
    uint64_t fields = attr->sample_type;
    struct perf_sample *sample = &record->sample;
    parse_sample_head(bytes, fields, record);
    sample->period = word_if(bytes, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        sample->counts = parse_counts(bytes, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->call_chain = take_array(bytes, cursor_u64(bytes), WORD_SIZE);
    if (fields & PERF_SAMPLE_RAW)
        take_array(bytes, cursor_u32(bytes), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->calls = parse_calls(bytes, attr);
    if (fields & PERF_SAMPLE_REGS_USER)
        parse_user_regs(bytes, attr->sample_regs_user, sample);
    if (fields & PERF_SAMPLE_STACK_USER)
        sample->stack = parse_user_stack(bytes);
    sample->weight = word_if(bytes, fields & PERF_SAMPLE_WEIGHT_TYPE);
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->weight = (uint32_t)sample->weight;
    sample->data_source = word_if(bytes, fields & PERF_SAMPLE_DATA_SRC);
}

static void parse_file_identity(struct cursor *bytes, struct perf_record *record)
{
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = cursor_u32(bytes) & UINT8_MAX;
        record->map.build_id = take_array(bytes, BUILD_ID_ROOM, 1);
        record->map.build_id.size = MIN(record->map.build_id.size, size);
        return;
    }
    uint32_t major = cursor_u32(bytes);
    uint32_t minor = cursor_u32(bytes);
    record->map.mapping.device = makedev(major, minor);
    record->map.mapping.inode = cursor_u64(bytes);
    cursor_u64(bytes); // the inode's generation
}

static void parse_mapping(struct cursor *bytes, struct perf_record *record)
{
    struct code_mapping *mapping = &record->map.mapping;
    parse_task(bytes, record);
    mapping->time = record->time;
    mapping->start = cursor_u64(bytes);
    mapping->end = mapping->start + cursor_u64(bytes);
    mapping->offset = cursor_u64(bytes);
    record->map.is_executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        parse_file_identity(bytes, record);
        record->map.is_executable = cursor_u32(bytes) & PROT_EXEC;
        cursor_u32(bytes); // the flags given to mmap()
    }
    mapping->path = cursor_string(bytes);
}

static void parse_fork_or_exit(struct cursor *bytes, struct perf_record *record)
{
    record->pid = (pid_t)cursor_u32(bytes);
    record->parent.pid = (pid_t)cursor_u32(bytes);
    record->tid = (pid_t)cursor_u32(bytes);
    record->parent.tid = (pid_t)cursor_u32(bytes);
    record->time = cursor_u64(bytes);
}

// Also cuts the trailer off `bytes`.
static void parse_trailer(struct cursor *bytes, uint64_t fields, struct perf_record *record)
{
    size_t size = count_bits(fields) * WORD_SIZE;
    if (size > cursor_left(bytes)) {
        bytes->failed = true;
        return;
    }
    bytes->size -= size;
    struct cursor trailer = cursor_over(bytes->base + bytes->size, size);
    parse_run_info(&trailer, fields, record);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(&trailer);
}

static void parse_other(struct cursor *bytes, const struct perf_event_attr *attr,
                        struct perf_record *record)
{
    if (attr->sample_id_all)
        parse_trailer(bytes, attr->sample_type & TRAILER_FIELDS, record);
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mapping(bytes, record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_fork_or_exit(bytes, record);
        break;
    case PERF_RECORD_COMM:
        parse_task(bytes, record);
        record->name = cursor_string(bytes);
        break;
    case PERF_RECORD_LOST:
        record->id = cursor_u64(bytes);
        record->lost = cursor_u64(bytes);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = cursor_u64(bytes);
        break;
    case PERF_RECORD_READ:
        parse_task(bytes, record);
        record->count = parse_first_count(bytes, attr->read_format);
        break;
    default:
        break;
    }
}

bool perf_record_parse(struct cursor bytes, const struct perf_event_attr *attr,
                       struct perf_record *record)
{
    *record = (struct perf_record){ .cpu = -1 };
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    if (cursor_u16(&bytes) != bytes.size)
        return false;
    if (record->type == PERF_RECORD_SAMPLE)
        parse_sample(&bytes, attr, record);
    else
        parse_other(&bytes, attr, record);
    return !bytes.failed;
}

bool perf_record_parse_sample_head(struct cursor bytes, const struct perf_event_attr *attr,
                                   struct perf_record *record)
{
    *record = (struct perf_record){ .cpu = -1 };
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    cursor_u16(&bytes); // the size of the whole
    if (record->type != PERF_RECORD_SAMPLE)
        return false;
    parse_sample_head(&bytes, attr->sample_type, record);
    return !bytes.failed;
}
