#include "platforms/gpu/toolkit.h"

#include "platforms/toolchain.h"

const Toolkit *toolkit_find(void)
{
    static Toolkit toolkit;
    if (!toolkit.directory && !toolkit.compiler)
        toolkit = toolkit_locate(&toolkit_names);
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
