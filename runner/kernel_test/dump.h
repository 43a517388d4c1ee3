/* Saves the tensors of a mismatch as .npy files beside the attempt's log, for people to inspect. */
#pragma once

#include "runner/format/job.h"

typedef struct {
    const Tensor *tensor;
    const char *what; /* "got", "want" or "input" */
    const void *elements;
} DumpedTensor;

/* Such as "y.got.npy". */
char *dump_file_name(const Tensor *tensor, const char *what);

/* Saves the DumpedTensors in their order, as far as the limits allow, and says where in the
 * result's detail. */
void dump_tensors(const char *directory, const GArray *tensors, Result *result);

/* Saves what the tensor at `index` holds and should hold, then the case's inputs, as far as the
 * limits allow. Says where in the result's detail. */
void dump_mismatch(const Job *job, const Case *c, void *tensor_file, guint index, const void *got,
                   Result *result);
