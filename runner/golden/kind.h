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
    void *state;     /* the kind's own */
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
} GoldenOps;

/* All but `compute_golden` may be NULL. */
extern const GoldenOps golden_c, golden_python, golden_files;
