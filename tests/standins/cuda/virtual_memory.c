#include "tests/standins/cuda/virtual_memory.h"

#include "tests/standins/device_benchmark.h"

#include <cuda.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 2 << 20, MOST_RESERVATIONS = 256 };

/* Each holds at most one mapping. */
typedef struct {
    CUdeviceptr start, mapped;
    size_t bytes, mapped_bytes;
} Reservation;

static Reservation reservations[MOST_RESERVATIONS];

static Reservation *find(CUdeviceptr address)
{
    for (Reservation *at = reservations; at < reservations + MOST_RESERVATIONS; at++)
        if (address ? address - at->start < at->bytes : !at->bytes)
            return at;
    return NULL;
}

bool standin_is_unmapped(const void *address)
{
    const Reservation *around = find((CUdeviceptr)address);
    return around && (CUdeviceptr)address - around->mapped >= around->mapped_bytes;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    *bytes = PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    g_assert(start != MAP_FAILED && bytes % PAGE_BYTES == 0);
    *find(0) = (Reservation){.start = *address = (CUdeviceptr)start, .bytes = bytes};
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    Reservation *own = find(address);
    g_assert(own->start == address && own->bytes == bytes && !own->mapped_bytes);
    munmap((void *)address, bytes);
    own->bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    if (standin_number(standin_opened(), "no_mappings"))
        return CUDA_ERROR_NOT_SUPPORTED;
    *memory = bytes;
    return standin_can_allocate(standin_opened(), bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle memory)
{
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle memory, unsigned long long flags)
{
    Reservation *own = find(address);
    g_assert(bytes == memory && bytes % PAGE_BYTES == 0 &&
             (address - own->start) % PAGE_BYTES == 0);
    own->mapped = address;
    own->mapped_bytes = bytes;
    standin_tell(standin_opened(), "mapping", (int)(bytes >> 20));
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    return mprotect((void *)address, bytes, PROT_READ | PROT_WRITE) ? CUDA_ERROR_INVALID_VALUE
                                                                    : CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    Reservation *own = find(address);
    g_assert(own->mapped == address && own->mapped_bytes == bytes);
    own->mapped_bytes = 0;
    return mprotect((void *)address, bytes, PROT_NONE) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
