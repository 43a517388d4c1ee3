#include "platforms/gpu/rtc.h"
#include "platforms/gpu/toolkit.h"
#include "platforms/hip/module.h"

/* In ROCm 5.2, hipRTC is part of the runtime library. */
static const char *const FILES[] = {"libhiprtc.so.7", "libhiprtc.so.6",   "libhiprtc.so.5",
                                    "libhiprtc.so",   "libamdhip64.so.5", NULL};

static const LibrarySymbol SYMBOLS[] = {
    {"hiprtcVersion", &gpu_rtc.version},        {"hiprtcGetErrorString", &gpu_rtc.error_string},
    {"hiprtcCreateProgram", &gpu_rtc.create},   {"hiprtcDestroyProgram", &gpu_rtc.destroy},
    {"hiprtcCompileProgram", &gpu_rtc.compile}, {"hiprtcGetProgramLogSize", &gpu_rtc.log.size},
    {"hiprtcGetProgramLog", &gpu_rtc.log.get},  {"hiprtcGetCodeSize", &gpu_rtc.image.size},
    {"hiprtcGetCode", &gpu_rtc.image.get},      {NULL, NULL},
};

Rtc gpu_rtc = {.name = "hipRTC", .files = FILES, .symbols = SYMBOLS};

/* Asks the code object manager, which is the compiler behind hipRTC. */
bool hip_rtc_has_target(const char *arch)
{
    int (*count_targets)(size_t *) = NULL;
    int (*name_target)(size_t, const char **) = NULL;
    const LibrarySymbol symbols[] = {{"amd_comgr_get_isa_count", &count_targets},
                                     {"amd_comgr_get_isa_name", &name_target},
                                     {NULL, NULL}};
    const char *files[] = {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so", NULL};
    g_auto(Result) ignored = {0};
    size_t count = 0;
    if (!toolkit_load(files, symbols, "", &ignored) || count_targets(&count) != 0)
        return true;
    g_autofree char *wanted = g_strconcat("amdgcn-amd-amdhsa--", arch, NULL);
    const char *name = NULL;
    for (size_t i = 0; i < count; i++)
        if (name_target(i, &name) == 0 && g_str_equal(name, wanted))
            return true;
    return false;
}
