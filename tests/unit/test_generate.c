#include "golden/compare.h"
#include "golden/generate.h"
#include "tests/unit/support.h"

#include <math.h>

/* Enough for three threads, and a multiple of nothing. */
enum { THREADED_COUNT = 3 * 512 * 1024 + 77 };

static const Init NORMAL = {INIT_NORMAL};

static Init uniform(int64_t low, int64_t high)
{
    return (Init){INIT_UNIFORM, {.integer = low}, {.integer = high}};
}

static Tensor vector(DType dtype, int64_t count, Init init)
{
    return (Tensor){.name = "x", .dtype = dtype, .rank = 1, .shape = {count}, .init = init};
}

static Tensor usual(DType dtype, int64_t count)
{
    const DTypeInfo *info = dtype_info(dtype);
    return vector(dtype, count, info->is_float ? NORMAL : uniform(info->min, info->max));
}

static void *generate(const Tensor *tensor, uint64_t seed, int threads)
{
    void *data = g_malloc(tensor_bytes(tensor));
    generate_tensor(tensor, seed, threads, data);
    return data;
}

static double *generate_doubles(const Tensor *tensor, uint64_t seed)
{
    g_autofree void *data = generate(tensor, seed, 1);
    double *values = g_new(double, tensor_count(tensor));
    dtype_to_doubles(tensor->dtype, data, values, tensor_count(tensor));
    return values;
}

static void expect_checksum(Tensor tensor, const char *wanted)
{
    g_autofree guchar *data = generate(&tensor, 42, 1);
    g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, data, tensor_bytes(&tensor));
    sum[8] = '\0';
    assert_string_equal(sum, wanted);
}

/* These were recorded from this generator. People keep seeds that reproduce a failure, and files of
 * outputs, so the inputs must not change with the version, the compiler or the CPU. */
static void inputs_have_their_known_checksums(void **state)
{
    static const char *const SUMS[DTYPE_COUNT] = {"92c4525d", "0180bec3", "dbdab4a2", "0c35edc7",
                                                  "5f5185bd", "5717935b", "37993e89", "f9662a52",
                                                  "33204642", "8420d0a8", "9ec02795", "4e96819d",
                                                  "21e1b529", "088434af", "76781cee"};
    for (int i = 0; i < DTYPE_COUNT; i++)
        expect_checksum(usual((DType)i, 5000), SUMS[i]);
    expect_checksum(vector(DTYPE_F32, 5000, uniform(-1, 3)), "f2df5330");
}

static void the_bits_are_the_same_for_any_thread_count_and_length(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor tensor = usual((DType)i, THREADED_COUNT), start = usual((DType)i, 301);
        g_autofree void *alone = generate(&tensor, 1, 1), *shorter = generate(&start, 1, 1);
        assert_memory_equal(alone, shorter, tensor_bytes(&start));
        for (int threads = 2; threads <= 64; threads *= 32) {
            g_autofree void *shared = generate(&tensor, 1, threads);
            assert_true(memcmp(alone, shared, tensor_bytes(&tensor)) == 0);
        }
    }
}

static void normal_values_are_normal_and_unrelated_to_others(void **state)
{
    enum { COUNT = 400000, HALF_CHUNK = 256 };
    uint64_t seed = support_seed();
    Tensor x = vector(DTYPE_F64, COUNT, NORMAL), y = x;
    y.name = "y";
    g_autofree double *a = generate_doubles(&x, seed), *renamed = generate_doubles(&y, seed);
    g_autofree double *reseeded = generate_doubles(&x, seed + 1);
    const double *others[] = {renamed, reseeded, a + 1, a + HALF_CHUNK};
    /* The sums are of terms with a variance of at most 2. */
    double count = COUNT - HALF_CHUNK, limit = 6 * sqrt(2 * count);
    for (size_t k = 0; k < G_N_ELEMENTS(others); k++) {
        double products = 0;
        for (int i = 0; i < count; i++)
            products += a[i] * others[k][i];
        assert_true(fabs(products) < limit);
    }
    for (int bound = -4; bound <= 4; bound++) {
        double below = 0, share = erfc(-bound * M_SQRT1_2) / 2;
        for (int i = 0; i < COUNT; i++)
            below += a[i] < bound;
        assert_true(fabs(below - share * COUNT) < 6 * sqrt(COUNT * share * (1 - share)));
    }
    assert_true(a[0] != (float)a[0]);
}

static void uniform_values_reach_both_ends_and_no_further(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        int low = dtype_info((DType)i)->min ? -2 : 0, high = i == DTYPE_BOOL ? 1 : 3;
        Tensor tensor = vector((DType)i, 10000, uniform(low, high));
        g_autofree double *values = generate_doubles(&tensor, 1);
        double least = INFINITY, most = -INFINITY;
        for (int k = 0; k < tensor.shape[0]; k++) {
            least = MIN(least, values[k]);
            most = MAX(most, values[k]);
        }
        assert_true(least >= low && least < low + 0.01 && most <= high && most > high - 0.01);
    }
}

static void an_integer_is_its_random_bits_scaled_to_the_range(void **state)
{
    static const int64_t SPANS[] = {1, 2, 3, 201, UINT32_MAX, 1LL << 32, 12345678901234, INT64_MAX};
    uint64_t seed = support_seed();
    Tensor whole = usual(DTYPE_I64, 5000);
    g_autofree uint64_t *bits = generate(&whole, seed, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(SPANS); i++) {
        Tensor tensor = vector(DTYPE_I64, whole.shape[0], uniform(-7, SPANS[i] - 8));
        g_autofree int64_t *values = generate(&tensor, seed, 1);
        for (int k = 0; k < whole.shape[0]; k++)
            assert_int_equal(values[k] + 7, (__uint128_t)(bits[k] - INT64_MIN) * SPANS[i] >> 64);
    }
}

static void a_constant_fills_every_element_exactly(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor tensor = vector((DType)i, 1001, (Init){INIT_CONSTANT, {.integer = 1}});
        g_autofree double *values = generate_doubles(&tensor, 1);
        for (int k = 0; k < tensor.shape[0]; k++)
            assert_true(values[k] == 1);
    }
    Tensor wide = vector(DTYPE_I64, 3, (Init){INIT_CONSTANT, {.integer = INT64_MAX - 1}});
    g_autofree int64_t *values = generate(&wide, 1, 1);
    assert_int_equal(values[2], INT64_MAX - 1);
}

static void poison_matches_no_wanted_value(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor tensor = usual((DType)i, 20000);
        tensor.atol = i == DTYPE_BOOL ? 0 : 10;
        g_autofree void *want = generate(&tensor, 1, 1), *poison = generate(&tensor, 1, 1);
        if (dtype_info(tensor.dtype)->is_float) {
            memset(poison, POISON_FLOAT_BYTE, tensor_bytes(&tensor));
        } else {
            memset(want, 0xa5, sizeof(uint64_t));
            generate_integer_poison(&tensor, want, 1, poison);
        }
        assert_int_equal(compare_values(&(Tolerance){&tensor, (char *)want}, poison, 1).count,
                         tensor.shape[0]);
    }
}

static void guard_zones_differ_from_zeros_and_from_each_other(void **state)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor zone = usual((DType)i, 8);
        uint64_t first[8], second[8], zeros[8] = {0};
        generate_guard(&zone, 0, first, tensor_bytes(&zone));
        generate_guard(&zone, 1, second, tensor_bytes(&zone));
        assert_int_equal(compare_bits(&zone, first, second, 1).count, 8);
        assert_int_equal(compare_bits(&zone, first, zeros, 1).count, 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_have_their_known_checksums),
        cmocka_unit_test(the_bits_are_the_same_for_any_thread_count_and_length),
        cmocka_unit_test(normal_values_are_normal_and_unrelated_to_others),
        cmocka_unit_test(uniform_values_reach_both_ends_and_no_further),
        cmocka_unit_test(an_integer_is_its_random_bits_scaled_to_the_range),
        cmocka_unit_test(a_constant_fills_every_element_exactly),
        cmocka_unit_test(poison_matches_no_wanted_value),
        cmocka_unit_test(guard_zones_differ_from_zeros_and_from_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
