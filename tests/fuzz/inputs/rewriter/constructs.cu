__device__ int count = 1, table[4];
cub::BlockScan<int, 32> scan;
# 1 "/usr/include/system.h" 1 3
extern "C" {
inline int unused(int a)
{
    return a;
}
}
template <class T> T used(T a)
{
    return a;
}
# 3 "/project/kernel.cu" 2
namespace ops
{
__constant__ float (*rows)[8];
__managed__ __attribute__((aligned(8))) struct pair {
    int a;
} pairs;
__global__ void __launch_bounds__(256, 2) __cluster_dims__(2) k(const int &a, float *y)
{
    extern __shared__ float dynamic[];
    extern __shared__ float dynamic[];
    static __shared__ alignas(16) int a[2][3], b;
    asm volatile("" ::: "memory");
    __asm__("mov.u32 %0, 1;" : "=r"(b));
    if (used(a))
        return;
    k<<<1, 1>>>(1'000, R"x(")x");
}
} // namespace ops
__host__ __device__ __noinline__ void f()
{
    ops::k<<<dim3(1, 2), 32, 0, 0>>>('\'', 0);
}
