/* A stand-in for cuBLASLt or hipBLASLt. It is built into the stand-in driver's library so that the
 * two share a clock. Layouts and transposes have their real meaning. Its second algorithm is the
 * faster one. */
#include "golden/dtype.h"
#include "tests/standins/device_benchmark.h"

#include <signal.h>
#include <stdlib.h>

#ifdef __HIP_PLATFORM_AMD__
#define LT(name) hipblasLt##name
enum { TRANSPOSE_KEY = 0, TRANSPOSED = 112, ANSWER_BYTES = 56, NOT_SUPPORTED = 7 };
#else
#include "platforms/cuda/blas_abi.h"
#define LT(name) cublasLt##name
enum {
    TRANSPOSE_KEY = CUDA_BLAS_TRANSPOSE_KEY,
    TRANSPOSED = CUDA_BLAS_TRANSPOSED,
    ANSWER_BYTES = CUDA_BLAS_ANSWER_BYTES,
    NOT_SUPPORTED = 15,
};
#endif

enum { FP32 = 0, FP16 = 2, BF16 = 14, E4M3 = 28, E4M3_FNUZ = 1000, ALGORITHMS = 3 };

typedef struct {
    int type;
    int64_t rows, columns, stride;
} Layout;

static DType dtype_of(const Layout *layout)
{
    return layout->type == FP16   ? DTYPE_F16
           : layout->type == BF16 ? DTYPE_BF16
           : layout->type >= E4M3 ? DTYPE_F8E4M3
                                  : DTYPE_F32;
}

static double *widen(const void *matrix, const Layout *layout)
{
    int64_t count = layout->stride * layout->columns;
    double *values = g_new(double, count);
    dtype_to_doubles(dtype_of(layout), matrix, values, count);
    for (int64_t i = 0; layout->type == E4M3_FNUZ && i < count; i++)
        values[i] = ((const uint8_t *)matrix)[i] == 0x80 ? __builtin_nan("") : values[i] / 2;
    return values;
}

#define CALL(name, ...)                                                                            \
    int LT(name)(__VA_ARGS__);                                                                     \
    int LT(name)(__VA_ARGS__)

#ifdef __HIP_PLATFORM_AMD__
CALL(GetVersion, void *handle, int *version)
{
    *version = standin_number("host", "blas_version");
    return 0;
}
#else
size_t cublasLtGetVersion(void);

size_t cublasLtGetVersion(void)
{
    return (size_t)standin_number("host", "blas_version");
}
#endif

CALL(Create, void **handle)
{
    return 0;
}

CALL(MatmulPreferenceCreate, void **preference)
{
    return 0;
}

CALL(MatmulPreferenceSetAttribute, void *preference, int key, const void *value, size_t bytes)
{
    return 0;
}

CALL(MatmulDescCreate, bool **transposes, int compute_type, int scale_type)
{
    *transposes = g_new0(bool, 1);
    return 0;
}

CALL(MatmulDescSetAttribute, bool *transposes, int key, const int *value, size_t bytes)
{
    *transposes = key == TRANSPOSE_KEY && *value == TRANSPOSED && bytes == sizeof *value;
    return 0;
}

CALL(MatmulDescDestroy, bool *transposes)
{
    g_free(transposes);
    return 0;
}

CALL(MatrixLayoutCreate, Layout **layout, int type, int64_t rows, int64_t columns, int64_t stride)
{
    *layout = g_memdup2(&(Layout){type, rows, columns, stride}, sizeof(Layout));
    return 0;
}

CALL(MatrixLayoutDestroy, Layout *layout)
{
    g_free(layout);
    return 0;
}

CALL(MatmulAlgoGetHeuristic, void *handle, const bool *transposes, const Layout *a, const Layout *b,
     const Layout *c, const Layout *d, void *preference, int wanted, char *answers, int *count)
{
    g_autofree char *target = standin_text(standin_opened(), "target");
    int fp8_type = target && g_str_has_prefix(target, "gfx94") ? E4M3_FNUZ : E4M3;
    if (!*transposes || a->rows != b->rows || d->rows != a->columns || d->columns != b->columns ||
        (a->type >= E4M3 && (a->type != fp8_type || standin_number(standin_opened(), "no_fp8"))))
        return NOT_SUPPORTED;
    for (*count = 0; *count < MIN(wanted, ALGORITHMS); ++*count)
        answers[*count * ANSWER_BYTES] = (char)(*count + 1);
    return 0;
}

CALL(Matmul, void *handle, void *operation, const float *alpha, const void *a,
     const Layout *a_layout, const void *b, const Layout *b_layout, const float *beta,
     const void *c, const Layout *c_layout, char *d, const Layout *d_layout, const char *algorithm)
{
    static int number;
    const char *group = standin_opened();
    int64_t rows = d_layout->rows, count = rows * d_layout->columns, depth = a_layout->rows;
    g_autofree double *left = widen(a, a_layout), *right = widen(b, b_layout);
    g_autofree double *product = g_new0(double, count);
    double scale = *alpha * (standin_number(group, "biased") ? 1.25 : 1);
    for (int64_t i = 0; i < count; i++) {
        const double *row = left + i % rows * a_layout->stride;
        const double *column = right + i / rows * b_layout->stride;
        double sum = 0;
        for (int64_t step = 0; step < depth; step++)
            sum += row[step] * column[step];
        product[i] = scale * sum;
    }
    dtype_from_doubles(dtype_of(d_layout), product, d, count);
    if (++number == standin_number(group, "wrong_matmul"))
        d[count / 2 * (int64_t)dtype_info(dtype_of(d_layout))->size] ^= 1;
    if (number == standin_number(group, "xid_matmul")) {
        standin_tell(group, "xids", 79);
        (void)raise(SIGSEGV);
    }
    int slow_matmuls = standin_number(group, "slow_matmuls");
    double ms = (double)(count * depth) * (*algorithm == 2 ? 3e-3 : 4e-3);
    ms *= g_strcmp0(g_getenv("NVIDIA_TF32_OVERRIDE"), "0") == 0 && a_layout->type == FP32 ? 8 : 1;
    standin_spend(!slow_matmuls || number <= slow_matmuls ? "speed" : NULL, ms);
    return *algorithm < 1 || *algorithm > ALGORITHMS;
}
