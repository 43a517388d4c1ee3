/* The walk that finds task directories. */
#include "base/files.h"
#include "orchestrator/project/project.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const Project *project;
    GPtrArray *tasks, *warnings;
    GHashTable *visited;
    /* Links wait until the real directories are done, so a task is named by its real path. */
    GQueue directories, links;
} Walk;

typedef struct {
    bool has_yaml, has_yml, is_build_tree;
    GPtrArray *directories, *links;
} Listing;

static void add_task(const Walk *walk, const char *directory, const Listing *listing)
{
    Task *task =
        task_load(walk->project->root, directory, listing->has_yaml ? "task.yaml" : "task.yml");
    if (listing->has_yaml && listing->has_yml && !task->error)
        task->error =
            g_strdup_printf("%s/task.yml:1: there is a task.yaml too; remove one", task->name);
    for (char **root = walk->project->hardware_roots; *root; root++)
        task->is_simulated &= !files_below(*root, directory);
    g_ptr_array_add(walk->tasks, task);
}

static void list_entry(const char *directory, const struct dirent *entry, Listing *listing)
{
    const char *name = entry->d_name;
    listing->has_yaml |= g_str_equal(name, "task.yaml");
    listing->has_yml |= g_str_equal(name, "task.yml");
    listing->is_build_tree |=
        g_str_equal(name, "CMakeCache.txt") || g_str_equal(name, "pyvenv.cfg");
    if (name[0] == '.' || entry->d_type == DT_REG || g_str_equal(name, "node_modules"))
        return;
    g_ptr_array_add(entry->d_type == DT_DIR ? listing->directories : listing->links,
                    g_build_filename(directory, name, NULL));
}

static void queue_all(GQueue *queue, GPtrArray *paths)
{
    for (guint i = 0; i < paths->len; i++)
        g_queue_push_tail(queue, g_steal_pointer(&paths->pdata[i]));
}

static void visit(Walk *walk, const char *directory, bool was_named)
{
    DIR *stream = opendir(directory);
    struct stat info;
    if (!stream || fstat(dirfd(stream), &info) != 0) {
        if (errno != ENOTDIR && errno != ENOENT && errno != ELOOP)
            g_ptr_array_add(walk->warnings, g_strdup_printf("%s was not searched for tasks: %s",
                                                            directory, g_strerror(errno)));
        g_clear_pointer(&stream, closedir);
        return;
    }
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(g_free);
    Listing listing = {.directories = directories, .links = links};
    if (g_hash_table_add(walk->visited,
                         g_strdup_printf("%lx:%lx", (long)info.st_dev, (long)info.st_ino)))
        for (const struct dirent *entry; (entry = readdir(stream));)
            list_entry(directory, entry, &listing);
    closedir(stream);
    if (listing.has_yaml || listing.has_yml)
        add_task(walk, directory, &listing);
    else if (listing.is_build_tree && !was_named)
        return;
    queue_all(&walk->directories, directories);
    queue_all(&walk->links, links);
}

/* The directory that a command-line argument means: a manifest stands for its task. */
static char *resolve(const Project *project, const char *argument, GError **error)
{
    g_autofree char *here = realpath(".", NULL);
    g_autofree char *path = g_canonicalize_filename(argument, here);
    g_autofree char *real = realpath(argument, NULL);
    if (!real) {
        error_set(error, "%s: %s; name a directory that holds tasks", argument, g_strerror(errno));
        return NULL;
    }
    const char *chosen = files_below(project->root, real) ? real : path;
    if (g_file_test(chosen, G_FILE_TEST_IS_DIR))
        return g_strdup(chosen);
    if (g_str_has_suffix(path, "/task.yaml") || g_str_has_suffix(path, "/task.yml"))
        return g_path_get_dirname(path);
    error_set(error, "%s is a file; name its task's directory", argument);
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(Task *const *)a)->name, (*(Task *const *)b)->name);
}

GPtrArray *project_discover(const Project *project, char *const *paths, GPtrArray *warnings,
                            GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!paths || !*paths) {
        g_strv_builder_addv(builder, (const char **)project->roots);
        g_strv_builder_addv(builder, (const char **)project->hardware_roots);
    }
    for (; paths && *paths; paths++) {
        g_autofree char *directory = resolve(project, *paths, error);
        if (!directory)
            return NULL;
        g_strv_builder_add(builder, directory);
    }
    g_auto(GStrv) starts = g_strv_builder_end(builder);
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Walk walk = {.project = project,
                 .tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                 .warnings = warnings,
                 .visited = visited};
    for (char **start = starts; *start; start++)
        visit(&walk, *start, true);
    while (walk.directories.length || walk.links.length) {
        g_autofree char *directory =
            g_queue_pop_head(walk.directories.length ? &walk.directories : &walk.links);
        visit(&walk, directory, false);
    }
    g_ptr_array_sort(walk.tasks, by_name);
    return walk.tasks;
}
