/* A platform is a module, lib/cordon/NAME.so, that exports one function table. Only runners load
 * it. Each process uses one part: compile workers the toolchain, the device monitor the monitor,
 * attempts and probes the device, and `cordon health` the gauge with it. */
#pragma once

#include "base/outcome.h"
#include "platforms/gauge.h"
#include "platforms/toolchain.h"

#include <stdint.h>

/* A tensor's memory on the device. A guard zone lies directly on either side of it. */
typedef struct {
    const char *name;
    size_t bytes, element_bytes, guard_bytes;
    bool is_poisoned; /* what is uploaded to it is no value that a kernel may use */
    uint64_t address; /* of the first element; set by `allocate` */
} Buffer;

typedef struct {
    const char *name;   /* as the manifest spells it */
    const char *where;  /* file:line of the launch */
    const char *symbol; /* in the image */
    uint32_t grid[3], block[3], shared_bytes;
    void **arguments; /* a pointer to the value of each parameter, in 8 bytes */
    size_t argument_count;
    const guint *after; /* in a graph: the earlier launches that must end before this one starts */
    size_t after_count;
} KernelLaunch;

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
    /* Given: count from an idle device until it is idle again, host code included. Otherwise the
     * launches queue up behind the clearing of the caches, which hides what they cost the host. */
    bool is_end_to_end;
    const DeviceCopy *snapshots; /* given: made the moment that the clock stops */
    size_t snapshot_count;
    double us;
    double unjoined_us; /* of that, after the default stream had finished */
    double waited_us;   /* of that, which a simulator spent off the CPU */
} Lap;

typedef struct {
    WorkKind kind;
    int image_fd;
    const KernelLaunch *launches;
    size_t count;  /* on a GPU it may be 0, to wait or to time nothing */
    uint64_t seed; /* for a simulator, which chooses the order of what a device would overlap */
    /* Unless it is 0, the image stays loaded, and keeps its variables for the next work that has
     * the same descriptor and this number. */
    guint instance;
    Lap *lap; /* or NULL */
} Work;

static inline void *work_key(const Work *work)
{
    return GSIZE_TO_POINTER((gsize)work->instance << 32 | (guint)work->image_fd);
}

/* The one device that the process can see. A function that returns false has set the result, whose
 * outcome says who is to blame. */
typedef struct {
    bool (*open)(Result *result);
    /* All of a case's buffers at once, so that a lack of memory is judged on their sum. */
    bool (*allocate)(Buffer *buffers, size_t count, Result *result);
    void (*release)(const Buffer *buffers, size_t count);
    bool (*upload)(uint64_t to, const void *from, size_t bytes, Result *result);
    bool (*download)(void *to, uint64_t from, size_t bytes, Result *result);
    /* Host memory that copies are quickest to and from, or NULL with the result set. Every call
     * must ask for the same size, and gets the same memory. NULL where any memory is as quick. */
    void *(*window)(size_t bytes, Result *result);
    bool (*fill)(uint64_t to, uint8_t byte, size_t bytes, Result *result);
    bool (*copy)(uint64_t to, uint64_t from, size_t bytes, Result *result);
    /* Loads the image, starts the work, and waits until the whole device is idle. */
    bool (*run)(const Work *work, Result *result);
    /* Drops the images that stayed loaded, all but host code. NULL where all code is host code. */
    void (*unload)(void);
    /* Applies probe_word (probe.h) to `count` words in place. */
    bool (*probe)(uint64_t words, uint32_t count, Result *result);
    uint32_t probe_words; /* enough to reach every multiprocessor; a multiple of PROBE_BLOCK */
} DeviceOps;

typedef struct {
    char *uuid;       /* its identity on the host */
    char *mask_entry; /* what selects it in a child's mask; NULL for the UUID */
    char *model;
    char *arch;
    char bus_id[24]; /* its PCI address */
    uint64_t memory_bytes;
    int units;       /* multiprocessors */
    bool exclusive;  /* it allows one context at a time */
    bool integrated; /* into the CPU, so that it is used only when it is named */
} DeviceInfo;

typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_CONTAINED, /* a hardware error that spoiled the attempt but not the device */
    EVIDENCE_HOST,      /* the driver reports a fault that every GPU of the host shares */
    EVIDENCE_HARDWARE,  /* this device is faulty */
} Evidence;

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
    READING_HOST_DEVICES, /* whatever the mask */
} Reading;

enum { READING_COUNT = READING_HOST_DEVICES + 1 };

/* What a device cannot report stays NaN, NULL or empty. */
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

typedef struct {
    /* Appends the devices inside the inherited mask, and keeps the driver open. */
    bool (*list)(GArray *devices /* DeviceInfo */, Result *result);
    /* Starts to collect events from the listed devices. */
    void (*watch)(void);
    /* What has happened to a device since the last call. `after_failure` allows a short wait for
     * events that are on their way. */
    void (*health)(guint index, bool after_failure, Health *health);
    /* False when the management library cannot be asked about this device at all. */
    bool (*read)(guint index, Readings *readings, Result *result);
    /* Appends the processes on all the host's GPUs, also those outside the inherited mask. */
    void (*list_processes)(GArray *processes /* GpuProcess */);
    const Numbering *numbering; /* NULL where commands count their devices from 0 */
} Monitor;

typedef struct {
    const Toolchain *toolchain;
    const DeviceOps *device;
    const Monitor *monitor;                  /* NULL for a simulator */
    const DeviceBenchmark *device_benchmark; /* likewise */
} Platform;

#define PLATFORM_EXPORT __attribute__((visibility("default")))

/* The name of the table in each module. */
extern PLATFORM_EXPORT const Platform cordon_platform;
