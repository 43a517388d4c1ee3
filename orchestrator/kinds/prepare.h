/* Preparation is all that a task needs before it takes a device, such as its builds and its wanted
 * outputs. It uses only CPUs, so the run loop prepares tasks ahead of their turn. */
#pragma once

#include "orchestrator/build/once.h"
#include "orchestrator/build/pool.h"
#include "orchestrator/project/settings.h"

/* What all the preparations of a run share. */
typedef struct {
    Pool *pool;
    const Settings *settings;
    const char *root;
    bool compile_only;        /* for `cordon build`, which runs no golden */
    GHashTable *once;         /* Once: the work that several preparations share, by any key */
    WorkerPool *kept_servers; /* for Python's fork servers, if they outlive the run; or NULL */
} Builder;

typedef struct {
    Result result;
    char *case_name; /* the case that failed, or NULL */
    GStrv archs;     /* that it was built for; a simulator's one architecture is "" */
    bool did_work;   /* false for a task that has nothing to prepare */
    char *identity;  /* text that changes whenever what was built does, or NULL */
    char *note;      /* a sentence for the summary, or NULL */
    void *data;      /* the kind's own */
    GDestroyNotify free_data;
} Preparation;

void preparation_free(Preparation *preparation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preparation, preparation_free)

/* The callback takes the preparation. It may be called before prepare_start returns. */
typedef void (*PrepareDone)(Preparation *preparation, void *data);

/* A preparation that is under way. */
typedef struct {
    Builder *builder;
    const SelectedTask *selected;
    char *log; /* for the output of a command's build or of a golden; or NULL */
    Preparation *preparation;
    PrepareDone done;
    void *data;
} PrepareRequest;

void prepare_start(Builder *builder, const SelectedTask *selected, char *const *archs,
                   const char *log, PrepareDone done, void *data);

/* Hands the preparation to its callback, and frees the request. */
void prepare_finish(PrepareRequest *request);
