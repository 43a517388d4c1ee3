/* The part of ROCm's binary interface that is the same in versions 5, 6 and 7. A module compiled
 * against one version's headers would need that version: they rename calls to match new layouts.
 * tests/standins/hip/abi.c compares all this with the headers that are installed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HIP_OUT_OF_MEMORY = 2,
    HIP_INSUFFICIENT_DRIVER = 35,
    HIP_NO_DEVICE = 100,
    HIP_INVALID_DEVICE = 101,
    HIP_INVALID_IMAGE = 200,
    HIP_NO_BINARY_FOR_GPU = 209,
    HIP_ECC_NOT_CORRECTABLE = 214,
    HIP_INVALID_KERNEL_FILE = 218,
};

enum { HIP_ATTRIBUTE_INTEGRATED = 16, HIP_ATTRIBUTE_L2_BYTES = 19, HIP_ATTRIBUTE_UNITS = 63 };

/* What the symbol hipGetDeviceProperties fills. ROCm 6 gave its new layout a new symbol. */
typedef struct {
    char name[256];
    size_t memory_bytes;
    char unread[132];
    char target[256]; /* such as gfx90a:sramecc+:xnack- */
    char rest[512];
} HipProperties;

typedef struct {
    uint32_t block[3];
    void **extra;
    void *function;
    uint32_t grid[3];
    void **arguments;
    unsigned shared_bytes;
} HipKernelNode;

enum { SMI_INSUFFICIENT_SIZE = 11 };

/* Hardware blocks, such as the memory controller, are numbered by single bits. */
enum { SMI_BLOCK_COUNT = 32 };

typedef struct {
    uint64_t corrected, uncorrected;
} SmiErrorCount;

typedef struct {
    uint32_t pid;
    uint64_t memory_bytes;
    uint64_t unread[2];
} SmiProcess;

enum {
    SMI_JUNCTION = 1,
    SMI_CURRENT = 0,
    SMI_CORE_CLOCK = 0,
    SMI_MEMORY_CLOCK = 4,
    SMI_DRIVER = 0
};

/* This layout is the exception: ROCm 6 changed it, and kept the call's name. */
enum { SMI_MAX_LEVELS = 33 };

typedef union {
    struct {
        uint32_t count, current;
        uint64_t hertz[SMI_MAX_LEVELS];
    } before_6;
    struct {
        uint8_t has_deep_sleep;
        uint32_t count, current;
        uint64_t hertz[SMI_MAX_LEVELS];
    } since_6;
} SmiClock;
