/* Where a case's tensors lie in device memory. Ordinarily each begins at a multiple of
 * TENSOR_ALIGNMENT, as an allocation does. `--stress` also puts them where a view into a larger
 * tensor could begin. A Placement only fills in the tensors' Buffers, and each platform's
 * `allocate` lays them out accordingly. */
#pragma once

#include "runner/kernel_test/launches.h"

typedef enum { PLACE_ORDINARY, PLACE_LEAST_ALIGNED } PlaceKind;

enum { PLACE_EVERY_TENSOR = -1 };

typedef struct {
    PlaceKind kind;
    int tensor; /* the only one that is so placed, or PLACE_EVERY_TENSOR */
} Placement;

/* The least alignment, in bytes, that the manifest and the kernels' parameter types allow a tensor.
 * It is TENSOR_ALIGNMENT for one that must stay where it is. */
size_t placement_least_alignment(const Launches *launches, guint index);

/* `buffers` has one for each tensor. */
void placement_apply(Placement placement, const Launches *launches, Buffer *buffers);
