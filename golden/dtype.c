#include "golden/dtype.h"

#include "golden/vector.h"

#include <glib.h>
#include <math.h>

static const DTypeInfo DTYPES[DTYPE_COUNT] = {
    [DTYPE_F64] = {"f64", "float64", 8, true, 0, 0, 1e-10, 1e-10, 0x7ff4000000000100},
    [DTYPE_F32] = {"f32", "float32", 4, true, 0, 0, 1e-5, 1e-5, 0x7fa00100},
    [DTYPE_F16] = {"f16", "float16", 2, true, 0, 0, 2e-3, 1e-3, 0x7d00},
    [DTYPE_BF16] = {"bf16", "bfloat16", 2, true, 0, 0, 1.6e-2, 1e-2, 0x7fa0},
    [DTYPE_F8E4M3] = {"f8e4m3", "float8_e4m3fn", 1, true, 0, 0, 0.125, 0x1p-9, 0x40},
    [DTYPE_F8E5M2] = {"f8e5m2", "float8_e5m2", 1, true, 0, 0, 0.25, 0x1p-16, 0x40},
    [DTYPE_I8] = {"i8", "int8", 1, false, INT8_MIN, INT8_MAX, 0, 0, 0x60},
    [DTYPE_I16] = {"i16", "int16", 2, false, INT16_MIN, INT16_MAX, 0, 0, 0x6b60},
    [DTYPE_I32] = {"i32", "int32", 4, false, INT32_MIN, INT32_MAX, 0, 0, 0x6b6b6b60},
    [DTYPE_I64] = {"i64", "int64", 8, false, INT64_MIN, INT64_MAX, 0, 0, 0x6b6b6b6b6b6b6b60},
    [DTYPE_U8] = {"u8", "uint8", 1, false, 0, UINT8_MAX, 0, 0, 0x60},
    [DTYPE_U16] = {"u16", "uint16", 2, false, 0, UINT16_MAX, 0, 0, 0x6b60},
    [DTYPE_U32] = {"u32", "uint32", 4, false, 0, UINT32_MAX, 0, 0, 0x6b6b6b60},
    [DTYPE_U64] = {"u64", "uint64", 8, false, 0, INT64_MAX, 0, 0, 0x6b6b6b6b6b6b6b60},
    [DTYPE_BOOL] = {"bool", "bool", 1, false, 0, 1, 0, 0, 0x60},
};

/* A binary floating-point format narrower than float. A code is an encoding without its sign
 * bit. */
typedef struct {
    int exponent_bits, fraction_bits;
    uint32_t largest_finite;
    bool saturates; /* as the vendors' conversions to fp8 do */
} Minifloat;

static const Minifloat F16 = {5, 10, 0x7bff, false};
static const Minifloat BF16 = {8, 7, 0x7f7f, false};
static const Minifloat E4M3 = {4, 3, 0x7e, true};
static const Minifloat E5M2 = {5, 2, 0x7b, true};

const DTypeInfo *dtype_info(DType dtype)
{
    return &DTYPES[dtype];
}

bool dtype_from_name(const char *name, DType *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        if (g_str_equal(name, DTYPES[i].name) || g_str_equal(name, DTYPES[i].long_name)) {
            *dtype = (DType)i;
            return true;
        }
    }
    return false;
}

/* A kernel's own types catch a wrong guess. */
bool dtype_from_spelling(const char *text, DType *dtype)
{
    static const char *const ALIASES[][2] = {
        {"double", "f64"}, {"fp64", "f64"},   {"float", "f32"}, {"fp32", "f32"},
        {"half", "f16"},   {"__half", "f16"}, {"fp16", "f16"},  {"__nv_bfloat16", "bf16"},
        {"int", "i32"},    {"long", "i64"}};
    if (dtype_from_name(text, dtype))
        return true;
    g_autofree char *name = g_ascii_strdown(strrchr(text, '.') ? strrchr(text, '.') + 1 : text, -1);
    if (g_str_has_suffix(name, "_t"))
        *strrchr(name, '_') = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(ALIASES); i++)
        if (g_str_equal(name, ALIASES[i][0]))
            return dtype_from_name(ALIASES[i][1], dtype);
    return dtype_from_name(name, dtype);
}

VECTOR_INLINE double power_of_two(int exponent)
{
    return double_from_bits((uint64_t)(1023 + exponent) << 52);
}

VECTOR_INLINE float minifloat_decode(Minifloat format, uint32_t bits)
{
    int width = format.exponent_bits + format.fraction_bits;
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    uint32_t code = bits & ((1U << width) - 1);
    uint32_t normal = (code << (23 - format.fraction_bits)) + ((uint32_t)(127 - bias) << 23);
    float unit = (float)power_of_two(1 - bias - format.fraction_bits);
    uint32_t finite = code >> format.fraction_bits ? normal : float_bits((float)(int)code * unit);
    /* An infinity has no fraction and a NaN has some, as in a float. */
    uint32_t special = normal | float_bits(INFINITY);
    return float_from_bits((code > format.largest_finite ? special : finite) | bits >> width << 31);
}

VECTOR_INLINE uint64_t minifloat_encode(Minifloat format, double value)
{
    int width = format.exponent_bits + format.fraction_bits;
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    int dropped = 52 - format.fraction_bits;
    double size = fabs(value);
    /* Adding a number whose last place is the smallest subnormal makes the FPU do the rounding. */
    double shifter = power_of_two(dropped + 1 - bias);
    uint64_t subnormal = double_bits(size + shifter) - double_bits(shifter);
    uint64_t rebiased = double_bits(size) - ((uint64_t)(1023 - bias) << 52);
    uint64_t normal =
        (rebiased + (1ULL << (dropped - 1)) - 1 + (rebiased >> dropped & 1)) >> dropped;
    uint64_t code = size < power_of_two(1 - bias) ? subnormal : normal;
    code = MIN(code, (uint64_t)format.largest_finite + !format.saturates);
    code = isnan(value) ? (1ULL << width) - 1 : code;
    return code | double_bits(value) >> 63 << width;
}

/* `limit` is the power of two just above the type's range, which a double holds exactly. */
#define SATURATE(type, value, min, max, limit)                                                     \
    (isnan(value)             ? 0                                                                  \
     : (value) <= (min)       ? (type)(min)                                                        \
     : rint(value) >= (limit) ? (type)(max)                                                        \
                              : (type)rint(value))

#define WIDEN(type, expression)                                                                    \
    for (int64_t i = 0; i < count; i++) {                                                          \
        type x = ((const type *)from)[i];                                                          \
        to[i] = (double)(expression);                                                              \
    }

#define NARROW(type, expression)                                                                   \
    for (int64_t i = 0; i < count; i++) {                                                          \
        double x = from[i];                                                                        \
        ((type *)to)[i] = (type)(expression);                                                      \
    }

/* clang-format off */
/* NOLINTNEXTLINE(readability-function-cognitive-complexity): a table with a loop in each row */
VECTORISED void dtype_to_doubles(DType dtype, const void *restrict from, double *restrict to,
                                 int64_t count)
{
    switch (dtype) {
    case DTYPE_F64:    WIDEN(double, x) break;
    case DTYPE_F32:    WIDEN(float, x) break;
    case DTYPE_F16:    WIDEN(uint16_t, minifloat_decode(F16, x)) break;
    case DTYPE_BF16:   WIDEN(uint16_t, float_from_bits((uint32_t)x << 16)) break;
    case DTYPE_F8E4M3: WIDEN(uint8_t, minifloat_decode(E4M3, x)) break;
    case DTYPE_F8E5M2: WIDEN(uint8_t, minifloat_decode(E5M2, x)) break;
    case DTYPE_I8:     WIDEN(int8_t, x) break;
    case DTYPE_I16:    WIDEN(int16_t, x) break;
    case DTYPE_I32:    WIDEN(int32_t, x) break;
    case DTYPE_I64:    WIDEN(int64_t, x) break;
    case DTYPE_BOOL:
    case DTYPE_U8:     WIDEN(uint8_t, x) break;
    case DTYPE_U16:    WIDEN(uint16_t, x) break;
    case DTYPE_U32:    WIDEN(uint32_t, x) break;
    case DTYPE_U64:    WIDEN(uint64_t, x) break;
    }
}

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): a table with a loop in each row */
VECTORISED void dtype_from_doubles(DType dtype, const double *restrict from, void *restrict to,
                                   int64_t count)
{
    switch (dtype) {
    case DTYPE_F64:    NARROW(double, x) break;
    case DTYPE_F32:    NARROW(float, x) break;
    case DTYPE_F16:    NARROW(uint16_t, minifloat_encode(F16, x)) break;
    case DTYPE_BF16:   NARROW(uint16_t, minifloat_encode(BF16, x)) break;
    case DTYPE_F8E4M3: NARROW(uint8_t, minifloat_encode(E4M3, x)) break;
    case DTYPE_F8E5M2: NARROW(uint8_t, minifloat_encode(E5M2, x)) break;
    case DTYPE_I8:     NARROW(int8_t, SATURATE(int8_t, x, INT8_MIN, INT8_MAX, 0x1p7)) break;
    case DTYPE_I16:    NARROW(int16_t, SATURATE(int16_t, x, INT16_MIN, INT16_MAX, 0x1p15)) break;
    case DTYPE_I32:    NARROW(int32_t, SATURATE(int32_t, x, INT32_MIN, INT32_MAX, 0x1p31)) break;
    case DTYPE_I64:    NARROW(int64_t, SATURATE(int64_t, x, INT64_MIN, INT64_MAX, 0x1p63)) break;
    case DTYPE_U8:     NARROW(uint8_t, SATURATE(uint8_t, x, 0, UINT8_MAX, 0x1p8)) break;
    case DTYPE_U16:    NARROW(uint16_t, SATURATE(uint16_t, x, 0, UINT16_MAX, 0x1p16)) break;
    case DTYPE_U32:    NARROW(uint32_t, SATURATE(uint32_t, x, 0, UINT32_MAX, 0x1p32)) break;
    case DTYPE_U64:    NARROW(uint64_t, SATURATE(uint64_t, x, 0, UINT64_MAX, 0x1p64)) break;
    case DTYPE_BOOL:   NARROW(uint8_t, x != 0) break;
    }
}
/* clang-format on */

char *dtype_format(DType dtype, const void *element)
{
    if (dtype == DTYPE_I64)
        return g_strdup_printf("%" G_GINT64_FORMAT, *(const int64_t *)element);
    if (dtype == DTYPE_U64)
        return g_strdup_printf("%" G_GUINT64_FORMAT, *(const uint64_t *)element);
    double value = 0;
    dtype_to_doubles(dtype, element, &value, 1);
    if (isnan(value))
        return g_strdup("NaN");
    static const int DIGITS_BY_SIZE[] = {[1] = 3, [2] = 5, [4] = 9, [8] = 17};
    return g_strdup_printf("%.*g", DTYPES[dtype].is_float ? DIGITS_BY_SIZE[DTYPES[dtype].size] : 10,
                           value);
}
