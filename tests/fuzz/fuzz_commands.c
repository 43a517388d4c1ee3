/* A compile_commands.json, and the same bytes as the response file `more` that it may name. */
#include "orchestrator/project/compile_commands.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A database is read again only if its file seems to have changed. */
    static int count;
    const char *name = count++ % 2 ? "odd.json" : "even.json";
    fuzz_write(name, data, size);
    fuzz_write("more", data, size);
    g_autofree char *path = g_build_filename(fuzz_scratch(), name, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(CompileCommands) commands = compile_commands_load(path, name, &error);
    g_autoptr(GStrvBuilder) inputs = g_strv_builder_new();
    for (const char *const *source = (const char *[]){"k.cu", "k.cuh", "k.c", NULL};
         !error && *source; source++) {
        g_autoptr(json_t) options =
            compile_commands_options(commands, fuzz_scratch(), *source, inputs, &error);
        g_assert(!options == !!error);
    }
    g_assert(!error || strstr(error->message, "; "));
    return 0;
}
