#include "orchestrator/git/checkout.h"

#include "orchestrator/git/cache_directory.h"
#include "orchestrator/git/fetch.h"
#include "orchestrator/git/seal.h"
#include "orchestrator/project/url.h"

#include <glib/gstdio.h>

enum { KEPT_CHECKOUTS = 8 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config_iterator, git_config_iterator_free)

typedef struct {
    const Clone *clone;
    git_commit *commit;
} Source;

typedef struct {
    const Clone *clone;
    const char *directory;
    GError **error;
} Walk;

static bool write_commit(const char *directory, const void *data, GError **error);

/* A setting of the submodule at `path`, or NULL. */
static char *read_setting(const char *directory, const char *path, const char *setting)
{
    g_autofree char *file = g_build_filename(directory, ".gitmodules", NULL);
    g_autoptr(git_config) live = NULL, config = NULL;
    g_autoptr(git_config_iterator) paths = NULL;
    if (git_config_open_ondisk(&live, file) < 0 || git_config_snapshot(&config, live) < 0 ||
        git_config_iterator_glob_new(&paths, config, "^submodule\\..*\\.path$") < 0)
        return NULL;
    for (git_config_entry *entry; git_config_next(&entry, paths) == 0;) {
        g_autofree char *key = g_strdup_printf(
            "%.*s%s", (int)(strlen(entry->name) - strlen("path")), entry->name, setting);
        const char *value = NULL;
        if (g_strcmp0(entry->value, path) == 0 && git_config_get_string(&value, config, key) == 0)
            return g_strdup(value);
    }
    return NULL;
}

typedef struct {
    const char *revision, *directory;
} Submodule;

static bool fetch_and_write(const Clone *clone, void *data, GError **error)
{
    const Submodule *submodule = data;
    if (!fetch_revisions(clone, (const char *[]){submodule->revision, NULL}, error))
        return false;
    g_autoptr(git_commit) commit = clone_find(clone, submodule->revision);
    return commit ? write_commit(submodule->directory, &(Source){clone, commit}, error)
                  : error_set(error, "%s has no commit %s", clone->shown, submodule->revision);
}

static bool write_submodule(const Walk *walk, const char *path, const git_oid *id, GError **error)
{
    g_autofree char *written = read_setting(walk->directory, path, "url");
    g_autofree char *update = read_setting(walk->directory, path, "update");
    if (!written || g_strcmp0(update, "none") == 0)
        return true;
    g_autofree char *url = url_resolve(walk->clone->url, written);
    /* As in git, a remote repository may not use one on this machine as a submodule. */
    if (url_is_local(url) && !url_is_local(walk->clone->url))
        return error_set(error, "%s is a local path, and its parent is remote", url);
    g_autofree char *revision = g_strdup(git_oid_tostr_s(id));
    g_autofree char *directory = g_build_filename(walk->directory, path, NULL);
    return clone_use(walk->clone->access, url, fetch_and_write, &(Submodule){revision, directory},
                     error);
}

static int finish_entry(const char *parent, const git_tree_entry *entry, void *data)
{
    const Walk *walk = data;
    g_autofree char *path = g_strconcat(parent, git_tree_entry_name(entry), NULL);
    g_autofree char *file = g_build_filename(walk->directory, path, NULL);
    GStatBuf info;
    if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB && g_lstat(file, &info) == 0 &&
        S_ISREG(info.st_mode))
        g_chmod(file, info.st_mode & 0555);
    if (git_tree_entry_type(entry) != GIT_OBJECT_COMMIT ||
        write_submodule(walk, path, git_tree_entry_id(entry), walk->error))
        return 0;
    g_prefix_error(walk->error, "submodule %s: ", path);
    return GIT_EUSER;
}

/* Directories stay writable, so that `rm -r` can remove a cache. */
static bool write_commit(const char *directory, const void *data, GError **error)
{
    const Source *source = data;
    const Clone *clone = source->clone;
    git_checkout_options options = {.version = GIT_CHECKOUT_OPTIONS_VERSION,
                                    .checkout_strategy =
                                        GIT_CHECKOUT_FORCE | GIT_CHECKOUT_DONT_UPDATE_INDEX};
    g_autoptr(git_tree) tree = NULL;
    /* This setting is not saved in the clone. The checkout's `target_directory` option would be
     * simpler, but fails on a submodule. */
    if (!library_succeeded(git_repository_set_workdir(clone->repository, directory, false),
                           directory, error) ||
        !library_succeeded(git_commit_tree(&tree, source->commit), clone->directory, error) ||
        !library_succeeded(git_checkout_tree(clone->repository, (git_object *)tree, &options),
                           clone->directory, error))
        return false;
    int status =
        git_tree_walk(tree, GIT_TREEWALK_PRE, finish_entry, &(Walk){clone, directory, error});
    return status != GIT_EUSER && library_succeeded(status, clone->directory, error);
}

static bool write_sealed(const char *directory, const void *data, GError **error)
{
    return write_commit(directory, data, error) && seal_write(directory, error);
}

Fd checkout_take(const Clone *clone, git_commit *commit, char **path, GError **error)
{
    const char *cache = clone->access->cache;
    g_autofree char *parent = g_build_filename(clone->directory, ".checkouts", NULL);
    *path = g_build_filename(parent, git_oid_tostr_s(git_commit_id(commit)), NULL);
    bool is_new = !g_file_test(*path, G_FILE_TEST_EXISTS);
    if (!is_new && !seal_is_whole(*path))
        cache_entry_discard(cache, *path);
    Fd held = cache_entry_take(cache, *path, write_sealed, &(Source){clone, commit}, error);
    if (is_new)
        cache_directory_trim(cache, parent, NULL, KEPT_CHECKOUTS, 0);
    return held;
}
