#include "platforms/gpu/toolkit.h"

#include "platforms/toolchain.h"

#include <stdlib.h>

const Toolkit *toolkit_find(void)
{
    static Toolkit toolkit;
    if (toolkit.directory || toolkit.compiler)
        return &toolkit;
    const char *named = g_getenv(toolkit_names.variables[0]);
    named = named ? named : g_getenv(toolkit_names.variables[1]);
    if (!named && (toolkit.compiler = g_find_program_in_path(toolkit_names.compiler))) {
        g_autofree char *real = realpath(toolkit.compiler, NULL);
        toolkit.directory = g_canonicalize_filename("../..", real);
        return &toolkit;
    }
    const char *directory = named ? named : toolkit_names.usual_directory;
    g_autofree char *compiler = g_build_filename(directory, "bin", toolkit_names.compiler, NULL);
    toolkit.compiler = g_find_program_in_path(compiler);
    if (g_file_test(directory, G_FILE_TEST_IS_DIR))
        toolkit.directory = g_canonicalize_filename(directory, NULL);
    return &toolkit;
}

bool toolkit_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result)
{
    const char *toolkit = toolkit_find()->directory;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 0; toolkit && i < 2; i++) {
        g_autofree char *directory = g_strconcat(toolkit, i ? "/lib/" : "/lib64/", NULL);
        toolchain_add_each(builder, directory, (char *const *)files);
    }
    toolchain_add_each(builder, "", (char *const *)files);
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    return library_load((const char *const *)paths, symbols, remedy, result);
}
