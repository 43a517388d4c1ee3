/* The interface between the golden job (job.c) and each kind of golden: C, Python or files. A kind
 * is one table of functions, and job.c does everything that the kinds share. */
#pragma once

#include "golden/call.h"
#include "runner/format/job.h"
#include "runner/golden/reads.h"

typedef struct {
    const Job *job;
    Reads *reads;    /* what the golden has looked at */
    bool has_inputs; /* it has a generate_inputs */
    bool has_check;
    bool has_ended; /* its process has, so it cannot be called again */
    void *state;    /* the kind's own */
} Golden;

typedef struct {
    /* Adds to the cache key whatever the golden depends on that its Reads will not show. Returns
     * false if the golden cannot be cached. */
    bool (*identify)(const Job *job, GChecksum *key);
    bool (*open)(Golden *golden, Result *result);
    bool (*generate_inputs)(Golden *golden, const GoldenCall *call, Result *result);
    bool (*compute_golden)(Golden *golden, const GoldenCall *call, Result *result);
    /* Called after every `open`, even one that failed. With `needs_reads`, it must complete the
     * golden's Reads. */
    void (*close)(Golden *golden, bool needs_reads);
    /* Calls the golden's `check`, and gives a mismatch if that rejects the outputs. A kernel test
     * calls this too, in a runner that has the device. */
    bool (*check)(Golden *golden, const GoldenCall *call, Result *result);
} GoldenOps;

/* All but `compute_golden` may be NULL. */
extern const GoldenOps golden_c, golden_python, golden_files;

static inline const GoldenOps *golden_ops(const Job *job)
{
    static const GoldenOps *const KINDS[] = {[GOLDEN_C] = &golden_c,
                                             [GOLDEN_PYTHON] = &golden_python,
                                             [GOLDEN_FILES] = &golden_files,
                                             [GOLDEN_KERNEL] = NULL};
    return KINDS[job->golden.kind];
}

/* Closes a golden that a kernel test has opened for its `check`, if it has. */
static inline void golden_clear(Golden *golden)
{
    if (golden->state)
        golden_ops(golden->job)->close(golden, false);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Golden, golden_clear)
