/* The parts of the report of a wrong output that kernel tasks and Python problems share. */
#pragma once

#include "base/json.h"
#include "golden/compare.h"
#include "golden/tensor_file.h"

/* Such as "y[3]: got 1, wanted 2". */
char *mismatch_describe_element(const Tensor *tensor, TensorFileEntry entry, const char *got,
                                int64_t index);

/* The `map` of a Result, for a tensor that is known to differ. */
json_t *mismatch_map(Tolerance *tolerance, const char *got, int threads);

/* Adds a line of detail that says how far the worst element might have been off, and why. */
void mismatch_explain_tolerance(Tolerance *tolerance, Difference difference, Result *result);
