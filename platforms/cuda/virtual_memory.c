/* Device memory between unmapped addresses, through the driver's virtual memory API. */
#include "platforms/cuda/module.h"
#include "platforms/gpu/library.h"

#include <cuda.h>

static struct {
    __typeof__(cuMemGetAllocationGranularity) *granularity;
    __typeof__(cuMemAddressReserve) *reserve;
    __typeof__(cuMemAddressFree) *unreserve;
    __typeof__(cuMemCreate) *create;
    __typeof__(cuMemRelease) *release;
    __typeof__(cuMemMap) *map;
    __typeof__(cuMemUnmap) *unmap;
    __typeof__(cuMemSetAccess) *set_access;
} cu;

static const LibrarySymbol SYMBOLS[] = {
    {"cuMemGetAllocationGranularity", &cu.granularity},
    {"cuMemAddressReserve", &cu.reserve},
    {"cuMemAddressFree", &cu.unreserve},
    {"cuMemCreate", &cu.create},
    {"cuMemRelease", &cu.release},
    {"cuMemMap", &cu.map},
    {"cuMemUnmap", &cu.unmap},
    {"cuMemSetAccess", &cu.set_access},
    {NULL, NULL},
};

/* Memory on the one device that the process can see. */
static const CUmemAllocationProp ON_DEVICE = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location.type = CU_MEM_LOCATION_TYPE_DEVICE};

size_t cuda_page_bytes(void)
{
    static size_t bytes;
    g_auto(Result) unused = {0};
    if (!bytes && library_load(CUDA_DRIVER_FILES, SYMBOLS, "", &unused) &&
        cu.granularity(&bytes, &ON_DEVICE, CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS)
        bytes = 0;
    return bytes;
}

static CUresult map_new_memory(CUdeviceptr address, size_t bytes)
{
    CUmemGenericAllocationHandle memory = 0;
    CUresult code = cu.create(&memory, bytes, &ON_DEVICE, 0);
    if (code != CUDA_SUCCESS)
        return code;
    code = cu.map(address, bytes, 0, memory, 0);
    /* The memory lives on until it is unmapped. */
    cu.release(memory);
    if (code != CUDA_SUCCESS)
        return code;
    CUmemAccessDesc access = {ON_DEVICE.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    code = cu.set_access(address, bytes, &access, 1);
    if (code != CUDA_SUCCESS)
        cu.unmap(address, bytes);
    return code;
}

int cuda_map(uint64_t *address, size_t bytes, size_t gap_bytes)
{
    CUdeviceptr reserved = 0;
    CUresult code = cu.reserve(&reserved, bytes + 2 * gap_bytes, 0, 0, 0);
    if (code != CUDA_SUCCESS)
        return (int)code;
    *address = reserved + gap_bytes;
    code = map_new_memory(*address, bytes);
    if (code != CUDA_SUCCESS)
        cu.unreserve(reserved, bytes + 2 * gap_bytes);
    return (int)code;
}

void cuda_unmap(uint64_t address, size_t bytes, size_t gap_bytes)
{
    cu.unmap(address, bytes);
    cu.unreserve(address - gap_bytes, bytes + 2 * gap_bytes);
}
