/* The project: its root, its cordon.yaml, and the tasks found in it. */
#pragma once

#include "orchestrator/project/dependency.h"

/* Loads a manifest, on any thread. A manifest that cannot be used gives a task with an `error`.
 * `defaults` is the map from cordon.yaml, or NULL. */
typedef Task *(*TaskLoader)(const char *root, const Node *defaults, const char *directory,
                            const char *file_name);

typedef struct {
    TaskLoader load_task;
    char *root;                  /* absolute */
    GStrv roots, hardware_roots; /* absolute, and known to exist */
    GPtrArray *dependencies;     /* Dependency */
    GHashTable *markers;         /* as in markers.h */
    Document *document;          /* its cordon.yaml, which may be empty */
    const Node *defaults;        /* a map in that, or NULL */
} Project;

/* The project that holds the working directory. */
Project *project_load(TaskLoader load_task, GError **error);
void project_free(Project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* Loads the tasks at or below `paths`, or below the project's roots when there are none, sorted by
 * name. A directory that cannot be read adds a line to `warnings`. */
GPtrArray *project_discover(const Project *project, char *const *paths, GPtrArray *warnings,
                            GError **error);

/* The one task that `path` names, whatever lies below it. */
Task *project_load_task(const Project *project, const char *path, GError **error);
