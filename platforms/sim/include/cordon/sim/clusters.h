/* Thread block clusters, which only CUDA has. */
#pragma once

/* Clang 19 does not know the attribute, so the toolchain looks for an annotation. */
#define __cluster_dims__(...)                                                                      \
    CORDON_BY_SIDE(__attribute__((annotate("cordon_cluster", ##__VA_ARGS__))), )

/* clang-format off */
#define CORDON_SPECIAL(name) CORDON_PTX(unsigned, "r", "mov.u32 %0, %%" name, )
#define CORDON_SPECIAL_3(name) dim3(CORDON_SPECIAL(name ".x"), CORDON_SPECIAL(name ".y"), CORDON_SPECIAL(name ".z"))
CORDON_DEVICE dim3 __clusterDim() { return CORDON_SPECIAL_3("cluster_nctaid"); }
CORDON_DEVICE dim3 __clusterIdx() { return CORDON_SPECIAL_3("clusterid"); }
CORDON_DEVICE dim3 __clusterGridDimInClusters() { return CORDON_SPECIAL_3("nclusterid"); }
CORDON_DEVICE dim3 __clusterRelativeBlockIdx() { return CORDON_SPECIAL_3("cluster_ctaid"); }
CORDON_DEVICE unsigned __clusterRelativeBlockRank() { return CORDON_SPECIAL("cluster_ctarank"); }
CORDON_DEVICE unsigned __clusterSizeInBlocks() { return CORDON_SPECIAL("cluster_nctarank"); }
CORDON_DEVICE void __cluster_barrier_arrive() { asm volatile("barrier.cluster.arrive;" : : : "memory"); }
CORDON_DEVICE void __cluster_barrier_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory"); }
CORDON_DEVICE void __cluster_barrier_wait() { asm volatile("barrier.cluster.wait;" : : : "memory"); }
CORDON_DEVICE void __threadfence_cluster() { asm volatile("fence.sc.cluster;" : : : "memory"); }
CORDON_DEVICE void *__cluster_map_shared_rank(const void *address, unsigned rank)
{ return CORDON_PTX(void *, "l", "mapa.u64 %0, %1, %2", "l"(address), "r"(rank)); }
CORDON_DEVICE unsigned __cluster_query_shared_rank(const void *address)
{ return CORDON_PTX(unsigned, "r", "getctarank.u64 %0, %1", "l"(address)); }
CORDON_DEVICE unsigned __isClusterShared(const void *address)
{ return CORDON_PTX(unsigned, "r", "{ .reg .pred p; isspacep.shared::cluster p, %1; selp.u32 %0, 1, 0, p; }", "l"(address)); }
CORDON_DEVICE unsigned __isCtaShared(const void *address) { return __isShared(address); }
/* clang-format on */
