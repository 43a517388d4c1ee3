#include "orchestrator/project/expression.h"
#include "tests/unit/support.h"

static Number evaluate(const char *text, char **problem)
{
    Case c;
    case_init(&c, "small");
    Parameter parameters[] = {{g_strdup("n"), {.integer = 1000}},
                              {g_strdup("alpha"), {.is_real = true, .real = 2.5}},
                              {g_strdup("T"), .text = g_strdup("f16")},
                              {g_strdup("mode"), .text = g_strdup("Mode::Fast")}};
    g_array_append_vals(c.parameters, parameters, G_N_ELEMENTS(parameters));
    g_autoptr(GError) error = NULL;
    Number value = {0};
    *problem = expression_evaluate(text, &c, &value, &error) ? NULL : g_strdup(error->message);
    case_clear(&c);
    return value;
}

static void expect_number(const char *text, bool is_real, double wanted)
{
    g_autofree char *problem = NULL;
    Number value = evaluate(text, &problem);
    if (problem || value.is_real != is_real || number_real(value) != wanted)
        fail_msg("%s gave %g: %s", text, number_real(value), problem ? problem : "");
}

/* The compiler of this test is the reference. */
#define EXPECT_AS_IN_C(expression)                                                                 \
    expect_number(#expression,                                                                     \
                  _Generic((expression), double                                                    \
                           : true, default                                                         \
                           : false),                                                               \
                  (double)(expression)) /* NOLINT(bugprone-integer-division) */

static void expressions_mean_what_they_do_in_c(void **state)
{
    const int64_t n = 1000;
    const double alpha = 2.5;
    EXPECT_AS_IN_C((n + 255) / 256);
    EXPECT_AS_IN_C(1 + 2 * 3 - 4);
    EXPECT_AS_IN_C(n - 10 - 5);
    EXPECT_AS_IN_C(n / 10 / 3 * 2 % 7);
    EXPECT_AS_IN_C(-7 / 2);
    EXPECT_AS_IN_C(-7 % 2);
    EXPECT_AS_IN_C(-(-n));
    EXPECT_AS_IN_C(n >> 2 << 1);
    EXPECT_AS_IN_C(1L << 40);
    EXPECT_AS_IN_C(0x1e + 2);
    EXPECT_AS_IN_C(alpha * n / 3);
    EXPECT_AS_IN_C(1e-3 + .5);
    expect_number("1 << 2 + 1", false, 8);
    expect_number("1_000", false, 1000);
    expect_number("true", false, 1);
    EXPECT_AS_IN_C(n > 256 ? 256 : 32);
    EXPECT_AS_IN_C(n < 10 ? 1 : n <= 1000 ? 2 : 3);
    EXPECT_AS_IN_C(n >= 1000 && alpha != 7);
    EXPECT_AS_IN_C(n == 3 || !(alpha < 2));
    EXPECT_AS_IN_C((n > 1 ? 7 : alpha) / 2);
    EXPECT_AS_IN_C(9007199254740993 > 9007199254740992);
    expect_number("1 || 0 && 0", false, 1);
    expect_number("2 == 1 << 1", false, 1);
}

static void functions_and_names_work_and_a_branch_not_taken_cannot_fail(void **state)
{
    expect_number("min(n, 256, 300) + max(-1, -2)", false, 255);
    expect_number("max(n, alpha) / 16", true, 62.5);
    expect_number("cdiv(n, 256) + cdiv(0, 4) + cdiv(512, 256)", false, 6);
    expect_number("cdiv(-7, 2)", false, -3);
    expect_number("cdiv(9223372036854775807, 2) >> 62", false, 1);
    expect_number("1 / sqrt(16)", true, 0.25);
    expect_number("n * sizeof(T) + sizeof(double)", false, 2008);
    expect_number("(T == half) + (T != f32) + (mode == Mode::Fast) + (mode == Slow)", false, 3);
    expect_number("n == 1000 ? 1 : 1 / (n - 1000)", false, 1);
    expect_number("n != 1000 && sqrt(-1) + cdiv(1, 0)", false, 0);
}

static void what_c_leaves_undefined_is_an_error(void **state)
{
    static const char *const ROWS[][2] = {
        {"n / 0", "division by zero"},
        {"n % (n - 1000)", "division by zero"},
        {"alpha / 0", "division by zero"},
        {"9223372036854775807 + 1", "overflow"},
        {"-9223372036854775807 - 2", "overflow"},
        {"(-9223372036854775807 - 1) / -1", "overflow"},
        {"-(-9223372036854775807 - 1)", "overflow"},
        {"4294967296 * 4294967296", "overflow"},
        {"9223372036854775808", "overflow"},
        {"1 << 63", "overflow"},
        {"1 << 64", "shift"},
        {"1 >> -1", "shift"},
        {"1e308 * 10", "overflow"},
        {"1e999", "overflow"},
        {"alpha % 2", "need integers"},
        {"alhpa", "did you mean 'alpha'?"},
        {"(n", "expected ')'"},
        {"n n", "expected an operator"},
        {"n ** 2", "1 << 10"},
        {"n // 2", "rounds"},
        {"ceil(n / 2)", "no function 'ceil'"},
        {"n = 2", "write =="},
        {"n > 2 ? 1", "expected ':'"},
        {"n ? 1 : nn", "did you mean 'n'?"},
        {"min(n", "in quotes"},
        {"cdiv(n, 0)", "division by zero"},
        {"cdiv(alpha, 2)", "needs integers"},
        {"sqrt(-n)", "negative"},
        {"sizeof(n)", "needs a dtype"},
        {"T + 1", "'T' is the name 'f16'"},
        {"T == f61", "'f61' is not a dtype"},
        {"t == f16", "undefined name 't'"},
        {"000", "comma"},
        {"", "expected a number"},
        {"12abc", "not a number"},
        {"010", "octal"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ROWS); i++) {
        g_autofree char *problem = NULL;
        evaluate(ROWS[i][0], &problem);
        assert_contains(problem, ROWS[i][1]);
    }
}

static void deep_nesting_is_refused(void **state)
{
    for (const char *letter = "(-"; *letter; letter++) {
        g_autofree char *text = g_strnfill(100000, *letter), *problem = NULL;
        evaluate(text, &problem);
        assert_contains(problem, "nested");
    }
}

static void random_text_gives_a_finite_value_or_a_message(void **state)
{
    static const char *const PIECES[] = {"n",    "alpha", "0", "1",  "63", "e", ".", "0x",  "(",
                                         ")",    "+",     "-", "<<", ">>", "?", ":", "==",  "&&",
                                         "min(", ",",     "*", "/",  "%",  " ", "_", "\xff"};
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int values = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 8); left > 0; left--)
            g_string_append(text, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
        g_autofree char *problem = NULL;
        Number value = evaluate(text->str, &problem);
        assert_true(problem ? *problem != '\0' : __builtin_isfinite(number_real(value)));
        values += !problem;
    }
    assert_true(values > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_mean_what_they_do_in_c),
        cmocka_unit_test(functions_and_names_work_and_a_branch_not_taken_cannot_fail),
        cmocka_unit_test(what_c_leaves_undefined_is_an_error),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(random_text_gives_a_finite_value_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
