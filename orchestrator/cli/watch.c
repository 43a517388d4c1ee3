/* `cordon run --watch` makes one run, and then one with --changed after each edit. What is slow to
 * start stays up between them: Python's fork servers, and the GPU driver. */
#include "orchestrator/cli/commands.h"

#include "base/clock.h"
#include "orchestrator/history/watcher.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/paths.h"

enum {
    LEAST_POLL_MS = 50,
    /* In a large project, polling may take at most this share of one CPU. */
    POLL_SHARE_DIVISOR = 10,
};

typedef struct {
    Options *options;
    const char *root;
    Watcher *watcher;
    WorkerPool servers;
} Watch;

static void close_servers(Watch *watch)
{
    g_clear_pointer(&watch->servers.children, children_free);
    workers_clear(&watch->servers);
}

static void renew_servers(Watch *watch)
{
    close_servers(watch);
    watch->servers = (WorkerPool){children_new()};
}

static int run_once(Watch *watch)
{
    g_autoptr(GError) error = NULL;
    int code = command_run(watch->options, NULL,
                           &(Kept){.servers = &watch->servers, .watcher = watch->watcher}, &error);
    if (error)
        command_say("%s", error->message);
    /* A server that is still starting would call back into the run that has ended. */
    if (!python_are_idle(&watch->servers))
        renew_servers(watch);
    return command_exit_code(code, error);
}

static void say_watching(const Watch *watch)
{
    g_autoptr(GList) outputs = g_hash_table_get_keys(watcher_outputs(watch->watcher));
    guint count = g_list_length(outputs);
    g_autofree char *first = count ? paths_from_root(watch->root, outputs->data) : NULL;
    g_autofree char *others = count > 1 ? g_strdup_printf(" and %u more", count - 1) : g_strdup("");
    g_autofree char *exception =
        count ? g_strdup_printf(", except to %s%s, which changed during the run", first, others)
              : g_strdup("");
    command_say("watching for edits%s. Ctrl-C ends it", exception);
}

/* Waits until something has been edited, and then until the edits pause. Returns what it was, or
 * NULL with the signal that has ended the wait. */
static char *await_edit(const Watch *watch, int *signal)
{
    g_autoptr(Loop) loop = loop_new(0);
    g_autofree char *edited = NULL;
    for (int64_t due_ms = 0; !loop->signal; loop_wait(loop, due_ms)) {
        int64_t began_ms = clock_now_ms();
        if (began_ms < due_ms)
            continue;
        g_autofree char *path = watcher_check(watch->watcher);
        if (edited && !path)
            return g_steal_pointer(&edited);
        if (!edited)
            edited = path ? g_steal_pointer(&path) : python_find_outdated(&watch->servers);
        int64_t now_ms = clock_now_ms();
        due_ms = now_ms + MAX(LEAST_POLL_MS, edited ? 0 : (now_ms - began_ms) * POLL_SHARE_DIVISOR);
    }
    *signal = loop->signal;
    return NULL;
}

static int run_until_signal(Watch *watch)
{
    for (bool was_prompted = true;;) {
        int code = run_once(watch), signal = 0;
        if (code > EXIT_SIGNAL_BASE)
            return code;
        g_autofree char *edited = watcher_check_after_run(watch->watcher, was_prompted);
        was_prompted = !edited;
        if (!edited) {
            say_watching(watch);
            edited = await_edit(watch, &signal);
        }
        if (!edited)
            return EXIT_SIGNAL_BASE + signal;
        g_autofree char *shown = paths_from_root(watch->root, edited);
        command_say("%s has changed", shown);
        /* Any test may rest on a package that a server had loaded. */
        g_autofree char *outdated = python_find_outdated(&watch->servers);
        watch->options->settings.only_changed = !outdated;
        if (outdated)
            renew_servers(watch);
    }
}

int command_watch(Options *options, GError **error)
{
    const Settings *settings = &options->settings;
    g_autoptr(Project) project = project_load(kinds_load_task, error);
    if (!project)
        return EXIT_USAGE;
    /* While one process has the driver open, the others open it quickly. These hold no context. */
    Children *children = children_new();
    g_autoptr(GPtrArray) monitors = g_ptr_array_new_with_free_func((GDestroyNotify)monitor_free);
    for (int i = 0; i < PLATFORM_COUNT; i++)
        if (settings->selection.platforms >> i & 1 && !PLATFORMS[i].is_simulated)
            g_ptr_array_add(monitors,
                            monitor_start(children, PLATFORMS[i].name,
                                          settings_probe_timeout_ms(settings, &PLATFORMS[i])));
    g_autoptr(Watcher) watcher = watcher_new(settings, project->root);
    Watch watch = {options, project->root, watcher, {children_new()}};
    int code = run_until_signal(&watch);
    close_servers(&watch);
    children_free(children);
    return code;
}
