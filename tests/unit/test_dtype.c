#include "golden/convert.h"
#include "tests/unit/support.h"

#include <math.h>

typedef struct {
    DType dtype;
    int exponent_bits, fraction_bits;
    bool has_infinity, saturates;
} Format;

static const Format FORMATS[] = {{DTYPE_F16, 5, 10, true, false},
                                 {DTYPE_BF16, 8, 7, true, false},
                                 {DTYPE_F8E4M3, 4, 3, false, true},
                                 {DTYPE_F8E5M2, 5, 2, true, true}};

static uint64_t encode(DType dtype, double value)
{
    uint64_t code = 0;
    dtype_from_doubles(dtype, &value, &code, 1);
    return code;
}

static double decode(DType dtype, uint64_t code)
{
    double value = 0;
    dtype_to_doubles(dtype, &code, &value, 1);
    return value;
}

static unsigned sign_bit(const Format *format)
{
    return 1U << (format->exponent_bits + format->fraction_bits);
}

/* The formats' definition, with none of the bit tricks. */
static double by_definition(const Format *format, unsigned code)
{
    unsigned fractions = 1U << format->fraction_bits, top = (1U << format->exponent_bits) - 1;
    unsigned fraction = code % fractions, exponent = code / fractions & top;
    double sign = code & sign_bit(format) ? -1 : 1;
    if (exponent == top && format->has_infinity)
        return fraction ? NAN : sign * INFINITY;
    if (exponent == top && fraction == fractions - 1)
        return NAN;
    int power = (int)MAX(exponent, 1) - (int)(top / 2) - format->fraction_bits;
    return sign * ldexp(fraction + (exponent ? fractions : 0), power);
}

static void every_code_of_every_narrow_float_has_its_value_and_returns_to_itself(void **state)
{
    for (const Format *format = FORMATS; format < FORMATS + G_N_ELEMENTS(FORMATS); format++) {
        /* All at once, so that the vector loops run. */
        unsigned count = 2 * sign_bit(format);
        size_t size = dtype_info(format->dtype)->size;
        g_autofree char *codes = g_malloc(count * size), *again = g_malloc(count * size);
        g_autofree double *values = g_new(double, count);
        for (unsigned code = 0; code < count; code++)
            memcpy(codes + code * size, &code, size);
        dtype_to_doubles(format->dtype, codes, values, count);
        dtype_from_doubles(format->dtype, values, again, count);
        for (unsigned code = 0; code < count; code++) {
            double wanted = by_definition(format, code);
            unsigned back = 0;
            memcpy(&back, again + code * size, size);
            if (isnan(wanted)) {
                assert_true(isnan(values[code]) && isnan(by_definition(format, back)));
                continue;
            }
            assert_memory_equal(&values[code], &wanted, sizeof wanted);
            assert_int_equal(back, code - (isinf(wanted) && format->saturates));
        }
    }
}

static void between_any_two_codes_rounding_goes_to_the_nearer_and_ties_to_even(void **state)
{
    for (const Format *format = FORMATS; format < FORMATS + G_N_ELEMENTS(FORMATS); format++) {
        for (unsigned low = 0; isfinite(by_definition(format, low + 1)); low++) {
            double middle = (by_definition(format, low) + by_definition(format, low + 1)) / 2;
            assert_int_equal(encode(format->dtype, nextafter(middle, 0)), low);
            assert_int_equal(encode(format->dtype, nextafter(middle, INFINITY)), low + 1);
            assert_int_equal(encode(format->dtype, middle), low + low % 2);
            assert_int_equal(encode(format->dtype, -middle), (low + low % 2) | sign_bit(format));
        }
    }
}

static void beyond_their_range_wide_floats_overflow_and_fp8_saturates(void **state)
{
    static const struct {
        DType dtype;
        double value, rounded;
    } ROWS[] = {{DTYPE_F16, 65519.9, 65504},     {DTYPE_F16, 65520, INFINITY},
                {DTYPE_BF16, 3.39e38, 0xffp120}, {DTYPE_BF16, 3.4e38, INFINITY},
                {DTYPE_F32, 1e39, INFINITY},     {DTYPE_F64, INFINITY, INFINITY},
                {DTYPE_F8E4M3, 1e300, 448},      {DTYPE_F8E4M3, INFINITY, 448},
                {DTYPE_F8E5M2, 61440, 57344},    {DTYPE_F16, 1e-300, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(ROWS); i++)
        for (int sign = -1; sign <= 1; sign += 2)
            assert_true(decode(ROWS[i].dtype, encode(ROWS[i].dtype, sign * ROWS[i].value)) ==
                        sign * ROWS[i].rounded);
}

static void integers_round_to_even_and_saturate(void **state)
{
    for (DType dtype = DTYPE_I8; dtype <= DTYPE_U64; dtype++) {
        const DTypeInfo *info = dtype_info(dtype);
        uint64_t ones = UINT64_MAX >> (64 - 8 * info->size);
        assert_int_equal(encode(dtype, 2.5), 2);
        assert_int_equal(encode(dtype, 3.5), 4);
        assert_int_equal(encode(dtype, NAN), 0);
        assert_true(decode(dtype, encode(dtype, -7)) == (info->min ? -7 : 0));
        assert_int_equal(encode(dtype, -INFINITY), info->min ? ones / 2 + 1 : 0);
        assert_int_equal(encode(dtype, INFINITY), info->min ? ones / 2 : ones);
        assert_int_equal(encode(dtype, (double)(info->min ? ones / 2 : ones) + 0.75),
                         info->min ? ones / 2 : ones);
    }
    assert_int_equal(encode(DTYPE_BOOL, -0.25), 1);
    assert_int_equal(encode(DTYPE_BOOL, -0.0), 0);
}

static void every_dtype_is_known_by_both_names_and_prints_exactly(void **state)
{
    DType found = DTYPE_F64;
    for (int i = 0; i < DTYPE_COUNT; i++) {
        const DTypeInfo *info = dtype_info((DType)i);
        assert_true(dtype_from_name(info->name, &found) && (int)found == i);
        assert_true(dtype_from_name(info->long_name, &found) && (int)found == i);
        uint64_t code = encode(found, 100.0 / 3);
        g_autofree char *text = dtype_format(found, &code);
        assert_int_equal(encode(found, g_ascii_strtod(text, NULL)), code);
    }
    assert_false(dtype_from_name("float", &found));
    g_autofree char *largest = dtype_format(DTYPE_U64, &(uint64_t){UINT64_MAX});
    assert_string_equal(largest, "18446744073709551615");
}

static void a_conversion_within_one_dtype_keeps_what_a_double_cannot(void **state)
{
    int64_t from = INT64_MAX - 1, to = 0;
    convert_elements(DTYPE_I64, &from, DTYPE_I64, &to, 1, 1);
    assert_int_equal(to, from);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_of_every_narrow_float_has_its_value_and_returns_to_itself),
        cmocka_unit_test(between_any_two_codes_rounding_goes_to_the_nearer_and_ties_to_even),
        cmocka_unit_test(beyond_their_range_wide_floats_overflow_and_fp8_saturates),
        cmocka_unit_test(integers_round_to_even_and_saturate),
        cmocka_unit_test(every_dtype_is_known_by_both_names_and_prints_exactly),
        cmocka_unit_test(a_conversion_within_one_dtype_keeps_what_a_double_cannot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
