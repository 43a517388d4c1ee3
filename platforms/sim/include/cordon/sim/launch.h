/* The built-in variables, and what the toolchain turns kernels, launches and shared arrays into. */
#pragma once

/* They are variables, not macros, because host code gives the same names to its own. Reads of a
 * constant are not instrumented, so they are constant wherever one call runs one thread. */
#pragma GCC visibility push(default)
#if CORDON_SIM_HOOKS
extern const uint3 threadIdx __asm__("cordon_sim_thread");
#else
extern uint3 threadIdx __asm__("cordon_sim_thread");
#endif
extern const uint3 blockIdx __asm__("cordon_sim_block");
extern const uint3 blockDim __asm__("cordon_sim_block_size");
extern const uint3 gridDim __asm__("cordon_sim_grid_size");
alignas(128) extern const
    char cordon_parameters[CORDON_SIM_MAX_PARAMETER_BYTES] __asm__("cordon_sim_parameters");
#pragma GCC visibility pop

extern "C" {
__attribute__((visibility("hidden"))) extern const char __ehdr_start[], _end[];
__attribute__((visibility("default"), weak)) extern const CordonSimImage cordon_sim_image;
const CordonSimImage cordon_sim_image = {__ehdr_start, _end, CORDON_SIM_CHECKS, CORDON_SIM_HOOKS};
}

constexpr int warpSize = CORDON_SIM_WARP_SIZE;

CORDON_INLINE unsigned cordon_thread_rank()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

/* As on a device, each thread gets a bitwise copy of the parameters, which is never destroyed. */
template <class Body> CORDON_INLINE void cordon_run_thread()
{
    alignas(Body) char copy[sizeof(Body)];
    __builtin_memcpy(copy, cordon_parameters, sizeof copy);
    (*(Body *)copy)();
}

template <class Body> void cordon_run_threads(const uint3 *thread)
{
#if CORDON_SIM_HOOKS
    cordon_run_thread<Body>();
#else
    const bool is_flat = blockDim.y * blockDim.z == 1;
    do {
        threadIdx.x = thread->x;
        if (__builtin_expect(!is_flat, false))
            threadIdx.y = thread->y, threadIdx.z = thread->z;
        cordon_run_thread<Body>();
    } while (++thread < cordon_sim_last);
#endif
}

/* `kernel<<<grid, block>>>(arguments)` becomes `kernel(arguments), cordon_launch(grid, block)`, and
 * the kernel's body a lambda that it hands to this. Overloads, deduction and default arguments thus
 * work as they do in any call. */
template <class Body> CORDON_INLINE void cordon_prepare(const char *name, const Body &body)
{
    static_assert(sizeof body <= CORDON_SIM_MAX_PARAMETER_BYTES, "the parameters are too large");
    cordon_sim_prepare(cordon_run_threads<Body>, name, &body, sizeof body);
}

/* The lambda's copies of the parameters must outlive the call that makes them. */
template <class Body> union cordon_kept {
    Body body;
    ~cordon_kept()
    {
    }
};
template <class Body> cordon_kept(Body) -> cordon_kept<Body>;

struct cordon_stream;
CORDON_INLINE void cordon_launch(dim3 grid, dim3 block, size_t shared_bytes = 0,
                                 cordon_stream * = nullptr)
{
    cordon_sim_launch(grid, block, shared_bytes);
}

template <class... Others> CORDON_INLINE void cordon_bound(unsigned max_threads, Others...)
{
    if (blockDim.x * blockDim.y * blockDim.z > max_threads)
        cordon_sim_bound(max_threads);
}

CORDON_INLINE constexpr void cordon_return()
{
    if (!__builtin_is_constant_evaluated())
        cordon_sim_return();
}

template <class Type> struct cordon_layout {
    static constexpr size_t bytes = sizeof(Type), element_bytes = sizeof(Type);
};
template <class Type, size_t Count> struct cordon_layout<Type[Count]> : cordon_layout<Type> {
    static constexpr size_t bytes = sizeof(Type) * Count;
};
template <class Type> struct cordon_layout<Type[]> : cordon_layout<Type> {
    static constexpr size_t bytes = 0;
};

#if !CORDON_SIM_CUDA
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...)                         \
    (kernel(__VA_ARGS__), cordon_launch(grid, block, shared_bytes, stream))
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
