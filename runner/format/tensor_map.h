/* Turns an ARGUMENT_TENSOR_MAP into what a driver encodes. A manifest lists axes as a shape does,
 * from the outermost, and a driver lists them from the innermost. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/argument.h"

/* The tensor has at most TENSOR_MAP_MAX_RANK axes, and the box has one side for each. */
TensorMap tensor_map_describe(const Argument *argument, const Tensor *tensor, uint64_t address);
