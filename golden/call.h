/* The arguments of one call to a golden's function. The runner's golden job fills them in, and
 * passes them to the code for the golden's language, C or Python. */
#pragma once

#include "golden/case.h"

/* The memory that the golden gets for one tensor. */
typedef struct {
    char *data;
    /* Where `data` lies in the tensor file, or -1 if it is a separate buffer. */
    int64_t offset;
    bool kept;      /* what the golden writes here is used afterwards */
    bool required;  /* it is an error if the golden does not write it */
    bool is_filled; /* a separate buffer holds values, not zeros */
} GoldenTensor;

/* The rows of a call of `check`: the tensors as the kernels left them, as the golden did, and as
 * they were at the start. Only the outputs differ between the rows. */
enum { CALL_GOT, CALL_WANT, CALL_INITIAL, CALL_CHECK_ROWS };

typedef struct {
    const Case *c;
    const char *source; /* the golden's file, for messages */
    uint64_t seed;
    int threads;
    /* One for each tensor of the case. A call of `check` has three such rows, one after another. */
    const GoldenTensor *tensors;
} GoldenCall;
