/* The dependencies that a run uses, and their fetches. */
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

typedef struct {
    const Upstreams *all;
    const Dependency *dependency;
    char *token;        /* or NULL */
    char *working_copy; /* or NULL */
    GitCall *sync;
    bool is_offline;

    bool is_settled;       /* and the rest is known */
    char *problem;         /* why it cannot be used, or NULL */
    bool is_misconfigured; /* the problem is the project's */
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

/* Starts to fetch those of `declared`, which may be NULL, that the tasks use. Takes the tokens out
 * of the environment, so it must come before any other child is started. */
Upstreams *upstreams_new(const UpstreamConfig *config, const GPtrArray *declared,
                         const GPtrArray *tasks, Pool *pool, Journal *journal, GError **error);
void upstreams_free(Upstreams *upstreams);

/* Takes in what the fetches have found, and journals it. Call it whenever the loop has woken. */
void upstreams_advance(Upstreams *upstreams);

/* Whether it is too early to say if every pin and ref exists. */
bool upstreams_are_in_doubt(const Upstreams *upstreams);

/* False if one does not, or the project is at fault in another way. */
bool upstreams_check(const Upstreams *upstreams, GError **error);

Upstream *upstreams_find(const Upstreams *upstreams, const char *name);

/* The pin's id, if it is known and is not the current version. */
const char *upstream_other_pin(const Upstream *upstream);

/* Takes the job's own fields. */
GitCall *upstream_call(const Upstream *upstream, const char *job, json_t *fields);

/* The call whose answer has the commit's checkout as its "path". It is made once. */
const GitCall *upstream_checkout(Upstream *upstream, const char *commit);
