#include "golden/generate.h"

#include "golden/parallel.h"
#include "golden/vector.h"

#include <math.h>

typedef struct {
    const Tensor *tensor;
    uint64_t key;
    const char *want;
    char *data;
} Fill;

/* The SplitMix64 generator. Its n-th state can be computed directly, so threads can start
 * anywhere. */
VECTOR_INLINE uint64_t random_state(uint64_t key, uint64_t n)
{
    return key + n * 0x9e3779b97f4a7c15;
}

VECTOR_INLINE uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state = random_state(*state, 1);
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

VECTOR_INLINE uint64_t random_at(uint64_t key, uint64_t n)
{
    return random_next(&(uint64_t){random_state(key, n)});
}

VECTOR_INLINE double unit_interval(uint64_t bits)
{
    return double_from_bits(double_bits(1.0) | bits >> 12) - 1.0;
}

/* libm's results differ between versions, so inputs would differ between hosts. These series use
 * only operations whose results IEEE 754 specifies exactly. */
VECTOR_INLINE float series_log(float x)
{
    int32_t exponent = (int32_t)(float_bits(x) - float_bits((float)M_SQRT1_2)) >> 23;
    float fraction = float_from_bits(float_bits(x) - ((uint32_t)exponent << 23));
    float s = (fraction - 1) / (fraction + 1), q = s * s;
    return (float)exponent * (float)M_LN2 + 2 * s * (1 + q * (1 / 3.F + q * (.2F + q * (1 / 7.F))));
}

/* For |x| <= pi / 4. */
VECTOR_INLINE float series_sin(float x)
{
    float q = x * x;
    return x * (1 - q * (1 / 6.F - q * (1 / 120.F - q * (1 / 5040.F))));
}

/* Box-Muller. A chunk's first half takes the cosines and its second half the sines. */
VECTORISED static void normal_chunk(uint64_t key, int64_t first, double *restrict values)
{
    enum { HALF = VECTOR_CHUNK / 2 };
    for (int i = 0; i < HALF; i++) {
        uint64_t bits = random_at(key, (uint64_t)(first + i));
        uint32_t turn = (uint32_t)bits;
        float radius = sqrtf(-2 * series_log(((float)(int32_t)(bits >> 33) + .5F) * 0x1p-31F));
        /* An angle within 45 degrees of an axis; two spare bits choose the axis. */
        float sine = series_sin((float)(int32_t)(turn & ~3U) * (float)(M_PI_4 * 0x1p-31));
        float cosine = sqrtf(1 - sine * sine) * (turn & 1 ? -1.F : 1.F);
        values[i] = radius * (turn & 2 ? sine : cosine);
        values[i + HALF] = radius * (turn & 2 ? cosine : sine);
    }
}

/* Fills the bits of f64 inputs that a float lacks, so that a kernel that rounds them to float
 * fails. */
VECTORISED static void add_low_bits(uint64_t key, int64_t first, double *restrict values)
{
    for (int i = 0; i < VECTOR_CHUNK; i++)
        values[i] *= 1 + unit_interval(random_at(~key, (uint64_t)(first + i))) * 0x1p-23;
}

VECTORISED static void uniform_chunk(uint64_t key, int64_t first, double low, double high,
                                     double *restrict values)
{
    for (int i = 0; i < VECTOR_CHUNK; i++) {
        double share = unit_interval(random_at(key, (uint64_t)(first + i)));
        values[i] = low * (1 - share) + high * share;
    }
}

static void fill_floats(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    const Tensor *tensor = fill->tensor;
    size_t size = dtype_info(tensor->dtype)->size;
    double values[VECTOR_CHUNK];
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        if (tensor->init.kind == INIT_UNIFORM) {
            uniform_chunk(fill->key, first, number_real(tensor->init.low),
                          number_real(tensor->init.high), values);
        } else {
            normal_chunk(fill->key, first, values);
            if (tensor->dtype == DTYPE_F64)
                add_low_bits(fill->key, first, values);
        }
        double mean = number_real(tensor->init.low), deviation = number_real(tensor->init.high);
        for (int i = 0; tensor->init.kind == INIT_SCALED_NORMAL && i < VECTOR_CHUNK; i++)
            values[i] = mean + deviation * values[i];
        dtype_from_doubles(tensor->dtype, values, fill->data + first * size,
                           MIN(VECTOR_CHUNK, end - first));
    }
}

VECTORISED static void store_low_bytes(const uint64_t *restrict values, size_t size, int64_t count,
                                       void *restrict to)
{
    for (int64_t i = 0; size == 1 && i < count; i++)
        ((uint8_t *)to)[i] = (uint8_t)values[i];
    for (int64_t i = 0; size == 2 && i < count; i++)
        ((uint16_t *)to)[i] = (uint16_t)values[i];
    for (int64_t i = 0; size == 4 && i < count; i++)
        ((uint32_t *)to)[i] = (uint32_t)values[i];
    if (size == 8)
        memcpy(to, values, (size_t)count * size);
}

/* The high half of bits * span, from products of 32 bits, which vector units have. */
VECTOR_INLINE uint64_t scale(uint64_t bits, uint64_t span)
{
    uint64_t high = bits >> 32, low = (uint32_t)bits;
    uint64_t span_high = span >> 32, span_low = (uint32_t)span;
    uint64_t middle = high * span_low + (low * span_low >> 32);
    return high * span_high + (middle >> 32) + ((low * span_high + (uint32_t)middle) >> 32);
}

/* A span of 0 stands for 2^64. */
VECTORISED static void integer_chunk(uint64_t key, int64_t first, uint64_t low, uint64_t span,
                                     uint64_t *restrict values)
{
    uint64_t state = random_state(key, (uint64_t)first);
    for (int i = 0; i < VECTOR_CHUNK; i++) {
        uint64_t bits = random_next(&state);
        /* The usual cases are spelled out, for the compiler then drops most of the products.
         * Up to 2^16 values, 32 random bits favour none by more than one part in 2^16. */
        values[i] = low + (span == 0            ? bits
                           : span == 2          ? bits >> 63
                           : span <= 1 << 16    ? (bits >> 32) * (uint32_t)span >> 32
                           : span <= UINT32_MAX ? scale(bits, (uint32_t)span)
                                                : scale(bits, span));
    }
}

static void fill_integers(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    size_t size = dtype_info(fill->tensor->dtype)->size;
    int64_t low = 0, high = 0;
    number_integer(fill->tensor->init.low, &low);
    number_integer(fill->tensor->init.high, &high);
    uint64_t span = (uint64_t)high - (uint64_t)low + 1;
    uint64_t values[VECTOR_CHUNK];
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        integer_chunk(fill->key, first, (uint64_t)low, span, values);
        store_low_bytes(values, size, MIN(VECTOR_CHUNK, end - first), fill->data + first * size);
    }
}

static void repeat_element(uint64_t bits, size_t size, int64_t count, char *to)
{
    uint64_t values[VECTOR_CHUNK];
    for (int i = 0; i < VECTOR_CHUNK; i++)
        values[i] = bits;
    for (int64_t first = 0; first < count; first += VECTOR_CHUNK)
        store_low_bytes(values, size, MIN(VECTOR_CHUNK, count - first), to + first * size);
}

static void fill_constant(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    size_t size = dtype_info(fill->tensor->dtype)->size;
    uint64_t bits = 0;
    number_store(fill->tensor->init.low, fill->tensor->dtype, &bits);
    repeat_element(bits, size, end - begin, fill->data + begin * size);
}

static void fill_range(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    const Tensor *tensor = fill->tensor;
    const DTypeInfo *info = dtype_info(tensor->dtype);
    int64_t start = 0, step = 0;
    number_integer(tensor->init.low, &start);
    number_integer(tensor->init.high, &step);
    for (int64_t i = begin; i < end; i++) {
        double real = number_real(tensor->init.low) + number_real(tensor->init.high) * (double)i;
        if (info->is_float)
            dtype_from_doubles(tensor->dtype, &real, fill->data + i * info->size, 1);
        else
            memcpy(fill->data + i * info->size, &(uint64_t){(uint64_t)start + (uint64_t)step * i},
                   info->size);
    }
}

/* The inside-out form of the Fisher-Yates shuffle, which fills a row as it goes. */
static void fill_permutations(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    const Tensor *tensor = fill->tensor;
    size_t size = dtype_info(tensor->dtype)->size;
    int64_t length = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    /* A range takes the rows that begin in it. */
    for (int64_t first = (begin + length - 1) / length * length; first < end; first += length) {
        char *row = fill->data + first * size;
        for (int64_t i = 0; i < length; i++) {
            uint64_t other = scale(random_at(fill->key, (uint64_t)(first + i)), (uint64_t)i + 1);
            memmove(row + i * size, row + other * size, size);
            dtype_from_doubles(tensor->dtype, &(double){(double)i}, row + other * size, 1);
        }
    }
}

void generate_tensor(const Tensor *tensor, uint64_t seed, int threads, void *data)
{
    Fill fill = {.tensor = tensor, .key = random_at(0, seed), .data = data};
    for (const char *letter = tensor->name; *letter; letter++)
        fill.key = random_at(fill.key, (guchar)*letter);
    ParallelFunc func = tensor->init.kind == INIT_CONSTANT      ? fill_constant
                        : tensor->init.kind == INIT_RANGE       ? fill_range
                        : tensor->init.kind == INIT_PERMUTATION ? fill_permutations
                        : dtype_info(tensor->dtype)->is_float   ? fill_floats
                                                                : fill_integers;
    parallel_for(tensor_count(tensor), threads, func, &fill);
}

static void fill_poison(int64_t begin, int64_t end, void *data)
{
    const Fill *fill = data;
    size_t size = dtype_info(fill->tensor->dtype)->size;
    /* Of the 16 values of a packed element, this is 8 away from the wanted one. */
    if (fill->tensor->is_packed) {
        for (int64_t i = begin; i < end; i++)
            fill->data[i] = (char)(fill->want[i] ^ (fill->tensor->dtype == DTYPE_I8 ? -8 : 8));
        return;
    }
    memset(fill->data + begin * size, 0xa5, (size_t)(end - begin) * size);
    /* A different top byte puts the value far from the wanted one, beyond any usual tolerance. */
    for (size_t top = (size_t)begin * size + size - 1; top < (size_t)end * size; top += size)
        if ((guchar)(fill->want[top] - 0x95) < 0x20)
            fill->data[top] = 0x5a;
}

void generate_integer_poison(const Tensor *tensor, const void *want, int threads, void *data)
{
    Fill fill = {.tensor = tensor, .want = want, .data = data};
    parallel_for(tensor_count(tensor), threads, fill_poison, &fill);
}

void generate_guard(const Tensor *tensor, guint tensor_index, void *zone, size_t bytes)
{
    const DTypeInfo *info = dtype_info(tensor->dtype);
    repeat_element(info->guard_bits + tensor_index % 32, info->size, (int64_t)(bytes / info->size),
                   zone);
}
