/* The steps before and after a golden of any kind, which the golden job and reference kernels
 * share. `tensor_file` is a writable mapping of one case's part of the tensor file. */
#pragma once

#include "golden/vary.h"
#include "runner/format/job.h"

/* Reads a .npy file that the manifest names for a tensor. */
bool tensors_load(const Tensor *tensor, const char *path, int threads, void *data, Result *result);

/* Generates or loads the initial values of every tensor that has an `init`. `variation` is NULL for
 * the ordinary values. */
bool tensors_initialise(const Job *job, const Case *c, const Variation *variation,
                        void *tensor_file, Result *result);

/* Completes the file once it has the inputs and the wanted values. This poisons the integer outputs
 * with values that differ from the wanted ones, and refuses values that do not fit in 4 bits. */
bool tensors_settle(const Job *job, const Case *c, void *tensor_file, Result *result);

/* Refuses wanted values against which a check could never pass, or never fail. */
bool tensors_review(const Job *job, const Case *c, void *tensor_file, Result *result);
