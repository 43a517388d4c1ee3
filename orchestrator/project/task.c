#include "orchestrator/project/task.h"

#include <string.h>

const char *const RUNTIME_NAMES[] = {[RUNTIME_STREAM] = "stream", [RUNTIME_GRAPH] = "graph", NULL};

Task *task_new(const char *name, const char *directory)
{
    Task *task = g_new(Task, 1);
    *task = (Task){.name = g_strdup(name),
                   .directory = g_strdup(directory),
                   .vendors = VENDOR_CUDA | VENDOR_HIP,
                   .is_simulated = true,
                   .retries = -1,
                   .devices = 1};
    return task;
}

GStrv kernels_search_path(const KernelTask *kernels, bool with_own)
{
    g_autoptr(GStrvBuilder) directories = g_strv_builder_new();
    if (with_own)
        g_strv_builder_addv(directories, (const char **)kernels->own_includes);
    g_strv_builder_addv(directories, (const char **)kernels->includes);
    return g_strv_builder_end(directories);
}

static void candidate_kernels_free(KernelTask *kernels)
{
    g_strfreev(kernels->sources);
    g_strfreev(kernels->own_includes);
    g_strfreev(kernels->libraries);
    g_ptr_array_unref(kernels->plans);
    g_free(kernels);
}

static void kernel_task_free(KernelTask *kernels)
{
    g_strfreev(kernels->includes);
    g_strfreev(kernels->flags);
    g_free(kernels->golden);
    g_free(kernels->timing_where);
    g_strfreev(kernels->required);
    g_strfreev(kernels->forbidden);
    candidate_kernels_free(kernels);
}

static void command_task_free(CommandTask *command)
{
    g_strfreev(command->argv);
    g_strfreev(command->build);
    g_free(command->cwd);
    ctest_test_clear(&command->ctest);
    for (int i = 0; i < PATTERN_COUNT; i++)
        g_free(command->patterns[i]);
    g_clear_pointer(&command->limits, g_array_unref);
    g_clear_pointer(&command->submission, submission_free);
    g_free(command->where);
    g_free(command->build_where);
    g_free(command);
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
    if (task->base) {
        candidate_kernels_free(task->kernels);
        g_free(task);
        return;
    }
    g_free(task->directory);
    g_free(task->manifest);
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
    g_clear_pointer(&task->kernels, kernel_task_free);
    g_clear_pointer(&task->command, command_task_free);
    g_free(task);
}

void task_take_submission(Task *task, Submission *submission)
{
    task->command = g_new0(CommandTask, 1);
    task->command->submission = submission;
    task->vendors = submission->problem->is_cuda ? VENDOR_CUDA : VENDOR_CUDA | VENDOR_HIP;
    task->is_simulated = false;
    task->devices = submission->problem->devices;
    task->timeout_ms = submission->problem->timeouts_ms[submission->mode];
    task->tags = g_new0(char *, 1);
    task->uses = g_new0(char *, 1);
}

Problem *task_problem(const Task *task)
{
    return task->command && task->command->submission ? task->command->submission->problem : NULL;
}

char *task_working_directory(const Task *task)
{
    return task->command->cwd ? task->command->cwd : task->directory;
}

const char *task_exclusion(const Task *task, const PlatformInfo *platform)
{
    if (task->is_disabled)
        return "it is disabled";
    if (task_problem(task) && !task->command->submission->source)
        return "the problem has no submission of its own; give one to `cordon eval`";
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
