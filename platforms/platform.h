/* The interface of a platform, which is a module, lib/cordon/NAME.so, that exports one function
 * table. Only runners load it, and each uses a part: compile workers use the toolchain, the device
 * monitor uses the monitor, attempts and probes use the device operations, and `cordon health` uses
 * those and the device benchmark. */
#pragma once

#include "base/outcome.h"
#include "platforms/device_benchmark.h"
#include "platforms/toolchain.h"

#include <stdint.h>

/* Where the addresses begin at which any access faults. */
typedef enum {
    FENCE_NONE,
    FENCE_AFTER,    /* unmapped ones follow the buffer */
    FENCE_BEFORE,   /* unmapped ones come before it */
    FENCE_MEMCHECK, /* it is an allocation of its own with no guard zones, which memcheck watches */
} Fence;

enum { BUFFER_ALIGNMENT = 256 };

/* A tensor's memory on the device. A guard zone lies directly on either side of it. On the side of
 * a fence, that zone reaches only to the nearest multiple of BUFFER_ALIGNMENT. */
typedef struct {
    const char *name;
    size_t bytes, element_bytes, guard_bytes;
    bool is_poisoned; /* it is filled with values that a kernel must not use */
    uint64_t address; /* of the first element; set by `allocate` */
    /* How far the first element is to lie past a multiple of BUFFER_ALIGNMENT. */
    size_t misalignment;
    Fence fence;
    bool is_fenced; /* set by `allocate` if it could give the buffer its fence */
} Buffer;

/* A host function reads its arguments where they lie, so they are aligned for any type. */
enum { ARGUMENT_ALIGNMENT = 256 };

/* One launch of a kernel, with its arguments resolved to values. */
typedef struct {
    const char *name;   /* as the manifest spells it */
    const char *where;  /* file:line of the launch */
    const char *symbol; /* in the image */
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t cluster[3]; /* the blocks of a cluster; zeros leave that to the kernel */
    bool is_cooperative;
    void **arguments; /* a pointer to the value of each parameter */
    const size_t *argument_bytes;
    size_t argument_count;
    const guint *after; /* in a graph: the earlier launches that must end before this one starts */
    size_t after_count;
} KernelLaunch;

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_MAX_RANK = 5 };

/* These have the numbers of CUtensorMapDataType. */
typedef enum {
    TENSOR_MAP_U8,
    TENSOR_MAP_U16,
    TENSOR_MAP_U32,
    TENSOR_MAP_I32,
    TENSOR_MAP_U64,
    TENSOR_MAP_I64,
    TENSOR_MAP_F16,
    TENSOR_MAP_F32,
    TENSOR_MAP_F64,
    TENSOR_MAP_BF16,
} TensorMapType;

/* A tiled tensor map for TMA, before it is encoded. The innermost axis comes first. */
typedef struct {
    uint64_t address;
    TensorMapType type;
    uint32_t rank;
    uint64_t shape[TENSOR_MAP_MAX_RANK], stride_bytes[TENSOR_MAP_MAX_RANK];
    uint32_t box[TENSOR_MAP_MAX_RANK];
    uint32_t swizzle_bytes; /* 0, 32, 64 or 128 */
    bool fills_nan;
} TensorMap;

typedef enum {
    WORK_STREAM, /* the launches, one after another */
    WORK_GRAPH,  /* the launches, in any order that their `after` allows */
    WORK_CALL,   /* one host function (<cordon/host_function.h>); its grid and block mean nothing */
} WorkKind;

typedef struct {
    uint64_t to, from;
    size_t bytes;
} DeviceCopy;

/* The time that some work took on a device whose caches held none of its data. */
typedef struct {
    /* Set by the caller. If true, the time runs from an idle device until it is idle again, and
     * includes host code. Otherwise the launches queue up behind the clearing of the caches, which
     * hides what they cost the host. */
    bool is_end_to_end;
    /* Set by the caller: copies to make the moment that the clock stops. */
    const DeviceCopy *snapshots;
    size_t snapshot_count;
    double us;
    double unjoined_us; /* the part of `us` after the default stream had finished */
    double waited_us;   /* the part of `us` that a simulator spent off the CPU */
} TimingSample;

/* What one call of DeviceOps.run is to do. */
typedef struct {
    WorkKind kind;
    int image_fd;
    const KernelLaunch *launches;
    size_t count; /* on a GPU it may be 0, to wait or to time nothing */
    /* With this, a simulator chooses an order for work that a GPU would overlap. */
    uint64_t seed;
    /* If this is not 0, the image stays loaded, and keeps its variables for the next work that has
     * the same descriptor and the same instance. */
    guint instance;
    TimingSample *sample; /* NULL if the work is not timed */
} Work;

static inline void *work_key(const Work *work)
{
    return GSIZE_TO_POINTER((gsize)work->instance << 32 | (guint)work->image_fd);
}

/* The operations on the one device that the process can see, for attempts and probes. A function
 * that returns false has set the result, whose outcome says who is to blame. */
typedef struct {
    bool (*open)(Result *result);
    /* Allocates all of a case's buffers at once, so that the blame for a lack of memory can go by
     * their sum. */
    bool (*allocate)(Buffer *buffers, size_t count, Result *result);
    void (*release)(const Buffer *buffers, size_t count);
    bool (*upload)(uint64_t to, const void *from, size_t bytes, Result *result);
    bool (*download)(void *to, uint64_t from, size_t bytes, Result *result);
    /* Returns the host memory that copies are quickest to and from, or NULL with the result set.
     * Every call must ask for the same size, and gets the same memory. A platform on which any
     * memory is as quick leaves this NULL. */
    void *(*window)(size_t bytes, Result *result);
    bool (*fill)(uint64_t to, uint8_t byte, size_t bytes, Result *result);
    bool (*copy)(uint64_t to, uint64_t from, size_t bytes, Result *result);
    /* Writes the TENSOR_MAP_BYTES that a kernel takes to `encoded`, in host memory. */
    bool (*encode_tensor_map)(const TensorMap *map, void *encoded, Result *result);
    /* Loads the image, starts the work, and waits until the whole device is idle. */
    bool (*run)(const Work *work, Result *result);
    /* Unloads the images that stayed loaded, except for host code. A platform on which all code is
     * host code leaves this NULL. */
    void (*unload)(void);
    /* Applies probe_word (probe.h) to `count` words in place. */
    bool (*probe)(uint64_t words, uint32_t count, Result *result);
    uint32_t probe_words; /* enough to reach every multiprocessor; a multiple of PROBE_BLOCK */
} DeviceOps;

/* A device as the driver describes it to the device monitor. */
typedef struct {
    char *uuid;       /* its identity on the host */
    char *mask_entry; /* what selects it in a child's mask; NULL for the UUID */
    char *model;
    char *arch;
    char bus_id[24]; /* its PCI address */
    uint64_t memory_bytes;
    int units;       /* multiprocessors */
    bool exclusive;  /* it allows one context at a time */
    bool integrated; /* it is part of the CPU, and is used only when it is named */
} DeviceInfo;

/* Whom the management library's findings blame. When there are several, the highest value counts.
 */
typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_CONTAINED, /* a hardware error that spoiled the attempt but not the device */
    EVIDENCE_HOST,      /* the driver reports a fault that every GPU of the host shares */
    EVIDENCE_HARDWARE,  /* this device is faulty */
} Evidence;

/* What the management library has seen on one device, for a check. */
typedef struct {
    Evidence evidence;
    GPtrArray *findings; /* phrases that back the evidence */
    GPtrArray *notes;    /* phrases that blame no device, such as the Xid of an illegal access */
    GPtrArray *holders;  /* the processes that have memory on it */
} Health;

typedef enum {
    READING_CELSIUS,
    READING_WATTS,
    READING_WATT_LIMIT,
    READING_MHZ,
    READING_MAX_MHZ,
    READING_MEMORY_MHZ,
    READING_ECC, /* 1 when it is on */
    READING_CORRECTED,
    READING_UNCORRECTED,
    READING_BUSY_PERCENT,
    READING_PROCESSES,
    READING_HOST_DEVICES, /* the host's GPUs, whatever the mask */
} Reading;

enum { READING_COUNT = READING_HOST_DEVICES + 1 };

/* A device's sensors and counters. What it cannot report stays NaN, NULL or empty. */
typedef struct {
    double values[READING_COUNT];
    GStrv throttles; /* what holds its clock down */
    char driver[96];
} Readings;

/* A process that the management library sees on one of the host's GPUs. */
typedef struct {
    unsigned pid;
    char gpu[96];    /* its UUID or address, for messages */
    GArray *devices; /* guint: the listed devices that are this GPU or part of it; may be empty */
} GpuProcess;

/* How a vendor with a single layer of masks numbers its GPUs. See runner/numbering.h. */
typedef struct {
    const char *mask_variable;
    const char *order_variable, *pci_order; /* the setting that numbers GPUs by their addresses */
    /* Fills in each listed device's number in that order, and returns true, if what this process
     * has seen is enough to tell. */
    bool (*deduce)(int *numbers);
} Numbering;

/* What the device monitor asks of the driver and the management library. It opens no device. */
typedef struct {
    /* Appends the devices inside the inherited mask, and keeps the driver open. */
    bool (*list)(GArray *devices /* DeviceInfo */, Result *result);
    /* Starts to collect events from the listed devices. */
    void (*watch)(void);
    /* Reports what has happened to a device since the last call. `after_failure` allows a short
     * wait for events that are on their way. */
    void (*health)(guint index, bool after_failure, Health *health);
    /* Reads the sensors. Returns false if the management library cannot be asked about this device
     * at all. */
    bool (*read)(guint index, Readings *readings, Result *result);
    /* Appends the processes on all the host's GPUs, also those outside the inherited mask. */
    void (*list_processes)(GArray *processes /* GpuProcess */);
    const Numbering *numbering; /* NULL where commands count their devices from 0 */
} Monitor;

typedef struct {
    const Toolchain *toolchain;
    const DeviceOps *device;
    const Monitor *monitor;                  /* NULL for a simulator */
    const DeviceBenchmark *device_benchmark; /* NULL for a simulator */
} Platform;

#define PLATFORM_EXPORT __attribute__((visibility("default")))

/* The name of the table in each module. */
extern PLATFORM_EXPORT const Platform cordon_platform;
