/* A warp-specialised GEMM, c = a * b^T, in clusters of two blocks that share their tile of b. One
 * warp loads tiles with TMA, a warpgroup multiplies them with wgmma, and TMA stores the result.
 *
 * test_sim_hopper.py plants one bug at a time, by `bug`. A line that its finding must name ends
 * with the bug's name. */
#include <cuda.h>
#include <cuda_fp16.h>

/* clang-format off */
enum Bug { none, no_start, no_full_wait, no_empty_wait, own_block_only, wrong_parity, few_bytes, many_bytes, many_arrivals,
           no_wgmma_fence, no_wgmma_wait, sums_too_soon, no_proxy_fence, no_barrier, no_store_wait, no_end };
enum { SIDE = 64, STAGES = 2, TILE_BYTES = SIDE * SIDE * 2, CONSUMERS = 128 };

#define PTX(text, ...) asm volatile("{" text ";}" : : __VA_ARGS__ : "memory")
#define SHARED(address) "r"((unsigned)__cvta_generic_to_shared(address))
#define DESCRIBE(tile) "l"((__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62)
#define WAIT(barrier, parity) PTX(".reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again", SHARED(barrier), "r"(parity))
#define CLUSTER_SYNC() PTX("barrier.cluster.arrive; barrier.cluster.wait", )
#define LOAD "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define EIGHT(at) "+f"(d[at]), "+f"(d[at + 1]), "+f"(d[at + 2]), "+f"(d[at + 3]), "+f"(d[at + 4]), "+f"(d[at + 5]), "+f"(d[at + 6]), "+f"(d[at + 7])
#define MULTIPLY(a, b) asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, " \
    "%8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, " \
    "%32, %33, 1, 1, 1, 0, 0;" : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24) : DESCRIBE(a), DESCRIBE(b) : "memory")

__global__ void __cluster_dims__(2) gemm(int k, Bug bug, const __grid_constant__ CUtensorMap a_map,
                                         const __grid_constant__ CUtensorMap b_map, const __grid_constant__ CUtensorMap c_map)
{
    __shared__ __align__(1024) __half a[STAGES][SIDE * SIDE], b[STAGES][SIDE * SIDE], c[SIDE][SIDE];
    __shared__ unsigned long long full[STAGES], empty[STAGES];
    int t = threadIdx.x, rank = blockIdx.x % 2, row = blockIdx.x * SIDE, column = blockIdx.y * SIDE, steps = (k + SIDE - 1) / SIDE;
    if (t < STAGES) {
        PTX("mbarrier.init.shared.b64 [%0], 1", SHARED(full + t));
        PTX("mbarrier.init.shared.b64 [%0], %1", SHARED(empty + t), "r"(bug == own_block_only ? 1 : bug == many_arrivals ? 3 : 2));
    }
    bug == no_start ? __syncthreads() : ({ CLUSTER_SYNC(); });
    for (int step = 0; t == CONSUMERS && step < steps; step++) {
        int stage = step % STAGES;
        if (bug != no_empty_wait)
            WAIT(empty + stage, step / STAGES % 2 ^ 1);
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1", SHARED(full + stage), "r"(2 * TILE_BYTES + 16 * (bug == many_bytes) - 16 * (bug == few_bytes)));
        PTX(LOAD " [%0], [%1, {%2, %3}], [%4]", SHARED(a[stage]), "l"(&a_map), "r"(step * SIDE), "r"(row), SHARED(full + stage));
        PTX(LOAD ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5", SHARED(b[stage] + rank * SIDE * SIDE / 2), "l"(&b_map), "r"(step * SIDE), "r"(column + rank * SIDE / 2), SHARED(full + stage), "h"((short)3)); // no_start
    }
    if (t < CONSUMERS) {
        float d[32] = {};
        for (int step = 0; step < steps; step++) {
            int stage = step % STAGES;
            if (bug != no_full_wait)
                WAIT(full + stage, bug == wrong_parity ? 0 : step / STAGES % 2); // few_bytes many_bytes
            if (bug != no_wgmma_fence)
                PTX("wgmma.fence.sync.aligned", );
            for (int at = 0; at < SIDE; at += 16)
                MULTIPLY(a[stage] + at, b[stage] + at); // no_wgmma_fence no_wgmma_wait sums_too_soon
            PTX("wgmma.commit_group.sync.aligned", );
            if (bug != no_wgmma_wait && (bug != sums_too_soon || step + 1 < steps))
                PTX("wgmma.wait_group.sync.aligned 0", );
            if (t < 2 && (bug != own_block_only || t == rank))
                PTX(".reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]", SHARED(empty + stage), "r"(t));
        }
#pragma unroll
        for (int at = 0; at < 32; at += 4) {
            __half2 upper = __floats2half2_rn(d[at], d[at + 1]), lower = __floats2half2_rn(d[at + 2], d[at + 3]); // sums_too_soon
            PTX("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2}", SHARED(&c[t / 32 * 16 + t % 16][at * 2]), "r"(*(unsigned *)&upper), "r"(*(unsigned *)&lower)); // no_proxy_fence
        }
        if (bug != no_proxy_fence)
            PTX("fence.proxy.async", );
        if (bug != no_barrier)
            PTX("bar.sync 1, 128", );
        if (t == 0)
            PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group", "l"(&c_map), "r"(column), "r"(row), SHARED(c)); // no_proxy_fence no_store_wait
        if (t == 0 && bug != no_store_wait)
            PTX("cp.async.bulk.wait_group.read 0", );
    }
    if (bug != no_end)
        CLUSTER_SYNC();
}
/* clang-format on */
