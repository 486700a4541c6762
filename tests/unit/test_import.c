// The importers on sound input, and fuzzed. Whatever they accept must be a run that loads.
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "binary/image.h"
#include "fuzz.h"
#include "import/job.h"
#include "library.h"
#include "perf_file.h"
#include "run/run.h"
#include "unit.h"

#define RUN "fuzzed.payoff"

typedef struct error *importer(const struct import_job *job);

static const char callgrind_profile[] = "# callgrind format\nversion: 1\ncreator: callgrind-3.19\n"
                                        "cmd: ./prog 1\n"
                                        "desc: D1 cache: 32768 B, 64 B, 8-way associative\n"
                                        "positions: instr line\nevents: Ir Dr\nsummary: 60 9\n"
                                        "ob=(1) /bin/prog\nfl=(1) a.c\nfn=(1) main\n"
                                        "0x100 3 10 2\nfi=(2) a.h\n+4 -1 5\nfe=(1)\n"
                                        "cob=(2) lib.so\ncfi=(3) b.c\ncfn=(2) f\n"
                                        "calls=2 0x200 7\n+4 * 45 7\njump=1 +8 *\n* *\n"
                                        "ob=(2)\nfl=(3)\nfn=(2)\n0x200 7 25 7\n"
                                        "cfn=(3) g\ncalls=3 +16 9\n* * 30 2\n"
                                        "fn=(3)\n+16 9 20\ncfn=(2)\ncalls=1 0x200 7\n* * 10 2\n"
                                        "totals: 60 9\n";

static const char cachegrind_profile[] =
    "desc: LL cache: 4096 B, 64 B, direct-mapped\ncmd: ./prog\n"
    "events: Ir D1mr\nfl=a.c\nfn=main\n3 10 .\n4 5 1\n"
    "fl=???\nfn=???\n0 7 2\nsummary: 22 3\n";

static struct import_options options;

static struct error *count_sample(void *count, const struct run_sample *sample UNUSED)
{
    ++*(size_t *)count;
    return NULL;
}

// NULL if the bytes were refused.
static struct run *import_bytes(importer *import, const char *bytes, size_t size)
{
    struct import_job job = { &options, "input", .bytes = cursor_over(bytes, size) };
    assert_ok(run_writer_create(RUN, &job.writer));
    bool is_taken = succeeded(import(&job));
    if (is_taken)
        assert_ok(run_writer_finish(job.writer));
    run_writer_destroy(job.writer);

    struct run *run = NULL;
    if (is_taken) {
        assert_ok(
            run_load(&(struct string_vec){ .items = &(const char *){ RUN }, .count = 1 }, &run));
        assert_ok(run_scan_samples(run, count_sample, &(size_t){ 0 }));
    }
    return run;
}

static bool is_whole(importer *import, const char *bytes, size_t size)
{
    AUTO_PTR(run_destroy) struct run *run = import_bytes(import, bytes, size);
    return run && run->recordings.items[1].is_complete;
}

static bool is_whole_perf_data(const char *bytes, size_t size)
{
    return is_whole(import_perf_data, bytes, size);
}

static bool is_whole_valgrind_profile(const char *bytes, size_t size)
{
    return is_whole(import_valgrind_profile, bytes, size);
}

static bool is_whole_gmon(const char *bytes, size_t size)
{
    return is_whole(import_gmon, bytes, size);
}

enum reach {
    OWN,
    WITH_CALLEES
};

static struct run_total sum_of(const struct run *run, const char *metric, const char *function,
                               enum reach reach)
{
    struct run_total sum = { 0 };
    run_foreach (total, &run->totals) {
        bool is_there = false;
        for (uint32_t id = run->contexts.items[total->context].stack; id;
             id = reach == OWN ? 0 : run->stacks.items[id].caller)
            is_there |=
                text_equal(run_frame_function(run, run_stack_frame(run, id))->name, function);
        if (is_there && total->metric == run_find_metric(run, metric)) {
            sum.samples += total->samples;
            sum.amount += total->amount;
        }
    }
    return sum;
}

TEST(every_form_of_perf_data_reads_the_same)
{
    for (enum perf_form form = 0; form < PERF_FORM_COUNT; form++) {
        AUTO(strbuf_deinit) struct strbuf file = perf_file_make(form);
        AUTO_PTR(run_destroy)
        struct run *run = import_bytes(import_perf_data, file.items, file.count);
        const struct run_recording *recording = &run->recordings.items[1];
        assert_true(recording->is_complete);
        assert_string_equal(recording->program, "prog");
        assert_int_equal(recording->elapsed, 40000);
        assert_int_equal(recording->lost, 5);
        assert_int_equal(sum_of(run, "cycles", "[unknown]", OWN).amount, 600);
        assert_int_equal(sum_of(run, "cycles", "[unknown]", OWN).samples, 3);
        assert_int_equal(sum_of(run, "instructions", "[unknown]", OWN).amount, 900);
        assert_int_equal(sum_of(run, "instructions", "[unknown]", OWN).samples, 2);

        // One stack: [truncated], the call, and the sampled place. 0x1234 is in no code.
        assert_int_equal(run->stacks.count, 1 + 3);
        assert_int_equal(run_stack_frame(run, 2)->address, 0x24);
        assert_int_equal(run_stack_frame(run, 3)->address, 0x10);
        assert_int_equal(run->modules.count, 1 + 1);
        assert_non_null(strstr(run->modules.items[1].remedy, "build id is deadbeef)"));
    }
}

TEST(a_cut_never_passes_for_a_whole_file_nor_loses_what_a_shorter_one_kept)
{
    AUTO(strbuf_deinit) struct strbuf file = perf_file_make(PERF_FORM_FILE);
    int64_t kept = 0;
    for (size_t size = 1; size < file.count; size += 37) {
        AUTO_FREE char *start = xmemdup(file.items, size);
        AUTO_PTR(run_destroy) struct run *run = import_bytes(import_perf_data, start, size);
        int64_t cycles = run ? sum_of(run, "cycles", "[unknown]", OWN).amount : 0;
        assert_true(cycles >= kept && !(run && run->recordings.items[1].is_complete));
        kept = cycles;
    }
    assert_int_equal(kept, 600);
}

TEST(recursion_in_a_call_graph_is_counted_once)
{
    AUTO_PTR(run_destroy)
    struct run *run =
        import_bytes(import_valgrind_profile, callgrind_profile, strlen(callgrind_profile));
    assert_int_equal(sum_of(run, "Ir", "main", OWN).amount, 15);
    assert_int_equal(sum_of(run, "Ir", "main", WITH_CALLEES).amount, 60);
    assert_int_equal(sum_of(run, "Ir", "f", WITH_CALLEES).amount, 45);
    assert_int_equal(sum_of(run, "Ir", "g", OWN).amount, 20);
    assert_int_equal(sum_of(run, "calls", "f", OWN).amount, 3);
}

// Each function may call any later one, so paths are far too many to list.
TEST(a_random_call_graph_keeps_every_functions_own_and_total_cost)
{
    enum {
        FUNCTIONS = 30
    };
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct random random = { seed };
        uint64_t own[FUNCTIONS];
        uint64_t total[FUNCTIONS] = { UINT64_C(1) << (8 + 10 * seed) };
        AUTO(strbuf_deinit) struct strbuf text = { 0 };
        strbuf_puts(&text, "events: Ir\n");
        for (size_t caller = 0; caller < FUNCTIONS; caller++) {
            own[caller] = total[caller];
            strbuf_printf(&text, "fn=f%zu\n", caller);
            for (size_t callee = caller + 1; callee < FUNCTIONS; callee++) {
                uint64_t cost = random_below(&random, own[caller] / 2 + 1);
                own[caller] -= cost;
                total[callee] += cost;
                strbuf_printf(&text, "cfn=f%zu\ncalls=1 1\n2 %ju\n", callee, (uintmax_t)cost);
            }
            strbuf_printf(&text, "1 %ju\n", (uintmax_t)own[caller]);
        }
        AUTO_PTR(run_destroy)
        struct run *run = import_bytes(import_valgrind_profile, text.items, text.count);
        for (size_t function = 0; function < FUNCTIONS; function++) {
            AUTO_FREE char *name = xasprintf("f%zu", function);
            assert_int_equal(sum_of(run, "Ir", name, OWN).amount, own[function]);
            assert_int_equal(sum_of(run, "Ir", name, WITH_CALLEES).amount, total[function]);
        }
    }
}

TEST(fuzzed_perf_data)
{
    for (enum perf_form form = 0; form < PERF_FORM_COUNT; form++) {
        AUTO(strbuf_deinit) struct strbuf file = perf_file_make(form);
        fuzz(&(struct fuzzing){ is_whole_perf_data, .rounds = 50 }, file.items, file.count);
    }
}

TEST(fuzzed_real_perf_data)
{
    static const char *const names[] = {
        "quipper-group_desc-4.14.data",
        "quipper-piped.header_feautres_group_desc-6.8.data",
        "lpd-sleep.compressed2.data",
    };
    const char *folder = getenv("PAYOFF_PERF_DATA");
    if (!folder) {
        print_message("PAYOFF_PERF_DATA names no folder of recordings\n");
        skip();
    }
    array_foreach (name, names) {
        AUTO_FREE char *path = path_resolve(folder, *name);
        AUTO(strbuf_deinit) struct strbuf file = { 0 };
        assert_ok(file_read(path, MIB, &file));
        fuzz(&(struct fuzzing){ is_whole_perf_data, .rounds = 15 }, file.items, file.count);
    }
}

TEST(fuzzed_valgrind_profiles)
{
    struct fuzzing fuzzing = { is_whole_valgrind_profile, .rounds = 80, .is_text = true };
    fuzz(&fuzzing, callgrind_profile, strlen(callgrind_profile));
    fuzz(&fuzzing, cachegrind_profile, strlen(cachegrind_profile));
}

static void put(struct strbuf *file, uint64_t value, size_t size)
{
    strbuf_append(file, (const char *)&value, size);
}

// Where the first indirect call returns, as a call to mcount() does.
static uint64_t find_arc_end(const char *path)
{
    AUTO_PTR(image_destroy) struct image *image = NULL;
    assert_ok(image_open(path, &image));
    size_t size;
    for (uint64_t address = 0x1000;; address++) {
        const uint8_t *code = image_bytes(image, address, &size);
        assert_true(code && size > 6);
        if (code[0] == 0xff && code[1] == 0x15)
            return address + 6;
    }
}

TEST(fuzzed_gmon)
{
    AUTO(library_deinit) struct library library = library_build("call_graph.c", "-pg");
    AUTO(strbuf_deinit) struct strbuf file = { 0 };
    strbuf_append(&file, "gmon\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 21);
    put(&file, 0, 8);
    put(&file, 0x2000, 8);
    put(&file, 2, 4);
    put(&file, 100, 4);
    strbuf_append(&file, "seconds\0\0\0\0\0\0\0\0s\0\0\3\0\1", 21);
    put(&file, 0x1100, 8);
    put(&file, find_arc_end(library.path), 8);
    put(&file, 7, 4);
    vec_push(&options.binaries, library.path);
    fuzz(&(struct fuzzing){ is_whole_gmon, .rounds = 50 }, file.items, file.count);
    vec_deinit(&options.binaries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_perf_data_reads_the_same),
        cmocka_unit_test(a_cut_never_passes_for_a_whole_file_nor_loses_what_a_shorter_one_kept),
        cmocka_unit_test(recursion_in_a_call_graph_is_counted_once),
        cmocka_unit_test(a_random_call_graph_keeps_every_functions_own_and_total_cost),
        cmocka_unit_test(fuzzed_perf_data),
        cmocka_unit_test(fuzzed_real_perf_data),
        cmocka_unit_test(fuzzed_valgrind_profiles),
        cmocka_unit_test(fuzzed_gmon),
    };
    enter_scratch_folder();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
