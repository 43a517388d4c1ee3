/* What simulated code and the simulator's runtime know of each other. This is C and C++. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* For functions that device code may call too. */
#ifdef __host__
#define CORDON_SIM_BOTH __host__ __device__ __attribute__((const))
#else
#define CORDON_SIM_BOTH
#endif

typedef struct uint3 {
    unsigned x, y, z;
} CordonSimIndex;

/* The limits of NVIDIA's devices, by compute capability, and of an MI250. */
enum {
    CORDON_SIM_MAX_THREADS = 1024,
    CORDON_SIM_MAX_BLOCK_Z = CORDON_SIM_WARP_SIZE == 32 ? 64 : 1024,
    CORDON_SIM_MAX_GRID_YZ = CORDON_SIM_WARP_SIZE == 32 ? 65535 : 0x7fffffff,
    CORDON_SIM_DEFAULT_SHARED_BYTES = (CORDON_SIM_WARP_SIZE == 32 ? 48 : 64) * 1024,
    CORDON_SIM_MAX_PARAMETER_BYTES = 32764,
    CORDON_SIM_UNITS = CORDON_SIM_WARP_SIZE == 32 ? 132 : 104, /* multiprocessors */
    CORDON_SIM_MEMORY_GIB = 16, /* that it claims to have; more is given if the host has it */
};

/* clang-format off */
#define CORDON_SIM_MAX_SHARED_BYTES(arch) ((size_t)1024 * (CORDON_SIM_WARP_SIZE == 64 ? 64 :         \
    (arch) < 70 ? 48 : (arch) == 70 ? 96 : (arch) == 75 ? 64 : (arch) == 86 || (arch) == 89 ? 99 :   \
    (arch) < 90 ? 163 : 227))
#define CORDON_SIM_RESERVED_SHARED_BYTES(arch) (CORDON_SIM_WARP_SIZE == 32 && (arch) >= 80 ? 1024 : 0)
#define CORDON_SIM_THREADS_PER_UNIT(arch) ((arch) == 75 ? 1024U : (arch) > 80 && (arch) < 90 ? 1536U : 2048U)
#define CORDON_SIM_BLOCKS_PER_UNIT(arch) ((arch) == 89 ? 24U : (arch) == 75 || (arch) == 86 || (arch) == 87 ? 16U : 32U)
/* clang-format on */

/* Numbers */

enum { CORDON_SIM_RN, CORDON_SIM_RZ, CORDON_SIM_RU, CORDON_SIM_RD };
enum { CORDON_SIM_F16, CORDON_SIM_BF16, CORDON_SIM_E4M3, CORDON_SIM_E5M2 };

CORDON_SIM_BOTH unsigned cordon_sim_narrow(double value, int format, int rounding, int saturates);
CORDON_SIM_BOTH float cordon_sim_widen(unsigned bits, int format);
CORDON_SIM_BOTH double cordon_sim_erfcinv(double value);
CORDON_SIM_BOTH double cordon_sim_erfinv(double value);
CORDON_SIM_BOTH double cordon_sim_erfcx(double x);
CORDON_SIM_BOTH double cordon_sim_normcdf(double x);
CORDON_SIM_BOTH double cordon_sim_sinpi(double x);
CORDON_SIM_BOTH double cordon_sim_cospi(double x);
CORDON_SIM_BOTH double cordon_sim_rcbrt(double x);
CORDON_SIM_BOTH double cordon_sim_norm(double a, double b, double c, double d);
CORDON_SIM_BOTH double cordon_sim_rnorm(double a, double b, double c, double d);

/* The host's runtime API. Errors have CUDA's numbers, which HIP shares. */

enum {
    CORDON_SIM_INVALID_VALUE = 1,
    CORDON_SIM_NO_MEMORY = 2,
    CORDON_SIM_INVALID_CONFIGURATION = 9,
    CORDON_SIM_INVALID_SYMBOL = 13,
    CORDON_SIM_INVALID_FUNCTION = 98,
    CORDON_SIM_INVALID_DEVICE = 101,
    CORDON_SIM_INVALID_HANDLE = 400,
    CORDON_SIM_LAUNCH_FAILURE = 719,
};

/* Records an error as the last one, and returns it. */
int cordon_sim_error(int error, const char *reason);
int cordon_sim_last_error(int clears);
const char *cordon_sim_error_text(int error, int wants_name);
long long cordon_sim_clock(void);

typedef struct {
    CordonSimIndex grid, block;
    size_t shared_bytes;
    void *stream;
    int is_cooperative;
    CordonSimIndex cluster;
} CordonSimLaunch;

typedef struct {
    size_t static_shared_bytes, allowed_shared_bytes, stack_bytes;
    int max_threads, blocks_per_unit;
} CordonSimKernelFacts;

/* A kernel or variable is named by the address that host code has for it. */
int cordon_sim_launch(const void *kernel, const CordonSimLaunch *launch, void **arguments);
int cordon_sim_allow_shared(const void *kernel, int bytes);
int cordon_sim_describe(const void *kernel, int threads, size_t shared_bytes,
                        CordonSimKernelFacts *facts);
int cordon_sim_symbol(const volatile void *stand_in, void **address, size_t *bytes);

/* The sizes in `<<<>>>`. The name of the second function is clang's choice. */
void cordon_sim_push(const CordonSimLaunch *launch);
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __cudaPopCallConfiguration(CordonSimIndex *grid, CordonSimIndex *block, size_t *shared_bytes,
                               void **stream);

typedef enum {
    CORDON_SIM_DEVICE,
    CORDON_SIM_MANAGED,
    CORDON_SIM_PINNED,
    CORDON_SIM_REGISTERED, /* the host's own, at the address that is given */
    CORDON_SIM_PAGEABLE,
    CORDON_SIM_EVENT,
} CordonSimMemory;

/* A function of the runtime API that works in the order of a stream. */
typedef struct {
    const char *name;
    void *stream;
    int is_async;
} CordonSimCall;

int cordon_sim_allocate(void **address, size_t bytes, CordonSimMemory memory);
int cordon_sim_free(void *address, int is_pinned, const CordonSimCall *call);
CordonSimMemory cordon_sim_memory_at(const void *address);
int cordon_sim_copy(void *to, const void *from, size_t bytes, int direction,
                    const CordonSimCall *call);
int cordon_sim_set(void *to, int byte, size_t bytes, const CordonSimCall *call);

/* A stream's handle is its number times the spacing, plus its flags. An event's is its address. */
enum { CORDON_SIM_STREAM_SPACING = 16, CORDON_SIM_NON_BLOCKING = 1 };
void *cordon_sim_new_stream(unsigned flags);

typedef enum {
    CORDON_SIM_RECORD,
    CORDON_SIM_WAIT_FOR_EVENT,
    CORDON_SIM_FINISH_STREAM,
    CORDON_SIM_FINISH_EVENT,
    CORDON_SIM_FINISH_ALL,
} CordonSimOrder;
int cordon_sim_order(CordonSimOrder order, const void *stream, const void *event);

/* A function of the driver API, of which there is only cuTensorMapEncodeTiled. */
void *cordon_sim_driver_function(const char *name);

/* The toolchain adds calls of these to host code. */
void cordon_sim_unsupported(const char *construct);
void cordon_sim_assertion(const char *condition);
void cordon_sim_missing_return(void);
void cordon_sim_returning(long long value);
void cordon_sim_host_access(const void *address, size_t bytes, int is_write, int is_strong);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
