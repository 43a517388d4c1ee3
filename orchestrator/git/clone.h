/* The bare clone of a dependency in the cache, on which every job of cordon-git works. Reading a
 * clone needs no lock. Its layout is:
 *
 *   CACHE/dependencies/NAME-HASH/git
 *                                .checkouts/COMMIT
 *                                .copies/HASH
 *
 * The last two are hidden directories, so that a dependency's own task.yaml files are not taken for
 * tasks if the cache is inside a project. */
#pragma once

#include "runner/format/channel.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config, git_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree, git_tree_free)

/* Where a clone keeps its remote's HEAD. */
#define CLONE_REMOTE_HEAD "refs/upstream/HEAD"

/* The codes of this directory's errors. FAILURE_PASSING is a temporary failure, such as an outage,
 * and is the only one after which a cached commit may be used in place of the remote's. */
typedef enum { FAILURE_PASSING, FAILURE_REFUSED, FAILURE_CONFIGURATION } Failure;

/* How to reach a dependency's remote. Its submodules use the same settings. */
typedef struct {
    Channel *channel;
    const char *cache;
    const char *url;      /* the dependency's own */
    const char *protocol; /* or NULL */
    const char *token;    /* or NULL */
    const char *offline;  /* why the network must not be used, or NULL */
} Access;

/* An open clone of a dependency or of one of its submodules. */
typedef struct {
    const Access *access;
    char *url;     /* as the project wrote it */
    char *address; /* the URL, rewritten for --clone-protocol */
    char *shown;   /* the address without credentials, for messages */
    char *directory;
    git_repository *repository;
} Clone;

typedef bool (*CloneWork)(const Clone *clone, void *data, GError **error);

/* Calls `work` on the clone of `url`, creating an empty clone if there is none. If the work fails
 * and the clone is damaged, it replaces the clone with an empty one and calls `work` again. */
bool clone_use(const Access *access, const char *url, CloneWork work, void *data, GError **error);

/* This reads every object of the clone, so call it only after a failure. */
bool clone_is_damaged(const Clone *clone);

/* NULL when the clone has no such commit, or `revision` is NULL. */
git_commit *clone_find(const Clone *clone, const char *revision);

/* Returns {id, subject, date}. */
json_t *commit_to_json(git_commit *commit);

/* Turns a libgit2 status into an error that starts with `what`. */
bool library_succeeded(int status, const char *what, GError **error);
