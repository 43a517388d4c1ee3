/* The awkward input values of `--stress`: large, tiny and equal ones, which are made from a
 * tensor's ordinary random values. docs/stress.md states the rules. */
#pragma once

#include "golden/case.h"

typedef enum { VALUES_LARGE, VALUES_TINY, VALUES_EQUAL } ValuesKind;
enum { VALUES_KIND_COUNT = VALUES_EQUAL + 1 };

/* One choice of input values. */
typedef struct {
    ValuesKind kind;
    int step; /* from 0; each is milder than the last, for goldens that cannot take that one */
    /* 1 or -1 moves every value a little, in opposite ways, to see how much the outputs depend on
     * rounding. 0 leaves them. */
    int nudge;
} Variation;

/* "large values" and so on. */
const char *vary_name(ValuesKind kind);
int vary_count_steps(ValuesKind kind);

/* Whether a tensor holds random floats, which are the only values that are varied. */
bool vary_is_possible(const Tensor *tensor);

/* Whether the variation gives the tensor other values than its ordinary ones, nudges aside. */
bool vary_changes(const Tensor *tensor, Variation variation);

/* Replaces the values that generate_tensor has made. */
void vary_tensor(const Tensor *tensor, Variation variation, int threads, void *data);

/* The largest finite value of a dtype. */
double vary_dtype_limit(DType dtype);
