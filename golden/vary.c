#include "golden/vary.h"

#include "golden/parallel.h"
#include "golden/vector.h"

#include <float.h>
#include <math.h>

/* Two such values can be added in f16, and their products are far from overflowing in f32. */
#define USUAL_TOP 32752.0

/* Nearly all of a normal distribution lies within this many deviations of its mean. */
#define DEVIATIONS 4.0

static const double LARGE_SHARES[] = {1, 0x1p-2, 0x1p-5, 0x1p-8, 0x1p-11};
static const double TINY_POWERS[] = {1, 0.5, 0.25};

/* Each row has one value. The first choice also gives rows that are all negative or all zero. */
static const double EQUAL_ROWS[][3] = {{-1, 0, 1}, {1, 1, 1}, {0.125, 0.125, 0.125}};

const char *vary_name(ValuesKind kind)
{
    static const char *const NAMES[] = {"large values", "tiny values", "equal values"};
    return NAMES[kind];
}

int vary_count_steps(ValuesKind kind)
{
    return kind == VALUES_LARGE  ? G_N_ELEMENTS(LARGE_SHARES)
           : kind == VALUES_TINY ? G_N_ELEMENTS(TINY_POWERS)
                                 : G_N_ELEMENTS(EQUAL_ROWS);
}

double vary_dtype_limit(DType dtype)
{
    static const double LIMITS[] = {
        [DTYPE_F64] = DBL_MAX,     [DTYPE_F32] = FLT_MAX, [DTYPE_F16] = 65504,
        [DTYPE_BF16] = 0x1.fep127, [DTYPE_F8E4M3] = 448,  [DTYPE_F8E5M2] = 57344};
    return dtype_info(dtype)->is_float ? LIMITS[dtype] : (double)dtype_info(dtype)->max;
}

bool vary_is_possible(const Tensor *tensor)
{
    InitKind kind = tensor->init.kind;
    return dtype_info(tensor->dtype)->is_float && tensor_count(tensor) &&
           (kind == INIT_NORMAL || kind == INIT_SCALED_NORMAL || kind == INIT_UNIFORM);
}

/* How one tensor's values are changed. */
typedef struct {
    const Tensor *tensor;
    Variation variation;
    double low, high; /* between which they must stay */
    double factor;    /* for large and tiny values */
    char *data;
} Change;

/* A uniform `init` states the range too, unless the tensor has a `range`. */
static void find_bounds(const Tensor *tensor, Change *change)
{
    double top = MIN(USUAL_TOP, vary_dtype_limit(tensor->dtype) / 2);
    bool is_uniform = tensor->init.kind == INIT_UNIFORM;
    change->low = tensor->has_range ? tensor->range_low
                  : is_uniform      ? number_real(tensor->init.low)
                                    : -top;
    change->high = tensor->has_range ? tensor->range_high
                   : is_uniform      ? number_real(tensor->init.high)
                                     : top;
}

/* About the largest magnitude among the tensor's ordinary values. */
static double usual_top(const Tensor *tensor)
{
    double first = fabs(number_real(tensor->init.low)), second = number_real(tensor->init.high);
    return tensor->init.kind == INIT_NORMAL    ? DEVIATIONS
           : tensor->init.kind == INIT_UNIFORM ? MAX(first, fabs(second))
                                               : first + DEVIATIONS * second;
}

/* Narrow floats go down to their subnormals, and the others to where they vanish in f16. */
static double tiny_exponent(DType dtype)
{
    return dtype == DTYPE_F8E4M3 ? -6 : dtype == DTYPE_F16 || dtype == DTYPE_F8E5M2 ? -14 : -24;
}

/* Scaling by a power of two rounds nothing, and so makes no ties that the ordinary values lack. A
 * ratio that falls just short of one counts as that. */
static double power_below(double ratio)
{
    return ldexp(1, ilogb(CLAMP(ratio * 1.01, DBL_MIN, DBL_MAX)));
}

static Change plan_change(const Tensor *tensor, Variation variation)
{
    Change change = {tensor, variation, .factor = 1};
    find_bounds(tensor, &change);
    double usual = MAX(usual_top(tensor), DBL_MIN);
    if (variation.kind == VALUES_LARGE) {
        double top = MAX(fabs(change.low), fabs(change.high)) * LARGE_SHARES[variation.step];
        change.factor = MAX(power_below(top / usual), 1);
    } else if (variation.kind == VALUES_TINY && change.low <= 0 && change.high >= 0) {
        int exponent = (int)(tiny_exponent(tensor->dtype) * TINY_POWERS[variation.step]);
        change.factor = MIN(power_below(ldexp(DEVIATIONS, exponent) / usual), 1);
    }
    /* Ordinary values that lie beyond the usual bounds are the user's choice. */
    if (!tensor->has_range && tensor->init.kind == INIT_SCALED_NORMAL && usual > change.high) {
        change.high = vary_dtype_limit(tensor->dtype);
        change.low = -change.high;
    }
    return change;
}

bool vary_changes(const Tensor *tensor, Variation variation)
{
    return vary_is_possible(tensor) &&
           (variation.kind == VALUES_EQUAL || plan_change(tensor, variation).factor != 1);
}

/* Returns 1 or -1, with no pattern along a tensor or between two of them. */
static double direction(uint64_t key, int64_t index)
{
    uint64_t bits = (key + (uint64_t)index) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9 >> 63 ? 1 : -1;
}

static void change_values(int64_t begin, int64_t end, void *data)
{
    const Change *change = data;
    const Tensor *tensor = change->tensor;
    Variation variation = change->variation;
    size_t size = dtype_info(tensor->dtype)->size;
    /* At least one step of bf16, or of fp8 if that is the dtype. */
    double nudge = variation.nudge * (size == 1 ? dtype_info(tensor->dtype)->rtol : 0x1p-7);
    uint64_t key = (uint64_t)g_str_hash(tensor->name) << 32;
    int64_t width = tensor_width(tensor);
    double values[VECTOR_CHUNK];
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        dtype_to_doubles(tensor->dtype, change->data + first * size, values, count);
        for (int64_t i = 0; i < count; i++) {
            double value = variation.kind == VALUES_EQUAL
                               ? EQUAL_ROWS[variation.step][(first + i) / width % 3]
                               : values[i] * change->factor;
            value = CLAMP(value, change->low, change->high);
            double unit = value == 0 && variation.kind == VALUES_EQUAL ? 1 : value;
            value += nudge != 0 ? nudge * direction(key, first + i) * unit : 0;
            values[i] = CLAMP(value, change->low, change->high);
        }
        dtype_from_doubles(tensor->dtype, values, change->data + first * size, count);
    }
}

void vary_tensor(const Tensor *tensor, Variation variation, int threads, void *data)
{
    if (!vary_is_possible(tensor))
        return;
    Change change = plan_change(tensor, variation);
    change.data = data;
    parallel_for(tensor_count(tensor), threads, change_values, &change);
}
