/* Cooperative groups: the block, tiles of a warp, coalesced lanes, the cluster, and the grid. */
#pragma once

extern "C" __device__ void cordon_sim_grid_arrive();
extern "C" __device__ int cordon_sim_grid_has_synced();

namespace cooperative_groups
{

/* clang-format off */
/* Some lanes of a warp or, with none named, the block. */
class thread_group {
public:
    cordon_mask cordon_lanes;
    unsigned cordon_rank, cordon_size, cordon_meta_rank, cordon_meta_size;

    CORDON_DEVICE unsigned thread_rank() const { return cordon_rank; }
    CORDON_DEVICE unsigned size() const { return cordon_size; }
    CORDON_DEVICE unsigned num_threads() const { return cordon_size; }
    CORDON_DEVICE void sync() const { cordon_lanes ? __syncwarp(cordon_lanes) : __syncthreads(); }
};

class thread_block : public thread_group {
public:
    static CORDON_DEVICE void sync() { __syncthreads(); }
    static CORDON_DEVICE unsigned thread_rank() { return cordon_thread_rank(); }
    static CORDON_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static CORDON_DEVICE unsigned num_threads() { return size(); }
    static CORDON_DEVICE dim3 group_index() { return blockIdx; }
    static CORDON_DEVICE dim3 thread_index() { return threadIdx; }
    static CORDON_DEVICE dim3 group_dim() { return blockDim; }
    static CORDON_DEVICE dim3 dim_threads() { return blockDim; }
};

class grid_group {
public:
    static CORDON_DEVICE dim3 block_index() { return blockIdx; }
    static CORDON_DEVICE dim3 dim_blocks() { return gridDim; }
    static CORDON_DEVICE dim3 group_dim() { return gridDim; }
    static CORDON_DEVICE unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
    static CORDON_DEVICE unsigned long long block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + 1ULL * gridDim.y * blockIdx.z); }
    static CORDON_DEVICE unsigned long long thread_rank() { return block_rank() * thread_block::size() + cordon_thread_rank(); }
    static CORDON_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
    static CORDON_DEVICE unsigned long long num_threads() { return size(); }
    static CORDON_DEVICE bool is_valid() { return true; }
    static CORDON_DEVICE void sync()
    {
        __syncthreads();
        if (!cordon_thread_rank())
            for (cordon_sim_grid_arrive(); !cordon_sim_grid_has_synced();) {}
        __syncthreads();
    }
};

#if CORDON_SIM_CUDA
class cluster_group {
public:
    struct arrival_token {};
    static CORDON_DEVICE arrival_token barrier_arrive() { return __cluster_barrier_arrive(), arrival_token(); }
    static CORDON_DEVICE void barrier_wait(arrival_token && = {}) { __cluster_barrier_wait(); }
    static CORDON_DEVICE void sync() { barrier_wait(barrier_arrive()); }
    static CORDON_DEVICE dim3 block_index() { return __clusterRelativeBlockIdx(); }
    static CORDON_DEVICE dim3 dim_blocks() { return __clusterDim(); }
    static CORDON_DEVICE unsigned block_rank() { return __clusterRelativeBlockRank(); }
    static CORDON_DEVICE unsigned num_blocks() { return __clusterSizeInBlocks(); }
    static CORDON_DEVICE unsigned thread_rank() { return block_rank() * thread_block::size() + cordon_thread_rank(); }
    static CORDON_DEVICE unsigned size() { return num_blocks() * thread_block::size(); }
    static CORDON_DEVICE unsigned num_threads() { return size(); }
    static CORDON_DEVICE dim3 dim_threads() { return {dim_blocks().x * blockDim.x, dim_blocks().y * blockDim.y, dim_blocks().z * blockDim.z}; }
    static CORDON_DEVICE unsigned query_shared_rank(const void *address) { return __cluster_query_shared_rank(address); }
    template <class Type> static CORDON_DEVICE Type *map_shared_rank(Type *address, int rank)
    { return (Type *)__cluster_map_shared_rank((const void *)address, rank); }
};
CORDON_DEVICE cluster_group this_cluster() { return {}; }
CORDON_DEVICE void sync(const cluster_group &group) { group.sync(); }
#endif

class coalesced_group : public thread_group {
public:
    CORDON_DEVICE unsigned meta_group_rank() const { return cordon_meta_rank; }
    CORDON_DEVICE unsigned meta_group_size() const { return cordon_meta_size; }
    template <class Value> CORDON_DEVICE Value shfl(Value value, unsigned rank) const { return cordon_from(value, rank % cordon_size); }
    template <class Value> CORDON_DEVICE Value shfl_up(Value value, unsigned delta) const { return cordon_from(value, cordon_rank - delta); }
    template <class Value> CORDON_DEVICE Value shfl_down(Value value, unsigned delta) const { return cordon_from(value, cordon_rank + delta); }
    template <class Value> CORDON_DEVICE Value shfl_xor(Value value, unsigned bits) const { return cordon_from(value, cordon_rank ^ bits); }
    CORDON_DEVICE int any(int vote) const { return __any_sync(cordon_lanes, vote); }
    CORDON_DEVICE int all(int vote) const { return __all_sync(cordon_lanes, vote); }
    CORDON_DEVICE cordon_mask ballot(int vote) const { return cordon_ranks(__ballot_sync(cordon_lanes, vote)); }
    template <class Value> CORDON_DEVICE cordon_mask match_any(Value value) const { return cordon_ranks(__match_any_sync(cordon_lanes, value)); }
    template <class Value> CORDON_DEVICE cordon_mask match_all(Value value, int &are_equal) const
    { return cordon_ranks(__match_all_sync(cordon_lanes, value, &are_equal)); }

    /* A rank outside the group stands for the thread itself. */
    template <class Value> CORDON_DEVICE Value cordon_from(Value value, unsigned rank) const
    {
        cordon_mask rest = cordon_lanes;
        for (unsigned skipped = rank < cordon_size ? rank : cordon_rank; skipped > 0; skipped--)
            rest &= rest - 1;
        return (Value)__shfl_sync(cordon_lanes, value, __builtin_ctzll(rest));
    }

    CORDON_DEVICE cordon_mask cordon_ranks(cordon_mask lanes) const
    {
        cordon_mask ranks = 0, bit = 1;
        for (cordon_mask rest = cordon_lanes; rest; rest &= rest - 1, bit <<= 1)
            ranks |= lanes & rest & -rest ? bit : 0;
        return ranks;
    }
};

template <unsigned Size, class Parent = void> class thread_block_tile;
template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
public:
    static constexpr unsigned size() { return Size; }
    static constexpr unsigned num_threads() { return Size; }
    template <class Value> CORDON_DEVICE Value shfl(Value value, unsigned rank) const { return (Value)__shfl_sync(cordon_lanes, value, rank, Size); }
    template <class Value> CORDON_DEVICE Value shfl_up(Value value, unsigned delta) const { return (Value)__shfl_up_sync(cordon_lanes, value, delta, Size); }
    template <class Value> CORDON_DEVICE Value shfl_down(Value value, unsigned delta) const { return (Value)__shfl_down_sync(cordon_lanes, value, delta, Size); }
    template <class Value> CORDON_DEVICE Value shfl_xor(Value value, unsigned bits) const { return (Value)__shfl_xor_sync(cordon_lanes, value, bits, Size); }
};
template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {};

CORDON_DEVICE thread_block this_thread_block() { return {{0, cordon_thread_rank(), thread_block::size(), 0, 1}}; }
template <unsigned MostThreads = 1024> struct block_tile_memory {};
template <unsigned MostThreads> CORDON_DEVICE thread_block this_thread_block(block_tile_memory<MostThreads> &) { return this_thread_block(); }
CORDON_DEVICE grid_group this_grid() { return {}; }
CORDON_DEVICE void sync(const thread_group &group) { group.sync(); }
CORDON_DEVICE void sync(const grid_group &group) { group.sync(); }
template <class Group> CORDON_DEVICE auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> CORDON_DEVICE auto group_size(const Group &group) { return group.size(); }

CORDON_DEVICE coalesced_group cordon_group_of(cordon_mask lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
{
    return {{lanes, (unsigned)__popcll(lanes & ((1ULL << cordon_lane()) - 1)), (unsigned)__popcll(lanes), meta_rank, meta_size}};
}

CORDON_DEVICE coalesced_group coalesced_threads() { return cordon_group_of(__activemask()); }
template <class Label> CORDON_DEVICE coalesced_group labeled_partition(const coalesced_group &parent, Label label)
{ return cordon_group_of(__match_any_sync(parent.cordon_lanes, label)); }
CORDON_DEVICE coalesced_group binary_partition(const coalesced_group &parent, bool side) { return labeled_partition(parent, (int)side); }

CORDON_DEVICE coalesced_group tiled_partition(const thread_group &parent, unsigned size)
{
    if (size > warpSize)
        CORDON_UNSUPPORTED("a tile wider than a warp");
    cordon_mask rest = parent.cordon_lanes ? parent.cordon_lanes : -1, lanes = 0;
    unsigned first = parent.cordon_rank % warpSize / size * size;
    for (unsigned rank = 0; rank < first + size; rank++, rest &= rest - 1)
        lanes |= rank >= first ? rest & -rest : 0;
    return cordon_group_of(lanes, parent.cordon_rank / size, (parent.cordon_size + size - 1) / size);
}

template <unsigned Size, class Parent> CORDON_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent)
{
    if (Size > warpSize)
        CORDON_UNSUPPORTED("a tile wider than a warp");
    cordon_mask lanes = Size >= warpSize ? -1 : ((1ULL << Size % 64) - 1) << (cordon_lane() & -Size);
    return {{{{lanes, parent.cordon_rank % Size, Size, parent.cordon_rank / Size, (parent.cordon_size + Size - 1) / Size}}}};
}
CORDON_DEVICE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

#define CORDON_COMBINER(name, result)                                                              \
    template <class Value> struct name { CORDON_DEVICE Value operator()(Value a, Value b) const { return result; } };
CORDON_COMBINER(plus, a + b) CORDON_COMBINER(less, b < a ? b : a) CORDON_COMBINER(greater, a < b ? b : a)
CORDON_COMBINER(bit_and, a & b) CORDON_COMBINER(bit_or, a | b) CORDON_COMBINER(bit_xor, a ^ b)

template <class Group, class Value, class Combine = plus<Value>>
CORDON_DEVICE Value inclusive_scan(const Group &group, Value value, Combine combine = {})
{
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        Value earlier = group.shfl_up(value, distance);
        if (group.thread_rank() >= distance)
            value = combine(earlier, value);
    }
    return value;
}

template <class Group, class Value, class Combine = plus<Value>>
CORDON_DEVICE Value exclusive_scan(const Group &group, Value value, Combine combine = {})
{
    Value earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? earlier : Value();
}

template <class Group, class Value, class Combine> CORDON_DEVICE Value reduce(const Group &group, Value value, Combine combine)
{
    if (group.size() & (group.size() - 1))
        return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
    for (unsigned distance = group.size() / 2; distance > 0; distance /= 2)
        value = combine(value, group.shfl_xor(value, distance));
    return value;
}

/* The copy is made at once, each thread a part, so only the group's `wait` orders it with a read. */
template <class Group, class Element, class Size>
CORDON_DEVICE void memcpy_async(const Group &group, Element *to, const Element *from, const Size &bytes)
{
    for (size_t at = group.thread_rank() * sizeof *to; at < (size_t)bytes; at += group.size() * sizeof *to)
        __builtin_memcpy((char *)to + at, (const char *)from + at, min(sizeof *to, (size_t)bytes - at));
}
template <class Group, class Element>
CORDON_DEVICE void memcpy_async(const Group &group, Element *to, size_t room, const Element *from, size_t count)
{ cooperative_groups::memcpy_async(group, to, from, min(room, count) * sizeof *to); }
template <class Group> CORDON_DEVICE void wait(const Group &group) { group.sync(); }
template <unsigned Stages, class Group> CORDON_DEVICE void wait_prior(const Group &group) { group.sync(); }
/* clang-format on */

} // namespace cooperative_groups
