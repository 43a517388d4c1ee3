/* One call of a golden's function, in whatever language it is written. */
#pragma once

#include "golden/case.h"

/* A tensor as the call sees it. */
typedef struct {
    char *data;
    int64_t offset; /* of the same bytes in the tensor file's file, or -1 for zeros that lie
                       elsewhere */
    bool kept;      /* what the call writes is used afterwards */
    bool required;  /* the call must write it */
} GoldenTensor;

typedef struct {
    const Case *c;
    const char *source; /* for messages */
    uint64_t seed;
    int threads;
    const GoldenTensor *tensors; /* one for each of the case's */
} GoldenCall;
