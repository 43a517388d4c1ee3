/* The summary's remarks about tasks that collide with other tasks, or that pass on only one
 * device. */
#include "orchestrator/report/report.h"

enum { MOST_NAMES = 30 };

/* Adds a name to the list only once, even if the task ran on several platforms. */
static void add_name(GPtrArray *names, const char *name)
{
    if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL) &&
        names->len <= MOST_NAMES)
        g_ptr_array_add(names, (void *)name);
}

static void print_names(Terminal *terminal, const char *heading, const GPtrArray *names)
{
    terminal_add(terminal, STYLE_DOUBTFUL, "%s", heading);
    for (guint i = 0; i < names->len; i++)
        terminal_add(terminal, STYLE_PLAIN, "%s%s", i ? ", " : " ",
                     i < MOST_NAMES ? (const char *)names->pdata[i] : "and more");
    terminal_end_line(terminal);
}

static void print_collisions(const Record *record, Terminal *terminal)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new(), known = g_ptr_array_new();
    g_autoptr(GPtrArray) companions = g_ptr_array_new();
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        if (task->hazard != HAZARD_COLLIDES)
            continue;
        add_name(task->is_hazard_known ? known : shown, task->name);
        add_name(companions, task->hazard_note);
    }
    if (shown->len)
        print_names(terminal, "These tasks pass alone, but collide with other tasks:", shown);
    if (known->len)
        print_names(terminal,
                    "These tasks ran alone, because they collided in an earlier run:", known);
    if (companions->len)
        print_names(terminal, "They failed beside:", companions);
    if (!shown->len && !known->len)
        return;
    terminal_add_line(terminal, STYLE_PLAIN,
                      "Give the tasks that share a port or a file a common name in `locks` "
                      "(RESOURCE_LOCK in CTest), or give them `alone: true` (RUN_SERIAL).");
}

/* The one device on which the task always passed, if it failed repeatedly on others; or NULL. */
static const char *find_only_device(const TaskRecord *task)
{
    const char *device = NULL;
    int failures = 0;
    for (guint i = 0; verdict_has_failure(task->verdict) && i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        if (attempt->result.outcome != OUTCOME_PASS || attempt->rerun)
            continue;
        if (device && g_strcmp0(device, attempt->device) != 0)
            return NULL;
        device = attempt->device;
    }
    for (guint i = 0; device && i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        if (attempt_is_charged(attempt) && g_strcmp0(device, attempt->device) == 0)
            return NULL;
        failures += attempt_is_charged(attempt);
    }
    return failures > 1 ? device : NULL;
}

static void print_one_device_tasks(const Record *record, Terminal *terminal)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *common = NULL;
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        const char *device = find_only_device(task);
        if (device && common && !g_str_equal(device, common))
            return;
        common = device ? device : common;
        add_name(names, device ? task->name : NULL);
    }
    if (!common)
        return;
    g_autofree char *heading = g_strdup_printf(
        "These tasks passed only on device %s, so they may assume that device:", common);
    print_names(terminal, heading, names);
}

void report_hazards(const Record *record, Terminal *terminal)
{
    print_collisions(record, terminal);
    print_one_device_tasks(record, terminal);
}
