/* The arguments of one call to a golden's function. The runner's golden job fills them in, and
 * passes them to the code for the golden's language, C or Python. */
#pragma once

#include "golden/case.h"

/* The memory that the golden gets for one tensor. */
typedef struct {
    char *data;
    /* Where `data` lies in the tensor file, or -1 if it is a separate buffer of zeros. */
    int64_t offset;
    bool kept;     /* what the golden writes here is used afterwards */
    bool required; /* it is an error if the golden does not write it */
} GoldenTensor;

typedef struct {
    const Case *c;
    const char *source; /* the golden's file, for messages */
    uint64_t seed;
    int threads;
    const GoldenTensor *tensors; /* one for each tensor of the case */
} GoldenCall;
