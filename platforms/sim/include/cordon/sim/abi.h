/* What simulated code and the simulator's runtime know of each other. This is C and C++. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct uint3 {
    unsigned x, y, z;
} CordonSimIndex;

typedef unsigned long long CordonSimBits;

/* An H100's limits, and an MI250's. */
enum {
    CORDON_SIM_MAX_THREADS = 1024,
    CORDON_SIM_MAX_BLOCK_Z = CORDON_SIM_WARP_SIZE == 32 ? 64 : 1024,
    CORDON_SIM_MAX_GRID_YZ = CORDON_SIM_WARP_SIZE == 32 ? 65535 : 0x7fffffff,
    CORDON_SIM_DEFAULT_SHARED_BYTES = (CORDON_SIM_WARP_SIZE == 32 ? 48 : 64) * 1024,
    CORDON_SIM_MAX_SHARED_BYTES = (CORDON_SIM_WARP_SIZE == 32 ? 227 : 64) * 1024,
    CORDON_SIM_MAX_PARAMETER_BYTES = 32764,
    CORDON_SIM_MEMORY_GIB = 16, /* that it claims to have; more is given if the host has it */
};

/* Each image exports one of these, as `cordon_sim_image`. */
typedef struct {
    const char *start, *end;
    int has_checks, has_hooks;
} CordonSimImage;

/* Launches */

/* Runs the thread `*first`, and those after it for as long as they lie before cordon_sim_last. */
typedef void (*CordonSimKernel)(const CordonSimIndex *first);
extern const CordonSimIndex *cordon_sim_last;

/* Names the kernel of a launch, and copies its parameters. Working out that launch's sizes may take
 * other launches, so each launch is of the latest kernel that has not had one. */
void cordon_sim_prepare(CordonSimKernel kernel, const char *name, const void *parameters,
                        size_t bytes);
void cordon_sim_launch(CordonSimIndex grid, CordonSimIndex block, size_t shared_bytes);
/* The running kernel's __launch_bounds__. */
void cordon_sim_bound(unsigned max_threads);

/* Variables */

typedef struct {
    const char *name;
    size_t bytes, element_bytes; /* no bytes: it is `extern` */
    void *address;
    int is_counted;
} CordonSimShared;

void *cordon_sim_shared(CordonSimShared *declaration);
int cordon_sim_variable(const char *name, const volatile void *address, size_t bytes,
                        size_t element_bytes);

/* Threads that meet. A `site` tells one place in the source from another. Results come from a
 * second call, so that the first can end by going straight into another thread. */

void cordon_sim_barrier(int site, int vote);
/* How many came to the last barrier with a true vote, in the low half, and with a false one. */
CordonSimBits cordon_sim_votes(void);
/* The thread executes a `return;`. */
void cordon_sim_return(void);

typedef enum {
    CORDON_SIM_SYNC,
    CORDON_SIM_SHUFFLE,
    CORDON_SIM_BALLOT,
    CORDON_SIM_MATCH,
    CORDON_SIM_ADD,
    CORDON_SIM_MIN, /* of signed 64-bit values */
    CORDON_SIM_MAX,
    CORDON_SIM_AND,
    CORDON_SIM_OR,
    CORDON_SIM_XOR,
} CordonSimMeeting;

/* Meets the lanes in `mask`; or, given a `site`, whichever lanes get there together. */
void cordon_sim_meet(CordonSimMeeting meeting, CordonSimBits mask, int site, CordonSimBits value,
                     unsigned source_lane);
CordonSimBits cordon_sim_received(void);

/* Atomics. No other thread runs between a load and the store that follows it. */

typedef enum { CORDON_SIM_UPDATE, CORDON_SIM_EXCHANGE, CORDON_SIM_COMPARE } CordonSimAtomic;

CordonSimBits cordon_sim_atomic_load(const void *address, size_t bytes, CordonSimAtomic atomic);
void cordon_sim_atomic_store(void *address, size_t bytes, CordonSimAtomic atomic,
                             CordonSimBits value);
void cordon_sim_fence(void);
void cordon_sim_sleep(void);
long long cordon_sim_clock(void);
int cordon_sim_is_in_kernel(void);
void cordon_sim_trap(void);
void cordon_sim_unsupported(const char *construct);

/* Numbers */

typedef enum { CORDON_SIM_RN, CORDON_SIM_RZ, CORDON_SIM_RU, CORDON_SIM_RD } CordonSimRounding;
typedef enum { CORDON_SIM_F16, CORDON_SIM_BF16, CORDON_SIM_E4M3, CORDON_SIM_E5M2 } CordonSimFormat;

#define CORDON_SIM_PURE __attribute__((const))
/* `operation` is one of + - * /, f for a * b + c, or s for the square root of a. */
CORDON_SIM_PURE float cordon_sim_float(char operation, CordonSimRounding rounding, float a, float b,
                                       float c);
CORDON_SIM_PURE double cordon_sim_double(char operation, CordonSimRounding rounding, double a,
                                         double b, double c);
CORDON_SIM_PURE float cordon_sim_to_float(long double value, CordonSimRounding rounding);
CORDON_SIM_PURE double cordon_sim_to_double(long double value, CordonSimRounding rounding);
CORDON_SIM_PURE unsigned cordon_sim_narrow(double value, CordonSimFormat format,
                                           CordonSimRounding rounding, int saturates);
CORDON_SIM_PURE float cordon_sim_widen(unsigned bits, CordonSimFormat format);
/* a * b + c, such that rounding it to a narrow format rounds only once. */
CORDON_SIM_PURE double cordon_sim_narrow_fma(float a, float b, float c);
CORDON_SIM_PURE double cordon_sim_erfcinv(double value);
CORDON_SIM_PURE double cordon_sim_erfinv(double value);

/* The host's runtime API. Errors have CUDA's numbers, which HIP shares. */

enum {
    CORDON_SIM_INVALID_VALUE = 1,
    CORDON_SIM_NO_MEMORY = 2,
    CORDON_SIM_INVALID_CONFIGURATION = 9,
    CORDON_SIM_INVALID_SYMBOL = 13,
    CORDON_SIM_INVALID_DEVICE = 101,
    CORDON_SIM_INVALID_HANDLE = 400,
};

typedef enum { CORDON_SIM_DEVICE, CORDON_SIM_MANAGED, CORDON_SIM_PINNED } CordonSimMemory;

int cordon_sim_allocate(void **address, size_t bytes, CordonSimMemory memory);
int cordon_sim_free(void *address, int is_pinned);
int cordon_sim_copy(void *to, const void *from, size_t bytes, int direction);
int cordon_sim_set(void *to, int byte, size_t bytes);
int cordon_sim_symbol(const volatile void *symbol, size_t offset, void **address);
int cordon_sim_allow_shared(int bytes);
/* Records an error as the last one, and returns it. */
int cordon_sim_error(int error, const char *reason);
int cordon_sim_last_error(int clears);
const char *cordon_sim_error_text(int error, int wants_name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
