#include "platforms/gpu/rtc.h"

#include "platforms/gpu/toolkit.h"

#include <dlfcn.h>

enum { RTC_OUT_OF_MEMORY = 1, RTC_BUILTIN_OPERATION_FAILURE = 7 };

/* The library reports no more than its minor version, so its first page, which holds the build id,
 * identifies it too. */
static char *describe_library(void)
{
    int major = 0, minor = 0;
    gpu_rtc.version(&major, &minor);
    Dl_info library = {0};
    dladdr((void *)gpu_rtc.version, &library);
    g_autofree char *head = g_compute_checksum_for_data(G_CHECKSUM_SHA256, library.dli_fbase, 1024);
    return g_strdup_printf("%s %d.%d %s", gpu_rtc.name, major, minor, head);
}

const char *rtc_identity(void)
{
    static bool tried;
    static char *identity;
    g_auto(Result) ignored = {0};
    if (!tried && toolkit_load(gpu_rtc.files, gpu_rtc.symbols, "", &ignored))
        identity = describe_library();
    tried = true;
    return identity;
}

/* Returns one of a program's outputs. A NUL follows the bytes, so that text can be used as it is.
 */
static GBytes *fetch(void *program, RtcOutput output)
{
    size_t size = 0;
    output.size(program, &size);
    char *bytes = g_malloc0(size + 1);
    if (size)
        output.get(program, bytes);
    return g_bytes_new_take(bytes, size);
}

bool rtc_compile(const char *text, const char *name, char *const *options,
                 const CompileRequest *request, Compilation *compilation, GString *assembly)
{
    void *program = NULL;
    int status = gpu_rtc.create(&program, text, name, 0, NULL, NULL);
    if (status != 0)
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "%s: %s", gpu_rtc.name,
                          gpu_rtc.error_string(status));
    status = gpu_rtc.compile(program, (int)g_strv_length((char **)options), options);
    if (status != 0) {
        g_autoptr(GBytes) log = fetch(program, gpu_rtc.log);
        toolchain_fail(g_bytes_get_data(log, NULL), request, compilation);
        compilation->killed = status == RTC_OUT_OF_MEMORY;
        if (status == RTC_BUILTIN_OPERATION_FAILURE)
            compilation->result.outcome = OUTCOME_ENVIRONMENT_ERROR;
    } else {
        compilation->image = fetch(program, gpu_rtc.image);
    }
    if (status == 0 && gpu_rtc.assembly.get) {
        g_autoptr(GBytes) listing = fetch(program, gpu_rtc.assembly);
        g_string_append(assembly, g_bytes_get_data(listing, NULL));
    }
    gpu_rtc.destroy(&program);
    return status == 0;
}
