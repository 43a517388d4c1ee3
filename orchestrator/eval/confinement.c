#include "orchestrator/eval/confinement.h"

#include "base/text.h"
#include "orchestrator/process/children.h"
#include "orchestrator/project/units.h"

#include <fcntl.h>

enum { USUAL_PROCESSES = 256, LEAST_MEMORY_BYTES = 16 << 20, TRIAL_MS = 60 * 1000 };

static const char *const METHOD_NAMES[] = {
    [SANDBOX_NAMESPACES] = "namespaces", [SANDBOX_LANDLOCK] = "landlock", NULL};

static const char *read_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static bool read_paths(const char *variable, GStrv *list, GError **error)
{
    g_auto(GStrv) paths = g_strsplit(read_variable(variable) ? g_getenv(variable) : "", ":", 0);
    for (char **path = paths; *path; path++)
        if (**path && !g_file_test(*path, G_FILE_TEST_EXISTS))
            return error_set(error, "%s: there is no '%s'; list paths with colons between them",
                             variable, *path);
    sandbox_add_paths(list, paths, NULL);
    return true;
}

static bool read_limits(Sandbox *sandbox, Limits host, GError **error)
{
    const char *memory = read_variable("CORDON_SANDBOX_MEMORY");
    const char *processes = read_variable("CORDON_SANDBOX_PROCESSES");
    /* A parallel build runs a few processes for each CPU. */
    gint64 count = MAX(USUAL_PROCESSES, 4 * host.cpus);
    sandbox->memory_bytes = host.memory_bytes / 2;
    if (memory && (!units_parse_size(memory, &sandbox->memory_bytes, NULL) ||
                   sandbox->memory_bytes < LEAST_MEMORY_BYTES))
        return error_set(error,
                         "CORDON_SANDBOX_MEMORY: '%s' is not a size of 16MiB or more; write "
                         "one such as 8GiB",
                         memory);
    if (processes && !g_ascii_string_to_signed(processes, 10, 1, G_MAXINT, &count, NULL))
        return error_set(error, "CORDON_SANDBOX_PROCESSES: '%s' is not a whole number above 0",
                         processes);
    sandbox->processes = (int)count;
    return true;
}

/* These may lie inside a directory of software, as a project in /usr/src does. One that the user
 * has named as readable is meant to be. */
static void hide(Sandbox *sandbox, const char *root, const char *task_directory,
                 const Settings *settings)
{
    const char *const private[] = {g_get_home_dir(), root, task_directory, g_get_tmp_dir(), "/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(private); i++) {
        bool is_named = false;
        for (char **path = sandbox->readable; path && *path; path++) {
            g_autofree char *named = g_canonicalize_filename(*path, NULL);
            is_named |= g_str_equal(named, private[i]);
        }
        sandbox_add_path(&sandbox->hidden, is_named ? NULL : private[i], NULL);
    }
    sandbox_add_path(&sandbox->hidden, ".cordon", root);
    sandbox_add_paths(&sandbox->hidden, settings->outputs, NULL);
}

char *confinement_try(const Sandbox *sandbox)
{
    g_autoptr(json_t) described = fields_to_json(SANDBOX_FIELDS, sandbox);
    g_auto(Fd) nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    g_auto(Ending) ending = {0};
    child_run(&(Spawn){.argv = (char *[]){"/bin/sh", "-c", "", NULL}, .sandbox = described},
              nothing, TRIAL_MS, &ending);
    if (!ending.error && !ending.wait_status)
        return NULL;
    return ending.error  ? g_strdup(ending.error)
           : ending.tail ? g_strchomp(g_strdup(ending.tail))
                         : text_wait_status(ending.wait_status);
}

static bool choose_method(Sandbox *sandbox, GError **error)
{
    const char *named = read_variable("CORDON_SANDBOX");
    if (named && text_index(METHOD_NAMES, named) < 0)
        return error_set(error,
                         "CORDON_SANDBOX: '%s' is not a method; write namespaces or "
                         "landlock, or give --trusted to use neither",
                         named);
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (int method = 0; METHOD_NAMES[method]; method++) {
        if (named && !g_str_equal(named, METHOD_NAMES[method]))
            continue;
        sandbox->method = (SandboxMethod)method;
        g_autofree char *reason = confinement_try(sandbox);
        if (!reason)
            return true;
        g_string_append_printf(reasons, "  %s\n", reason);
    }
    g_set_error(error, CONFINEMENT_ERROR, 0,
                "this host cannot confine candidates:\n%sallow user namespaces, use Linux 5.13 "
                "or later with Landlock, or give --trusted to run them with all your rights",
                reasons->str);
    return false;
}

bool confinement_prepare(Sandbox *sandbox, const char *root, const char *task_directory,
                         const Settings *settings, GError **error)
{
    if (!read_paths("CORDON_SANDBOX_READ", &sandbox->readable, error) ||
        !read_paths("CORDON_SANDBOX_WRITE", &sandbox->writable, error) ||
        !read_limits(sandbox, settings->limits, error))
        return false;
    const char *variables = read_variable("CORDON_SANDBOX_ENV");
    sandbox->variables = g_strsplit_set(variables ? variables : "", ",: ", 0);
    hide(sandbox, root, task_directory, settings);
    sandbox_add_paths(&sandbox->readable,
                      (char *[]){"libexec/cordon-runner", "lib", "share/cordon", NULL},
                      files_prefix());
    return choose_method(sandbox, error);
}
