/* The built-in variables, and what clang turns `<<<>>>` into. */
#pragma once

/* clang-format off */
/* Each member is a property, which reads a special register. */
#define CORDON_AXIS(name, axis)                                                                    \
    static CORDON_DEVICE unsigned cordon_##axis() { return __nvvm_read_ptx_sreg_##name##_##axis(); } \
    __declspec(property(get = cordon_##axis)) unsigned axis;
#define CORDON_BUILT_IN(variable, name)                                                            \
    struct cordon_##name {                                                                         \
        CORDON_AXIS(name, x) CORDON_AXIS(name, y) CORDON_AXIS(name, z)                             \
        CORDON_DEVICE operator uint3() const { return {x, y, z}; }                                 \
        CORDON_DEVICE operator dim3() const { return {x, y, z}; }                                  \
    };                                                                                             \
    static constexpr cordon_##name variable = {};
CORDON_BUILT_IN(threadIdx, tid) CORDON_BUILT_IN(blockIdx, ctaid)
CORDON_BUILT_IN(blockDim, ntid) CORDON_BUILT_IN(gridDim, nctaid)

constexpr int warpSize = CORDON_SIM_WARP_SIZE;

CORDON_DEVICE unsigned cordon_thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
CORDON_DEVICE unsigned cordon_lane() { return __nvvm_read_ptx_sreg_laneid(); }

#if CORDON_SIM_CUDA
typedef struct CUstream_st cordon_stream;
#else
typedef struct ihipStream_t cordon_stream;
#endif

CORDON_HOST int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes = 0, cordon_stream *stream = nullptr)
{
    CordonSimLaunch launch = {grid, block, shared_bytes, stream};
    return cordon_sim_push(&launch), 0;
}
/* clang-format on */

#if !CORDON_SIM_CUDA
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...)                         \
    kernel<<<(grid), (block), (shared_bytes), (stream)>>>(__VA_ARGS__)
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(symbol) symbol
#define HIP_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[];
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif
