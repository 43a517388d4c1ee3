/* Calls the functions of a C golden, and serves <cordon/golden.h> to them. */
#pragma once

#include "base/outcome.h"
#include "golden/case.h"

#include <cordon/golden.h>

/* A tensor as one call of a golden sees it. */
typedef struct {
    char *data;
    bool kept;     /* what the call writes is used afterwards */
    bool required; /* the call must ask for it */
} GoldenTensor;

typedef struct {
    const Case *c;
    const char *source; /* for messages */
    uint64_t seed;
    int threads;
    const GoldenTensor *tensors; /* one for each of the case's */
} GoldenCall;

bool c_golden_call(void (*function)(cordon_case *), const GoldenCall *call, Result *result);
