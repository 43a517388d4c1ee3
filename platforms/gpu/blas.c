#include "platforms/gpu/blas.h"

#include "platforms/gpu/device.h"
#include "platforms/gpu/toolkit.h"

/* NVIDIA recommends a workspace of this size for Hopper and later. */
enum { WORKSPACE_BYTES = 32 << 20, WORKSPACE_SHARE = 16 };

static struct {
    int (*create)(void **handle);
    void *version;
    int (*create_operation)(void **operation, int compute_type, int scale_type);
    int (*set_operation)(void *operation, int key, const void *value, size_t bytes);
    int (*destroy_operation)(void *operation);
    int (*create_layout)(void **layout, int type, uint64_t rows, uint64_t columns, int64_t stride);
    int (*destroy_layout)(void *layout);
    int (*create_preference)(void **preference);
    int (*set_preference)(void *preference, int key, const void *value, size_t bytes);
    int (*suggest)(void *handle, void *operation, void *a, void *b, void *c, void *d,
                   void *preference, int wanted, void *answers, int *count);
    int (*multiply)(void *handle, void *operation, const float *alpha, uint64_t a, void *a_layout,
                    uint64_t b, void *b_layout, const float *beta, uint64_t c, void *c_layout,
                    uint64_t d, void *d_layout, const void *algorithm, uint64_t workspace,
                    size_t workspace_bytes, void *stream);
} lt;

static const LibrarySymbol CALLS[] = {
    {"Create", &lt.create},
    {"GetVersion", &lt.version},
    {"MatmulDescCreate", &lt.create_operation},
    {"MatmulDescSetAttribute", &lt.set_operation},
    {"MatmulDescDestroy", &lt.destroy_operation},
    {"MatrixLayoutCreate", &lt.create_layout},
    {"MatrixLayoutDestroy", &lt.destroy_layout},
    {"MatmulPreferenceCreate", &lt.create_preference},
    {"MatmulPreferenceSetAttribute", &lt.set_preference},
    {"MatmulAlgoGetHeuristic", &lt.suggest},
    {"Matmul", &lt.multiply},
};

static GpuBlas vendor;

static struct {
    char *name; /* NULL until the rest is ready */
    void *handle, *preference;
    uint64_t workspace, workspace_bytes;
    char *answers;
} library;

static struct {
    void *operation, *a, *b, *c;
    float alpha;
} plan;

/* Turns the library's status into a result. Its codes do not say who is to blame, so the driver is
 * asked first. */
static bool check(int status, const char *doing, Outcome outcome, Result *result)
{
    return status == 0 ||
           (gpu_check(gpu_driver.synchronize(), doing, result) &&
            result_set(result, status == vendor.out_of_memory ? OUTCOME_BUSY : outcome,
                       "%s: %s gave status %d", doing, vendor.prefix, status));
}

static bool load(Result *result)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    LibrarySymbol symbols[G_N_ELEMENTS(CALLS) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(CALLS); i++) {
        g_ptr_array_add(names, g_strconcat(vendor.prefix, CALLS[i].name, NULL));
        symbols[i] = (LibrarySymbol){names->pdata[i], CALLS[i].slot};
    }
    return toolkit_load(vendor.files, symbols, vendor.remedy, result);
}

static bool open_library(Result *result)
{
    vendor = gpu_blas();
    BenchmarkFacts facts;
    if (!load(result) || !gpu_benchmark.describe(&facts, result))
        return false;
    library.workspace_bytes = MIN(WORKSPACE_BYTES, facts.memory_bytes / WORKSPACE_SHARE);
    int status = lt.create(&library.handle);
    status = status ? status : lt.create_preference(&library.preference);
    status = status ? status
                    : lt.set_preference(library.preference, BLAS_WORKSPACE_KEY,
                                        &library.workspace_bytes, sizeof library.workspace_bytes);
    if (status == 0 && vendor.reduction_key)
        status = lt.set_preference(library.preference, vendor.reduction_key, &vendor.reduction_mask,
                                   sizeof vendor.reduction_mask);
    if (!check(status, "starting the matmul library", OUTCOME_ENVIRONMENT_ERROR, result) ||
        !gpu_benchmark.allocate(&library.workspace, library.workspace_bytes, result))
        return false;
    library.answers = g_malloc0_n(BENCHMARK_MAX_ALGORITHMS, vendor.answer_bytes);
    library.name =
        g_strdup_printf("%s %ld", vendor.prefix, vendor.version(lt.version, library.handle));
    return true;
}

static int describe(const Matmul *matmul)
{
    const int inputs[] = {[PRECISION_FP32] = BLAS_FP32,
                          [PRECISION_TF32] = BLAS_FP32,
                          [PRECISION_FP16] = BLAS_FP16,
                          [PRECISION_BF16] = BLAS_BF16,
                          [PRECISION_FP8] = vendor.fp8_type};
    bool is_fp8 = matmul->precision == PRECISION_FP8;
    int input = inputs[matmul->precision], output = is_fp8 ? BLAS_BF16 : input;
    int compute = matmul->precision == PRECISION_TF32 ? vendor.compute_tf32 : vendor.compute_fp32;
    plan.alpha = is_fp8 ? vendor.fp8_scale : 1;
    int status = lt.create_operation(&plan.operation, compute, BLAS_FP32);
    status = status ? status
                    : lt.set_operation(plan.operation, vendor.transpose_key, &vendor.transposed,
                                       sizeof vendor.transposed);
    status = status ? status : lt.create_layout(&plan.a, input, matmul->k, matmul->m, matmul->k);
    status = status ? status : lt.create_layout(&plan.b, input, matmul->k, matmul->n, matmul->k);
    return status ? status : lt.create_layout(&plan.c, output, matmul->n, matmul->m, matmul->n);
}

/* The library is column-major, so it is given B first, and computes the transpose of C. */
bool blas_plan(const Matmul *matmul, Algorithms *algorithms, Result *result)
{
    if (!library.name && !open_library(result))
        return false;
    g_clear_pointer(&plan.operation, lt.destroy_operation);
    g_clear_pointer(&plan.a, lt.destroy_layout);
    g_clear_pointer(&plan.b, lt.destroy_layout);
    g_clear_pointer(&plan.c, lt.destroy_layout);
    *algorithms = (Algorithms){.must_repeat = vendor.must_repeat, .library = library.name};
    int status = describe(matmul);
    status = status ? status
                    : lt.suggest(library.handle, plan.operation, plan.b, plan.a, plan.c, plan.c,
                                 library.preference, BENCHMARK_MAX_ALGORITHMS, library.answers,
                                 &algorithms->count);
    return check(status, "not supported", OUTCOME_SKIP, result) &&
           (algorithms->count ||
            result_set(result, OUTCOME_SKIP, "not supported: %s has no kernel", vendor.prefix));
}

bool blas_multiply(int algorithm, uint64_t a, uint64_t b, uint64_t c, Result *result)
{
    return check(lt.multiply(library.handle, plan.operation, &plan.alpha, b, plan.b, a, plan.a,
                             &(float){0}, c, plan.c, c, plan.c,
                             library.answers + (size_t)algorithm * vendor.answer_bytes,
                             library.workspace, library.workspace_bytes, NULL),
                 "starting a matmul", OUTCOME_ENVIRONMENT_ERROR, result);
}
