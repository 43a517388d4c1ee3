#include "runner/supervisor/sanitizer.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_REPORT_BYTES = 256 * 1024 };

/* Recent versions print only the names of files unless they are told not to. Those up to CUDA 12.4
 * print whole paths, and refuse the option. */
static bool strips_paths(char *tool)
{
    static char *help;
    if (!help)
        g_spawn_sync(NULL, (char *[]){tool, "--help", NULL}, NULL, 0, NULL, NULL, &help, NULL, NULL,
                     NULL);
    return help && strstr(help, "--strip-paths");
}

Sanitizer *sanitizer_new(const Spawn *spawn, GStrv *argv, Ending *ending)
{
    g_autofree char *tool = spawn_find_sanitizer();
    if (!tool) {
        *ending = (Ending){g_strdup("there is no " SANITIZER_PROGRAM
                                    "; install the CUDA Toolkit, and name it "
                                    "in CUDA_HOME or put it on PATH"),
                           .error_is_ours = true};
        return NULL;
    }
    Sanitizer *sanitizer = g_new(Sanitizer, 1);
    *sanitizer = (Sanitizer){files_in_memory("", 0), files_in_memory("", 0)};
    g_autofree char *report = files_descriptor_path(sanitizer->report),
                    *status = files_descriptor_path(sanitizer->status),
                    *runner = g_build_filename(files_prefix(), "libexec", "cordon-runner", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, tool, "--tool", spawn->sanitizer, "--log-file", report,
                            "--target-processes", "all", NULL);
    if (strips_paths(tool))
        g_strv_builder_add_many(words, "--strip-paths", "no", NULL);
    /* A test may use no GPU, or none for a long time, and many run at once. */
    g_strv_builder_add_many(words, "--require-cuda-init", "no", "--launch-timeout", "0",
                            "--max-connections", "256", NULL);
    /* Libraries make calls that fail on purpose. Without padding, an access that runs from one
     * allocation into the next would pass. */
    if (g_str_equal(spawn->sanitizer, "memcheck"))
        g_strv_builder_add_many(words, "--report-api-errors", "no", "--padding", "4096", NULL);
    /* A warning would count towards the print limit. */
    if (g_str_equal(spawn->sanitizer, "racecheck"))
        g_strv_builder_add_many(words, "--racecheck-detect-level", "error", NULL);
    g_strv_builder_add_many(words, runner, "relay", status, NULL);
    g_strv_builder_addv(words, (const char **)spawn->argv);
    *argv = g_strv_builder_end(words);
    return sanitizer;
}

char *sanitizer_take_report(Sanitizer *sanitizer)
{
    g_autofree char *bytes = g_malloc(MOST_REPORT_BYTES);
    ssize_t count = pread(sanitizer->report, bytes, MOST_REPORT_BYTES, sanitizer->taken);
    const char *last = count > 0 ? memrchr(bytes, '\n', (size_t)count) : NULL;
    if (!last)
        return NULL;
    sanitizer->taken += last + 1 - bytes;
    return g_utf8_make_valid(bytes, last + 1 - bytes);
}

static void explain_absence(Ending *ending)
{
    const char *words = ending->sanitizer_report ? ending->sanitizer_report : ending->tail;
    g_autofree char *line =
        words ? text_find("(?m)^(========= )?+(?!COMPUTE-SANITIZER)\\K\\S.*", words) : NULL;
    g_autofree char *how = text_wait_status(ending->wait_status);
    ending->error =
        g_strdup_printf(SANITIZER_PROGRAM " %s without running the program to its end%s%s", how,
                        line ? ": " : "", line ? line : "");
    ending->error_is_ours = true;
}

void sanitizer_finish(Sanitizer *sanitizer, bool was_stopped, Ending *ending)
{
    int status = 0;
    bool has_ended = pread(sanitizer->status, &status, sizeof status, 0) == sizeof status;
    if (has_ended && status < 0)
        ending->error = g_strdup_printf("cannot run the program: %s", g_strerror(-status));
    else if (has_ended)
        ending->wait_status = status;
    else if (!was_stopped && !ending->error)
        explain_absence(ending);
    files_close(&sanitizer->report);
    files_close(&sanitizer->status);
    g_free(sanitizer);
}

/* It writes the program's wait status, or else why it could not start as a negative errno. */
int sanitizer_relay(char **arguments)
{
    pid_t pid = 0;
    int status = -posix_spawnp(&pid, arguments[1], NULL, NULL, arguments + 1, environ);
    if (!status && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid)
        return EXIT_FAILURE;
    g_auto(Fd) file = open(arguments[0], O_WRONLY | O_CLOEXEC);
    return !files_write_all(file, &status, sizeof status);
}
