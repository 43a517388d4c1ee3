#include "orchestrator/project/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const Settings *settings;
    TreeVisit visit;
    void *data;
    GHashTable *seen;       /* the directories, by device and inode, so that no link leads round */
    struct stat streams[2]; /* our standard output and error, which may be files in the tree */
} Walk;

static bool is_left_out(const char *name)
{
    if (name[0] == '.')
        return !g_str_equal(name, ".env") && !g_str_has_suffix(name, ".ini") &&
               !g_str_has_suffix(name, ".toml");
    return name[0] == '#' || g_str_has_suffix(name, "~") || g_str_has_suffix(name, ".tensors") ||
           g_str_equal(name, "__pycache__") || g_str_equal(name, "node_modules");
}

static bool is_ours(const Walk *walk, const char *path, const struct stat *info)
{
    for (size_t i = 0; i < G_N_ELEMENTS(walk->streams); i++)
        if (info->st_ino == walk->streams[i].st_ino && info->st_dev == walk->streams[i].st_dev)
            return true;
    return g_strv_contains((const char *const *)walk->settings->outputs, path);
}

/* A Python environment, or the directory of an earlier run. */
static bool holds_no_input(DIR *stream)
{
    static const char *const MARKS[] = {"pyvenv.cfg", "conda-meta", "journal.jsonl"};
    for (size_t i = 0; i < G_N_ELEMENTS(MARKS); i++)
        if (faccessat(dirfd(stream), MARKS[i], F_OK, 0) == 0)
            return true;
    return false;
}

static bool walk_path(const Walk *walk, const char *path, bool is_top)
{
    struct stat info;
    if (stat(path, &info) != 0 || (!is_top && is_ours(walk, path, &info)))
        return true;
    if (S_ISREG(info.st_mode))
        return walk->visit(path, &info, walk->data);
    bool goes_on = true;
    bool is_new = S_ISDIR(info.st_mode) &&
                  g_hash_table_add(
                      walk->seen, g_strdup_printf("%lx:%lx", (long)info.st_dev, (long)info.st_ino));
    DIR *stream = is_new ? opendir(path) : NULL;
    if (stream && (is_top || !holds_no_input(stream))) {
        for (const struct dirent *entry; goes_on && (entry = readdir(stream));) {
            g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
            goes_on = is_left_out(entry->d_name) || walk_path(walk, below, false);
        }
    }
    g_clear_pointer(&stream, closedir);
    return goes_on;
}

bool tree_walk(const Settings *settings, char *const *paths, TreeVisit visit, void *data)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Walk walk = {settings, visit, data, seen};
    fstat(STDOUT_FILENO, &walk.streams[0]);
    fstat(STDERR_FILENO, &walk.streams[1]);
    bool goes_on = true;
    for (; goes_on && *paths; paths++)
        goes_on = walk_path(&walk, *paths, true);
    return goes_on;
}
