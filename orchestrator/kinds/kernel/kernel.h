/* Kernel tasks: cordon compiles the user's kernels, launches them on generated tensors in its own
 * runner, and compares what they write with a golden. This header is for this folder. */
#pragma once

#include "orchestrator/kinds/kernel/batches.h"
#include "orchestrator/kinds/kernel/build_inputs.h"
#include "orchestrator/kinds/kernel/launches.h"
#include "orchestrator/kinds/kind.h"
#include "runner/format/job.h"

/* A kernel task's own data. Paths below the project's root start there. */
typedef struct {
    GStrv sources, includes, flags; /* the sources are those in CUDA or HIP */
    BuildInputs build;
    const char *compiler;
    bool allows_fences; /* as far as the manifest tells; see fences.h */
    GoldenKind golden_kind;
    char *golden;              /* its source or, for files, the file:line that names them */
    GPtrArray *plans;          /* Plan: for each case, one for each rank */
    GStrv required, forbidden; /* patterns that a candidate's sources must and must not have */
    GStrv own_includes;        /* a candidate's, which come first for its own sources alone */
    char *path;                /* of a candidate's file or directory, absolute */
    int own_shortages; /* a candidate's attempts that lacked memory which was there without it */
} KernelTask;

/* A C or Python golden that is ready to be called. At most one member is set. */
typedef struct {
    Image *image;
    Python *python;
} GoldenCode;

/* What a kernel task's preparation holds. */
typedef struct {
    GPtrArray *plans, *baseline_plans; /* of the selected cases; the second only for a candidate */
    Batches *batches;                  /* which hold the tensors of the first cases */
    /* For each of the preparation's architectures, an array with an Image for each plan. The last
     * two are empty unless there is a reference kernel, or a baseline. */
    GPtrArray *images, *references, *baselines;
    bool lacks_baseline; /* it did not build */
    bool has_check;      /* the golden has a `check` function, so attempts need it too */
    GoldenCode check;
} KernelPreparation;

static inline const KernelTask *kernels_of(const Task *task)
{
    return task->data;
}

/* manifest.c */
extern const char *const KERNEL_KEYS[];
void kernel_load(const Manifest *manifest);
void kernel_candidate_free(void *data);
LaunchStyle kernel_launch_style(const Task *task, const KernelTask *kernels);

/* The directories in which the task's headers are looked for. */
GStrv kernel_search_path(const Task *task, bool with_own);

/* The Plans of the selected cases, borrowed from the task. */
GPtrArray *kernel_select_plans(const SelectedTask *selected);

/* candidate.c */
bool kernel_accept_eval(Task *task, const EvalSettings *asked, GError **error);
Task *kernel_load_candidate(const Task *base, const CandidateSource *source);

/* confine.c. The second returns the sandbox in which a candidate is compiled. */
void kernel_confine(const Task *task, const char *root, Sandbox *sandbox);
Sandbox kernel_compiler_sandbox(const Task *candidate, const char *root, const Sandbox *common);

/* prepare.c */
void kernel_prepare(PrepareRequest *request);

/* golden.c and shared_golden.c make and fill `*file`, the tensor file of the plans. */
void golden_prepare(Builder *builder, const SelectedTask *selected, GPtrArray *plans,
                    const char *log, Fd *file, GoldenDone done, void *data);
bool golden_is_shared(const Batches *batches);
void golden_prepare_shared(Builder *builder, const SelectedTask *selected, const char *log,
                           Fd *file, GoldenDone done, void *data);

/* Gets the golden ready for the attempts, which call its `check`. */
void golden_load(Builder *builder, const SelectedTask *selected, GoldenCode *code, GoldenDone done,
                 void *data);
void golden_code_clear(GoldenCode *code);

/* Lets the job call the golden. The caller closes the job's `peer` once it has sent the job.
 * Returns false if the Python server has gone, in which case a call of `check` fails. */
bool golden_add_to_job(const Builder *builder, const Task *task, const GoldenCode *code, Job *job);

/* attempt.c. For a task of another kind, kernel_start only acts out the drills. */
void kernel_start(const AttemptRequest *request, AttemptDone done, void *data);
bool kernel_takes_early_runner(const SelectedTask *selected);

extern const Kind KERNEL_KIND;
