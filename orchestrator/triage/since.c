#include "orchestrator/triage/since.h"

#include <glib/gstdio.h>

/* The project's path is left out, because CI systems change it from job to job. */
static char *find_path(const char *state_directory, const Upstreams *upstreams,
                       const SelectedTask *selected)
{
    g_autoptr(GString) facts = g_string_new(NULL);
    g_string_printf(facts, "%s\n%s", selected->task->name, selected->platform->name);
    for (char **name = selected->task->uses; *name; name++) {
        const Upstream *upstream = upstreams_find(upstreams, *name);
        g_string_append_printf(facts, "\n%s\n%s", upstream->dependency->url,
                               upstream->working_copy ? upstream->working_copy
                                                      : upstream->dependency->ref);
    }
    /* A run of fewer cases may pass while this one would not. */
    for (guint i = 0; i < selected->cases->len; i++)
        g_string_append_printf(facts, "\n%s", (const char *)selected->cases->pdata[i]);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts->str, -1);
    return g_build_filename(state_directory, "pinned", key, NULL);
}

char *since_recall(const char *state_directory, const Upstreams *upstreams,
                   const SelectedTask *selected)
{
    g_autofree char *path = find_path(state_directory, upstreams, selected);
    g_autofree char *directory = g_path_get_dirname(path), *stored = NULL;
    g_autoptr(GDateTime) then = g_file_get_contents(path, &stored, NULL, NULL)
                                    ? g_date_time_new_from_iso8601(stored, NULL)
                                    : NULL;
    if (then)
        return g_steal_pointer(&stored);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    char *text = g_date_time_format(now, "%FT%TZ");
    g_mkdir_with_parents(directory, 0777);
    g_file_set_contents(path, text, -1, NULL);
    return text;
}

void since_forget(const char *state_directory, const Upstreams *upstreams,
                  const SelectedTask *selected)
{
    g_autofree char *path = find_path(state_directory, upstreams, selected);
    g_unlink(path);
}
