/* A Version is a task with its dependencies at given commits. Dependency triage makes them; to
 * builds and attempts each is just another Task. */
#pragma once

#include "orchestrator/dependency/upstream.h"

typedef struct {
    Task task;     /* once it is ready: a shallow copy, with its own includes and environment */
    GStrv commits; /* for each of the task's `uses`; "" is the current version */
    bool is_ready;
    char *problem; /* why it never will be, or NULL */

    Upstreams *upstreams;
    const Task *original;
    GPtrArray *copies; /* GitCall */
} Version;

/* With no `commits`, all are current. A command that builds is given its own copies of its
 * dependencies (orchestrator/git/copy.h), so its latest Version is the only one that can be used.
 */
Version *version_new(Upstreams *upstreams, const Task *task, char *const *commits);
void version_free(Version *version);

/* Returns whether it is ready or has a problem. Until then, call it whenever the loop has woken. */
bool version_advance(Version *version);

/* The dependency at this position of the task's `uses`. */
Upstream *version_upstream(const Version *version, int position);
