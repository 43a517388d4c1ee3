/* A golden's own `check` function, for outputs that have more than one right answer. The golden job
 * tries it out on each case, and the kernel test then calls it on what the kernels wrote. */
#pragma once

#include "runner/golden/kind.h"

/* One case's part of the job's tensor file. */
typedef struct {
    const Case *c;
    char *mapping;
    off_t offset;
} CaseFile;

/* `got` has the elements of each output, by its index among the tensors. */
bool custom_check_call(Golden *golden, CaseFile file, char *const *got, Result *result);

/* Requires that the check accept the golden's own outputs. Then it finds the outputs that the check
 * covers, which are those that it rejects when they are left as they started, and records that in
 * the tensor file. The other outputs are compared as usual. */
bool custom_check_try(Golden *golden, CaseFile file, Result *result);
