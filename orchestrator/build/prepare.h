/* Everything that a task needs before it takes a device: its builds, and its tensor file of inputs
 * and wanted outputs. */
#pragma once

#include "orchestrator/build/pool.h"
#include "orchestrator/project/selection.h"

typedef struct Builder Builder;

typedef struct {
    const char *root;
    uint64_t seed;
    int threads;
    int64_t memory_bytes; /* of the host */
    int64_t timeout_ms;   /* for a task that has none of its own */
    bool compile_only, sim_checks;
} BuilderConfig;

Builder *builder_new(Pool *pool, const BuilderConfig *config);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

typedef struct {
    Result result;
    char *case_name; /* that failed, or NULL */
    Fd tensor_file;
    char *directory; /* its own, which is removed with it; or NULL */
    GStrv archs;
    GPtrArray *images;     /* for each of `archs`, an array with an Image for each plan */
    GPtrArray *references; /* the same of a reference kernel, or empty */
    GPtrArray *baselines;  /* the same of a candidate's baseline, or empty */
    char *lacks_baseline;  /* why it did not build, or NULL */
} Preparation;

void preparation_free(Preparation *preparation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preparation, preparation_free)

/* Of one that has passed: text that changes when the sources of its images do. */
char *preparation_keys(const Preparation *preparation);

/* Whether it has the one tensor file of all its task's candidates. */
bool entry_shares_tensor_file(const SelectedTask *selected);

/* The callback takes the preparation. It may be called before this returns. A simulator's one
 * architecture is "". `log`, which may be NULL, gets the output of a command's build or a golden.
 */
typedef void (*PrepareDone)(Preparation *preparation, void *data);
void builder_prepare(Builder *builder, const SelectedTask *selected, char *const *archs,
                     const char *log, PrepareDone done, void *data);
