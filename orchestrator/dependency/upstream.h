/* Fetches the git dependencies that a run's tasks use, in the background, and holds the commits and
 * checkouts that were found. The run loop advances it, and dependency triage asks it for other
 * commits. */
#pragma once

#include "orchestrator/dependency/call.h"
#include "orchestrator/dependency/workplace.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/project/dependency.h"

typedef struct {
    const char *root, *cache_directory;
    const char *protocol; /* or NULL */
    int64_t timeout_ms;
    bool pin_first;
} UpstreamConfig;

typedef struct Upstreams Upstreams;

/* One dependency during a run: its fetch, and once that has ended, its current commit and pin. */
typedef struct {
    const Upstreams *all;
    const Dependency *dependency;
    char *token;        /* or NULL */
    char *working_copy; /* or NULL */
    GitCall *sync;
    bool is_offline;

    bool is_settled;       /* the fetch has ended, and the fields below are set */
    char *problem;         /* why it cannot be used, or NULL */
    bool is_misconfigured; /* the problem is a mistake in the project's configuration */
    json_t *current;       /* {id, subject, date}, borrowed; NULL for a working copy */
    json_t *pin;           /* likewise; NULL if there is none */
    GHashTable *checkouts; /* GitCall, by commit */
} Upstream;

struct Upstreams {
    UpstreamConfig config;
    Pool *pool;
    Journal *journal;
    GPtrArray *list; /* Upstream */
    Workplaces *workplaces;
};

/* Starts to fetch the dependencies in `declared`, which may be NULL, that the tasks use. It removes
 * the git tokens from the environment, so call it before any other child process is started. */
Upstreams *upstreams_new(const UpstreamConfig *config, const GPtrArray *declared,
                         const GPtrArray *tasks, Pool *pool, Journal *journal, GError **error);
void upstreams_free(Upstreams *upstreams);

/* Collects the results of finished fetches, and journals them. Call it each time the loop wakes. */
void upstreams_advance(Upstreams *upstreams);

/* Whether some pin or ref is not yet known to exist. The run waits for that before it starts. */
bool upstreams_are_in_doubt(const Upstreams *upstreams);

/* Returns false if a pin or ref does not exist, or a dependency is misconfigured in another way. */
bool upstreams_check(const Upstreams *upstreams, GError **error);

Upstream *upstreams_find(const Upstreams *upstreams, const char *name);

/* The pin's id, if it is known and is not the current version. */
const char *upstream_other_pin(const Upstream *upstream);

/* Starts a job of cordon-git on this dependency. It takes ownership of the job's own `fields`. */
GitCall *upstream_call(const Upstream *upstream, const char *job, json_t *fields);

/* Returns the call that checks out a commit, starting it on first use. Its answer has the
 * "path". */
const GitCall *upstream_checkout(Upstream *upstream, const char *commit);
