#include <asm/perf_regs.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/random.h"
#include "record/perf/record.h"
#include "record/perf/ring.h"
#include "unit.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define HEADER(type, misc, words) PAIR(type, (words)*8 << 16 | (misc))

static const struct perf_event_attr rich_attr = {
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                   PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ |
                   PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_SRC,
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
    .sample_regs_user = 1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_SP |
                        1 << PERF_REG_X86_IP | 1 << PERF_REG_X86_R8,
    .sample_id_all = true,
};

// clang-format off
static const uint64_t rich_sample[] = {
    HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 29),
    77, 0x401000, PAIR(10, 11), 5000, 0xda7a, 3, 1000, // id, ip, task, time, address, cpu, period
    2, 900, 1, 77, 2, 78,                              // a group of two counts
    2, PERF_CONTEXT_USER, 0x401000,                    // call chain
    PAIR(4, 0xffff),                                   // raw data
    PERF_SAMPLE_REGS_ABI_64, 0xb, 0xc, 0x7000, 0x401000, 0x8,
    16, 0x5151, 0, 8,                                  // a stack of which half is valid
    0x42,                                              // data source
};

static const uint64_t rich_mapping[] = {
    HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 14),
    PAIR(10, 11), 0x1000, 0x2000, 0x3000, // task, start, size, offset
    PAIR(8, 1), 99, 0,                    // device, inode, generation
    PAIR(PROT_EXEC, MAP_PRIVATE), '/' | 'a' << 8,
    PAIR(10, 11), 6000, 3, 77,            // task, time, cpu, id
};
// clang-format on

TEST(a_sample_is_parsed_by_its_layout)
{
    struct perf_record record;
    assert_true(
        perf_record_parse(cursor_over(rich_sample, sizeof rich_sample), &rich_attr, &record));
    assert_int_equal(record.id, 77);
    assert_int_equal(record.tid, 11);
    assert_int_equal(record.time, 5000);
    assert_int_equal(record.cpu, 3);

    struct perf_sample *sample = &record.sample;
    assert_int_equal(sample->data_address, 0xda7a);
    assert_int_equal(sample->period, 1000);
    assert_int_equal(sample->call_chain.size, 16);
    assert_int_equal(sample->known_regs, 1 << X86_RBX | 1 << X86_RCX | 1 << X86_RSP | 1 << X86_R8);
    assert_int_equal(sample->regs.gpr[X86_RBX], 0xb);
    assert_int_equal(sample->regs.gpr[X86_RCX], 0xc);
    assert_int_equal(sample->regs.gpr[X86_R8], 0x8);
    assert_int_equal(sample->regs.ip, 0x401000);
    assert_int_equal(sample->stack.size, 8);
    assert_int_equal(cursor_u64(&sample->stack), 0x5151);
    assert_int_equal(sample->data_source, 0x42);
}

TEST(a_mapping_takes_its_time_from_the_trailer)
{
    struct perf_record record;
    assert_true(
        perf_record_parse(cursor_over(rich_mapping, sizeof rich_mapping), &rich_attr, &record));
    assert_int_equal(record.time, 6000);
    assert_int_equal(record.id, 77);
    assert_true(record.map.is_executable);
    assert_int_equal(record.map.mapping.end, 0x3000);
    assert_int_equal(record.map.mapping.device, makedev(8, 1));
    assert_int_equal(record.map.mapping.inode, 99);
    assert_string_equal(record.map.mapping.path, "/a");
}

// The copy is of just that size, so that ASan sees any read beyond it.
static uint8_t *cut_to(const void *record, size_t size)
{
    uint8_t *bytes = xmemdup(record, size);
    uint16_t stated = (uint16_t)size;
    memcpy(bytes + offsetof(struct perf_event_header, size), &stated, sizeof stated);
    return bytes;
}

TEST(a_sample_cut_anywhere_is_refused)
{
    for (size_t size = 8; size < sizeof rich_sample; size++) {
        AUTO_FREE uint8_t *bytes = cut_to(rich_sample, size);
        struct perf_record record;
        assert_false(perf_record_parse(cursor_over(bytes, size), &rich_attr, &record));
    }
}

static void assert_within(const void *part, size_t size, struct cursor whole)
{
    if (size)
        assert_in_range((uintptr_t)part, (uintptr_t)whole.base,
                        (uintptr_t)whole.base + whole.size - size);
}

TEST(damaged_records_never_lead_outside_their_bytes)
{
    struct random random = { 2 };
    unsigned accepted = 0;
    for (unsigned i = 0; i < 100000; i++) {
        size_t size = i % 2 ? sizeof rich_sample : sizeof rich_mapping;
        AUTO_FREE uint8_t *bytes = cut_to(i % 2 ? rich_sample : rich_mapping, size);
        for (unsigned change = 0; change < 3; change++)
            bytes[random_below(&random, size)] = (uint8_t)(random_next(&random) >> i % 64);
        struct perf_event_attr attr = rich_attr;
        attr.sample_type ^= UINT64_C(1) << random_below(&random, 64);
        attr.read_format ^= UINT64_C(1) << random_below(&random, 16);

        struct cursor whole = cursor_over(bytes, size);
        struct perf_record record;
        if (!perf_record_parse(whole, &attr, &record))
            continue;
        accepted++;
        if (record.type == PERF_RECORD_SAMPLE) {
            assert_within(record.sample.stack.base, record.sample.stack.size, whole);
            assert_within(record.sample.call_chain.base, record.sample.call_chain.size, whole);
        } else if (record.type == PERF_RECORD_MMAP2) {
            assert_within(record.map.mapping.path, strlen(record.map.mapping.path) + 1, whole);
        }
    }
    assert_in_range(accepted, 10000, 90000);
}

static struct ring ring_in_memory(size_t size)
{
    AUTO_FD int fd = memfd_create("ring", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, (off_t)(4 * KIB + size)), 0);
    struct ring ring;
    assert_ok(ring_map(&ring, fd, size));
    return ring;
}

// Writes as the kernel does. Every byte of the body is `fill`.
static bool write_record(struct ring *ring, uint16_t size, uint8_t fill)
{
    struct perf_event_mmap_page *control = ring->control;
    if (control->data_head + size - control->data_tail > ring->size)
        return false;
    struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .size = size };
    uint8_t *data = (uint8_t *)ring->data;
    for (size_t i = 0; i < size; i++)
        data[control->data_head++ % ring->size] = i < 8 ? ((uint8_t *)&header)[i] : fill;
    return true;
}

TEST(records_come_out_whole_and_in_order_as_the_ring_wraps)
{
    AUTO(ring_deinit) struct ring ring = ring_in_memory(4 * KIB);
    struct random random = { 3 };
    unsigned written = 0;
    unsigned read = 0;
    while (written < 5000) {
        while (
            write_record(&ring, (uint16_t)(16 + 8 * random_below(&random, 150)), (uint8_t)written))
            written++;
        ring_look(&ring);
        for (struct cursor record; ring_peek(&ring, &record); ring_advance(&ring), read++) {
            cursor_u64(&record);
            while (cursor_left(&record))
                assert_int_equal(cursor_u8(&record), (uint8_t)read);
        }
        assert_int_equal(read, written);
    }
}

TEST(a_record_of_impossible_size_does_not_clog_the_ring)
{
    AUTO(ring_deinit) struct ring ring = ring_in_memory(4 * KIB);
    struct cursor record;
    ring.control->data_head = 64; // of zeros
    ring_look(&ring);
    assert_false(ring_peek(&ring, &record));
    assert_true(write_record(&ring, 24, 1));
    ring_look(&ring);
    assert_true(ring_peek(&ring, &record));
    assert_int_equal(record.size, 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_is_parsed_by_its_layout),
        cmocka_unit_test(a_mapping_takes_its_time_from_the_trailer),
        cmocka_unit_test(a_sample_cut_anywhere_is_refused),
        cmocka_unit_test(damaged_records_never_lead_outside_their_bytes),
        cmocka_unit_test(records_come_out_whole_and_in_order_as_the_ring_wraps),
        cmocka_unit_test(a_record_of_impossible_size_does_not_clog_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
