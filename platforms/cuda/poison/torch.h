/* What --poison uses of PyTorch's C++ interface, as C sees it under the x86-64 ABI. There a method
 * takes `this` first, or second if it returns a class, whose address then comes first. The
 * declarations are those of c10/cuda/CUDACachingAllocator.h in PyTorch 2.5 and later. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

typedef void (*TorchDeleter)(void *context);

/* c10::Device */
typedef struct {
    int8_t type, index;
} TorchDevice;

/* c10::DataPtr. Its std::unique_ptr keeps the deleter ahead of the pointer. */
typedef struct {
    void *data;
    TorchDeleter deleter;
    void *context;
    TorchDevice device;
} TorchPointer;

/* c10::cuda::CUDAStream */
typedef struct {
    TorchDevice device;
    int64_t id;
} TorchStream;

/* c10::MempoolId_t */
typedef struct {
    uint64_t first, second;
} TorchPool;

/* The start of a ShareableHandle. */
typedef struct {
    ptrdiff_t offset;
} TorchShared;

/* A CheckpointDelta, which is two std::vectors. */
typedef struct {
    void *freed[3];
    TorchPointer *allocated, *allocated_end, *allocated_capacity;
} TorchDelta;

/* A StatArray: the total, and then the pools of small and of large blocks. */
typedef struct {
    int64_t current, peak, allocated, freed;
} TorchStat[3];

/* The start of a DeviceStats. */
typedef struct {
    TorchStat counts[4];
    TorchStat allocated_bytes, reserved_bytes, active_bytes, inactive_split_bytes, requested_bytes;
} TorchStats;

/* Virtual methods of CUDAAllocator. */
typedef struct {
    TorchPointer *(*allocate)(TorchPointer *made, void *self, size_t bytes);
    TorchDeleter (*raw_deleter)(void *self);
    void (*record_stream)(void *self, const TorchPointer *pointer, TorchStream stream);
    void *(*get_base_allocation)(void *self, void *data, size_t *bytes);
    TorchShared *(*share_ipc_handle)(TorchShared *made, void *self, void *data);
    void (*begin_allocate_to_pool)(void *self, int8_t device, TorchPool pool, void *filter);
    void (*end_allocate_to_pool)(void *self, int8_t device, TorchPool pool);
    TorchDelta *(*set_checkpoint)(TorchDelta *made, void *self, int8_t device, void *state);
    void (*empty_cache)(void *self, TorchPool pool); /* older versions ignore `pool` */
    TorchStats *(*get_device_stats)(TorchStats *made, void *self, int8_t device);
    void (*reset_peak_stats)(void *self, int8_t device);
} TorchMethods;

/* Replaces methods of PyTorch's CUDA allocator, and saves its own in `original`. `extension` is the
 * file of torch._C, which must be loaded. Returns the allocator, or NULL if it has changed nothing:
 * either this PyTorch is built without CUDA, or `result` says what is wrong. */
void *torch_replace_methods(const char *extension, const TorchMethods *replacements,
                            TorchMethods *original, Result *result);

/* The allocator that PyTorch uses now. */
void *torch_allocator(void);

/* The calling thread's current cudaStream_t. */
void *torch_current_stream(int device);
