/* AMD has no portable form of device code, so the probe is compiled for the device that is open.
 * hipRTC comes with the runtime and has its headers built in: this needs no toolkit. */
#include "platforms/probe.h"

#include "platforms/gpu/rtc.h"
#include "platforms/hip/module.h"

/* This implements probe_word of probe.h. */
#define PROBE_SOURCE                                                                               \
    "extern \"C\" __global__ void probe(unsigned *words)\n"                                        \
    "{\n"                                                                                          \
    "    __shared__ unsigned exchange[%d];\n"                                                      \
    "    unsigned lane = threadIdx.x, *mine = words + blockIdx.x * blockDim.x + lane;\n"           \
    "    unsigned word = *mine;\n"                                                                 \
    "    for (int round = 0; round < %d; round++) {\n"                                             \
    "        word = word * 1664525 + 1013904223;\n"                                                \
    "        word ^= word >> 15;\n"                                                                \
    "        float low = word & 0xfff;\n"                                                          \
    "        word += (unsigned)(low * low + low);\n"                                               \
    "    }\n"                                                                                      \
    "    exchange[lane] = word;\n"                                                                 \
    "    __syncthreads();\n"                                                                       \
    "    *mine = exchange[lane ^ 1];\n"                                                            \
    "}\n"

GBytes *hip_compile_own(const char *source, const char *what, Result *result)
{
    const char *arch = hip_opened()->arch;
    if (!rtc_identity() || !hip_rtc_has_target(arch)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "%s needs a hipRTC that knows %s; install the libhiprtc of this "
                   "runtime's ROCm, or set ROCM_PATH",
                   what, arch);
        return NULL;
    }
    g_autofree char *target = g_strconcat(HIP_TARGET_OPTION, arch, NULL);
    CompileRequest request = {.root = "/", .sources = (char *[]){"it", NULL}};
    Compilation compilation = {0};
    if (!rtc_compile(source, "cordon.hip", (char *[]){target, NULL}, &request, &compilation, NULL))
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "hipRTC failed on %s: %s; check ROCm, and that TMPDIR can be written", what,
                   compilation.result.message);
    result_clear(&compilation.result);
    return compilation.image;
}

const void *hip_probe_image(Result *result)
{
    static GBytes *image;
    g_autofree char *source = g_strdup_printf(PROBE_SOURCE, PROBE_BLOCK, PROBE_ROUNDS);
    if (!image)
        image = hip_compile_own(source, "the probe", result);
    return image ? g_bytes_get_data(image, NULL) : NULL;
}
