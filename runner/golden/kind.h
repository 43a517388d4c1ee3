/* A kind of golden is one table of functions. job.c does everything that the kinds share. */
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
    /* Adds to the cache's key what Reads will not show. False when the golden cannot be cached. */
    bool (*identify)(const Job *job, GChecksum *key);
    bool (*open)(Golden *golden, Result *result);
    bool (*generate_inputs)(Golden *golden, const GoldenCall *call, Result *result);
    bool (*compute_golden)(Golden *golden, const GoldenCall *call, Result *result);
    /* Follows every `open`. With `needs_reads`, it leaves the golden's Reads complete. */
    void (*close)(Golden *golden, bool needs_reads);
} GoldenOps;

/* All but `compute_golden` may be NULL. */
extern const GoldenOps golden_c, golden_python, golden_files;
