/* Where a case's tensors lie in device memory. Ordinarily each begins at a multiple of
 * TENSOR_ALIGNMENT, as an allocation does, and on a GPU ends as near to a fence as that allows.
 * `--stress` also puts them elsewhere. A Placement only fills in the tensors' Buffers, and each
 * platform's `allocate` lays them out accordingly. */
#pragma once

#include "runner/kernel_test/launches.h"

typedef enum {
    PLACE_ORDINARY,
    PLACE_LEAST_ALIGNED,  /* where a view into a larger tensor could begin */
    PLACE_END_AT_FENCE,   /* as near to the fence after it as its least alignment allows */
    PLACE_START_AT_FENCE, /* with the fence before it */
} PlaceKind;

enum { PLACE_EVERY_TENSOR = -1 };

/* For finding the cause of a fault: one tensor has this fence, and on every other side the tensors
 * have wide guard zones. */
typedef struct {
    bool is_used;
    int tensor;
    Fence fence;
} LoneFence;

typedef struct {
    PlaceKind kind;
    int tensor; /* the only one that is so placed, or PLACE_EVERY_TENSOR */
    LoneFence lone_fence;
} Placement;

/* The least alignment, in bytes, that the manifest and the kernels' parameter types allow a tensor.
 * It is TENSOR_ALIGNMENT for one that must stay where it is. */
size_t placement_least_alignment(const Launches *launches, guint index);

/* `buffers` has one for each tensor. */
void placement_apply(Placement placement, bool has_fences, const Launches *launches,
                     Buffer *buffers);
