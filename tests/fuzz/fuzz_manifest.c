/* The same bytes as a task.yaml and as a cordon.yaml. */
#include "orchestrator/kinds/kernel/kernel.h"
#include "orchestrator/project/project.h"
#include "orchestrator/project/selection.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* The linker sends these two here, so that a manifest's files need not exist and none is read. */
gboolean pretend_file_test(const char *path, GFileTest test) __asm__("__wrap_g_file_test");
gboolean pretend_file_test(const char *path, GFileTest test)
{
    return !strstr(path, "missing") && !g_str_has_suffix(path, "/cordon.yml");
}

GBytes *pretend_read(const char *path, GError **error) __asm__("__wrap_files_read");
GBytes *pretend_read(const char *path, GError **error)
{
    return !strstr(path, "missing") || error_set(error, "no such file") ? g_bytes_new("", 0) : NULL;
}

static void check_message(const char *message)
{
    const char *line = message + strlen("cordon.yaml:");
    g_assert(g_str_has_prefix(message, "cordon.yaml:") && *line >= '1' && *line <= '9');
    g_assert(strstr(message, "; ") || strstr(message, ", such as "));
}

static void check_plan(const Plan *plan)
{
    g_autoptr(json_t) sent = plan_to_json(plan);
    g_assert(sent);
    g_autoptr(Plan) received = plan_from_json(sent);
    g_autoptr(json_t) again = plan_to_json(received);
    g_assert(json_equal(sent, again));
    g_assert(received->data.tensors->len == plan->data.tensors->len);
    g_assert(received->launches->len == plan->launches->len);
    for (guint i = 0; i < plan->data.tensors->len; i++)
        g_assert(tensor_bytes(case_tensor(&plan->data, i)) <= (size_t)1 << 40);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("cordon.yaml", data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(Project) project = project_load(kinds_load_task, &error);
    if (!project)
        check_message(error->message);

    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    Task *task = kinds_load_task(fuzz_scratch(), project ? project->defaults : NULL, fuzz_scratch(),
                                 "cordon.yaml");
    g_ptr_array_add(tasks, task);
    if (task->error)
        check_message(task->error);
    for (guint i = 0;
         !task->error && task->kind == &KERNEL_KIND && i < kernels_of(task)->plans->len; i++)
        check_plan(kernels_of(task)->plans->pdata[i]);
    g_autoptr(GPtrArray) entries = selection_apply(&(Selection){.runtime = -1}, tasks);
    g_assert(entries->len > 0);
    return 0;
}
