/* Fills the sets of a tensor file that `--stress` adds: a case's inputs with large, tiny and equal
 * values (golden/vary.h), and the outputs that are wanted for them. The golden job does this, or
 * for a reference kernel the kernel test.
 *
 * Such values can make a computation ill-conditioned, so that a right kernel and the golden differ
 * widely. So the golden also runs on slightly nudged inputs, and each output's OutputNotes say how
 * far that moved it. */
#pragma once

#include "golden/tensor_file.h"
#include "golden/vary.h"
#include "runner/golden/custom_check.h"

typedef struct {
    const Channel *channel;
    const Job *job;
    guint plan;
    Golden *golden; /* NULL for a reference kernel */
    /* Fills one set with the variation's inputs and their wanted outputs. A `task_error` means that
     * the golden cannot take these inputs. */
    bool (*compute)(CaseFile file, int set, Variation variation, void *data, Result *result);
    void *data;
} VariedFill;

static inline int varied_set(ValuesKind kind)
{
    return 1 + (int)kind;
}

/* The case's ordinary set must be filled already. */
bool varied_fill(const VariedFill *fill, ValuesKind kind, Result *result);

/* What has become of a set. The case must have an output. */
VariedState varied_state(const Case *c, void *tensor_file);

/* The largest magnitude among a tensor's finite elements. */
double varied_largest(const Tensor *tensor, const char *elements);

/* Tells cordon what the process is now trying, so that a crash or a timeout can name it, and starts
 * the case's timeout again. NULL means the case itself. */
void varied_announce(const Channel *channel, const char *circumstance);
