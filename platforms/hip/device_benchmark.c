/* HIP's part of the device benchmark: the `sweep` kernel, and the description of hipBLASLt, whose
 * constants are those of ROCm 6 and 7. */
#include "platforms/gpu/blas.h"
#include "platforms/hip/module.h"

enum { E4M3_FNUZ = 1000 };

/* This implements sweep_words. */
static const char SWEEP_SOURCE[] =
    "typedef unsigned long long Word;\n"
    "extern \"C\" __global__ void sweep(Word *words, const Word *twin, Word count, Word key,\n"
    "                                 Word *wrong)\n"
    "{\n"
    "    Word found = 0, stride = (Word)gridDim.x * blockDim.x;\n"
    "    for (Word i = (Word)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {\n"
    "        Word want = twin ? twin[i] : i * " G_STRINGIFY(
        SWEEP_FACTOR) " ^ key;\n"
                      "        if (wrong)\n"
                      "            found += words[i] != want;\n"
                      "        else\n"
                      "            words[i] = want;\n"
                      "    }\n"
                      "    if (found)\n"
                      "        atomicAdd(wrong, found);\n"
                      "}\n";

const void *hip_sweep_image(Result *result)
{
    static GBytes *image;
    if (!image)
        image = hip_compile_own(SWEEP_SOURCE, "the memory test", result);
    return image ? g_bytes_get_data(image, NULL) : NULL;
}

static long version(void *function, void *handle)
{
    int number = 0;
    ((int (*)(void *, int *))function)(handle, &number);
    return number;
}

GpuBlas gpu_blas(void)
{
    static const char *const FILES[] = {"libhipblaslt.so.1", "libhipblaslt.so.0", "libhipblaslt.so",
                                        NULL};
    /* The fp8 of gfx94x has an exponent bias that is one higher, which halves each input. */
    bool is_fnuz = g_str_has_prefix(hip_opened()->arch, "gfx94");
    return (GpuBlas){.prefix = "hipblasLt",
                     .files = FILES,
                     .remedy = "install the hipBLASLt of ROCm 6 or later, or set ROCM_PATH",
                     .transpose_key = 0,
                     .transposed = 112,
                     .compute_fp32 = 2,
                     .compute_tf32 = 6,
                     .fp8_type = is_fnuz ? E4M3_FNUZ : BLAS_E4M3,
                     .fp8_scale = is_fnuz ? 4 : 1,
                     .answer_bytes = 56,
                     .out_of_memory = 2,
                     .version = version};
}
