/* A repository's bare clone in the cache. Reading one needs no lock.
 *
 *   CACHE/dependencies/NAME-HASH/git
 *                                .checkouts/COMMIT
 *                                .copies/HASH
 *
 * The dots keep a dependency's own task.yaml files from being found, should the cache lie inside a
 * project. */
#pragma once

#include "runner/format/channel.h"

#include <git2.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config, git_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree, git_tree_free)

/* Where a clone keeps its remote's HEAD. */
#define CLONE_REMOTE_HEAD "refs/upstream/HEAD"

/* The codes of errors. Only after the first may a cached commit stand in for the remote's. */
typedef enum { FAILURE_PASSING, FAILURE_REFUSED, FAILURE_CONFIGURATION } Failure;

/* What a dependency shares with its submodules. */
typedef struct {
    Channel *channel;
    const char *cache;
    const char *url;      /* the dependency's own */
    const char *protocol; /* or NULL */
    const char *token;    /* or NULL */
    const char *offline;  /* why no remote is to be asked, or NULL */
} Access;

typedef struct {
    const Access *access;
    char *url;     /* as it was written */
    char *address; /* by the protocol that was asked for */
    char *shown;   /* the address, fit for a message */
    char *directory;
    git_repository *repository;
} Clone;

typedef bool (*CloneWork)(const Clone *clone, void *data, GError **error);

/* Does the work on the clone of `url`, which is empty if there was none. If that fails and the
 * clone is damaged, does it again on an empty one. */
bool clone_use(const Access *access, const char *url, CloneWork work, void *data, GError **error);

/* It reads every object, so it is only for after a failure. */
bool clone_is_damaged(const Clone *clone);

/* NULL when the clone has no such commit, or `revision` is NULL. */
git_commit *clone_find(const Clone *clone, const char *revision);

/* {id, subject, date} */
json_t *commit_to_json(git_commit *commit);

/* Turns a libgit2 status into an error that starts with `what`. */
bool library_succeeded(int status, const char *what, GError **error);
