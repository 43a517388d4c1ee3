#include "runner/format/tensor_map.h"

/* A copy does not look at the values, so a dtype that TMA lacks goes as an unsigned integer. */
static const TensorMapType TYPES[DTYPE_COUNT] = {
    [DTYPE_F64] = TENSOR_MAP_F64,   [DTYPE_F32] = TENSOR_MAP_F32, [DTYPE_F16] = TENSOR_MAP_F16,
    [DTYPE_BF16] = TENSOR_MAP_BF16, [DTYPE_I16] = TENSOR_MAP_U16, [DTYPE_U16] = TENSOR_MAP_U16,
    [DTYPE_I32] = TENSOR_MAP_I32,   [DTYPE_U32] = TENSOR_MAP_U32, [DTYPE_I64] = TENSOR_MAP_I64,
    [DTYPE_U64] = TENSOR_MAP_U64};

TensorMap tensor_map_describe(const Argument *argument, const Tensor *tensor, uint64_t address)
{
    TensorMap map = {.address = address,
                     .type = TYPES[tensor->dtype],
                     .rank = (uint32_t)tensor->rank,
                     .swizzle_bytes = argument->swizzle,
                     .fills_nan = argument->fills_nan};
    uint64_t size = dtype_info(tensor->dtype)->size, dense = 1;
    for (int i = 0, axis = tensor->rank - 1; axis >= 0; i++, axis--) {
        map.shape[i] = (uint64_t)tensor->shape[axis];
        map.stride_bytes[i] =
            size * (tensor->has_strides ? (uint64_t)tensor->strides[axis] : dense);
        map.box[i] = (uint32_t)arguments_at(argument->items, (guint)axis)->number.integer;
        dense *= map.shape[i];
    }
    return map;
}
