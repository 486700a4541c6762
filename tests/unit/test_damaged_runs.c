// Gives every reading command run files that are damaged at random. Each must answer or refuse,
// with no fault that the sanitizers can see.
#include <fcntl.h>

#include "base/file.h"
#include "base/random.h"
#include "cli/command.h"
#include "present/escape.h"
#include "run/database.h"
#include "run/writer.h"
#include "unit.h"

#define SOUND "sound.payoff"
#define DAMAGED "damaged.payoff"
#define ROUNDS 30
#define ADDRESS 0x1000

// A loop that divides and calls.
static const uint8_t machine_code[] = {
    0xf2, 0x0f, 0x10, 0x07,       // movsd (%rdi), %xmm0
    0xf2, 0x0f, 0x5e, 0xc1,       // divsd %xmm1, %xmm0
    0xe8, 0xf3, 0x00, 0x00, 0x00, // call ADDRESS + 0x100
    0x48, 0x83, 0xc7, 0x08,       // add $8, %rdi
    0xff, 0xc9,                   // dec %ecx
    0x75, 0xeb,                   // jne ADDRESS
    0xc3,                         // ret
};
static const uint8_t instruction_offsets[] = { 0, 4, 8, 13, 17, 19, 21 };

static char *const calls[][8] = {
    { "report", DAMAGED },
    { "report", DAMAGED, "--by", "loop,line,source,inline,ip,loop_source", "--json" },
    { "report", DAMAGED, "--by", "run,thread,command,state,event,stack", "--csv" },
    { "report", DAMAGED, SOUND, "--by", "cpu,page,t,function", "--limit", "2" },
    { "report", DAMAGED, "--by", "inline", "--tree", "--where", "second < 9" },
    { "report", DAMAGED, "--bottom-up" },
    { "report", DAMAGED, "--callers", "solve", "--sort", "callee_time" },
    { "annotate", DAMAGED, "--bytes" },
    { "annotate", DAMAGED, SOUND, "--function", "step", "--json" },
    { "advise", DAMAGED },
    { "diff", DAMAGED, SOUND, "--by", "line,loop" },
    { "diff", ".", DAMAGED, "--json" },
    { "sql", DAMAGED, "SELECT * FROM cost" },
    { "runs" },
    { "export", DAMAGED, "--to", "folded" },
    { "export", DAMAGED, SOUND, "--to", "pprof" },
    { "export", DAMAGED, "--to", "speedscope" },
    { "export", DAMAGED, "--to", "trace" },
    { "export", DAMAGED, "--to", "trace", "--metric", "Ir" },
    { "export", DAMAGED, "--to", "callgrind" },
};

// Values that are well formed, and that no recorder writes.
static const char *const hostile_values[] = {
    "NULL",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "2147483648",
    "4294967295",
    "4294967296",
    "1000000000000000000",
    "9223372036854775807",
    "-9223372036854775807",
    "-3",
    "4099",
    "1e308",
    "''",
    "'time'",
    "'samples'",
    "'[truncated]'",
    "'a<<b(>'",
    "CAST(x'1b5b32ff0a25732f' AS TEXT)",
    "printf('%.3000c', 'w')",
    "x'0f'",
    "x'ebfee9ffffff7f'",
};

#define ADD(table, type, ...) run_writer_add(writer, table, &(struct type){ __VA_ARGS__ })

static void add_code(struct run_writer *writer)
{
    ADD(RUN_MODULES, run_module, .path = "/bin/prog", .modified = 5);
    ADD(RUN_MODULES, run_module, .path = "/lib/libc.so.6", .remedy = "Install names.");
    ADD(RUN_FILES, run_file, .path = "/src/prog.c", .modified = 4, .is_user = true);
    ADD(RUN_FILES, run_file, .path = "/usr/include/step.h");
    for (uint32_t line = 1; line < 9; line++)
        ADD(RUN_SOURCES, run_source, 1, line, line == 3 ? "for (;;)" : "\tx /= y;");
    ADD(RUN_PRODUCERS, run_producer, "GNU C17 12.2.0 -O2");
    ADD(RUN_FUNCTIONS, run_function, "ns::solve<int>", ADDRESS, 1, 1, 1, 1, .signature = "(int)");
    ADD(RUN_FUNCTIONS, run_function, "malloc", ADDRESS + 0x100, .module = 2);
    ADD(RUN_CODES, run_code, ADDRESS, 1, { machine_code, sizeof machine_code });
    ADD(RUN_CODES, run_code, ADDRESS + 0x40, 1, { machine_code, sizeof machine_code });
    ADD(RUN_LABELS, run_label, ADDRESS + 0x100, 1, "malloc");
    ADD(RUN_INLINES, run_inline, "step", 0, 1, 4);
    ADD(RUN_INLINES, run_inline, "half", 1, 2, 7);
    ADD(RUN_LOOPS, run_loop, ADDRESS + 0x40, 1, .file = 1, .line = 2);
    ADD(RUN_LOOPS, run_loop, ADDRESS, 1, 1, .file = 1, .line = 3, .is_innermost = true);
    for (uint32_t i = 0; i < ARRAY_SIZE(instruction_offsets); i++)
        ADD(RUN_FRAMES, run_frame, ADDRESS + instruction_offsets[i], 1, i % 3, 2, 1, 2 + i);
    ADD(RUN_FRAMES, run_frame, ADDRESS + 0x100, .function = 2);
}

static void add_samples(struct run_writer *writer)
{
    const uint32_t call_frame = 3;
    const uint32_t frames[] = { 1, 2, 2, 2, 4, 6, 8, 8 };
    struct random random = { 1 };
    for (int64_t i = 0; i < 400; i++) {
        uint32_t stack = run_writer_stack(writer, 0, call_frame);
        if (random_below(&random, 2))
            stack = run_writer_stack(writer, stack, call_frame);
        stack = run_writer_stack(writer, stack, frames[random_below(&random, ARRAY_SIZE(frames))]);
        uint32_t context =
            run_writer_context(writer, (struct run_context){ stack, 1, 1, .skid = 4 });
        run_writer_sample(writer, &(struct run_sample){ i / 20 * 1000, context, 1, i % 2, 64 * i,
                                                        .amount = 1000000 });
    }
}

static void write_sound_run(const char *path)
{
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = NULL;
    assert_ok(run_writer_create(path, &writer));
    ADD(RUN_RECORDINGS, run_recording, "prog", "./prog", "note", "perf", .elapsed = 400000000,
        .user_time = 400000000, .rate = 1000, .cpus = 2, .is_complete = true);
    ADD(RUN_NOTES, run_note, "A note.");
    ADD(RUN_METRICS, run_metric, "time", "cpu-clock", "ns", BASIS_MEASURED, true, true,
        .period = 1000000);
    ADD(RUN_METRICS, run_metric, "Ir", .unit = "count", .basis = BASIS_SIMULATED);
    ADD(RUN_PROCESSES, run_process, "prog", "./prog", 1, 100);
    ADD(RUN_THREADS, run_thread, "prog", 1, .tid = 100);
    ADD(RUN_STATES, run_state, .name = "user");
    add_code(writer);
    add_samples(writer);
    run_writer_cost(writer, &(struct run_total){ 1, 2, 0, 12345 });
    assert_ok(run_writer_finish(writer));
}

static bool answers(char *const *words)
{
    struct invocation call = { command_find(words[0]), .arguments = (char **)words + 1 };
    bool has_answered = succeeded(call.command->run(&call));
    vec_deinit(&call.operands);
    return has_answered;
}

// Gives how many of the calls were answered. What they print is thrown away.
static size_t make_all_calls(void)
{
    fflush(stdout);
    AUTO_FD int kept = dup(STDOUT_FILENO);
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    size_t answered = 0;
    array_foreach (words, calls)
        answered += answers(*words);
    fflush(stdout);
    dup2(kept, STDOUT_FILENO);
    return answered;
}

// Some damage must be refused and some must get through, or the test has lost its way.
static void survive(void (*damage)(struct random *random))
{
    size_t harmless = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        write_sound_run(DAMAGED);
        damage(&(struct random){ seed });
        setenv("COLUMNS", seed % 2 ? "40" : "", 1);
        harmless += make_all_calls() == ARRAY_SIZE(calls);
    }
    assert_in_range(harmless, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

// Most of a small file is padding, so only bytes that hold something are changed.
static void change_bytes(struct random *random)
{
    AUTO(strbuf_deinit) struct strbuf bytes = { 0 };
    assert_ok(file_read(DAMAGED, MIB, &bytes));
    AUTO_FD int fd = open(DAMAGED, O_WRONLY);
    for (uint64_t left = 1 + random_below(random, 3); left;) {
        size_t at = random_below(random, bytes.count);
        uint8_t byte = (uint8_t)(bytes.items[at] ^ 1 << random_below(random, 8));
        if (bytes.items[at])
            left -= (uint64_t)pwrite(fd, &byte, 1, (off_t)at);
    }
}

// A change that breaks a constraint of the table is not made.
static void change_values(struct random *random)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *columns = NULL;
    assert_ok(database_open(DAMAGED, SQLITE_OPEN_READWRITE, &database));
    assert_ok(database_execute(database, "PRAGMA synchronous = OFF"));
    assert_ok(database_prepare(database,
                               "SELECT t.name, c.name FROM sqlite_schema t, "
                               "pragma_table_info(t.name) c WHERE c.name != 'id'",
                               &columns));
    while (sqlite3_step(columns) == SQLITE_ROW) {
        if (random_below(random, 25))
            continue;
        AUTO_FREE char *sql =
            xasprintf("UPDATE %s SET %s = %s %s", sqlite3_column_text(columns, 0),
                      sqlite3_column_text(columns, 1),
                      hostile_values[random_below(random, ARRAY_SIZE(hostile_values))],
                      random_below(random, 2) ? "" : "WHERE rowid = 2");
        succeeded(database_execute(database, sql));
    }
}

TEST(a_sound_run_answers_every_call)
{
    write_sound_run(DAMAGED);
    assert_int_equal(make_all_calls(), ARRAY_SIZE(calls));
}

TEST(damaged_bytes_cause_no_fault)
{
    survive(change_bytes);
}

TEST(hostile_values_cause_no_fault)
{
    survive(change_values);
}

int main(void)
{
    enter_scratch_folder();
    escape_init();
    write_sound_run(SOUND);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_run_answers_every_call),
        cmocka_unit_test(damaged_bytes_cause_no_fault),
        cmocka_unit_test(hostile_values_cause_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
