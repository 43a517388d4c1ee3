#include "tests/fuzz/fuzz.h"

#include "base/files.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static char *scratch;

/* libFuzzer can count only wall time, but stops in good order on this signal. */
static void on_cpu_limit(int number)
{
    (void)raise(SIGUSR1);
}

/* GLib ends with SIGTRAP, on which libFuzzer would not save the input. */
static void on_trap(int number)
{
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    (void)signal(SIGTRAP, on_trap);
    (void)signal(SIGXCPU, on_cpu_limit);
    return 0;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    return size ? g_strndup((const char *)data, size) : g_strdup("");
}

static void remove_scratch(void)
{
    files_remove_tree(scratch);
}

const char *fuzz_scratch(void)
{
    if (!scratch) {
        scratch = g_dir_make_tmp("cordon-fuzz-XXXXXX", NULL);
        g_assert(scratch && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
    }
    return scratch;
}

void fuzz_write(const char *path, const void *data, size_t size)
{
    g_autofree char *whole = g_build_filename(fuzz_scratch(), path, NULL);
    g_autofree char *directory = g_path_get_dirname(whole);
    g_mkdir_with_parents(directory, 0777);
    g_assert(files_write(whole, data, (gssize)size, 0666, NULL));
}
