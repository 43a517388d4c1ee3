#include "orchestrator/device/unleased.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

static char *read_proc(int pid, const char *name, gsize *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, size, NULL);
    return text;
}

/* Returns 0 if the process has ended, or is in another PID namespace. */
static int parent_of(int pid)
{
    g_autofree char *status = read_proc(pid, "status", NULL);
    g_autofree char *parent = status ? text_find("\\nPPid:\\s*\\K\\d+", status) : NULL;
    return parent ? (int)g_ascii_strtoll(parent, NULL, 10) : 0;
}

static GStrv environment_of(int pid)
{
    gsize size = 0;
    g_autofree char *text = read_proc(pid, "environ", &size);
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (gsize at = 0; text && at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(settings, text + at);
    return g_strv_builder_end(settings);
}

/* The environment that tells which task a process of ours belongs to, or NULL. A test may start a
 * worker with an environment of its own, so the nearest ancestor that names a task counts. */
static GStrv find_task_environment(int pid)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(int));
    for (; pid > 0 && pid != getpid(); pid = parent_of(pid))
        g_array_append_val(chain, pid);
    for (guint i = 0; pid > 0 && i < chain->len; i++) {
        g_auto(GStrv) environment = environment_of(g_array_index(chain, int, i));
        if (g_environ_getenv(environment, "CORDON_TASK") &&
            g_environ_getenv(environment, "CORDON_DEVICE_UUID"))
            return g_steal_pointer(&environment);
    }
    return NULL;
}

char *unleased_describe(const GpuProcessReport *process)
{
    g_auto(GStrv) environment = find_task_environment(process->pid);
    if (!environment)
        return NULL;
    g_auto(GStrv) leased = g_strsplit(g_environ_getenv(environment, "CORDON_DEVICE_UUID"), ",", 0);
    for (char *const *device = process->devices; *device; device++)
        if (g_strv_contains((const char *const *)leased, *device))
            return NULL;
    return g_strdup_printf(
        "%s used %s, which it has not leased, so it can spoil other work and "
        "its failures can be blamed on the wrong device. Have it choose among "
        "the devices of the mask that it inherits, or use its CTest resource id.",
        g_environ_getenv(environment, "CORDON_TASK"), process->gpu);
}
