/* The steps before and after a golden of any kind. `tensor file` is one case's, and writable. */
#pragma once

#include "runner/format/job.h"

/* Reads a .npy file that the manifest names for a tensor. */
bool tensors_load(const Tensor *tensor, const char *path, int threads, void *data, Result *result);

/* Applies every `init`. */
bool tensors_initialise(const Job *job, const Case *c, void *tensor_file, Result *result);

/* Refuses wanted values that make no test, and poisons the integer outputs. */
bool tensors_finish(const Job *job, const Case *c, void *tensor_file, Result *result);
