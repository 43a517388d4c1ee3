#include "orchestrator/git/clone.h"

#include "orchestrator/git/cache_directory.h"
#include "orchestrator/project/url.h"

#include <glib/gstdio.h>
#include <utime.h>

enum { UNUSED_CLONE_LIFE_S = 30 * 24 * 60 * 60 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_odb, git_odb_free)

bool library_succeeded(int status, const char *what, GError **error)
{
    const git_error *last = git_error_last();
    return status >= 0 || error_set(error, "%s: %s", what, last ? last->message : "libgit2 failed");
}

static bool create(const char *directory, const void *unused, GError **error)
{
    /* HEAD never points to a commit, so that every checkout writes all of its files. */
    git_repository_init_options options = {.version = GIT_REPOSITORY_INIT_OPTIONS_VERSION,
                                           .flags = GIT_REPOSITORY_INIT_BARE,
                                           .initial_head = "refs/unborn"};
    g_autoptr(git_repository) repository = NULL;
    g_autoptr(git_config) config = NULL;
    /* Checkouts are shared, so they must not follow one user's settings. */
    return library_succeeded(git_repository_init_ext(&repository, directory, &options), directory,
                             error) &&
           library_succeeded(git_repository_config(&config, repository), directory, error) &&
           library_succeeded(git_config_set_bool(config, "core.autocrlf", false), directory, error);
}

static bool is_as_created(git_repository *repository)
{
    g_autoptr(git_config) config = NULL;
    return git_repository_config(&config, repository) == 0 &&
           git_config_get_bool(&(int){0}, config, "core.autocrlf") == 0 &&
           git_repository_head_unborn(repository) == 1;
}

static void clone_free(Clone *clone)
{
    git_repository_free(clone->repository);
    g_free(clone->url);
    g_free(clone->address);
    g_free(clone->shown);
    g_free(clone->directory);
    g_free(clone);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clone, clone_free)

/* If the clone is too damaged to open, the result has no `repository`. */
static Clone *clone_open(const Access *access, const char *url, GError **error)
{
    g_autoptr(Clone) clone = g_new(Clone, 1);
    g_autofree char *parent = g_build_filename(access->cache, "dependencies", NULL);
    *clone = (Clone){.access = access,
                     .url = g_strdup(url),
                     .address = url_with_protocol(url, access->protocol),
                     .directory = cache_entry_path(parent, url)};
    clone->shown = url_public(clone->address);
    g_utime(clone->directory, NULL);
    cache_directory_trim(access->cache, parent, "git/HEAD", 0, UNUSED_CLONE_LIFE_S);
    g_autofree char *path = g_build_filename(clone->directory, "git", NULL);
    g_auto(Fd) held = cache_entry_take(access->cache, path, create, NULL, error);
    if (held < 0)
        return NULL;
    if (git_repository_open_bare(&clone->repository, path) == 0 &&
        !is_as_created(clone->repository))
        g_clear_pointer(&clone->repository, git_repository_free);
    return g_steal_pointer(&clone);
}

static int read_object(const git_oid *id, void *objects)
{
    git_odb_object *object = NULL;
    int status = git_odb_read(&object, objects, id);
    git_odb_object_free(object);
    return status;
}

/* This walks the refs' files, because libgit2's list of refs leaves out those that it cannot
 * read. */
static bool has_sound_refs(git_repository *repository, const char *name)
{
    g_autofree char *path = g_build_filename(git_repository_path(repository), name, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    g_autoptr(git_object) target = NULL;
    if (!directory)
        return g_str_has_suffix(name, ".lock") ||
               git_revparse_single(&target, repository, name) == 0;
    for (const char *entry; (entry = g_dir_read_name(directory));) {
        g_autofree char *inner = g_build_filename(name, entry, NULL);
        if (!has_sound_refs(repository, inner))
            return false;
    }
    return true;
}

bool clone_is_damaged(const Clone *clone)
{
    git_repository *repository = clone->repository;
    g_autoptr(git_odb) objects = NULL;
    return !repository || git_repository_odb(&objects, repository) < 0 ||
           !has_sound_refs(repository, "refs") ||
           git_odb_foreach(objects, read_object, objects) != 0;
}

static bool try_work(const Clone *clone, CloneWork work, void *data, GError **error)
{
    return clone && (clone->repository ? work(clone, data, error)
                                       : error_set(error, "the cached clone is damaged; remove %s",
                                                   clone->directory));
}

bool clone_use(const Access *access, const char *url, CloneWork work, void *data, GError **error)
{
    g_autoptr(Clone) clone = clone_open(access, url, error);
    if (try_work(clone, work, data, error))
        return true;
    g_autofree char *path = clone ? g_build_filename(clone->directory, "git", NULL) : NULL;
    if (!clone || access->offline || !clone_is_damaged(clone) ||
        !cache_entry_discard(access->cache, path))
        return false;
    g_clear_error(error);
    /* Close the old clone first. libgit2 caches open packs by path, and the new clone may reuse
     * one. */
    clone_free(clone);
    clone = clone_open(access, url, error);
    return try_work(clone, work, data, error);
}

git_commit *clone_find(const Clone *clone, const char *revision)
{
    if (!revision)
        return NULL;
    bool is_head = g_str_has_prefix(revision, "HEAD") && strcspn(revision, "~^") == strlen("HEAD");
    g_autofree char *ours = is_head
                                ? g_strconcat(CLONE_REMOTE_HEAD, revision + strlen("HEAD"), NULL)
                                : g_strdup(revision);
    g_autoptr(git_object) named = NULL;
    git_object *commit = NULL;
    if (git_revparse_single(&named, clone->repository, ours) == 0)
        git_object_peel(&commit, named, GIT_OBJECT_COMMIT);
    return (git_commit *)commit;
}

json_t *commit_to_json(git_commit *commit)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(git_commit_time(commit));
    g_autofree char *date = time ? g_date_time_format_iso8601(time) : NULL;
    const char *subject = git_commit_summary(commit);
    return json_pack("{ss so ss}", "id", git_oid_tostr_s(git_commit_id(commit)), "subject",
                     json_text(subject ? subject : ""), "date", date ? date : "undated");
}
