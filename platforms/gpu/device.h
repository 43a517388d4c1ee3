/* Implements DeviceOps once for every GPU. The cuda and hip modules each supply a GpuDriver, which
 * holds the calls that the vendors' APIs have in common. */
#pragma once

#include "platforms/platform.h"

/* A kernel and what it is launched with. */
typedef struct {
    void *function;
    const KernelLaunch *launch;
} GpuKernel;

/* Says who is to blame for one of the vendor's error codes. An error that is not listed is a fault
 * of the task, unless the probe that follows every failure finds the device faulty. */
typedef struct {
    int code;
    Outcome outcome;
    const char *remedy; /* or NULL */
} GpuBlame;

/* The vendor's driver calls, each of which returns 0 or the vendor's error code. */
typedef struct {
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*release)(uint64_t address);
    int (*allocate_pinned)(void **memory, size_t bytes, unsigned flags);
    int (*release_pinned)(void *memory);
    int (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    int (*upload)(uint64_t to, const void *from, size_t bytes);
    int (*download)(void *to, uint64_t from, size_t bytes);
    int (*fill)(uint64_t to, unsigned char byte, size_t bytes);
    int (*fill_async)(uint64_t to, unsigned char byte, size_t bytes, void *stream);
    int (*copy)(uint64_t to, uint64_t from, size_t bytes, void *stream); /* asynchronous */
    int (*create_event)(void **event, unsigned flags);
    int (*destroy_event)(void *event);
    int (*record_event)(void *event, void *stream);
    int (*wait_event)(void *event);
    int (*elapsed_ms)(float *ms, void *start, void *end);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*get_function)(void **function, void *module, const char *symbol);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
    int (*synchronize)(void);
    int (*create_graph)(void **graph, unsigned flags);
    int (*destroy_graph)(void *graph);
    int (*instantiate_graph)(void **executable, void *graph, unsigned long long flags);
    int (*launch_graph)(void *executable, void *stream);
    int (*destroy_executable)(void *executable);

    /* The rest is the vendor module's own code. */
    bool (*open)(Result *result);
    int (*cache_bytes)(int *bytes); /* of the largest cache of the open device */
    int (*describe)(int *units, int *is_integrated);
    /* The unit of `map`, or 0 if the device cannot map. NULL, like `map`, if no device can. */
    size_t (*page_bytes)(void);
    /* Allocates memory that has `gap_bytes` of unmapped addresses on either side. */
    int (*map)(uint64_t *address, size_t bytes, size_t gap_bytes);
    void (*unmap)(uint64_t address, size_t bytes, size_t gap_bytes);
    int (*allow_shared_bytes)(void *function, unsigned bytes); /* NULL if there is no need */
    /* For a launch that has a cluster size or is cooperative. */
    int (*launch_with_attributes)(GpuKernel kernel);
    /* Returns what the device or its runtime lacks for such a launch, with a remedy; or NULL. */
    const char *(*why_no_attributes)(const KernelLaunch *launch, bool is_in_graph);
    bool (*encode_tensor_map)(const TensorMap *map, void *encoded, Result *result);
    int (*add_kernel_node)(void **node, void *graph, void *const *after, size_t after_count,
                           GpuKernel kernel);
    int (*upload_graph)(void *executable, void *stream); /* NULL if there is no such call */
    const char *why_no_graphs;                           /* with a remedy; NULL when graphs work */
    /* For a runtime that aborts on a fault: it is told what is about to run, and NULL afterwards,
     * so that the fault can be tied to a launch. */
    void (*announce)(const char *doing);
    void (*name_error)(int code, const char **name, const char **meaning /* or NULL */);
    const GpuBlame *blame; /* ends with code 0 */
    int out_of_memory;
    /* Returns a borrowed image that holds the kernel `probe(unsigned *words)`, or NULL with the
     * result set. */
    const void *(*probe_image)(Result *result);
    const void *(*sweep_image)(Result *result); /* the same for `sweep` (device_benchmark.h) */
} GpuDriver;

/* Each vendor's module defines this, and fills in the library's calls when it opens. */
extern GpuDriver gpu_driver;

extern const DeviceOps gpu_device_ops;
extern const DeviceBenchmark gpu_benchmark;

/* Turns a call's error code into a result. Returns whether the call succeeded. */
bool gpu_check(int code, const char *doing, Result *result);
bool gpu_check_open(int code, Result *result);

/* work.c */
bool gpu_run(const Work *work, Result *result);
void gpu_unload(void);
bool gpu_run_image(const void *image, const Work *work, Result *result);
