/* The log of a compiler or a linker, which quotes a candidate's source. The same text stands for
 * each source that the simulator rewrites in answer to an error. */
#include "base/files.h"
#include "platforms/build/prologue.h"
#include "platforms/sim/compile/mend.h"
#include "platforms/sim/compile/unsupported.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* NULL between inputs, when replay.c reads the next one. */
static const char *source;

/* The linker sends these three here, so that no file that a log names is opened, and c++filt is
 * not started. The simulator's list of what it lacks is the real one. */
gboolean really_read(const char *path, char **text, gsize *size,
                     GError **error) __asm__("__real_g_file_get_contents");
gboolean pretend_read(const char *path, char **text, gsize *size,
                      GError **error) __asm__("__wrap_g_file_get_contents");
gboolean pretend_read(const char *path, char **text, gsize *size, GError **error)
{
    if (!source)
        return really_read(path, text, size, error);
    if (g_str_has_suffix(path, "/lacking.txt"))
        return really_read(LACKING_PATH, text, size, error);
    *text = g_strdup(source);
    return TRUE;
}

bool pretend_write(const char *path, const char *text) __asm__("__wrap_files_write");
bool pretend_write(const char *path, const char *text)
{
    return true;
}

gboolean pretend_spawn(void) __asm__("__wrap_g_spawn_sync");
gboolean pretend_spawn(void)
{
    return FALSE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *log = fuzz_text(data, size);
    source = log;
    CompileRequest request = {.toolchain = "cudasim",
                              .root = "/project",
                              .sources = (char *[]){"k.cu", NULL},
                              .kernel_places = (char *[]){"task.yaml:3", NULL},
                              .torch_python = "python3"};
    prologue_drop_refused(&request, log);
    g_strfreev(request.refused_constants);

    Compilation compilation = {0};
    toolchain_fail(log, &request, &compilation);
    g_auto(Result) result = compilation.result;
    g_auto(GStrv) lines = g_strsplit(result.detail ? result.detail : "", "\n", 0);
    g_autoptr(GHashTable) copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **line = lines; *line && line[1]; line++)
        mend_error(&(Mender){request.root, "copy.", copies}, *line, line[1]);
    unsupported_explain(&result);
    g_assert(result.outcome != OUTCOME_PASS && !strchr(result.message, '\n'));
    source = NULL;
    return 0;
}
