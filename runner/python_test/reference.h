/* The Reference gives the checker its trials: inputs, and the outputs that are wanted for them. It
 * makes them one at a time, since one can fill much of the memory. If an earlier job has kept its
 * trials, it uses those, and starts no process until something has to be confirmed. */
#pragma once

#include "runner/python_test/outputs.h"
#include "runner/python_test/team.h"

typedef struct {
    Team team;
    Channel *cordon;
    uint64_t seed;
    const char *line;           /* the current case of a GPU MODE problem, or NULL */
    GPtrArray *arguments;       /* of the constructor: a Bundle for each rank */
    Trial trial;                /* the latest one */
    GPtrArray *kept;            /* `arguments`, and then the two arrays of each trial; or NULL */
    int64_t room_bytes;         /* left for those */
    bool is_reviewed, is_small; /* as in PythonFindings */
    char *warning;              /* about a weakness of the problem, or NULL */
} Reference;

void reference_init(Reference *reference, const PythonJob *job, Channel *cordon, Result *result);
void reference_clear(Reference *reference);

/* Starts its processes, unless they are running. */
bool reference_start(Reference *reference);

/* Makes the `arguments`, or takes them and the trials from the files that came with the job. */
bool reference_open(Reference *reference);

/* Both sides seed their weights with this. It tells nothing of the inputs. */
uint32_t reference_model_seed(const Reference *reference);

/* Replaces `trial`, which has no outputs in a dry run or for a GPU MODE problem. Otherwise the
 * first one also shows whether the problem makes a useful test. */
bool reference_make_trial(Reference *reference, int set);

/* Runs the latest trial again. Fails unless that gives the same outputs. */
bool reference_confirm(Reference *reference);

/* Compares the reference with itself in f64, on inputs of its own. If that cannot be done, the
 * result `is_known` is false. Call reference_confirm afterwards, to give it the trial again. */
Rounding reference_measure_rounding(Reference *reference);

/* Describes the kept trials for a later job, and adds their files to `files`, which borrows them.
 * Returns NULL if there are no new ones. */
json_t *reference_describe_kept(const Reference *reference, GArray *files);
