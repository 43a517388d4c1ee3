#include "base/toolkit.h"

#include <stdlib.h>
#include <string.h>

Toolkit toolkit_locate(const ToolkitNames *names)
{
    Toolkit toolkit = {0};
    const char *named = g_getenv(names->variables[0]);
    named = named ? named : g_getenv(names->variables[1]);
    if (!named && (toolkit.compiler = g_find_program_in_path(names->compiler))) {
        g_autofree char *real = realpath(toolkit.compiler, NULL);
        toolkit.directory = g_canonicalize_filename("../..", real);
        return toolkit;
    }
    const char *directory = named ? named : names->usual_directory;
    g_autofree char *compiler = g_build_filename(directory, "bin", names->compiler, NULL);
    toolkit.compiler = g_find_program_in_path(compiler);
    if (g_file_test(directory, G_FILE_TEST_IS_DIR))
        toolkit.directory = g_canonicalize_filename(directory, NULL);
    return toolkit;
}

void toolkit_clear(Toolkit *toolkit)
{
    g_free(toolkit->directory);
    g_free(toolkit->compiler);
}

/* The code runs on this very architecture, so from Hopper on it gets the `a` variant, which adds
 * instructions such as wgmma. */
char *toolkit_cuda_target(const char *arch, bool is_nvcc)
{
    enum { HOPPER = 90 };
    int number = (int)g_ascii_strtoll(arch + strlen("sm_"), NULL, 10);
    const char *variant = number >= HOPPER ? "a" : "";
    return is_nvcc ? g_strdup_printf("-gencode=arch=compute_%d%s,code=sm_%d%s", number, variant,
                                     number, variant)
                   : g_strdup_printf("-arch=sm_%d%s", number, variant);
}
