#include "orchestrator/git/clone.h"

#include "orchestrator/git/shelf.h"
#include "orchestrator/project/url.h"

#include <glib/gstdio.h>
#include <utime.h>

enum { UNUSED_CLONE_LIFE_S = 30 * 24 * 60 * 60 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)

bool library_succeeded(int status, const char *what, GError **error)
{
    const git_error *last = git_error_last();
    return status >= 0 || error_set(error, "%s: %s", what, last ? last->message : "libgit2 failed");
}

static bool create(const char *directory, const void *unused, GError **error)
{
    /* HEAD stays unborn, so a checkout starts from nothing. */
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

Clone *clone_open(const Access *access, const char *url, GError **error)
{
    g_autoptr(Clone) clone = g_new(Clone, 1);
    g_autofree char *shelf = g_build_filename(access->cache, "dependencies", NULL);
    *clone = (Clone){.access = access,
                     .url = g_strdup(url),
                     .address = url_with_protocol(url, access->protocol),
                     .directory = shelf_name(shelf, url)};
    clone->shown = url_public(clone->address);
    g_utime(clone->directory, NULL);
    shelf_trim(access->cache, shelf, 0, UNUSED_CLONE_LIFE_S);
    g_autofree char *path = g_build_filename(clone->directory, "git", NULL);
    g_auto(Fd) held = shelf_take(access->cache, path, create, NULL, error);
    if (held < 0)
        return NULL;
    if (git_repository_open_bare(&clone->repository, path) < 0) {
        error_set(error, "the cached clone is damaged; remove %s", clone->directory);
        return NULL;
    }
    return g_steal_pointer(&clone);
}

void clone_free(Clone *clone)
{
    git_repository_free(clone->repository);
    g_free(clone->url);
    g_free(clone->address);
    g_free(clone->shown);
    g_free(clone->directory);
    g_free(clone);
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
