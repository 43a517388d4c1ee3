/* Recognises outputs that are plain sums of a case's inputs. A lone sum that cancels to nearly zero
 * has no neighbours to show how large its terms were, and nor has a running sum where it crosses
 * zero. tolerance.c takes the size of the terms from here instead. */
#pragma once

#include "golden/case.h"

/* If `want` holds, to within `rtol`, the sums, means or running sums of the rows of an input, or of
 * the products of two inputs, returns the Euclidean norm of each row's terms, and otherwise NULL.
 * `elements_per_sum` gets the number of the output's elements that belong to one row. */
double *sums_find(const Case *c, void *tensor_file, const Tensor *output, const char *want,
                  double rtol, int64_t *elements_per_sum);
