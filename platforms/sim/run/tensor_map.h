/* Tensor maps, which describe a tensor and its tiles to bulk tensor copies. CUDA keeps their 128
 * bytes opaque, so the layout here is the simulator's own. */
#pragma once

#include "platforms/sim/ptx/instruction.h"

enum { TENSOR_MAP_SIGNATURE = 0x504d4354 };

typedef struct {
    uint64_t address;
    uint64_t spare; /* CUTLASS clears a bit here, to work round a fault of some drivers */
    uint32_t signature;
    uint8_t type, rank, swizzle_bytes;
    bool fills_nan;
    /* The innermost axis comes first. A box takes every `steps`-th element along each. */
    uint64_t shape[TENSOR_MAP_MAX_RANK], stride_bytes[TENSOR_MAP_MAX_RANK];
    uint16_t box[TENSOR_MAP_MAX_RANK];
    uint8_t steps[TENSOR_MAP_MAX_RANK];
} EncodedMap;
G_STATIC_ASSERT(sizeof(EncodedMap) <= TENSOR_MAP_BYTES);

/* For the maps that a task's `args` describe. */
bool tensor_map_encode(const TensorMap *map, void *encoded, Result *result);
