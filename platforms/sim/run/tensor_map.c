#include "platforms/sim/run/tensor_map.h"

#include "platforms/sim/run/host.h"

#include <stdio.h>
#include <string.h>

/* The numbers of cuda.h. Those of the types go on from TensorMapType's. */
enum { INVALID_VALUE = 1, SWIZZLE_128B = 3, MAP_ALIGNMENT = 64, MAX_BOX = 256, MAX_STEP = 8 };
static const Type ELEMENTS[] = {TYPE_U8,  TYPE_U16,  TYPE_U32, TYPE_S32, TYPE_U64,
                                TYPE_S64, TYPE_F16,  TYPE_F32, TYPE_F64, TYPE_BF16,
                                TYPE_F32, TYPE_TF32, TYPE_TF32};

static void encode(const TensorMap *map, const uint32_t *steps, void *encoded)
{
    EncodedMap own = {map->address,        0,         TENSOR_MAP_SIGNATURE,
                      ELEMENTS[map->type], map->rank, map->swizzle_bytes,
                      map->fills_nan};
    for (unsigned axis = 0; axis < map->rank; axis++) {
        own.shape[axis] = map->shape[axis];
        own.stride_bytes[axis] = axis ? map->stride_bytes[axis] : TYPES[own.type].bits / 8;
        own.box[axis] = map->box[axis];
        own.steps[axis] = axis && steps ? steps[axis] : 1;
    }
    memcpy(memset(encoded, 0, TENSOR_MAP_BYTES), &own, sizeof own);
}

bool tensor_map_encode(const TensorMap *map, void *encoded, Result *result)
{
    encode(map, NULL, encoded);
    return true;
}

/* Why the driver would refuse the map, by the rules in cuda.h; or NULL. */
static const char *refuse(const TensorMap *map, const uint32_t *steps)
{
    unsigned row_bytes = map->box[0] * (TYPES[ELEMENTS[map->type]].bits / 8);
    for (unsigned axis = 0; axis < map->rank; axis++) {
        if (!map->shape[axis] || map->shape[axis] > 1ULL << 32)
            return "each size must be from 1 to 2^32";
        if (map->stride_bytes[axis] % 16 || map->stride_bytes[axis] >> 40)
            return "each stride must be a multiple of 16 bytes, below 2^40";
        if (!map->box[axis] || map->box[axis] > MAX_BOX || !steps[axis] || steps[axis] > MAX_STEP)
            return "each side of the box must be from 1 to 256, and its step from 1 to 8";
    }
    if (map->address % 16)
        return "the tensor's address must be a multiple of 16";
    if (row_bytes % 16 || (map->swizzle_bytes && row_bytes > map->swizzle_bytes))
        return "a row of the box must be a multiple of 16 bytes, and no wider than its swizzle";
    return map->fills_nan && !type_is_float(ELEMENTS[map->type]) ? "integers have no NaN" : NULL;
}

#define ENCODE_PARAMETERS                                                                          \
    void *encoded, unsigned type, unsigned rank, void *address, const uint64_t *shape,             \
        const uint64_t *strides, const uint32_t *box, const uint32_t *steps, unsigned interleave,  \
        unsigned swizzle, unsigned promotion, unsigned fill
PLATFORM_EXPORT int cuTensorMapEncodeTiled(ENCODE_PARAMETERS);

/* The driver gives no reason, so this one goes to the log. */
int cuTensorMapEncodeTiled(ENCODE_PARAMETERS)
{
    if (type >= G_N_ELEMENTS(ELEMENTS) || interleave || swizzle > SWIZZLE_128B)
        cordon_sim_unsupported("a tensor map that is interleaved, or that needs Blackwell");
    TensorMap map = {(uintptr_t)address, type, MIN(rank, TENSOR_MAP_MAX_RANK),
                     .swizzle_bytes = swizzle ? 16 << swizzle : 0, .fills_nan = fill};
    for (unsigned axis = 0; axis < map.rank; axis++) {
        map.shape[axis] = shape[axis];
        map.stride_bytes[axis] = axis ? strides[axis - 1] : 0;
        map.box[axis] = box[axis];
    }
    const char *refusal = !rank || rank > TENSOR_MAP_MAX_RANK ? "the rank must be from 1 to 5"
                          : (uintptr_t)encoded % MAP_ALIGNMENT
                              ? "the map must be aligned to 64 bytes"
                              : refuse(&map, steps);
    if (refusal)
        (void)fprintf(stderr, "cuTensorMapEncodeTiled: %s\n", refusal);
    else
        encode(&map, steps, encoded);
    return refusal ? INVALID_VALUE : 0;
}

void *cordon_sim_driver_function(const char *name)
{
    if (g_str_equal(name, "cuTensorMapEncodeTiled"))
        return (void *)cuTensorMapEncodeTiled;
    char construct[128];
    (void)snprintf(construct, sizeof construct, "the driver API (%s)", name);
    cordon_sim_unsupported(construct);
    return NULL;
}
