// A caching allocator behind the classes and exported names that --poison relies on in PyTorch.
// package.py calls the functions at the end.
#include "tests/standins/torch/driver.hpp"

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

using Deleter = void (*)(void *);
using Pool = std::pair<unsigned long long, unsigned long long>;
using Filter = std::function<bool(struct CUstream_st *)>;

namespace c10
{

struct DataPtr {
    void *data;
    std::unique_ptr<void, Deleter> context;
    int8_t device_type, device_index;
};

namespace cuda
{

struct CUDAStream {
    int8_t device_type, device_index;
    int64_t id;
    void *stream() const;
};

namespace CUDACachingAllocator
{
struct AllocatorState;
}

static int64_t current_stream;

CUDAStream getCurrentCUDAStream(int8_t)
{
    return {1, 0, current_stream};
}

void *CUDAStream::stream() const
{
    return reinterpret_cast<void *>(id);
}

} // namespace cuda
} // namespace c10

using c10::DataPtr;
using c10::cuda::CUDAStream;

using State = std::shared_ptr<c10::cuda::CUDACachingAllocator::AllocatorState>;

struct Delta {
    std::vector<void *> freed;
    std::vector<DataPtr> allocated;
};

struct Stat {
    int64_t current, peak, allocated, freed;
};

struct Stats {
    Stat arrays[9][3];
};

struct Shared {
    ptrdiff_t offset;
    std::string handle;
};

// clang-format off
#define METHODS(METHOD)                                                                            \
    METHOD(DataPtr, allocate(size_t))                                                              \
    METHOD(Deleter, raw_deleter() const)                                                           \
    METHOD(void, emptyCache(Pool))                                                                 \
    METHOD(Stats, getDeviceStats(int8_t))                                                          \
    METHOD(void, resetPeakStats(int8_t))                                                           \
    METHOD(void *, getBaseAllocation(void *, size_t *))                                            \
    METHOD(void, recordStream(const DataPtr &, CUDAStream))                                        \
    METHOD(void, beginAllocateToPool(int8_t, Pool, Filter))                                        \
    METHOD(void, endAllocateToPool(int8_t, Pool))                                                  \
    METHOD(Delta, setCheckpointPoolState(int8_t, State))                                           \
    METHOD(Shared, shareIpcHandle(void *))
// clang-format on
#define DECLARE(type, method) virtual type method;
#define REFUSE(type, method)                                                                       \
    type CUDAPluggableAllocator::method                                                            \
    {                                                                                              \
        throw std::logic_error(#method);                                                           \
    }

namespace torch::cuda::CUDAPluggableAllocator
{

struct CUDAPluggableAllocator {
    virtual ~CUDAPluggableAllocator() = default;
    METHODS(DECLARE)
};
METHODS(REFUSE)

} // namespace torch::cuda::CUDAPluggableAllocator

using Allocator = torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;

namespace
{

// Blocks lie side by side in one segment, and a freed one serves the next request of its size.
struct Block {
    size_t bytes;
    bool is_free, is_recorded;
};
alignas(512) char segment[1 << 22];
size_t used_bytes;
std::map<void *, Block> blocks;
Stat usage;

void free_block(void *data)
{
    blocks.at(data).is_free = true;
    usage.current -= blocks.at(data).bytes;
}

struct Caching : Allocator {
    DataPtr allocate(size_t bytes) override
    {
        bytes = (bytes + 511) / 512 * 512;
        void *data = nullptr;
        for (auto &[address, block] : blocks)
            data = block.is_free && block.bytes == bytes && !data ? address : data;
        if (!data && bytes > sizeof segment - used_bytes)
            throw std::bad_alloc();
        if (!data)
            data = segment + (used_bytes += bytes) - bytes;
        blocks[data] = {bytes};
        usage.peak = std::max(usage.peak, usage.current += bytes);
        return {data, {data, free_block}, 1, 0};
    }

    Deleter raw_deleter() const override
    {
        return free_block;
    }

    Stats getDeviceStats(int8_t) override
    {
        Stats stats = {};
        stats.arrays[4][0] = usage;
        return stats;
    }

    void resetPeakStats(int8_t) override
    {
        usage.peak = usage.current;
    }

    void *getBaseAllocation(void *data, size_t *) override
    {
        return blocks.count(data) ? segment : nullptr;
    }

    void recordStream(const DataPtr &pointer, CUDAStream) override
    {
        if (pointer.context.get_deleter() == free_block)
            blocks.at(pointer.data).is_recorded = true;
    }

    Shared shareIpcHandle(void *data) override
    {
        return {blocks.count(data) ? static_cast<char *>(data) - segment : -1, "handle"};
    }

    Delta setCheckpointPoolState(int8_t, State) override
    {
        Delta delta;
        void *data = segment + (used_bytes += 512) - 512;
        blocks[data] = {};
        delta.allocated.push_back({data, {data, free_block}, 1, 0});
        return delta;
    }

    void emptyCache(Pool) override
    {
    }
    void beginAllocateToPool(int8_t, Pool, Filter) override
    {
    }
    void endAllocateToPool(int8_t, Pool) override
    {
    }
} caching;

} // namespace

namespace c10::cuda::CUDACachingAllocator
{
Allocator *allocator = &caching;
}
using c10::cuda::CUDACachingAllocator::allocator;

extern "C" {

DataPtr *make(size_t bytes)
{
    try {
        return new DataPtr(allocator->allocate(bytes));
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void destroy(DataPtr *pointer)
{
    delete pointer;
}

void copy(void *to, const void *from, size_t bytes)
{
    enqueue(c10::cuda::getCurrentCUDAStream(0).stream(), [=] { memmove(to, from, bytes); });
}

void set_stream(int id)
{
    c10::cuda::current_stream = id;
}

// Returns whether the tensor's block has learnt of it.
int record_stream(DataPtr *pointer)
{
    allocator->recordStream(*pointer, {1, 0, 1});
    return std::prev(blocks.upper_bound(pointer->data))->second.is_recorded;
}

// Whether the allocator knows the tensor, and another process would find it at the right place.
int can_be_shared(DataPtr *pointer)
{
    Shared shared = allocator->shareIpcHandle(pointer->data);
    return shared.handle == "handle" && segment + shared.offset == pointer->data &&
           allocator->getBaseAllocation(pointer->data, nullptr) == segment &&
           pointer->context.get_deleter() == allocator->raw_deleter();
}

int starts_block(DataPtr *pointer)
{
    return blocks.count(pointer->data);
}

int checkpoint_has_usual_deleter()
{
    Delta delta = allocator->setCheckpointPoolState(0, {});
    return delta.allocated.at(0).context.get_deleter() == allocator->raw_deleter();
}

void use_pool(int is_on)
{
    is_on ? allocator->beginAllocateToPool(0, {}, {}) : allocator->endAllocateToPool(0, {});
}

int memory_allocated(int wants_peak)
{
    Stat stat = allocator->getDeviceStats(0).arrays[4][0];
    return wants_peak ? stat.peak : stat.current;
}

int memory_in_blocks()
{
    return usage.current;
}

void reset_peak()
{
    allocator->resetPeakStats(0);
}

void empty_cache()
{
    allocator->emptyCache({});
}

void replace_allocator()
{
    allocator = new Allocator;
}
}
