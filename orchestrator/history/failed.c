#include "orchestrator/history/failed.h"

History *failed_open_history(const Settings *settings, const char *root, GError **error)
{
    return history_open(settings->state_directory,
                        settings->suite_directory ? settings->suite_directory : root, error);
}

/* Adds the cases that are named, one to a line, and keeps the task's order. */
static void add_cases(SelectedTask *selected, const char *lines)
{
    g_auto(GStrv) names = g_strsplit(lines, "\n", 0);
    g_autoptr(GPtrArray) earlier = g_steal_pointer(&selected->cases);
    selected->cases = g_ptr_array_new();
    for (char **name = selected->task->cases; *name; name++)
        if (g_strv_contains((const char *const *)names, *name) ||
            g_ptr_array_find(earlier, *name, NULL))
            g_ptr_array_add(selected->cases, *name);
}

static bool take_failures(const Settings *settings, SelectedTask *selected, const GArray *pasts)
{
    /* A manifest that is broken must not vanish. */
    bool has_failed = selected->task->error;
    for (guint i = 0; i < pasts->len; i++) {
        const TaskPast *past = &g_array_index(pasts, TaskPast, i);
        has_failed |= past->is_failing;
        if (past->failed_cases && selected->cases->len && !settings->selection.case_name)
            add_cases(selected, past->failed_cases);
    }
    return has_failed;
}

static char *family_key(const SelectedTask *selected)
{
    const Task *task = selected->task;
    return g_strconcat(selected->platform->name, task->family ? " family " : " task ",
                       task->family ? task->family : task->name, NULL);
}

bool failed_select(const Settings *settings, const char *root, GPtrArray *selected_tasks,
                   GError **error)
{
    g_autoptr(History) history = failed_open_history(settings, root, error);
    if (!history || !history_begin_reading(history, error))
        return false;
    g_autoptr(GHashTable) families = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < selected_tasks->len; i++) {
        SelectedTask *selected = selected_tasks->pdata[i];
        g_autoptr(GArray) pasts =
            history_recall(history, selected->task->name, selected->platform->name, error);
        if (!pasts)
            return false;
        if (take_failures(settings, selected, pasts))
            g_hash_table_add(families, family_key(selected));
    }
    /* Those that go are moved to the end, where the array frees them. */
    guint kept = 0;
    for (guint i = 0; i < selected_tasks->len; i++) {
        SelectedTask *selected = selected_tasks->pdata[i];
        g_autofree char *key = family_key(selected);
        if (g_hash_table_contains(families, key)) {
            selected_tasks->pdata[i] = selected_tasks->pdata[kept];
            selected_tasks->pdata[kept++] = selected;
        }
    }
    g_ptr_array_set_size(selected_tasks, (int)kept);
    return true;
}
