#include "orchestrator/project/selection.h"

#include <fnmatch.h>
#include <string.h>

static void selected_free(void *data)
{
    SelectedTask *selected = data;
    g_clear_pointer(&selected->cases, g_ptr_array_unref);
    g_free(selected->skip_reason);
    g_free(selected);
}

static bool matches_glob(const char *glob, const char *text)
{
    return fnmatch(glob, text, 0) == 0 || g_str_equal(glob, text);
}

/* A glob may match the whole name or any part of it after a slash. One that begins with a slash
 * must match the whole name. */
static bool matches_filter(char *const *filters, const char *name)
{
    for (; *filters; filters++) {
        if (**filters == '/' && matches_glob(*filters + 1, name))
            return true;
        for (const char *part = name; *part; part++)
            if ((part == name || part[-1] == '/') && matches_glob(*filters, part))
                return true;
    }
    return false;
}

static bool has_any_tag(char *const *wanted, const Task *task)
{
    for (; *wanted; wanted++)
        if (g_strv_contains((const char *const *)task->tags, *wanted))
            return true;
    return false;
}

static GPtrArray *select_cases(const Selection *selection, const Task *task)
{
    GPtrArray *cases = g_ptr_array_new();
    for (char **name = task->cases; name && !task->error && *name; name++)
        if (selection->case_name ? g_str_equal(*name, selection->case_name)
                                 : selection->all_cases || name == task->cases)
            g_ptr_array_add(cases, *name);
    return cases;
}

static bool is_selected(const Selection *selection, const Task *task, const GPtrArray *cases)
{
    /* A suite's name selects all its tests. Until they are listed, any filter may match one. */
    if (selection->filters && !task->is_suite && !matches_filter(selection->filters, task->name) &&
        !(task->suite_name && matches_filter(selection->filters, task->suite_name)))
        return false;
    /* A broken manifest might have had the tag, runtime or case, so it must not vanish. Nor must a
     * suite whose markers are not known yet. */
    bool is_unknown = (task->error && !task->is_imported) || (task->is_suite && task->has_markers);
    return is_unknown || ((!selection->tags || has_any_tag(selection->tags, task)) &&
                          (selection->runtime < 0 || selection->runtime == (int)task->runtime) &&
                          (!selection->case_name || (cases && cases->len)));
}

bool selection_takes(const Selection *selection, const Task *task)
{
    return is_selected(selection, task, NULL);
}

/* A cycle of fixtures has a broken task on it, where the search ends. */
static bool serves_selected(const Selection *selection, const Task *task)
{
    for (guint i = 0; task->serves && !task->error && i < task->serves->len; i++)
        if (selection_takes(selection, task->serves->pdata[i]) ||
            serves_selected(selection, task->serves->pdata[i]))
            return true;
    return false;
}

static void add_selected(const Selection *selection, GPtrArray *selected_tasks, const Task *task,
                         const PlatformInfo *platform, GPtrArray *cases)
{
    SelectedTask *selected = g_new(SelectedTask, 1);
    *selected = (SelectedTask){task, platform, g_ptr_array_ref(cases)};
    selected->sanitizer = selection->sanitizer;
    selected->checks.is_timed = !task->error && task->timing_where && !selection->sanitizer;
    selected->checks.is_stressed = selection->is_stressed;
    selected->checks.varies_values = selection->is_stressed && task->can_vary_values;
    const char *exclusion = task->error ? NULL : task_exclusion(task, platform);
    selected->skip_reason = exclusion     ? g_strdup(exclusion)
                            : task->error ? NULL
                                          : task_unmet_by_host(task);
    g_ptr_array_add(selected_tasks, selected);
}

/* A platform that was asked for gets every task. By default a task is selected only on the
 * simulators of its vendors, and a broken one, or an imported one, on the first. */
static void add_selected_tasks(const Selection *selection, const Task *task, GPtrArray *cases,
                               GPtrArray *selected_tasks)
{
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        const PlatformInfo *platform = &PLATFORMS[i];
        bool is_default = !selection->platforms && platform->is_simulated &&
                          (task->error || task->vendors & platform->vendor);
        if (is_default || selection->platforms >> i & 1)
            add_selected(selection, selected_tasks, task, platform, cases);
        if (is_default && (task->error || task->is_imported || task->is_suite))
            return;
    }
}

/* The names by which a `reproduce` command would select more than one task. An imported test is
 * named by a filter, which matches the ends of names; any other by its directory, which may hold
 * more tasks. */
static GHashTable *find_ambiguous_names(const GPtrArray *tasks)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (!task->is_imported && !g_str_equal(task->name, "."))
            g_hash_table_add(names, g_strdup("."));
        for (const char *slash = task->name; (slash = strchr(slash, '/')); slash++)
            g_hash_table_add(names, task->is_imported
                                        ? g_strdup(slash + 1)
                                        : g_strndup(task->name, (size_t)(slash - task->name)));
    }
    return names;
}

GPtrArray *selection_apply(const Selection *selection, const GPtrArray *tasks)
{
    GPtrArray *selected_tasks = g_ptr_array_new_with_free_func(selected_free);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        g_autoptr(GPtrArray) cases = select_cases(selection, task);
        if (is_selected(selection, task, cases) || serves_selected(selection, task))
            add_selected_tasks(selection, task, cases, selected_tasks);
    }
    g_autoptr(GHashTable) ambiguous = find_ambiguous_names(tasks);
    for (guint i = 0; i < selected_tasks->len; i++) {
        SelectedTask *selected = selected_tasks->pdata[i];
        selected->is_ambiguous = g_hash_table_contains(ambiguous, selected->task->name);
    }
    return selected_tasks;
}

json_t *selection_list_cases(const SelectedTask *selected)
{
    json_t *names = json_array();
    for (guint i = 0; i < selected->cases->len; i++)
        json_array_append_new(names, json_text(selected->cases->pdata[i]));
    return names;
}
