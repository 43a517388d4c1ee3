#include "platforms/cuda/poison/torch.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The caching allocator's class is hidden, and the order of its methods changes between versions.
 * CUDAPluggableAllocator has the same base class and is exported, so its table shows the order. Its
 * mangled names also confirm the parameters' types. */
#define CLASS "5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator"
#define METHOD(member, ...)                                                                        \
    {                                                                                              \
        offsetof(TorchMethods, member),                                                            \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* A table starts with the offset of its object and with its type's information. */
enum { TABLE_HEADER_SLOTS = 2 };

static const struct {
    size_t member;
    const char *names[2]; /* in different versions */
} METHODS[] = {
    METHOD(allocate, "_ZN" CLASS "8allocateEm"),
    METHOD(raw_deleter, "_ZNK" CLASS "11raw_deleterEv"),
    METHOD(record_stream, "_ZN" CLASS "12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE"),
    METHOD(get_base_allocation, "_ZN" CLASS "17getBaseAllocationEPvPm"),
    METHOD(share_ipc_handle, "_ZN" CLASS "14shareIpcHandleEPv"),
    METHOD(begin_allocate_to_pool,
           "_ZN" CLASS "19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"),
    METHOD(end_allocate_to_pool, "_ZN" CLASS "17endAllocateToPoolEaSt4pairIyyE"),
    METHOD(set_checkpoint, "_ZN" CLASS "22setCheckpointPoolStateEaSt10shared_"
                           "ptrIN3c104cuda20CUDACachingAllocator14AllocatorStateEE"),
    METHOD(empty_cache, "_ZN" CLASS "10emptyCacheESt4pairIyyE", "_ZN" CLASS "10emptyCacheEv"),
    METHOD(get_device_stats, "_ZN" CLASS "14getDeviceStatsEa"),
    METHOD(reset_peak_stats, "_ZN" CLASS "14resetPeakStatsEa"),
};

static void **allocator;
static TorchStream (*get_current_stream)(int8_t device);
static void *(*unwrap_stream)(const TorchStream *stream);

/* The method's index in the table of any CUDAAllocator, or -1. */
static int find_slot(void *library, void *const *table, size_t slots, const char *const names[2])
{
    for (int i = 0; i < 2 && names[i]; i++) {
        void *method = dlsym(library, names[i]);
        for (size_t slot = TABLE_HEADER_SLOTS; method && slot < slots; slot++)
            if (table[slot] == method)
                return (int)slot - TABLE_HEADER_SLOTS;
    }
    return -1;
}

static bool find_slots(void *library, int *slots)
{
    void **table = dlsym(library, "_ZTVN" CLASS "E");
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!table || !dladdr1(table, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        slots[i] = find_slot(library, table, symbol->st_size / sizeof *table, METHODS[i].names);
        if (slots[i] < 0)
            return false;
    }
    return true;
}

static bool make_writable(void **slot)
{
    uintptr_t offset = (uintptr_t)slot % (uintptr_t)sysconf(_SC_PAGESIZE);
    return mprotect((char *)slot - offset, offset + sizeof *slot, PROT_READ | PROT_WRITE) == 0;
}

void *torch_replace_methods(const char *extension, const TorchMethods *replacements,
                            TorchMethods *original, Result *result)
{
    void *library = dlopen(extension, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "--poison finds no PyTorch in %s", extension);
        return NULL;
    }
    get_current_stream = dlsym(library, "_ZN3c104cuda20getCurrentCUDAStreamEa");
    if (!get_current_stream)
        return NULL;
    unwrap_stream = dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv");
    allocator = dlsym(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
    int slots[G_N_ELEMENTS(METHODS)];
    bool fits = unwrap_stream && allocator && find_slots(library, slots);
    void **table = fits ? *(void ***)*allocator : NULL;
    for (size_t i = 0; fits && i < G_N_ELEMENTS(METHODS); i++)
        fits = make_writable(&table[slots[i]]);
    if (!fits) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "--poison does not know the allocator of this PyTorch; use a version from 2.5 "
                   "to 2.11, or leave the option out");
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        memcpy((char *)original + METHODS[i].member, &table[slots[i]], sizeof *table);
        memcpy(&table[slots[i]], (const char *)replacements + METHODS[i].member, sizeof *table);
    }
    return *allocator;
}

void *torch_allocator(void)
{
    return *allocator;
}

void *torch_current_stream(int device)
{
    TorchStream stream = get_current_stream((int8_t)device);
    return unwrap_stream(&stream);
}
