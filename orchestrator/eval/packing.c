#include "orchestrator/eval/packing.h"

#include "base/sources.h"
#include "base/text.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/tree.h"

#include <stdlib.h>

/* Base64 makes four bytes of three, and the rest of the request needs room too. */
enum { MOST_MIB = UPLOAD_MAX_REQUEST_MIB * 3 / 4 - 1 };

/* What is to be sent: sets of absolute paths. */
typedef struct {
    GHashTable *files, *directories;
    int64_t bytes;
} Found;

static Found found_new(void)
{
    return (Found){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void found_clear(Found *found)
{
    g_hash_table_unref(found->files);
    g_hash_table_unref(found->directories);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Found, found_clear)

static bool has_room(const Found *found)
{
    return found->bytes <= (int64_t)MOST_MIB << 20 &&
           g_hash_table_size(found->files) + g_hash_table_size(found->directories) <=
               UPLOAD_MAX_FILES;
}

/* A directory is sent empty, and what is neither is ignored. Returns whether it is a new file. */
static bool add_path(Found *found, const char *path, const char *start)
{
    g_autofree char *absolute = g_canonicalize_filename(path, start);
    struct stat info;
    if (stat(absolute, &info) != 0)
        return false;
    if (S_ISDIR(info.st_mode))
        g_hash_table_add(found->directories, g_steal_pointer(&absolute));
    bool is_new =
        S_ISREG(info.st_mode) && g_hash_table_add(found->files, g_steal_pointer(&absolute));
    found->bytes += is_new ? info.st_size : 0;
    return is_new;
}

/* tree_walk also finds hidden settings such as .env, which may hold secrets. */
static bool add_visible(const char *path, const struct stat *info, void *found)
{
    if (strrchr(path, '/')[1] != '.')
        add_path(found, path, NULL);
    return has_room(found);
}

/* Any value may be a path, alone or after an option such as -I. An absolute one is the server's. */
static void add_named(Found *found, const Node *node, const char *start)
{
    g_autofree char *path =
        node && node->text ? text_find("^(-[IL]|-[^=]*=)?+\\K[^/].*", node->text) : NULL;
    if (path)
        add_path(found, path, start);
    for (guint i = 0; node && node->items && i < node->items->len; i++)
        add_named(found, node->items->pdata[i], start);
}

/* Adds the modules and packages beside a Python file that it imports, and theirs. */
static void add_imports(Found *found, const char *path, const Settings *settings)
{
    g_autoptr(GBytes) content = g_str_has_suffix(path, ".py") ? files_read(path, NULL) : NULL;
    g_autoptr(GRegex) pattern =
        g_regex_new("(?:^[ \\t]*(?:from|import)[ \\t]+|\\G(?!\\A)[\\w. ]*,[ \\t]*)\\K\\w+",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *beside = g_path_get_dirname(path);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, content ? g_bytes_get_data(content, NULL) : "", 0, &match);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 0);
        g_autofree char *package = g_build_filename(beside, name, NULL);
        g_autofree char *module = g_strconcat(package, ".py", NULL);
        if (add_path(found, module, NULL))
            add_imports(found, module, settings);
        if (g_file_test(package, G_FILE_TEST_IS_DIR))
            tree_walk(settings, (char *[]){package, NULL}, add_visible, found);
    }
}

static GStrv list_paths(GHashTable *paths)
{
    g_autofree char **borrowed = (char **)g_hash_table_get_keys_as_array(paths, NULL);
    return g_strdupv(borrowed);
}

static gboolean add_reached(void *path, void *digest, void *found)
{
    add_path(found, path, NULL);
    return FALSE;
}

/* Shortens `top` until the paths lie below it. */
static void widen(char *top, GHashTable *paths)
{
    g_auto(GStrv) list = list_paths(paths);
    for (char **path = list; *path; path++)
        while (!files_below(top, *path))
            top[MAX(strrchr(top, '/') - top, 1)] = '\0';
}

/* The names start at `top`, which is widened to hold them all. */
static json_t *pack(const Found *found, char *top, const char *what, GError **error)
{
    if (!has_room(found)) {
        error_set(error,
                  "%s has more than %d MiB or %d files to send; move out what it does not "
                  "need, or put the problem in the server's --problems",
                  what, MOST_MIB, UPLOAD_MAX_FILES);
        return NULL;
    }
    widen(top, found->files);
    widen(top, found->directories);
    g_autoptr(json_t) files = json_object();
    g_auto(GStrv) paths = list_paths(found->files), directories = list_paths(found->directories);
    for (char **path = directories; *path; path++) {
        g_autofree char *name = g_strconcat(files_below(top, *path), "/", NULL);
        if (!g_str_equal(*path, top))
            json_object_set_new(files, name, json_string(""));
    }
    for (char **path = paths; *path; path++) {
        g_autoptr(GBytes) content = files_read(*path, error);
        if (!content)
            return NULL;
        if (!upload_is_name(files_below(top, *path)) ||
            json_object_set_new(files, files_below(top, *path), upload_encode(content)) != 0) {
            error_set(error, "%s: the name is not one line of UTF-8; rename the file", *path);
            return NULL;
        }
    }
    return g_steal_pointer(&files);
}

/* The path from `start`, with `..` where that is needed. Both are canonical. */
static char *path_from(const char *start, const char *path)
{
    if (files_below(start, path))
        return g_strdup(files_below(start, path));
    g_autofree char *parent = g_path_get_dirname(start), *rest = path_from(parent, path);
    return g_build_filename("..", rest, NULL);
}

json_t *packing_pack_problem(const Project *project, const Task *task, const Settings *settings,
                             const char *inputs, char **sent_inputs, GError **error)
{
    g_auto(Found) found = found_new();
    g_autofree char *here = realpath(".", NULL), *top = g_strdup(here);
    g_autofree char *path = task->manifest ? g_strdup(task->directory)
                                           : g_canonicalize_filename(settings->paths[0], here);
    g_autofree char *inputs_path = inputs ? g_canonicalize_filename(inputs, here) : NULL;
    add_path(&found, here, NULL);
    tree_walk(settings, (char *[]){path, inputs_path, NULL}, add_visible, &found);
    if (task->manifest) {
        g_autoptr(Document) manifest = document_load(task->manifest, "");
        add_named(&found, manifest->root, task->directory);
        add_named(&found, project->document->root, project->root);
        add_path(&found, project->document->root ? project->document->name : ".", project->root);
    }
    g_auto(GStrv) files = list_paths(found.files), directories = list_paths(found.directories);
    for (char **file = files; has_room(&found) && *file; file++)
        add_imports(&found, *file, settings);
    g_autoptr(GTree) reached =
        sources_reach(has_room(&found) ? files : (char *[]){NULL}, directories, &(bool){true});
    g_tree_foreach(reached, add_reached, &found);
    json_t *packed = pack(&found, top, settings->paths[0], error);
    g_autofree char *relative = path_from(here, path);
    *sent_inputs = inputs ? path_from(here, inputs_path) : NULL;
    return packed ? json_pack("{so so so}", "path", json_text(relative), "directory",
                              json_text(files_below(top, here)), "files", packed)
                  : NULL;
}

typedef struct {
    Found *found;
    const char *root, *beside;
    const Task *task;
    Sandbox sandbox; /* what the task hides is added when it is first needed */
    bool is_confined;
} Includes;

/* The candidate has named the file, so it is sent only if a local compiler might read it: not the
 * golden, and nothing of the user's but the project's headers and the sources beside its own. */
static gboolean add_included(void *path, void *digest, void *data)
{
    Includes *includes = data;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL), *real = realpath(path, NULL);
    if (!real || g_hash_table_contains(includes->found->files, absolute))
        return FALSE;
    if (includes->task && !includes->is_confined)
        includes->task->kind->candidates->confine(includes->task, includes->root,
                                                  &includes->sandbox);
    includes->is_confined = true;
    if (sandbox_may_include(&includes->sandbox, real, includes->root,
                            (char *[]){(char *)includes->beside, NULL}))
        add_path(includes->found, absolute, NULL);
    return FALSE;
}

json_t *packing_pack_candidate(const Project *project, const Task *task, const Settings *settings,
                               const char *path, GError **error)
{
    g_auto(Found) found = found_new();
    g_autofree char *here = realpath(".", NULL), *absolute = g_canonicalize_filename(path, here);
    g_autofree char *parent = g_file_test(absolute, G_FILE_TEST_IS_DIR)
                                  ? g_strdup(absolute)
                                  : g_path_get_dirname(absolute);
    g_autofree char *beside = realpath(parent, NULL);
    g_autofree char *top = g_strdup(files_below(project->root, absolute) ? project->root : parent);
    add_path(&found, absolute, NULL);
    tree_walk(settings, (char *[]){absolute, NULL}, add_visible, &found);
    g_auto(GStrv) files = list_paths(found.files);
    g_autoptr(GTree) reached = sources_reach(has_room(&found) && beside ? files : (char *[]){NULL},
                                             (char *[]){parent, NULL}, &(bool){true});
    Includes includes = {&found, project->root, beside, task};
    g_tree_foreach(reached, add_included, &includes);
    sandbox_clear(&includes.sandbox);
    json_t *packed = pack(&found, top, path, error);
    return packed ? json_pack("{so so}", "path", json_text(files_below(top, absolute)), "files",
                              packed)
                  : NULL;
}
