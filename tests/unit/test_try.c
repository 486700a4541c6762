// The parts of `payoff try` that compute: its edits, its estimates and its comparing of outputs.
#include <math.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "try/edit/edit.h"
#include "try/estimate.h"
#include "try/outputs.h"
#include "try/words.h"
#include "unit.h"

static void load(const char *name, const char *text, struct source *source)
{
    assert_ok(file_write(name, text, strlen(text)));
    assert_true(source_read(name, source));
    unlink(name);
}

// The loop is on the first line, or on the second in Fortran.
static void assert_simd(const char *name, const char *text, const char *pragma)
{
    AUTO(source_deinit) struct source source;
    struct source_loop inner;
    struct source_loop outer;
    struct edit edit;
    load(name, text, &source);
    source_find_nest(&source, 1 + source.is_fortran, &inner, &outer);
    const char *found = edit_simd(&source, &inner, &edit) ? edit.title : NULL;
    if (!text_equal(found, pragma))
        fail_msg("%s gave %s", text, found ?: "nothing");
}

TEST(a_simd_pragma_names_each_reduction)
{
    static const char *const cases[][2] = {
        { "s += a[i] * b[i];", " reduction(+:s)" },
        { "s = s - a[i] / 2;", " reduction(+:s)" },
        { "{ p *= a[i]; bits |= b[i]; }", " reduction(*:p) reduction(|:bits)" },
        { "if (a[i] > 0) ++count;", " reduction(+:count)" },
        { "if (a[i] > m) m = a[i];", " reduction(max:m)" },
        { "if (m > a[i]) { m = a[i]; }", " reduction(min:m)" },
        { "m = std::max(m, fabs(a[i]));", " reduction(max:m)" },
        { "{ double t = a[i]; /* s = 0; */ s += t * t; }", " reduction(+:s)" },
        { "{ t = a[i]; b[i] = t * t; }", " lastprivate(t)" },
        { "p->a[i].x += p->a[i].y;", "" },
        { "a[k][i] += a[k - 1][i];", "" },
        { "{ a[k][i] = 0; a[k][0] = 1; }", NULL },
        { "s = s * a[i] + 1;", NULL },
        { "{ s += a[i]; b[i] = s; }", NULL },
        { "{ s += a[i]; s *= 2; }", NULL },
        { "b[i] = s += a[i];", NULL },
        { "a[i] = a[i - 1] + 1;", NULL },
        { "counts[a[i]]++;", NULL },
        { "c[j] += a[i];", NULL },
        { "*out++ = a[i];", NULL },
        { "s += next(i);", NULL },
        { "{ if (a[i]) t = i; b[i] = t; }", NULL },
        { "{ if (a[i]) break; s += 1; }", NULL },
        { "n -= a[i];", NULL },
    };
    array_foreach (known, cases) {
        AUTO_FREE char *text = xasprintf("for (int i = 0; i < n; i++) %s", (*known)[0]);
        AUTO_FREE char *pragma = (*known)[1] ? xasprintf("#pragma omp simd%s", (*known)[1]) : NULL;
        assert_simd("a.c", text, pragma);
    }
    assert_simd("a.c", "for (p = list; p; p = p->next) s += p->x;", NULL);
    assert_simd("a.f90", "s = 0\nDO I = 1, N ! sum\n  S = S + &\n A(I)**2\nEND DO\n",
                "!$omp simd reduction(+:s)");
}

static void assert_swap(const char *name, const char *text, const char *swapped)
{
    AUTO(source_deinit) struct source source;
    struct source_loop inner;
    struct source_loop outer;
    struct edit edit;
    load(name, text, &source);
    source_find_nest(&source, 3, &inner, &outer);
    const char *found = edit_swap(&source, &outer, &inner, &edit) ? edit.text : NULL;
    if (!text_equal(found, swapped))
        fail_msg("%s gave %s", text, found ?: "nothing");
}

#define FOR_J "for (j = 0; j < n; j++)"
#define FOR_K "for (k = 0; k < n; k++)"

TEST(loops_are_swapped_only_where_that_helps_and_is_allowed)
{
    assert_swap("a.c", "\r\n" FOR_J " {\r\n " FOR_K "\r\n  c[j] += b[k * n + j];\r\n}",
                "\r\n" FOR_K " {\r\n " FOR_J "\r\n  c[j] += b[k * n + j];\r\n}");
    assert_swap("a.c", "{\n" FOR_J " { c[j] = 0;\n " FOR_K " c[j] += b[k][j];\n}}",
                "{\n" FOR_J " {\nc[j] = 0;\n}\n" FOR_K "\n " FOR_J " c[j] += b[k][j];}");
    assert_swap("a.f90", "x = 0\ndo i = 1, n\n do j = 1, m\n  a(i, j) = 0\n enddo\nend do\n",
                "x = 0\ndo j = 1, m\n do i = 1, n\n  a(i, j) = 0\n enddo\nend do\n");
    assert_swap("a.c", "\n" FOR_J "\n" FOR_K " b[k][j] += b[k - 1][j];",
                "\n" FOR_K "\n" FOR_J " b[k][j] += b[k - 1][j];");
    assert_swap("a.c", "{\n" FOR_J " {\n" FOR_K " c[i][j] += b[k][j]; c[j][i] = c[i][j]; }}",
                "{\n" FOR_K "\n" FOR_J " c[i][j] += b[k][j];\n" FOR_J " {\nc[j][i] = c[i][j];\n}}");
    assert_swap("a.c", "{\n" FOR_J " {\n" FOR_K " c[j] += b[k][j]; " FOR_K " b[k][j] -= c[j]; }}",
                "{\n" FOR_K "\n" FOR_J " c[j] += b[k][j];\n" FOR_K "\n" FOR_J " b[k][j] -= c[j];}");
    assert_swap("a.c", "\n" FOR_J "\n" FOR_K " b[k][j] += b[j][k] * c[k][j];", NULL);
    assert_swap("a.c", "\n" FOR_J " {\n" FOR_K " c[j] += b[k][j]; d[j] = k; }", NULL);
    assert_swap("a.c", "\n" FOR_J " {\n" FOR_K " c[j] += b[k][j]; c[j + 1] = 0; }", NULL);
    assert_swap("a.c", "\n" FOR_J "\n" FOR_K " b[j][k] = 0;", NULL);
    assert_swap("a.c", "\n" FOR_J "\n" FOR_K " b[k][j] = b[k + 1][j - 1];", NULL);
    assert_swap("a.c", "\n" FOR_J "\nfor (k = 0; k < j; k++) b[k][j] = 0;", NULL);
    assert_swap("a.c", "\n" FOR_J " { s = 0;\n" FOR_K " s += b[k][j]; c[j] = s; }", NULL);
    assert_swap("a.c", "#pragma omp parallel for\n" FOR_J "\n" FOR_K " c[j] += b[k][j];", NULL);
}

static void assert_separated(const char *text, struct shared_data data, const char *separated)
{
    AUTO(source_deinit) struct source source;
    struct edit edit;
    load("a.c", text, &source);
    const char *found = edit_separate(&source, &data, &edit) ? edit.text : NULL;
    if (!text_equal(found, separated))
        fail_msg("%s gave %s", text, found ?: "nothing");
}

TEST(falsely_shared_data_gets_lines_of_its_own)
{
    const char *names[] = { "a", "b" };
    struct string_vec one = { names, .count = 1 };
    struct string_vec both = { names, .count = 2 };
    assert_separated("struct t { int a; }; typedef struct { int a, c; long b[2]; } s;",
                     (struct shared_data){ "s", .fields = both },
                     "struct t { int a; }; typedef struct { int a __attribute__((aligned(64))), c; "
                     "long b[2] __attribute__((aligned(64))); } s;");
    assert_separated("struct s { int a; };", (struct shared_data){ "s", one, .is_on_heap = true },
                     "struct s { int a; char padding1[64]; };");
    assert_separated("int a = 1; int b; void f(void) { int a; }",
                     (struct shared_data){ .variables = both },
                     "int a __attribute__((aligned(64))) = 1; int b __attribute__((aligned(64))); "
                     "void f(void) { int a; }");
    struct shared_data array = { .variables = one, .element_size = 8 };
    assert_separated("long a[N]; void f(int i) { a[i]++; }", array,
                     "long a[N][8]; void f(int i) { a[i][0]++; }");
    assert_separated("long a[N]; long *f(void) { return a; }", array, NULL);
}

TEST(scraps_of_source_are_safe_to_edit)
{
    static const char *const scraps[] = { FOR_J,      FOR_K,  "do i = 1, n\n",
                                          "end do\n", "{",    "}",
                                          "(",        ")",    "[",
                                          ";",        "\n",   "s",
                                          "=",        "if (", "b[k][j]",
                                          "/*",       "\"",   "&",
                                          "#",        "\\",   "+=",
                                          ">",        ".",    "long a[2]",
                                          "a[" };
    struct random random = { 1 };
    const char *name = "a";
    for (int round = 0; round < 2000; round++) {
        AUTO(strbuf_deinit) struct strbuf text = { 0 };
        for (int i = 0; i < 12; i++)
            strbuf_join(&text, " ", scraps[random_below(&random, ARRAY_SIZE(scraps))]);
        AUTO(source_deinit) struct source source;
        struct source_loop inner;
        struct source_loop outer;
        struct edit edit;
        load(round % 2 ? "a.c" : "a.f90", strbuf_text(&text), &source);
        source_find_nest(&source, 1, &inner, &outer);
        struct shared_data data = { .variables = { &name, .count = 1 }, .element_size = 8 };
        if (edit_swap(&source, &outer, &inner, &edit) || edit_simd(&source, &inner, &edit) ||
            edit_separate(&source, &data, &edit))
            assert_string_not_equal(edit.text, source.text);
    }
}

// Noise of about 2%, and one run in ten held up by as much as a half.
static double noise(struct random *random)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += (double)random_below(random, 1000) / 1000;
    return 1 + 0.04 * sum + (random_below(random, 10) ? 0 : (double)random_below(random, 50) / 100);
}

// Looks after every round, as a race does.
static struct estimate race(double speedup, struct random *random)
{
    AUTO_VEC struct timing_vec before = { 0 };
    AUTO_VEC struct timing_vec after = { 0 };
    struct estimate estimate = { .verdict = TRY_UNCLEAR };
    for (unsigned round = 1; round <= 40 && (round <= 5 || estimate.verdict == TRY_UNCLEAR);
         round++) {
        vec_push(&before, (struct timing){ round, noise(random), NAN, 0 });
        vec_push(&after, (struct timing){ round, noise(random) / speedup, NAN, 0 });
        estimate = estimate_speedup(&before, &after, 0);
    }
    return estimate;
}

TEST(noise_is_seldom_taken_for_a_change_and_ranges_hold)
{
    struct random random = { 1 };
    int false_alarms = 0;
    int held = 0;
    for (int i = 0; i < 500; i++) {
        enum try_verdict verdict = race(1, &random).verdict;
        false_alarms += verdict == TRY_FASTER || verdict == TRY_SLOWER;
        struct estimate estimate = race(1.3, &random);
        held += estimate.verdict == TRY_FASTER && estimate_least(estimate) < 1.3 &&
                estimate_most(estimate) > 1.3;
    }
    assert_in_range(false_alarms, 0, 5);
    assert_in_range(held, 475, 500);
}

TEST(the_range_holds_the_gain_with_and_without_the_overhead)
{
    AUTO_VEC struct timing_vec before = { 0 };
    AUTO_VEC struct timing_vec after = { 0 };
    for (unsigned round = 1; round <= 5; round++) {
        vec_push(&before, (struct timing){ round, 2, NAN, 0.5 });
        vec_push(&after, (struct timing){ round, 1, NAN, 0 });
    }
    struct estimate estimate = estimate_speedup(&before, &after, 0);
    assert_true(estimate_least(estimate) < 1 && estimate_most(estimate) > 2);
    assert_int_equal(estimate.verdict, TRY_UNCLEAR);
}

static struct output_set outputs_of(const char *path, const char *text)
{
    struct output_set set = { 0 };
    assert_ok(file_write(path, text, strlen(text)));
    vec_push(&set.items, (struct output_item){ STANDARD_OUTPUT, path });
    return set;
}

TEST(outputs_are_compared_without_their_times)
{
    static const struct {
        const char *first, *second, *candidate;
        enum try_output output;
    } cases[] = {
        { "x 1.5, 0.123456 s", "x 1.5, 0.123999 s", "x 1.5, 9.1 s", TRY_OUTPUT_SAME },
        { "Elapsed: 0.12\n7", "Elapsed: 0.12\n7", "Elapsed: 0.05\n7", TRY_OUTPUT_SAME },
        { "time = 12.34567", "time = 12.34567", "time = 12.9", TRY_OUTPUT_DIFFERS },
        { "time = 50", "time = 50", "time = 51", TRY_OUTPUT_DIFFERS },
        { "Time (ms): 50", "Time (ms): 50", "Time (ms): 20", TRY_OUTPUT_SAME },
        { "max 57 min 3", "max 57 min 3", "max 58 min 3", TRY_OUTPUT_DIFFERS },
        { "error rate 0.25", "error rate 0.25", "error rate 0.31", TRY_OUTPUT_DIFFERS },
        { "rate 25 MB/s", "rate 25 MB/s", "rate 31 MB/s", TRY_OUTPUT_SAME },
        { "1.00000001D+00", "1.00000001D+00", "1.00000002D+00", TRY_OUTPUT_CLOSE },
        { "100000001", "100000001", "100000002", TRY_OUTPUT_DIFFERS },
        { "r 0.5", "r 0.7", "r nan", TRY_OUTPUT_DIFFERS },
        { "a 1\nb 2\n", "b 2\na 1\n", "b 2\na 1\n", TRY_OUTPUT_SAME },
        { "a 1\nb 2\n", "a 1\nb 2\n", "b 2\na 1\n", TRY_OUTPUT_DIFFERS },
        { "a 1\n", "a 1\n", "a 1\nmore\n", TRY_OUTPUT_DIFFERS },
    };
    array_foreach (known, cases) {
        struct output_set sets[] = { outputs_of("first", known->first),
                                     outputs_of("second", known->second),
                                     outputs_of("candidate", known->candidate) };
        AUTO(output_judge_deinit) struct output_judge judge;
        output_judge_init(&judge, &sets[0], 1e-6, 0.2);
        output_judge_learn(&judge, &sets[1]);
        if (output_judge_compare(&judge, &sets[2]).output != known->output)
            fail_msg("%s", known->candidate);
        array_foreach (set, sets)
            vec_deinit(&set->items);
    }
}

TEST(joined_words_split_as_they_were)
{
    struct random random = { 1 };
    for (int round = 0; round < 500; round++) {
        AUTO(arena_deinit) struct arena arena = { 0 };
        char word[6] = "";
        for (uint64_t i = random_below(&random, sizeof word); i-- > 0;)
            word[i] = "a '\"\\$-"[random_below(&random, 7)];
        const char *given[] = { word, "last" };
        AUTO_VEC struct string_vec words = { 0 };
        assert_true(words_split(words_join(&(struct string_vec){ given, .count = 2 }, &arena),
                                &arena, &words));
        assert_int_equal(words.count, 2);
        assert_string_equal(words.items[0], word);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_simd_pragma_names_each_reduction),
        cmocka_unit_test(loops_are_swapped_only_where_that_helps_and_is_allowed),
        cmocka_unit_test(falsely_shared_data_gets_lines_of_its_own),
        cmocka_unit_test(scraps_of_source_are_safe_to_edit),
        cmocka_unit_test(noise_is_seldom_taken_for_a_change_and_ranges_hold),
        cmocka_unit_test(the_range_holds_the_gain_with_and_without_the_overhead),
        cmocka_unit_test(outputs_are_compared_without_their_times),
        cmocka_unit_test(joined_words_split_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
