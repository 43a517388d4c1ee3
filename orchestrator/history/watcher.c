#include "orchestrator/history/watcher.h"

#include "base/sources.h"
#include "orchestrator/history/origin.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/tree.h"

enum { MOST_SOURCE_BYTES = 16 << 20 };

typedef struct {
    ino_t inode;
    int64_t size, changed_ns;
    guint scan;   /* the last one that found it */
    char *digest; /* from its last change during a run, or NULL */
} WatchedFile;

struct Watcher {
    const Settings *settings;
    char *root;
    GPtrArray *paths;    /* the files and directories that are walked, and a NULL */
    GHashTable *files;   /* WatchedFile, by path */
    GHashTable *outputs; /* paths */
    guint scans;
};

typedef enum { SCAN_FIRST, SCAN_IDLE, SCAN_AFTER_PROMPTED_RUN, SCAN_AFTER_RUN } ScanKind;

typedef struct {
    Watcher *watcher;
    ScanKind kind;
    char *edited;
} Scan;

static void watched_file_free(void *data)
{
    WatchedFile *file = data;
    g_free(file->digest);
    g_free(file);
}

/* A run that followed no edit of the user's may have been set off by sources that the tests write.
 * After such a run, a source counts only if it was there before and now reads differently. */
static bool is_edit_during_run(const Scan *scan, const char *path, WatchedFile *file, bool is_new)
{
    g_autoptr(GBytes) content =
        origin_kind_of(path) != FILE_OTHER && file->size <= MOST_SOURCE_BYTES
            ? files_read(path, NULL)
            : NULL;
    size_t size = 0;
    const char *text = content ? g_bytes_get_data(content, &size) : NULL;
    if (!text || memchr(text, '\0', size)) {
        g_hash_table_add(scan->watcher->outputs, g_strdup(path));
        return false;
    }
    g_autofree char *earlier = file->digest;
    file->digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content);
    return scan->kind == SCAN_AFTER_PROMPTED_RUN ||
           (!is_new && g_strcmp0(earlier, file->digest) != 0);
}

static bool visit(const char *path, const struct stat *info, void *data)
{
    Scan *scan = data;
    Watcher *watcher = scan->watcher;
    WatchedFile *file = g_hash_table_lookup(watcher->files, path);
    bool is_new = !file;
    if (scan->kind == SCAN_FIRST && !is_new)
        return true;
    if (is_new)
        g_hash_table_insert(watcher->files, g_strdup(path), file = g_new0(WatchedFile, 1));
    WatchedFile now = {info->st_ino, info->st_size,
                       info->st_ctim.tv_sec * 1000000000 + info->st_ctim.tv_nsec, watcher->scans,
                       file->digest};
    bool has_changed =
        now.inode != file->inode || now.size != file->size || now.changed_ns != file->changed_ns;
    *file = now;
    if (!has_changed || scan->kind == SCAN_FIRST)
        return true;
    if (scan->kind == SCAN_IDLE)
        g_clear_pointer(&file->digest, g_free);
    bool is_edit = scan->kind == SCAN_IDLE ? !g_hash_table_contains(watcher->outputs, path)
                                           : is_edit_during_run(scan, path, file, is_new);
    if (is_edit && !scan->edited)
        scan->edited = g_strdup(path);
    return true;
}

static gboolean forget_if_gone(void *path, void *file, void *data)
{
    Scan *scan = data;
    if (((const WatchedFile *)file)->scan == scan->watcher->scans)
        return FALSE;
    bool is_edit = scan->kind == SCAN_IDLE ? !g_hash_table_contains(scan->watcher->outputs, path)
                                           : scan->kind == SCAN_AFTER_PROMPTED_RUN &&
                                                 origin_kind_of(path) != FILE_OTHER;
    if (is_edit && !scan->edited)
        scan->edited = g_strdup(path);
    return TRUE;
}

static char *scan_all(Watcher *watcher, ScanKind kind)
{
    Scan scan = {watcher, kind};
    watcher->scans++;
    tree_walk(watcher->settings, (char **)watcher->paths->pdata, visit, &scan);
    g_hash_table_foreach_remove(watcher->files, forget_if_gone, &scan);
    return scan.edited;
}

static void add_path(Watcher *watcher, const char *given)
{
    g_autofree char *path = g_canonicalize_filename(given, watcher->root);
    if (g_hash_table_contains(watcher->files, path))
        return;
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    for (char **known = (char **)watcher->paths->pdata; *known; known++)
        if (g_str_equal(*known, path) || (is_directory && files_below(*known, path)))
            return;
    if (!is_directory && !g_file_test(path, G_FILE_TEST_EXISTS))
        return;
    tree_walk(watcher->settings, (char *[]){path, NULL}, visit, &(Scan){watcher, SCAN_FIRST});
    g_ptr_array_insert(watcher->paths, (int)watcher->paths->len - 1, g_steal_pointer(&path));
}

Watcher *watcher_new(const Settings *settings, const char *root)
{
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){settings, g_strdup(root), g_ptr_array_new_with_free_func(g_free),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watched_file_free),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_ptr_array_add(watcher->paths, NULL);
    add_path(watcher, root);
    g_autofree char *here = g_get_current_dir();
    for (char **given = settings->suite_paths; given && *given; given++) {
        g_autofree char *path = g_canonicalize_filename(*given, here);
        add_path(watcher, path);
    }
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "CORDON_DEP_"))
            add_path(watcher, g_getenv(*name));
    return watcher;
}

void watcher_free(Watcher *watcher)
{
    g_free(watcher->root);
    g_ptr_array_unref(watcher->paths);
    g_hash_table_unref(watcher->files);
    g_hash_table_unref(watcher->outputs);
    g_free(watcher);
}

void watcher_add_inputs(Watcher *watcher, const GPtrArray *tasks)
{
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        if (i && task->suite_name &&
            task->suite_name == ((const Task *)tasks->pdata[i - 1])->suite_name)
            continue;
        if (task->manifest)
            add_path(watcher, task->directory);
        g_auto(TaskInputs) inputs = kind_list_inputs(task);
        for (char *const *tree = inputs.trees; tree && *tree; tree++)
            add_path(watcher, *tree);
        g_auto(GStrv) built = g_strv_builder_end(inputs.built);
        for (char **file = built; *file; file++)
            add_path(watcher, *file);
        g_autoptr(GTree) files = origin_list_files(task, watcher->root);
        for (GTreeNode *file = g_tree_node_first(files); file; file = g_tree_node_next(file))
            add_path(watcher, g_tree_node_key(file));
    }
}

char *watcher_check_after_run(Watcher *watcher, bool was_prompted)
{
    g_hash_table_remove_all(watcher->outputs);
    return scan_all(watcher, was_prompted ? SCAN_AFTER_PROMPTED_RUN : SCAN_AFTER_RUN);
}

char *watcher_check(Watcher *watcher)
{
    return scan_all(watcher, SCAN_IDLE);
}

GHashTable *watcher_outputs(const Watcher *watcher)
{
    return watcher->outputs;
}
