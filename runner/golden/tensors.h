/* The steps before and after a golden of any kind, which the golden job and reference kernels
 * share. `tensor_file` is a writable mapping of one case's part of the tensor file. */
#pragma once

#include "runner/format/job.h"

/* Reads a .npy file that the manifest names for a tensor. */
bool tensors_load(const Tensor *tensor, const char *path, int threads, void *data, Result *result);

/* Generates or loads the initial values of every tensor that has an `init`. */
bool tensors_initialise(const Job *job, const Case *c, void *tensor_file, Result *result);

/* Refuses wanted values against which a check could never pass, or never fail. Then poisons the
 * integer outputs with values that differ from the wanted ones. */
bool tensors_finish(const Job *job, const Case *c, void *tensor_file, Result *result);
