#include "orchestrator/run/failed.h"

History *failed_open_history(const Settings *settings, const char *root, GError **error)
{
    return history_open(settings->state_directory,
                        settings->ctest_directory ? settings->ctest_directory : root, error);
}

/* The entries of a task share their plans, so this one gets a list of its own. */
static void add_cases(Entry *entry, const char *lines)
{
    g_auto(GStrv) names = g_strsplit(lines, "\n", 0);
    const GPtrArray *all = entry->task->kernels->plans;
    GPtrArray *plans = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (g_strv_contains((const char *const *)names, ((const Plan *)all->pdata[i])->data.name) ||
            g_ptr_array_find(entry->plans, all->pdata[i], NULL))
            g_ptr_array_add(plans, all->pdata[i]);
    g_ptr_array_unref(entry->plans);
    entry->plans = plans;
}

static bool take_failures(const Settings *settings, Entry *entry, const GArray *pasts)
{
    /* A manifest that is broken must not vanish. */
    bool has_failed = entry->task->error;
    for (guint i = 0; i < pasts->len; i++) {
        const TaskPast *past = &g_array_index(pasts, TaskPast, i);
        has_failed |= past->is_failing;
        if (past->failed_cases && entry->plans && !settings->selection.case_name)
            add_cases(entry, past->failed_cases);
    }
    return has_failed;
}

static char *family_key(const Entry *entry)
{
    const Task *task = entry->task;
    return g_strconcat(entry->platform->name, task->family ? " family " : " task ",
                       task->family ? task->family : task->name, NULL);
}

bool failed_select(const Settings *settings, const char *root, GPtrArray *entries, GError **error)
{
    g_autoptr(History) history = failed_open_history(settings, root, error);
    if (!history || !history_begin_reading(history, error))
        return false;
    g_autoptr(GHashTable) families = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < entries->len; i++) {
        Entry *entry = entries->pdata[i];
        g_autoptr(GArray) pasts =
            history_recall(history, entry->task->name, entry->platform->name, error);
        if (!pasts)
            return false;
        if (take_failures(settings, entry, pasts))
            g_hash_table_add(families, family_key(entry));
    }
    /* Those that go are moved to the end, where the array frees them. */
    guint kept = 0;
    for (guint i = 0; i < entries->len; i++) {
        Entry *entry = entries->pdata[i];
        g_autofree char *key = family_key(entry);
        if (g_hash_table_contains(families, key)) {
            entries->pdata[i] = entries->pdata[kept];
            entries->pdata[kept++] = entry;
        }
    }
    g_ptr_array_set_size(entries, (int)kept);
    return true;
}
