/* A PythonJob is one attempt at a Python candidate, which cordon sends to `cordon-runner
 * python-checker`. The candidate's source is its first descriptor, and the files of `kept` follow.
 * The checker then sends these messages:
 *
 *   {"fork": true}        it waits for a socket to a new fork of the Python fork server
 *   {"reference": BOOL}   whether it now waits for the reference, and not for the candidate
 *   {"outcome": ...}      the job's Result, with a PythonFindings. The files of its `kept` are
 *                         attached
 */
#pragma once

#include "runner/format/check_options.h"
#include "runner/format/fields.h"

/* How far the reference's outputs are from those of the same computation in f64. */
typedef struct {
    bool is_known;
    double error;  /* the greatest of any element */
    bool is_gross; /* it is more than a candidate could be forgiven */
} Rounding;

/* The reader borrows the texts from the message. */
typedef struct {
    const char *reference, *reference_name; /* its path, and what messages call it */
    const char *inputs, *inputs_name;       /* likewise for --inputs; NULL for a `Model` */
    const char *candidate_name;
    /* For a GPU MODE problem: the candidate's path among its copies of the problem's files, and a
     * line for each case. Otherwise the path is NULL. */
    const char *submission;
    GStrv cases;
    bool is_distributed; /* its ranks run under torch.distributed, even if there is only one */
    bool uses_triton, uses_extensions; /* and the host may lack what that needs */
    bool on_gpu;
    bool is_dry;      /* the reference only makes the inputs, and the outputs are saved in `dump` */
    const char *dump; /* the directory for those, or for the tensors of a mismatch; or NULL */
    bool only_imports;   /* the candidate, so that it builds its extensions */
    const char *profile; /* the directory for the traces, if `checks` ask for them */
    int ranks, threads;
    uint64_t seed;
    double atol, rtol; /* negative for the defaults */
    DType precision;   /* as in Tensor; the checker sets this itself */
    CheckOptions checks;
    bool is_reviewed;  /* an earlier job has shown that the outputs depend on the inputs */
    Rounding rounding; /* as an earlier job has measured it */
    /* Describes the reference's inputs and outputs as an earlier job left them; or NULL. */
    json_t *kept;
    int64_t room_bytes; /* for those that this job may leave, or for outputs of unknown size */
} PythonJob;

/* What a checker has learned besides its Result. */
typedef struct {
    bool in_reference;   /* that is what failed */
    bool was_repeated;   /* the candidate gave a wrong answer, or raised one exception, twice */
    bool was_controlled; /* the candidate failed, and the reference then worked */
    bool is_small;       /* the reference needs so little memory that attempts can share a device */
    bool is_reviewed;
    Rounding rounding;
    const char *warning; /* from that review, or NULL */
    json_t *kept;
} PythonFindings;

extern const Field PYTHON_JOB_FIELDS[], PYTHON_FINDINGS_FIELDS[];
