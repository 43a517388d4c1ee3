/* The `dependencies` of cordon.yaml. */
#pragma once

#include "orchestrator/project/document.h"
#include "orchestrator/project/task.h"

enum { MAX_DEPENDENCIES = 64 };

typedef struct {
    char *name;
    char *suffix;   /* of its variables, such as CORDON_DEP_<suffix> */
    char *url;      /* a path is absolute */
    char *ref;      /* HEAD by default */
    char *pin;      /* or NULL */
    GStrv includes; /* relative to a checkout */
    char *where;    /* file:line */
    char *pin_where;
} Dependency;

/* Returns Dependencies. */
GPtrArray *dependency_read_all(Document *document, const char *root);

/* The position of the one with this name, or -1. */
int dependency_find(const GPtrArray *dependencies, const char *name);

/* Applies one --pin-commit [NAME=]REV. */
bool dependency_set_pin(GPtrArray *dependencies, const char *option, GError **error);

/* Gives the task an `error` if it uses a dependency that is not declared, or one twice. */
void dependency_check_uses(const GPtrArray *dependencies, Task *task);
