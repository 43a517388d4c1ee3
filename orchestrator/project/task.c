#include "orchestrator/project/task.h"

#include <string.h>

const char *const RUNTIME_NAMES[] = {[RUNTIME_STREAM] = "stream", [RUNTIME_GRAPH] = "graph", NULL};

Task *task_new(const Kind *kind, const char *name, const char *directory)
{
    Task *task = g_new(Task, 1);
    *task = (Task){.kind = kind,
                   .name = g_strdup(name),
                   .directory = g_strdup(directory),
                   .vendors = VENDOR_CUDA | VENDOR_HIP,
                   .is_simulated = true,
                   .retries = -1,
                   .devices = 1};
    return task;
}

Task *task_new_in_suite(const Task *suite, const char *name)
{
    Task *task = task_new(suite->kind, name, suite->directory);
    task->is_imported = true;
    task->suite_name = g_intern_string(suite->name);
    task->manifest = g_strdup(suite->manifest);
    task->defaults_file = suite->defaults_file;
    task->has_markers = suite->has_markers;
    task->vendors = suite->vendors;
    task->is_simulated = suite->is_simulated;
    task->runtime = suite->runtime;
    task->tags = g_strdupv(suite->tags);
    task->environment = g_strdupv(suite->environment);
    task->timeout_ms = suite->timeout_ms;
    task->retries = suite->retries;
    task->devices = suite->devices;
    task->runs_alone = suite->runs_alone;
    task->locks = g_strdupv(suite->locks);
    task->uses = g_strdupv(suite->uses);
    task->uses_where = g_strdup(suite->uses_where);
    /* The host has met its part of the requirements, or the suite would not have been listed. */
    if (suite->requires) {
        Requirements requires = {g_strdupv(suite->requires->archs), suite->requires->memory_bytes,
                                 g_new0(char *, 1), g_new0(char *, 1)};
        task->requires = g_memdup2(&requires, sizeof requires);
    }
    return task;
}

static void requirements_free(Requirements *requires)
{
    g_strfreev(requires->archs);
    g_strfreev(requires->programs);
    g_strfreev(requires->variables);
    g_free(requires);
}

void task_free(Task *task)
{
    g_free(task->name);
    g_free(task->error);
    g_free(task->error_detail);
    if (task->data)
        task->free_data(task->data);
    if (task->base) {
        g_free(task);
        return;
    }
    g_free(task->directory);
    g_free(task->manifest);
    if (task->listing_failure)
        result_clear(task->listing_failure);
    g_free(task->listing_failure);
    g_strfreev(task->tags);
    g_strfreev(task->locks);
    g_clear_pointer(&task->after, g_ptr_array_unref);
    g_clear_pointer(&task->needs, g_ptr_array_unref);
    g_clear_pointer(&task->serves, g_ptr_array_unref);
    g_free(task->family);
    g_strfreev(task->uses);
    g_free(task->uses_where);
    g_strfreev(task->environment);
    g_clear_pointer(&task->requires, requirements_free);
    g_strfreev(task->cases);
    g_free(task->timing_where);
    g_free(task);
}

const char *task_exclusion(const Task *task, const PlatformInfo *platform)
{
    if (task->skip_reason)
        return task->skip_reason;
    if (!(task->vendors & platform->vendor))
        return task->vendors == VENDOR_CUDA ? "it is for cuda only" : "it is for hip only";
    return platform->is_simulated && !task->is_simulated ? "it needs hardware" : NULL;
}

char *task_unmet_by_host(const Task *task)
{
    if (!task->requires)
        return NULL;
    for (char **program = task->requires->programs; *program; program++) {
        g_autofree char *wanted = strchr(*program, '/')
                                      ? g_canonicalize_filename(*program, task->directory)
                                      : g_strdup(*program);
        g_autofree char *found = g_find_program_in_path(wanted);
        if (!found)
            return g_strdup_printf("it requires the program '%s'", *program);
    }
    for (char **variable = task->requires->variables; *variable; variable++)
        if (!g_getenv(*variable) || !*g_getenv(*variable))
            return g_strdup_printf("it requires the variable %s", *variable);
    return NULL;
}

/* NVIDIA counts in decimal and AMD in hexadecimal: gfx908 < gfx90a < gfx942. */
static bool is_older(const char *arch, const char *least)
{
    size_t prefix = strcspn(least, G_CSET_DIGITS);
    int base = g_str_has_prefix(least, "sm_") ? 10 : 16;
    return strncmp(arch, least, prefix) == 0 && g_ascii_strtoull(arch + prefix, NULL, base) <
                                                    g_ascii_strtoull(least + prefix, NULL, base);
}

char *task_unmet_by_device(const Task *task, const char *arch, int64_t memory_bytes)
{
    if (!task->requires || !arch)
        return NULL;
    for (char **least = task->requires->archs; *least; least++)
        if (is_older(arch, *least))
            return g_strdup_printf("it requires %s or later, and the device is %s", *least, arch);
    if (memory_bytes && memory_bytes < task->requires->memory_bytes)
        return g_strdup_printf("it requires %" G_GINT64_FORMAT
                               " MiB, and the device has %" G_GINT64_FORMAT,
                               task->requires->memory_bytes >> 20, memory_bytes >> 20);
    return NULL;
}
