// Settings, filters and optimisation records, fuzzed.
#include "analyze/query/expression.h"
#include "analyze/query/settings.h"
#include "catalog/remarks/records.h"
#include "fuzz.h"
#include "unit.h"

#define FUZZ_TEXT(target, rounds, sound) \
    fuzz(&(struct fuzzing){ target, rounds, .is_text = true }, sound, strlen(sound))

static const char settings_text[] = "# Mine\n[keys]\nset = (addr >> 6) & 63 # a cache's\n"
                                    "kind = CASE WHEN function glob '#*' THEN 'a' END\n"
                                    "[metrics]\nrate = D1mr / Dr\n"
                                    "[view sets]\nabout = By set\nby = set, substr(file, 1, 2)\n"
                                    "where = t > 1\nmetrics = rate\nsort = rate\nlimit = 9\n";

static const char filter_text[] = "function glob 'mat*' and (addr >> 6) & 63 in (1, 2) or "
                                  "substr(\"file\", 1, t) = [function] -- why";

static const char gcc_record[] =
    "[{\"format\":\"1\"},[{\"id\":\"0x1\",\"name\":\"loop\",\"optgroups\":[\"loop\"],\"children\":"
    "[{\"id\":\"0x2\",\"name\":\"vect\",\"optgroups\":[\"loop\",\"vec\"]}]}],"
    "[{\"kind\":\"scope\",\"pass\":\"0x2\",\"message\":[\"a\"],\"children\":[{\"kind\":\"failure\","
    "\"pass\":\"0x2\",\"message\":[\"not vectorized: x\",{\"expr\":\"y\"}]}]},"
    "{\"kind\":\"failure\",\"pass\":\"0x2\",\"function\":\"f\",\"message\":[\"no "
    "\",{\"stmt\":\"z\"}],"
    "\"location\":{\"file\":\"a.c\",\"line\":3}}]]";

static const char llvm_record[] = "--- !Missed\nPass: loop-vectorize\nName: MissedDetails\n"
                                  "DebugLoc: { File: a.c, Line: 3, Column: 5 }\nFunction: f\n"
                                  "Args:\n  - String: 'loop not '\n  - Why: vectorized\n...\n"
                                  "--- !Analysis\nPass: asm-printer\nName: InstructionCount\n"
                                  "Function: f\nArgs:\n  - NumInstructions: '12'\n...\n";

// An error must say something, since it is all that the user gets.
static bool is_accepted(struct error *error)
{
    assert_true(!error || *error->message);
    return succeeded(error);
}

static bool reads_settings(const char *bytes, size_t size)
{
    fuzz_save(".payoffrc", bytes, size);
    AUTO(settings_deinit) struct settings settings = { 0 };
    struct view view = { .name = "sets" };
    AUTO_VEC struct string_vec keys = { 0 };
    AUTO(strset_deinit) struct strset notes = { 0 };
    return is_accepted(settings_load(&settings, &notes)) &&
           is_accepted(settings_complete_view(&settings, &view)) && view.by &&
           is_accepted(split_list(view.by, &settings.arena, &keys)) && keys.count == 2;
}

static bool evaluates_filter(const char *bytes, size_t size)
{
    static const char *offered[] = { "function", "file", "addr", "t" };
    struct string_vec names = { offered, ARRAY_SIZE(offered), 0 };
    AUTO_FREE char *text = xstrndup(bytes, size);
    AUTO(strset_deinit) struct strset strings = { 0 };
    AUTO(expression_deinit) struct expression filter = { 0 };
    if (!is_accepted(expression_init(&filter, text, &names, "key")))
        return false;
    for (size_t i = 0; i < filter.inputs.count; i++) {
        assert_true(filter.inputs.items[i] < names.count);
        expression_set(&filter, i, i % 2 ? value_integer(64) : value_text("matmul"));
    }
    struct value result;
    return is_accepted(expression_evaluate(&filter, &strings, &result));
}

static bool reads_record(struct error *(*read)(const char *, struct optimization_record *))
{
    AUTO(optimization_record_deinit) struct optimization_record record = { 0 };
    bool is_read = is_accepted(read("record", &record));
    vec_foreach (remark, &record.remarks) {
        assert_true(remark->function && remark->file && remark->pass && remark->outcome);
        assert_null(strchr(remark->text, '\n'));
    }
    return is_read && record.remarks.count == 1;
}

// zlib passes on what is not compressed, so the mutations reach the JSON.
static bool reads_gcc_record(const char *bytes, size_t size)
{
    fuzz_save("record", bytes, size);
    return reads_record(gcc_record_read);
}

static bool reads_llvm_record(const char *bytes, size_t size)
{
    fuzz_save("record", bytes, size);
    return reads_record(llvm_record_read);
}

TEST(fuzzed_settings)
{
    FUZZ_TEXT(reads_settings, 500, settings_text);
}

TEST(fuzzed_filters)
{
    FUZZ_TEXT(evaluates_filter, 500, filter_text);
}

TEST(fuzzed_optimization_records)
{
    FUZZ_TEXT(reads_gcc_record, 1000, gcc_record);
    FUZZ_TEXT(reads_llvm_record, 1000, llvm_record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fuzzed_settings),
        cmocka_unit_test(fuzzed_filters),
        cmocka_unit_test(fuzzed_optimization_records),
    };
    enter_scratch_folder();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
