/* Recognises outputs that are plain sums of a case's inputs, so that tolerance.c can bound their
 * error by the size of their terms. It usually estimates that size from neighbouring outputs. But a
 * single sum that cancels to nearly zero has no neighbours, and those of a running sum are small
 * too where it crosses zero. */
#pragma once

#include "golden/case.h"

/* If `want` holds, to within `rtol`, the sums, means or running sums of the rows of an input, or of
 * the products of two inputs, returns the Euclidean norm of each row's terms, and otherwise NULL.
 * `elements_per_sum` gets the number of the output's elements that belong to one row. */
double *sums_find(const Case *c, void *tensor_file, const Tensor *output, const char *want,
                  double rtol, int64_t *elements_per_sum);
