#include "golden/compare.h"
#include "tests/unit/support.h"

#include <float.h>
#include <math.h>

static Tensor vector(DType dtype, int64_t count, double rtol, double atol)
{
    return (Tensor){.dtype = dtype, .rank = 1, .shape = {count}, .rtol = rtol, .atol = atol};
}

/* Ones, with one other value far enough in for a vector loop to meet it. */
enum { COUNT = 700, AT = 600 };

static void *ones_with(DType dtype, double value)
{
    double values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i == AT ? value : 1;
    void *data = g_malloc(sizeof values);
    dtype_from_doubles(dtype, values, data, COUNT);
    return data;
}

static bool matches(DType dtype, double got, double want, double rtol, double atol)
{
    Tensor tensor = vector(dtype, COUNT, rtol, atol);
    g_autofree void *a = ones_with(dtype, got), *b = ones_with(dtype, want);
    Difference difference = compare_values(&(Tolerance){&tensor, (char *)b}, a, 1);
    assert_true(!difference.count ||
                (difference.count == 1 && difference.first == AT && difference.worst == AT));
    return !difference.count;
}

static void the_bound_is_inclusive_and_relative_to_the_wanted_value(void **state)
{
    for (DType dtype = DTYPE_F64; dtype < DTYPE_BOOL; dtype++) {
        assert_true(matches(dtype, 7, 4, 0.5, 1));
        assert_false(matches(dtype, 8, 4, 0.5, 1));
        assert_true(matches(dtype, 4, 8, 0.5, 0));
        assert_false(matches(dtype, 8, 4, 0.5, 0));
    }
    assert_true(matches(DTYPE_BOOL, 0, 0, 0, 0));
    assert_false(matches(DTYPE_BOOL, 0, 1, 0, 0));
}

static void the_default_tolerances_allow_one_rounding_step_and_not_a_doubling(void **state)
{
    for (DType dtype = DTYPE_F64; dtype <= DTYPE_F8E5M2; dtype++) {
        Tensor tensor = {.dtype = dtype, .rule = TOLERANCE_DEFAULT};
        for (const double *size = (double[]){0x1p-4, 2, 64, 0}; *size != 0; size++) {
            uint64_t code = 0, doubled = 0;
            dtype_from_doubles(dtype, size, &code, 1);
            dtype_from_doubles(dtype, &(double){2 * *size}, &doubled, 1);
            Tolerance tolerance = {&tensor, (char *)&code};
            assert_int_equal(compare_values(&tolerance, &(uint64_t){code + 1}, 1).count, 0);
            assert_int_equal(compare_values(&tolerance, &doubled, 1).count, 1);
        }
    }
}

static void nan_matches_nothing_and_an_infinity_only_itself(void **state)
{
    for (DType dtype = DTYPE_F64; dtype <= DTYPE_F8E5M2; dtype++) {
        assert_false(matches(dtype, NAN, 1, DBL_MAX, DBL_MAX));
        assert_false(matches(dtype, 1, NAN, DBL_MAX, DBL_MAX));
        assert_false(matches(dtype, NAN, NAN, 1, 1));
        assert_true(matches(dtype, -0.0, 0, 0, 0));
        if (dtype > DTYPE_BF16)
            continue;
        assert_true(matches(dtype, INFINITY, INFINITY, 0, 0));
        assert_false(matches(dtype, -INFINITY, INFINITY, 1, 1));
        assert_false(matches(dtype, 1, INFINITY, 1, 1));
        assert_false(matches(dtype, INFINITY, 1, DBL_MAX, DBL_MAX));
    }
}

static void wide_integers_are_exact_beyond_the_precision_of_doubles(void **state)
{
    for (const DType *dtype = (DType[]){DTYPE_I64, DTYPE_U64, 0}; *dtype; dtype++) {
        Tensor tensor = vector(*dtype, 1, 0, 0);
        int64_t got = INT64_MAX, want = INT64_MAX - 1;
        assert_int_equal(compare_values(&(Tolerance){&tensor, (char *)&want}, &got, 1).count, 1);
    }
}

static void bits_tell_the_zeros_apart_and_let_a_nan_be_itself(void **state)
{
    Tensor tensor = vector(DTYPE_F32, 2, 1, 1);
    Difference difference = compare_bits(&tensor, (float[]){NAN, -0.F}, (float[]){NAN, 0}, 1);
    assert_true(difference.count == 1 && difference.first == 1);
}

static void first_worst_and_count_are_the_same_for_any_thread_count(void **state)
{
    Tensor tensor = vector(DTYPE_F32, 2100000, 0, 0.5);
    g_autofree float *got = g_new0(float, tensor.shape[0]), *want = g_new0(float, tensor.shape[0]);
    got[5] = 0.5F;
    got[600000] = got[tensor.shape[0] - 1] = 1;
    got[1100000] = got[1700000] = -3;
    for (int threads = 1; threads <= 4; threads++) {
        Difference difference = compare_values(&(Tolerance){&tensor, (char *)want}, got, threads);
        assert_int_equal(difference.count, 4);
        assert_int_equal(difference.first, 600000);
        assert_int_equal(difference.worst, 1100000);
        assert_true(difference.worst_error == 3);
    }
    got[1900000] = got[2000000] = NAN;
    assert_int_equal(compare_values(&(Tolerance){&tensor, (char *)want}, got, 4).worst, 1900000);
    assert_int_equal(compare_find_weakness(&(Tolerance){&tensor, (char *)got}, 4).first_nan,
                     1900000);
}

static void wanted_values_are_weak_when_zeros_would_match_and_they_are_not_zeros(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor loose = vector((DType)i, COUNT, 0, 1), tight = vector((DType)i, COUNT, 0, 0.5);
        g_autofree void *ones = ones_with(loose.dtype, 1), *nan = ones_with(loose.dtype, NAN);
        static const double ZEROS[COUNT];
        assert_true(compare_find_weakness(&(Tolerance){&loose, (char *)ones}, 1).zeros_pass);
        assert_false(compare_find_weakness(&(Tolerance){&tight, (char *)ones}, 1).zeros_pass);
        assert_false(compare_find_weakness(&(Tolerance){&loose, (char *)ZEROS}, 1).zeros_pass);
        assert_int_equal(compare_find_weakness(&(Tolerance){&tight, (char *)nan}, 1).first_nan,
                         dtype_info(tight.dtype)->is_float ? AT : -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bound_is_inclusive_and_relative_to_the_wanted_value),
        cmocka_unit_test(the_default_tolerances_allow_one_rounding_step_and_not_a_doubling),
        cmocka_unit_test(nan_matches_nothing_and_an_infinity_only_itself),
        cmocka_unit_test(wide_integers_are_exact_beyond_the_precision_of_doubles),
        cmocka_unit_test(bits_tell_the_zeros_apart_and_let_a_nan_be_itself),
        cmocka_unit_test(first_worst_and_count_are_the_same_for_any_thread_count),
        cmocka_unit_test(wanted_values_are_weak_when_zeros_would_match_and_they_are_not_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
