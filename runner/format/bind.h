/* Matches the arguments of a manifest's launch with the kernel's parameter types, which the
 * compiler reported. Cordon checks them after a compile, and a runner uses this to pack their
 * values. */
#pragma once

#include "runner/format/image.h"
#include "runner/format/plan.h"

/* Checks every argument, and stores the bits of each scalar in `values`, which has a slot for each
 * argument and may be NULL. A tensor's slot is left to the caller, who knows its address. */
bool bind_launch(const Launch *launch, const Case *c, const Image *image, uint64_t *values,
                 Result *result);

const char *bind_symbol(const Launch *launch, const Image *image);

/* Whether two launches must keep their order: one may write a tensor that the other uses. A kernel
 * may write whatever it takes through a pointer that is not const. */
bool bind_conflicts(const Launch *a, const Launch *b, const Image *image);
