/* The walk that finds task directories. */
#include "base/files.h"
#include "base/text.h"
#include "golden/parallel.h"
#include "orchestrator/project/paths.h"
#include "orchestrator/project/project.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_THREADS = 4, MANIFESTS_PER_RANGE = 128 };

/* What marks a directory that a tool has filled, perhaps with copies of tasks. */
static const char *const BUILD_MARKS[] = {
    "CMakeCache.txt", "meson-private",       "pyvenv.cfg", "conda-meta",
    "CACHEDIR.TAG",   FILES_CANDIDATES_MARK, NULL};

typedef struct {
    char *directory;
    bool has[2]; /* each of MANIFEST_NAMES */
} Found;

typedef struct {
    const Project *project;
    GArray *found;
    GPtrArray *tasks, *warnings;
    GHashTable *visited;
    /* Links wait until the real directories are done, so a task is named by its real path. */
    GQueue directories, links;
} Walk;

typedef struct {
    Found found;
    bool has_build_mark, has_cmake_lists;
    GPtrArray *directories, *links;
} Listing;

static Task *load_task(const Project *project, const Found *found)
{
    Task *task = project->load_task(project->root, project->defaults, found->directory,
                                    MANIFEST_NAMES[!found->has[0]]);
    if (found->has[0] && found->has[1] && !task->error)
        task->error =
            g_strdup_printf("%s/task.yml:1: there is a task.yaml too; remove one", task->name);
    for (char **root = project->hardware_roots; *root; root++)
        task->is_simulated &= !files_below(*root, found->directory);
    return task;
}

static void load_tasks(int64_t begin, int64_t end, void *data)
{
    const Walk *walk = data;
    for (int64_t i = begin; i < end; i++) {
        const Found *found = &g_array_index(walk->found, Found, i);
        walk->tasks->pdata[i] = load_task(walk->project, found);
        g_free(found->directory);
    }
}

/* Recognises a manifest under the name that Notepad gives it, or in the wrong case. */
static bool is_misnamed(const char *name)
{
    for (const char *const *right = MANIFEST_NAMES; *right; right++)
        if (g_ascii_strncasecmp(name, *right, strlen(*right)) == 0)
            return !name[strlen(*right)] || g_str_equal(name + strlen(*right), ".txt");
    return false;
}

static void list_entry(const Walk *walk, const char *directory, const struct dirent *entry,
                       Listing *listing)
{
    const char *name = entry->d_name;
    if (name[0] == '.' || g_str_equal(name, "node_modules"))
        return;
    int manifest = text_index(MANIFEST_NAMES, name);
    if (manifest >= 0)
        listing->found.has[manifest] = true;
    else if (is_misnamed(name))
        g_ptr_array_add(walk->warnings,
                        g_strdup_printf("%s/%s was not read; name it task.yaml", directory, name));
    listing->has_build_mark |= text_index(BUILD_MARKS, name) >= 0;
    listing->has_cmake_lists |= g_str_equal(name, "CMakeLists.txt");
    if (entry->d_type != DT_REG)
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
            list_entry(walk, directory, entry, &listing);
    closedir(stream);
    if (listing.found.has[0] || listing.found.has[1]) {
        listing.found.directory = g_strdup(directory);
        g_array_append_val(walk->found, listing.found);
    } else if (listing.has_build_mark && !listing.has_cmake_lists && !was_named) {
        /* A build tree that has a CMakeLists.txt is a source tree that was built in place, so it is
         * searched. */
        return;
    }
    queue_all(&walk->directories, directories);
    queue_all(&walk->links, links);
}

/* Such a link would take the search out of its root, and perhaps over the whole machine. */
static bool leads_upwards(const char *link)
{
    g_autofree char *parent = g_path_get_dirname(link);
    g_autofree char *from = realpath(parent, NULL), *to = realpath(link, NULL);
    return from && to && files_below(to, from);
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
    if (text_index(MANIFEST_NAMES, strrchr(path, '/') + 1) >= 0)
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
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Found));
    Walk walk = {.project = project,
                 .found = found,
                 .tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                 .warnings = warnings,
                 .visited = visited};
    for (char **start = starts; *start; start++)
        visit(&walk, *start, true);
    while (walk.directories.length || walk.links.length) {
        bool is_link = !walk.directories.length;
        g_autofree char *directory = g_queue_pop_head(is_link ? &walk.links : &walk.directories);
        if (!is_link || !leads_upwards(directory))
            visit(&walk, directory, false);
    }
    g_ptr_array_set_size(walk.tasks, (int)found->len);
    parallel_ranges(found->len, MANIFESTS_PER_RANGE, (int)MIN(g_get_num_processors(), MOST_THREADS),
                    load_tasks, &walk);
    g_ptr_array_sort(walk.tasks, by_name);
    return walk.tasks;
}

Task *project_load_task(const Project *project, const char *path, GError **error)
{
    g_autofree char *directory = resolve(project, path, error);
    Found found = {directory};
    for (int i = 0; directory && MANIFEST_NAMES[i]; i++) {
        g_autofree char *manifest = g_build_filename(directory, MANIFEST_NAMES[i], NULL);
        found.has[i] = g_file_test(manifest, G_FILE_TEST_EXISTS);
    }
    if (found.has[0] || found.has[1])
        return load_task(project, &found);
    if (directory)
        error_set(error, "%s has no task.yaml; name a task's directory", path);
    return NULL;
}
