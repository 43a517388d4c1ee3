/* The device operations of any GPU, written against the calls on which the vendors' APIs agree. */
#pragma once

#include "platforms/platform.h"

/* A kernel and what it is launched with. */
typedef struct {
    void *function;
    const KernelLaunch *launch;
} GpuKernel;

/* Each call returns 0 or the vendor's error code. */
typedef struct {
    int (*allocate)(uint64_t *address, size_t bytes);
    int (*release)(uint64_t address);
    int (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    int (*upload)(uint64_t to, const void *from, size_t bytes);
    int (*download)(void *to, uint64_t from, size_t bytes);
    int (*fill)(uint64_t to, unsigned char byte, size_t bytes);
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
    int (*allow_shared_bytes)(void *function, unsigned bytes);
    int (*add_kernel_node)(void **node, void *graph, void *const *after, size_t after_count,
                           GpuKernel kernel);
    /* Sets the outcome and message for an error met while `doing` something. Returns false. */
    bool (*explain)(int code, const char *doing, Result *result);
    int out_of_memory;
    const char *probe_image; /* holds a kernel `probe(unsigned *words)` */
} GpuDriver;

/* Each vendor's module defines this, and fills in the library's calls when it opens. */
extern GpuDriver gpu_driver;

extern const DeviceOps gpu_device_ops;

/* Turns a call's error code into a result. Returns whether the call succeeded. */
bool gpu_check(int code, const char *doing, Result *result);

/* work.c */
bool gpu_run(const Work *work, Result *result);
bool gpu_run_image(const void *image, const Work *work, Result *result);
