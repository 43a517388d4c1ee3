/* CUDA's part of the device benchmark: the `sweep` kernel, and the description of cuBLASLt. */
#include "platforms/cuda/blas_abi.h"
#include "platforms/cuda/module.h"
#include "platforms/gpu/blas.h"

/* This implements sweep_words. It is written in PTX so that it needs no toolkit on the runner. */
static const char SWEEP_PTX[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry sweep(.param .u64 p_words, .param .u64 p_twin, .param .u64 p_count,\n"
    "                      .param .u64 p_key, .param .u64 p_wrong) {\n"
    "  .reg .pred ended, has_twin, writes, differs;\n"
    "  .reg .u32 block, size, lane;\n"
    "  .reg .u64 words, twin, count, key, wrong, index, stride, address, want, got, found;\n"
    "  ld.param.u64 words, [p_words];\n"
    "  ld.param.u64 twin, [p_twin];\n"
    "  ld.param.u64 count, [p_count];\n"
    "  ld.param.u64 key, [p_key];\n"
    "  ld.param.u64 wrong, [p_wrong];\n"
    "  setp.ne.u64 has_twin, twin, 0;\n"
    "  setp.eq.u64 writes, wrong, 0;\n"
    "  mov.u32 size, %ntid.x;\n"
    "  mov.u32 block, %ctaid.x;\n"
    "  mov.u32 lane, %tid.x;\n"
    "  cvt.u64.u32 index, lane;\n"
    "  mad.wide.u32 index, block, size, index;\n"
    "  mov.u32 block, %nctaid.x;\n"
    "  mul.wide.u32 stride, block, size;\n"
    "  mov.u64 found, 0;\n"
    "next:\n"
    "  setp.ge.u64 ended, index, count;\n"
    "  @ended bra done;\n"
    "  mul.lo.u64 want, index, " G_STRINGIFY(
        SWEEP_FACTOR) ";\n"
                      "  xor.b64 want, want, key;\n"
                      "  mad.lo.u64 address, index, 8, twin;\n"
                      "  @has_twin ld.global.u64 want, [address];\n"
                      "  mad.lo.u64 address, index, 8, words;\n"
                      "  mov.u64 got, want;\n"
                      "  @writes st.global.u64 [address], want;\n"
                      "  @!writes ld.global.u64 got, [address];\n"
                      "  setp.ne.u64 differs, got, want;\n"
                      "  @differs add.u64 found, found, 1;\n"
                      "  add.u64 index, index, stride;\n"
                      "  bra next;\n"
                      "done:\n"
                      "  setp.ne.u64 differs, found, 0;\n"
                      "  @differs red.global.add.u64 [wrong], found;\n"
                      "  ret;\n"
                      "}\n";

const void *cuda_sweep_image(Result *result)
{
    return SWEEP_PTX;
}

static long version(void *function, void *handle)
{
    return (long)((size_t(*)(void))function)();
}

GpuBlas gpu_blas(void)
{
    static const char *const FILES[] = {"libcublasLt.so.13", "libcublasLt.so.12",
                                        "libcublasLt.so.11", "libcublasLt.so", NULL};
    return (GpuBlas){.prefix = "cublasLt",
                     .files = FILES,
                     .remedy = "install cuBLAS, or add its directory to LD_LIBRARY_PATH",
                     .transpose_key = CUDA_BLAS_TRANSPOSE_KEY,
                     .transposed = CUDA_BLAS_TRANSPOSED,
                     .compute_fp32 = CUDA_BLAS_COMPUTE_FP32,
                     .compute_tf32 = CUDA_BLAS_COMPUTE_TF32,
                     .fp8_type = BLAS_E4M3,
                     .fp8_scale = 1,
                     .reduction_key = CUDA_BLAS_REDUCTION_KEY,
                     .reduction_mask = CUDA_BLAS_REDUCE_IN_FP32,
                     .answer_bytes = CUDA_BLAS_ANSWER_BYTES,
                     .out_of_memory = CUDA_BLAS_OUT_OF_MEMORY,
                     .must_repeat = true,
                     .version = version};
}
