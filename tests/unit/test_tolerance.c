/* Default tolerances on tensors whose values are of very different sizes. tests/tolerance holds the
 * study of real kernels. */
#include "golden/compare.h"
#include "golden/generate.h"
#include "golden/vector.h"
#include "tests/unit/support.h"

#include <math.h>

enum { HEIGHT = 100, WIDTH = 203, COUNT = HEIGHT * WIDTH };

/* Sums whose terms have the size `scales[i]`, and what a right kernel makes of them: it is off by a
 * share of that size, however small the sum has come out. */
typedef struct {
    Tensor tensor;
    float scales[COUNT], want[COUNT], got[COUNT];
} Sums;

static Sums *sums_new(double (*scale)(int row, int column), uint64_t seed)
{
    Sums *sums = g_new(Sums, 1);
    sums->tensor = (Tensor){.name = "y",
                            .dtype = DTYPE_F32,
                            .rank = 2,
                            .shape = {HEIGHT, WIDTH},
                            .init = {INIT_NORMAL},
                            .rule = TOLERANCE_DEFAULT};
    generate_tensor(&sums->tensor, 2 * seed, 1, sums->want);
    generate_tensor(&sums->tensor, 2 * seed + 1, 1, sums->got);
    for (int i = 0; i < COUNT; i++) {
        sums->scales[i] = (float)scale(i / WIDTH, i % WIDTH);
        sums->want[i] *= sums->scales[i];
        sums->got[i] = sums->want[i] + 3e-6F * sums->scales[i] * sums->got[i];
    }
    return sums;
}

static Difference compare(const Sums *sums)
{
    return compare_values(&(Tolerance){&sums->tensor, (const char *)sums->want}, sums->got, 1);
}

/* The right result passes, and an error of 1% of its terms' size shows in every element. */
static void assert_sharp(Sums *sums)
{
    assert_int_equal(compare(sums).count, 0);
    int64_t spoiled = 0;
    for (int i = 0; i < COUNT; i++) {
        sums->got[i] = sums->want[i] + 0.01F * sums->scales[i];
        spoiled += sums->got[i] != sums->want[i];
    }
    assert_int_equal(compare(sums).count, spoiled);
}

static double even(int row, int column)
{
    return 1e-12;
}

static double by_row(int row, int column)
{
    return pow(10, row * 7 % 13 - 6);
}

static double by_column(int row, int column)
{
    return pow(10, column * 5 % 13 - 6);
}

static double by_both(int row, int column)
{
    return by_row(row, column) * by_column(row, column);
}

static double one_large_channel(int row, int column)
{
    return column == 70 ? 1e6 : 1;
}

static void bounds_follow_the_scale_of_each_row_and_column(void **state)
{
    double (*scales[])(int, int) = {even, by_row, by_column, by_both, one_large_channel};
    for (size_t i = 0; i < G_N_ELEMENTS(scales); i++) {
        for (uint64_t seed = 0; seed < 10; seed++) {
            g_autofree Sums *sums = sums_new(scales[i], seed);
            assert_sharp(sums);
        }
    }
}

static void masks_and_outliers_hide_no_error_beside_them(void **state)
{
    for (const float *fill = (float[]){0, -1e9F, -INFINITY, 1}; *fill != 1; fill++) {
        g_autofree Sums *sums = sums_new(even, 1);
        for (int i = 0; i < COUNT; i++) {
            if (i % WIDTH <= i / WIDTH)
                continue;
            sums->got[i] = sums->want[i] = *fill;
            sums->scales[i] = 0;
        }
        assert_sharp(sums);
    }
    g_autofree Sums *sums = sums_new(even, 2);
    for (int i = 0; i < COUNT; i += 501)
        sums->got[i] = sums->want[i] = sums->scales[i] = (float)(i + 1);
    assert_sharp(sums);
}

static void large_values_hide_no_error_in_small_ones_that_are_mixed_with_them(void **state)
{
    g_autofree Sums *sums = sums_new(even, 1);
    int64_t small = 0;
    for (int i = 0; i < COUNT; i++) {
        sums->want[i] = expf(1e13F * sums->want[i]);
        bool is_small = sums->want[i] > 0.01F && sums->want[i] < 1;
        sums->got[i] = sums->want[i] * (is_small ? 1.01F : 1);
        small += is_small;
    }
    assert_int_equal(compare(sums).count, small);
}

static void values_that_lie_far_from_zero_get_the_relative_bound_alone(void **state)
{
    g_autofree Sums *sums = sums_new(even, 1);
    for (int i = 0; i < COUNT; i++) {
        sums->want[i] = 1000 + 1e12F * sums->want[i];
        sums->got[i] = sums->want[i] * 1.0001F;
    }
    assert_int_equal(compare(sums).count, COUNT);
}

static void a_tensor_compared_in_parts_has_the_differences_of_the_whole(void **state)
{
    g_autofree Sums *sums = sums_new(by_both, 3);
    for (int i = 0; i < COUNT; i++)
        sums->got[i] += 30 * (sums->got[i] - sums->want[i]);
    for (int64_t width = 1; width <= COUNT; width += COUNT / width < 200 ? width : 1) {
        if (COUNT % width)
            continue;
        sums->tensor.shape[0] = COUNT / width;
        sums->tensor.shape[1] = width;
        Tolerance tolerance = {&sums->tensor, (const char *)sums->want};
        int64_t total = 0;
        for (int64_t first = 0; first < COUNT; first += VECTOR_CHUNK)
            total += compare_part(&tolerance, sums->got + first, first,
                                  MIN(VECTOR_CHUNK, COUNT - first), 1)
                         .count;
        Difference whole = compare(sums);
        assert_true(whole.count > 0 && whole.count < COUNT);
        assert_int_equal(total, whole.count);
        assert_true(whole.worst_error > tolerance_explain(&tolerance, whole.worst, NULL));
    }
}

static void an_update_is_held_to_the_lesser_of_its_change_and_its_result(void **state)
{
    Tensor tensor = {.dtype = DTYPE_F32, .rule = TOLERANCE_DEFAULT};
    static const struct {
        float initial, want, got;
        int differences;
    } UPDATES[] = {{1, 1.00001F, 1.0000101F, 0}, {1, 1.00001F, 1, 1},  {1, 1e-6F, 1.1e-6F, 1},
                   {1, 3, 3.0001F, 0},           {NAN, 3, 3.0001F, 0}, {-INFINITY, 3, 3.3F, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(UPDATES); i++) {
        Tolerance tolerance = {&tensor, (const char *)&UPDATES[i].want,
                               (const char *)&UPDATES[i].initial};
        assert_int_equal(compare_values(&tolerance, &UPDATES[i].got, 1).count,
                         UPDATES[i].differences);
    }
}

static void fp8_may_round_the_other_way_but_not_be_scaled(void **state)
{
    g_autofree Sums *sums = sums_new(even, 4);
    for (DType dtype = DTYPE_F8E4M3; dtype <= DTYPE_F8E5M2; dtype++) {
        static uint8_t want[COUNT], rounded[COUNT], scaled[COUNT];
        for (int i = 0; i < COUNT; i++) {
            double value = 1e12 * sums->want[i];
            dtype_from_doubles(dtype, &value, want + i, 1);
            dtype_from_doubles(dtype, &(double){value * (i % 2 ? 1.004 : 0.996)}, rounded + i, 1);
            dtype_from_doubles(dtype, &(double){value * 1.1}, scaled + i, 1);
        }
        sums->tensor.dtype = dtype;
        Tolerance tolerance = {&sums->tensor, (const char *)want};
        assert_memory_not_equal(rounded, want, COUNT);
        assert_int_equal(compare_values(&tolerance, rounded, 1).count, 0);
        assert_true(compare_values(&tolerance, scaled, 1).count > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_follow_the_scale_of_each_row_and_column),
        cmocka_unit_test(masks_and_outliers_hide_no_error_beside_them),
        cmocka_unit_test(large_values_hide_no_error_in_small_ones_that_are_mixed_with_them),
        cmocka_unit_test(values_that_lie_far_from_zero_get_the_relative_bound_alone),
        cmocka_unit_test(a_tensor_compared_in_parts_has_the_differences_of_the_whole),
        cmocka_unit_test(an_update_is_held_to_the_lesser_of_its_change_and_its_result),
        cmocka_unit_test(fp8_may_round_the_other_way_but_not_be_scaled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
