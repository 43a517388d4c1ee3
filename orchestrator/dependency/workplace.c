#include "orchestrator/dependency/workplace.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

enum { POLL_MS = 50 };

struct Workplaces {
    GHashTable *directories;
    GArray *locks; /* Fd */
    guint timer;
};

Workplaces *workplaces_new(const GPtrArray *tasks)
{
    Workplaces *workplaces = g_new(Workplaces, 1);
    *workplaces =
        (Workplaces){g_hash_table_new(g_str_hash, g_str_equal), files_descriptor_array_new()};
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (task->builds_in_place)
            g_hash_table_add(workplaces->directories, task->directory);
    }
    return workplaces;
}

void workplaces_free(Workplaces *workplaces)
{
    g_clear_handle_id(&workplaces->timer, g_source_remove);
    g_hash_table_unref(workplaces->directories);
    g_array_unref(workplaces->locks);
    g_free(workplaces);
}

/* The directory itself is locked, since two runs in it need not share a cache. */
static bool try_locks(Workplaces *workplaces)
{
    g_autoptr(GList) directories = g_hash_table_get_keys(workplaces->directories);
    for (const GList *link = directories; link; link = link->next) {
        Fd lock = open(link->data, O_RDONLY | O_CLOEXEC);
        g_array_append_val(workplaces->locks, lock);
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            g_array_set_size(workplaces->locks, 0);
            return false;
        }
    }
    return true;
}

static gboolean on_poll(void *data)
{
    Workplaces *workplaces = data;
    if (!try_locks(workplaces))
        return G_SOURCE_CONTINUE;
    workplaces->timer = 0;
    return G_SOURCE_REMOVE;
}

bool workplaces_claim(Workplaces *workplaces)
{
    if (!workplaces->locks->len && !workplaces->timer && !try_locks(workplaces))
        workplaces->timer = g_timeout_add(POLL_MS, on_poll, workplaces);
    return !workplaces->timer;
}
