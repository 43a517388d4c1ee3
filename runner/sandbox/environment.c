/* The allow-list of environment variables. */
#include "base/secrets.h"
#include "runner/sandbox/sandbox.h"

/* Those that programs need to be found and started, and those that configure compilers, drivers and
 * numerical libraries. */
static const char ALLOWED[] =
    "^(PATH|LANG|LANGUAGE|LC_\\w+|TZ|TERM|USER|LOGNAME|LD_LIBRARY_PATH|LIBRARY_PATH|CC|CXX|CPATH|"
    "C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|CORDON_CLANG|VIRTUAL_ENV|CONDA_PREFIX|MAX_JOBS|PYTHON[A-Z]+|"
    "(CUDA|CUBLAS|CUDNN|NVCC|NVIDIA|NCCL|HIP|HIPCC|HIPRTC|HSA|ROCM|ROCR|AMD|GPU|TORCH|PYTORCH|"
    "TRITON|OMP|MKL|OPENBLAS)_\\w+|DEVICE_LIB_PATH)$";

/* Among those: credentials, such as NVIDIA_API_KEY, and the places and networks of the host, which
 * cannot be used from inside. Without them, caches go to the code's own HOME. */
static const char REFUSED[] = "KEY|TOKEN|SECRET|PASSW|CREDENTIAL|CACHE_?(DIR|PATH|PREFIX)|"
                              "^(TORCH|TRITON)_(HOME|\\w+_DIR)$|_IFNAME$";

GStrv sandbox_filter_environment(const Sandbox *sandbox)
{
    g_autoptr(GRegex) allowed = g_regex_new(ALLOWED, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) refused = g_regex_new(REFUSED, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    GStrv kept = g_new0(char *, 1);
    for (char **name = names; *name; name++) {
        const char *value = g_getenv(*name);
        bool is_usual =
            g_regex_match(allowed, *name, 0, NULL) && !g_regex_match(refused, *name, 0, NULL);
        g_autofree char *masked = is_usual ? secrets_hide(value) : NULL;
        if ((masked && g_str_equal(masked, value)) ||
            g_strv_contains((const char *const *)sandbox->variables, *name))
            kept = g_environ_setenv(kept, *name, value, TRUE);
    }
    return kept;
}
