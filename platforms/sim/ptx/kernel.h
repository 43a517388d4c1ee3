/* A kernel that is ready to run: its own code and that of the functions that it may call, with its
 * constants and the layout of its shared memory. */
#pragma once

#include "platforms/sim/ptx/instruction.h"
#include "platforms/sim/ptx/module.h"

/* A parameter or result: in the kernel's parameters, or in a function's part of the stack. */
typedef struct {
    uint32_t offset, bytes;
} Parameter;

typedef struct {
    const Symbol *symbol;
    GArray *code;     /* Instruction; it ends with a `ret` or a branch */
    GArray *operands; /* Operand */
    GArray *parameters;
    Parameter result;
    size_t register_bytes; /* for a warp */
    size_t stack_bytes;    /* for a thread */
} Function;

/* Arrays are packed as on a device, and the low bits of an address are the position among them. The
 * bits above say which array it was derived from, so that an overflow into the next one is seen. */
enum { SHARED_TAG_SHIFT = 20, MAX_SHARED_ARRAYS = 2047 };

/* In an address that `mapa` has made, the top bits are a block's rank in the cluster + 1. That
 * leaves room for fewer arrays. */
enum {
    SHARED_RANK_SHIFT = 27,
    MAX_CLUSTER_ARRAYS = (1 << (SHARED_RANK_SHIFT - SHARED_TAG_SHIFT)) - 2
};

typedef struct {
    const Symbol *symbol;
    uint32_t position, address;
} SharedArray;

/* A part of the parameters that the code reads as one of its constants. */
typedef struct {
    Parameter place;
    guint constant;
} Argument;

typedef struct {
    const Function *entry;
    GHashTable *functions; /* by Symbol */
    GArray *constants;     /* uint64_t */
    GArray *arguments;
    GArray *shared_arrays; /* all `extern` ones are one, the last */
    size_t static_shared_bytes, parameter_bytes;
    unsigned max_threads; /* from __launch_bounds__, or 0 */
    bool has_barriers;
} Kernel;

Kernel *kernel_decode(const PtxModule *module, const Symbol *symbol);
void kernel_free(Kernel *kernel);

/* The constants of one launch, in the form of registers. Free them with g_aligned_free(). */
char *kernel_spread_constants(const Kernel *kernel, const char *parameters);

/* The array that a shared address belongs to. The result is not checked against their number. */
static inline unsigned kernel_shared_index(uint32_t address)
{
    return ((address + (3U << (SHARED_TAG_SHIFT - 3))) >> SHARED_TAG_SHIFT) - 1;
}
