/* What the expressions of sim_hopper.py are written with. It follows ptx.cuh, for those sets alone.
 */
#include <cuda.h>

#define KERNEL_ATTRIBUTES __cluster_dims__(2)
#define RUN(text, ...) asm volatile("{" text ";}" : : __VA_ARGS__ : "memory")
#define WAIT_FOR(barrier)                                                                          \
    RUN(".reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again",      \
        "r"(barrier))

enum { TILE_BYTES = 24576, TENSOR_WORDS = 8192, MAX_MAPS = 32 };

/* The address of shared memory that is aligned for any swizzle, and full of small `Element`s. An
 * mbarrier for one arrival follows it. */
template <class Element> __device__ __noinline__ unsigned filled_tile()
{
    extern __shared__ __align__(32) unsigned pool[];
    unsigned start = __cvta_generic_to_shared(pool), tile = (start + 1023) & ~1023;
    for (unsigned at = threadIdx.x; at < TILE_BYTES / 4; at += 128)
        pool[(tile - start) / 4 + at] = packed<Element>(at + blockIdx.x * TILE_BYTES, true);
    if (threadIdx.x == 0)
        RUN("mbarrier.init.shared.b64 [%0], 1", "r"(tile + TILE_BYTES));
    RUN("fence.proxy.async", );
    cg::this_cluster().sync();
    return tile;
}

/* Of the thread's share of the tile's first 8 KiB, once all have come. */
__device__ __noinline__ Bits digest_tile(unsigned tile)
{
    cg::this_cluster().sync();
    return digest(__cvta_shared_to_generic(tile + threadIdx.x * 64), 64);
}

/* Each of the two blocks has a tensor of its own, and the maps of it that maps.inc lists. */
__device__ __align__(128) unsigned tensors[2][TENSOR_WORDS];
__constant__ CUtensorMap maps[2][MAX_MAPS];

template <class Element> __device__ __noinline__ unsigned *filled_tensor()
{
    for (unsigned at = threadIdx.x; at < TENSOR_WORDS; at += 128)
        tensors[blockIdx.x][at] = packed<Element>(~at - blockIdx.x * TENSOR_WORDS, true);
    return tensors[blockIdx.x];
}

__device__ __noinline__ Bits digest_tensor()
{
    if (threadIdx.x == 0)
        RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0", );
    __syncthreads();
    return digest(tensors[blockIdx.x] + threadIdx.x * 64, 256);
}

struct MapShape {
    CUtensorMapDataType type;
    unsigned rank;
    cuuint64_t shape[5], strides[4];
    cuuint32_t box[5], steps[5];
    int swizzle, fill;
};

#define PREPARE() encode_maps()
void encode_maps()
{
    const MapShape shapes[] = {
#include "maps.inc"
    };
    static CUtensorMap encoded[2][MAX_MAPS];
    decltype(cuTensorMapEncodeTiled) *encode;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, 0);
    unsigned *first;
    cudaGetSymbolAddress((void **)&first, tensors);
    for (int block = 0; block < 2; block++)
        for (const MapShape &map : shapes)
            if (encode(&encoded[block][&map - shapes], map.type, map.rank,
                       first + block * TENSOR_WORDS, map.shape, map.strides, map.box, map.steps, {},
                       (CUtensorMapSwizzle)map.swizzle, {}, (CUtensorMapFloatOOBfill)map.fill))
                abort();
    cudaMemcpyToSymbol(maps, encoded, sizeof encoded);
}
