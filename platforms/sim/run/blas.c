/* cuBLAS's real-valued GEMMs, under their own names, for a `call` that uses them beside its
 * kernels. Operands are checked as a kernel's accesses are. Sums are exact to double precision, so
 * a reduced precision that a device is allowed, such as TF32, is not imitated. */
#include "platforms/sim/check/global_race.h"
#include "platforms/sim/instructions/numbers.h"
#include "platforms/sim/run/host.h"

/* The numbers of cublas_api.h and library_types.h. */
enum { STATUS_INVALID_VALUE = 7, STATUS_FAILED = 13 };
enum { R_32F = 0, R_64F = 1, R_16F = 2, R_8I = 3, R_32I = 10, R_16BF = 14 };
enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72, COMPUTE_FAST = 74 };

/* In column-major order. For a batch that is a list, `address` is that of its pointers. */
typedef struct {
    const void *address;
    Type type;
    int leading;
    long long stride;
} Matrix;

/* The math mode changes nothing here. Nor do a handle's other settings, which are not kept. */
typedef struct {
    int math_mode;
    const void *stream;
} Handle;

typedef struct {
    int transposes_a, transposes_b, m, n, k;
    const void *alpha, *beta;
    Type scalar_type;
    Matrix a, b, c;
    int batches;
    bool is_list;
} Gemm;

static Type type_of(int number)
{
    /* Each compute type is followed by its pedantic twin. */
    int plain = number >= COMPUTE_FAST ? COMPUTE_32F : number >= COMPUTE_16F ? number & ~1 : number;
    return plain == R_32F || plain == COMPUTE_32F   ? TYPE_F32
           : plain == R_64F || plain == COMPUTE_64F ? TYPE_F64
           : plain == R_16F || plain == COMPUTE_16F ? TYPE_F16
           : plain == R_32I || plain == COMPUTE_32I ? TYPE_S32
           : plain == R_16BF                        ? TYPE_BF16
           : plain == R_8I                          ? TYPE_S8
                                                    : TYPE_NONE;
}

static double read_number(uint64_t address, Type type)
{
    uint64_t bits = 0;
    memcpy(&bits, region_memory_at(address), TYPES[type].bits / 8);
    return type == TYPE_S8    ? (int8_t)bits
           : type == TYPE_S32 ? (int32_t)bits
                              : numbers_decode(bits, type, 0);
}

static bool is_on_device(Run *run, const char *name, uint64_t address, size_t bytes)
{
    g_autofree char *what = g_strdup_printf("cuBLAS's matrix %s", name);
    g_autofree char *refusal = bytes ? host_refuse_range(what, (void *)address, bytes, true) : NULL;
    if (refusal)
        work_stop_host(run, OUTCOME_FAULT, "%s", refusal);
    return !refusal;
}

/* The address of one matrix of a batch, which has these rows and columns in memory. */
static uint64_t locate(Run *run, const Gemm *gemm, const char *name, const Matrix *matrix,
                       int batch, size_t rows, size_t columns)
{
    size_t size = TYPES[matrix->type].bits / 8;
    uint64_t address = (uintptr_t)matrix->address +
                       batch * (gemm->is_list ? sizeof address : matrix->stride * size);
    if (gemm->is_list && !run->has_stopped && is_on_device(run, name, address, sizeof address))
        memcpy(&address, region_memory_at(address), sizeof address);
    if (!run->has_stopped && rows && columns)
        is_on_device(run, name, address, ((columns - 1) * matrix->leading + rows) * size);
    for (size_t column = 0; column < columns && !run->has_stopped; column++)
        global_race_range(run, address + column * matrix->leading * size, rows * size,
                          matrix == &gemm->c, false);
    return address;
}

static double read_element(Run *run, const Matrix *matrix, uint64_t address, size_t row,
                           size_t column)
{
    address += (column * matrix->leading + row) * (TYPES[matrix->type].bits / 8);
    const Region *region = region_near(address);
    int64_t offset = (int64_t)(address - region->address);
    if (!region_is_written(region, offset) && !run->has_stopped)
        work_stop_host(run, OUTCOME_FAULT, "cuBLAS reads %s, which nothing has written",
                       work_keep(run, region_describe(region, offset)));
    return read_number(address, matrix->type);
}

/* An operand as doubles, with its k elements for each of `count` rows or columns side by side. */
static double *read_operand(Run *run, const Gemm *gemm, const char *name, const Matrix *matrix,
                            int batch, size_t count, bool has_k_down)
{
    size_t k = gemm->k;
    uint64_t address =
        locate(run, gemm, name, matrix, batch, has_k_down ? k : count, has_k_down ? count : k);
    double *values = run->has_stopped ? NULL : g_new0(double, count *k + 1);
    for (size_t i = 0; values && i < count * k; i++)
        values[i] = read_element(run, matrix, address, has_k_down ? i % k : i / k,
                                 has_k_down ? i / k : i % k);
    return values;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sums[4] = {0};
    for (size_t i = 0; i + 4 <= count; i += 4)
        for (size_t part = 0; part < 4; part++)
            sums[part] += a[i + part] * b[i + part];
    for (size_t i = count - count % 4; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void multiply(Run *run, const Gemm *gemm, int batch)
{
    size_t m = gemm->m, n = gemm->n, k = gemm->k, size = TYPES[gemm->c.type].bits / 8;
    g_autofree double *a = read_operand(run, gemm, "A", &gemm->a, batch, m, gemm->transposes_a);
    g_autofree double *b = read_operand(run, gemm, "B", &gemm->b, batch, n, !gemm->transposes_b);
    uint64_t c = locate(run, gemm, "C", &gemm->c, batch, m, n);
    double alpha = read_number((uintptr_t)gemm->alpha, gemm->scalar_type);
    double beta = read_number((uintptr_t)gemm->beta, gemm->scalar_type);
    Region *region = region_near(c);
    for (size_t i = 0; a && b && i < m * n && !run->has_stopped; i++) {
        double sum = alpha * dot(a + i % m * k, b + i / m * k, k);
        if (beta != 0)
            sum += beta * read_element(run, &gemm->c, c, i % m, i / m);
        uint64_t bits = type_is_float(gemm->c.type)
                            ? numbers_encode(sum, gemm->c.type, ROUND_NEAREST, 0)
                            : (uint64_t)(int64_t)sum;
        size_t offset = c - region->address + (i / m * gemm->c.leading + i % m) * size;
        memcpy(region->memory + offset, &bits, size);
        region_mark(region, offset, size, true);
    }
}

static int run_gemm(const Handle *handle, const void *caller, Gemm gemm)
{
    if (MIN(MIN(gemm.m, gemm.n), MIN(gemm.k, gemm.batches)) < 0 ||
        gemm.a.leading < MAX(gemm.transposes_a ? gemm.k : gemm.m, 1) ||
        gemm.b.leading < MAX(gemm.transposes_b ? gemm.n : gemm.k, 1) ||
        gemm.c.leading < MAX(gemm.m, 1))
        return STATUS_INVALID_VALUE;
    Run *run = work_enter();
    if (!run)
        return STATUS_FAILED;
    if (!gemm.a.type || !gemm.b.type || !gemm.c.type || !gemm.scalar_type)
        work_skip(run, work_host_place(run), "a GEMM of this type");
    global_race_begin(run, (Operation){"cuBLAS", caller, handle ? handle->stream : NULL});
    for (int batch = 0; batch < gemm.batches && gemm.m && gemm.n && !run->has_stopped; batch++)
        multiply(run, &gemm, batch);
    work_leave(run);
    return 0;
}

#define API(Result, name, ...)                                                                     \
    PLATFORM_EXPORT Result name(__VA_ARGS__);                                                      \
    Result name(__VA_ARGS__)
#define GEMM(name, parameters, ...)                                                                \
    API(int, name, void *handle, int ta, int tb, int m, int n, int k, const void *alpha,           \
        UNWRAP parameters)                                                                         \
    {                                                                                              \
        return run_gemm(handle, CALLER, (Gemm){ta, tb, m, n, k, alpha, beta, __VA_ARGS__});        \
    }
#define UNWRAP(...) __VA_ARGS__

/* clang-format off */
#define PLAIN const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc
#define TYPED const void *a, int at, int lda, const void *b, int bt, int ldb, const void *beta, void *c, int ct, int ldc
#define GEMMS(plain, letter, type)                                                                 \
    GEMM(plain, (PLAIN), type, {a, type, lda}, {b, type, ldb}, {c, type, ldc}, 1)                  \
    GEMM(cublas##letter##gemmBatched, (PLAIN, int count), type, {a, type, lda}, {b, type, ldb}, {c, type, ldc}, count, true) \
    GEMM(cublas##letter##gemmStridedBatched,                                                       \
         (const void *a, int lda, long long sa, const void *b, int ldb, long long sb, const void *beta, void *c, int ldc, long long sc, int count), \
         type, {a, type, lda, sa}, {b, type, ldb, sb}, {c, type, ldc, sc}, count)
#define MATRICES(sa, sb, sc) {a, type_of(at), lda, sa}, {b, type_of(bt), ldb, sb}, {c, type_of(ct), ldc, sc}
GEMMS(cublasSgemm_v2, S, TYPE_F32) GEMMS(cublasDgemm_v2, D, TYPE_F64) GEMMS(cublasHgemm, H, TYPE_F16)
GEMM(cublasSgemmEx, (TYPED), TYPE_F32, MATRICES(0, 0, 0), 1)
GEMM(cublasGemmEx, (TYPED, int compute), type_of(compute), MATRICES(0, 0, 0), 1)
GEMM(cublasGemmBatchedEx, (TYPED, int count, int compute), type_of(compute), MATRICES(0, 0, 0), count, true)
GEMM(cublasGemmStridedBatchedEx,
     (const void *a, int at, int lda, long long sa, const void *b, int bt, int ldb, long long sb, const void *beta, void *c, int ct,
      int ldc, long long sc, int count, int compute),
     type_of(compute), MATRICES(sa, sb, sc), count)

#define IGNORED(name) API(int, name, void *handle) { return 0; }
IGNORED(cublasSetWorkspace_v2) IGNORED(cublasSetPointerMode_v2) IGNORED(cublasDestroy_v2) IGNORED(cublasLtDestroy)
/* Programs often keep their handles to the end, so these are never freed, but used again in turn. */
API(int, cublasCreate_v2, Handle **handle)
{
    static Handle all[1024];
    static unsigned count;
    *handle = &all[__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % G_N_ELEMENTS(all)];
    return **handle = (Handle){0}, 0;
}
API(int, cublasLtCreate, Handle **handle) { return cublasCreate_v2(handle); }
API(int, cublasSetStream_v2, Handle *handle, const void *stream) { return handle->stream = stream, 0; }
API(int, cublasGetStream_v2, const Handle *handle, const void **stream) { return *stream = handle->stream, 0; }
API(int, cublasSetMathMode, Handle *handle, int mode) { return handle->math_mode = mode, 0; }
API(int, cublasGetMathMode, const Handle *handle, int *mode) { return *mode = handle->math_mode, 0; }
API(const char *, cublasGetStatusName, int status)
{
    return !status ? "CUBLAS_STATUS_SUCCESS" : status == STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_EXECUTION_FAILED";
}
API(const char *, cublasGetStatusString, int status) { return cublasGetStatusName(status); }
/* clang-format on */
