/* Lays out a matmul's inputs and outputs on the device, and verifies the output against the host's
 * own arithmetic. */
#include "golden/generate.h"
#include "runner/health/bench.h"

#include <inttypes.h>
#include <math.h>

enum {
    ALIGNMENT = 256,
    /* The inputs repeat with these periods. They are based on primes, so that a matrix's rows do
     * not soon repeat. The second is for tiny devices. */
    PERIOD = 4093 * ALIGNMENT,
    SHORT_PERIOD = 7 * ALIGNMENT,
    CACHES_TO_FILL = 4,
    MAX_SETS = 32,
};

DType operands_input_dtype(Precision precision)
{
    static const DType DTYPES[] = {DTYPE_F32, DTYPE_F32, DTYPE_F16, DTYPE_BF16, DTYPE_F8E4M3};
    return DTYPES[precision];
}

DType operands_output_dtype(Precision precision)
{
    return precision == PRECISION_FP8 ? DTYPE_BF16 : operands_input_dtype(precision);
}

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

static void area_clear(const Bench *bench, Area *area)
{
    if (area->bytes)
        bench->ops->release(area->address);
    area->bytes = 0;
}

static bool area_reserve(Bench *bench, Area *area, size_t bytes)
{
    if (bytes <= area->bytes)
        return true;
    area_clear(bench, area);
    bool ok = bench->ops->allocate(&area->address, bytes, bench->result);
    area->bytes = ok ? bytes : 0;
    return ok;
}

static void input_clear(const Bench *bench, Input *input)
{
    area_clear(bench, &input->area);
    g_free(input->elements);
    g_free(input->values);
    *input = (Input){0};
}

void operands_clear(Bench *bench)
{
    input_clear(bench, &bench->operands.a);
    input_clear(bench, &bench->operands.b);
    area_clear(bench, &bench->operands.outputs);
}

static void generate(const Bench *bench, Input *input, const char *name)
{
    enum { FP8_NEGATIVE_ZERO = 0x80 };
    const Operands *operands = &bench->operands;
    Tensor tensor = {.name = (char *)name,
                     .dtype = operands->input_dtype,
                     .rank = 1,
                     .shape = {operands->period},
                     .init.kind = INIT_NORMAL};
    uint8_t *bytes = input->elements = g_malloc(tensor_bytes(&tensor));
    generate_tensor(&tensor, bench->seed, 1, bytes);
    for (int64_t i = 0; tensor.dtype == DTYPE_F8E4M3 && i < operands->period; i++)
        bytes[i] = bytes[i] == FP8_NEGATIVE_ZERO ? 0 : bytes[i];
    input->values = g_new(double, operands->period);
    dtype_to_doubles(tensor.dtype, bytes, input->values, operands->period);
}

/* Uploads one period of random elements, and doubles it on the device until the input is full. */
static bool fill(Bench *bench, Input *input, const char *name, size_t bytes)
{
    if (!input->elements)
        generate(bench, input, name);
    if (bytes <= input->area.bytes)
        return true;
    size_t done = (size_t)bench->operands.period * dtype_info(bench->operands.input_dtype)->size;
    bool ok = area_reserve(bench, &input->area, bytes) &&
              bench->device->upload(input->area.address, input->elements, done, bench->result);
    for (; ok && done < bytes; done *= 2)
        ok = bench->ops->copy(input->area.address + done, input->area.address,
                              MIN(done, bytes - done), bench->result);
    return ok;
}

bool operands_lay_out(Bench *bench, const Matmul *matmul)
{
    Operands *operands = &bench->operands;
    size_t memory_bytes = bench->facts.memory_bytes, size_in, size_out;
    if (operands->input_dtype != operands_input_dtype(matmul->precision))
        operands_clear(bench);
    operands->matmul = *matmul;
    operands->input_dtype = operands_input_dtype(matmul->precision);
    operands->output_dtype = operands_output_dtype(matmul->precision);
    operands->period = memory_bytes / 1024 >= PERIOD ? PERIOD : SHORT_PERIOD;
    size_in = dtype_info(operands->input_dtype)->size;
    size_out = dtype_info(operands->output_dtype)->size;
    operands->a_stride = round_up(matmul->m * matmul->k, operands->period) * size_in;
    operands->b_stride = round_up(matmul->n * matmul->k, operands->period) * size_in;
    operands->output_stride = round_up(matmul->m * matmul->n * size_out, ALIGNMENT);
    size_t touched = (matmul->m + matmul->n) * matmul->k * size_in + operands->output_stride;
    operands->sets = (int)MIN(CACHES_TO_FILL * bench->facts.cache_bytes / touched + 1, MAX_SETS);
    size_t a_bytes = operands->a_stride * operands->sets;
    size_t b_bytes = operands->b_stride * operands->sets;
    size_t output_bytes = operands->output_stride * (operands->sets + 1);
    size_t room = bench->facts.free_bytes / 4 * 3;
    if (a_bytes + b_bytes + output_bytes > room)
        return result_set(bench->result, OUTCOME_SKIP, "too large for the device's memory");
    if (MAX(a_bytes, operands->a.area.bytes) + MAX(b_bytes, operands->b.area.bytes) +
            MAX(output_bytes, operands->outputs.bytes) >
        room)
        operands_clear(bench);
    return fill(bench, &operands->a, "a", a_bytes) && fill(bench, &operands->b, "b", b_bytes) &&
           area_reserve(bench, &operands->outputs, output_bytes);
}

/* The products have random signs, so in whatever order they are added, a partial sum exceeds
 * 10 times their root sum of squares with a chance under 1e-20 (Hoeffding). Each of the k additions
 * loses at most an fp32 ulp of that, even if it truncates; the errors of inputs cut to tf32 have
 * random signs too. Tensor cores add fp8 products in as few as 14 bits for a while, which no maker
 * specifies: that allowance is a wide margin, not a proof. */
static double allowed_error(const Matmul *matmul, double exact, double root_sum_of_squares)
{
    static const struct {
        double product, output;
    } LOSSES[] = {[PRECISION_FP32] = {0x1p-23, 0x1p-23},
                  [PRECISION_TF32] = {0x1p-9, 0x1p-23},
                  [PRECISION_FP16] = {0, 0x1p-10},
                  [PRECISION_BF16] = {0, 0x1p-7},
                  [PRECISION_FP8] = {0x1p-7, 0x1p-7}};
    double largest_sum = 10 * root_sum_of_squares, smallest_fp16 = 0x1p-14;
    double error = largest_sum * ((double)matmul->k * 0x1p-23 + LOSSES[matmul->precision].product);
    return error + (fabs(exact) + error) * LOSSES[matmul->precision].output + smallest_fp16;
}

static bool verify_element(Bench *bench, int64_t row, int64_t column, double *worst)
{
    const Operands *operands = &bench->operands;
    const Matmul *matmul = &operands->matmul;
    int64_t a = row * matmul->k % operands->period, b = column * matmul->k % operands->period;
    double exact = 0, squares = 0, got = 0;
    for (int64_t i = 0; i < matmul->k; i++) {
        double product = operands->a.values[a] * operands->b.values[b];
        exact += product;
        squares += product * product;
        a = a + 1 < operands->period ? a + 1 : 0;
        b = b + 1 < operands->period ? b + 1 : 0;
    }
    size_t size = dtype_info(operands->output_dtype)->size;
    uint32_t element = 0;
    if (!bench->device->download(&element,
                                 operands->outputs.address + (row * matmul->n + column) * size,
                                 size, bench->result))
        return false;
    dtype_to_doubles(operands->output_dtype, &element, &got, 1);
    double allowed = allowed_error(matmul, exact, sqrt(squares));
    *worst = fmax(*worst, fabs(got - exact) / allowed);
    return fabs(got - exact) <= allowed ||
           result_set(bench->result, OUTCOME_MISMATCH,
                      "C[%" PRId64 ", %" PRId64 "] is %g, not within %.2g of %g", row, column, got,
                      allowed, exact);
}

bool operands_verify(Bench *bench, int samples, double *worst)
{
    const Matmul *matmul = &bench->operands.matmul;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)bench->seed);
    bool ok = verify_element(bench, 0, 0, worst) &&
              verify_element(bench, matmul->m - 1, matmul->n - 1, worst);
    for (int64_t i = 0; ok && i < MIN(samples, matmul->m * matmul->n / 16); i++) {
        int row = g_rand_int_range(random, 0, (int)matmul->m);
        ok = verify_element(bench, row, g_rand_int_range(random, 0, (int)matmul->n), worst);
    }
    return ok;
}
