/* A decoded PTX instruction. The decoder (kernel.h) makes these, the table in instructions/ gives
 * each its handler, and a warp (run/warp.h) executes it for all of its active lanes at once. */
#pragma once

#include "platforms/sim/module.h"

/* A bit for each lane of a warp. */
#if CORDON_SIM_WARP_SIZE == 32
typedef uint32_t Lanes;
#else
typedef uint64_t Lanes;
#endif
#define ALL_LANES ((Lanes)-1)

#define EACH_LANE(lane) for (int lane = 0; lane < WARP_SIZE; lane++)
#define EACH_LANE_IN(lane, lanes)                                                                  \
    for (Lanes rest_##lane = (lanes), lane = 0;                                                    \
         rest_##lane && (lane = lowest_lane(rest_##lane), true); rest_##lane &= rest_##lane - 1)

static inline unsigned lowest_lane(Lanes lanes)
{
    return (unsigned)__builtin_ctzll(lanes);
}

static inline Lanes lane_bit(unsigned lane)
{
    return (Lanes)1 << lane;
}

/* Generic addresses of what is not global memory. Each window is 4 GiB, so the low half of an
 * address is the address within its space. */
#define SHARED_WINDOW 0x1f0000000000ULL
#define LOCAL_WINDOW 0x1f0200000000ULL
#define PARAMETER_WINDOW 0x1f0400000000ULL
#define FUNCTION_WINDOW 0x1f0600000000ULL
enum { FUNCTION_SPACING = 16 };

/* clang-format off */
typedef enum {
    TYPE_NONE, TYPE_PRED, TYPE_B1, TYPE_B8, TYPE_B16, TYPE_B32, TYPE_B64,
    TYPE_U4, TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64, TYPE_S4, TYPE_S8, TYPE_S16, TYPE_S32, TYPE_S64,
    TYPE_E4M3, TYPE_E5M2, TYPE_F16, TYPE_BF16, TYPE_TF32, TYPE_F32, TYPE_F64,
    TYPE_E4M3X2, TYPE_E5M2X2, TYPE_F16X2, TYPE_BF16X2,
} Type;
/* clang-format on */

typedef struct {
    const char *name;
    unsigned bits;
    Type half; /* of a pair */
} TypeInfo;

extern const TypeInfo TYPES[];
Type type_named(const char *name);

static inline bool type_is_signed(Type type)
{
    return type >= TYPE_S4 && type <= TYPE_S64;
}

static inline bool type_is_float(Type type)
{
    return type >= TYPE_E4M3;
}

/* A register holds a value for each lane: a narrow one 32 bits, of which those beyond its type mean
 * nothing, and a wide one 64. A predicate is a set of lanes. A constant is kept in all three forms,
 * at these distances, and the position of a register is given as if it were too. */
enum {
    NARROW_BYTES = WARP_SIZE * 4,
    WIDE_AT = NARROW_BYTES,
    PREDICATE_AT = 3 * NARROW_BYTES,
    CONSTANT_BYTES = PREDICATE_AT + 64,
};

typedef enum { WIDTH_NONE, WIDTH_PREDICATE, WIDTH_NARROW, WIDTH_WIDE } Width;

typedef struct {
    int32_t at;           /* among the frame's registers, or the kernel's constants */
    int32_t displacement; /* of an address */
    uint8_t width;        /* WIDTH_NONE for `_`; WIDTH_WIDE for a constant */
    bool is_constant;
    bool is_negated; /* a predicate */
    bool is_watched; /* see check/accumulator.h */
} Operand;

typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL } Space;

/* In the order of CordonSimRounding; then ties away from zero. */
typedef enum { ROUND_NEAREST, ROUND_ZERO, ROUND_UP, ROUND_DOWN, ROUND_AWAY } Rounding;

/* The modifiers that many instructions share. */
enum {
    FLAG_FTZ = 1,
    FLAG_SATURATE = 2,
    FLAG_FINITE = 4, /* .satfinite */
    FLAG_RELU = 8,
    FLAG_NAN = 16,
    FLAG_INTEGRAL = 32, /* .rni and its kin */
    FLAG_VOLATILE = 64,
    FLAG_ATOMIC = 128, /* .relaxed, and the two below */
    FLAG_ACQUIRE = 256,
    FLAG_RELEASE = 512,
    FLAG_UNCACHED = 1024, /* .cg and .cv, which a loop may wait on */
    FLAG_BLOCK_SCOPE = 2048,
    FLAG_UPDATE = 4096,   /* an atomic */
    FLAG_EXCHANGE = 8192, /* one that often frees a block's lock with no fence before it */
    FLAG_UNUSED = 16384,  /* one whose result nothing reads */
};

enum { MAX_OPERANDS = 144, MAX_GROUPS = 12 };

typedef struct Warp Warp;
typedef struct Instruction Instruction;
typedef void Handler(Warp *warp, const Instruction *in, Lanes lanes);

/* One lane's result from the raw bits of its sources. */
typedef uint64_t Scalar(const Instruction *in, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

struct Instruction {
    Handler *run; /* NULL for a branch, which the warp takes by itself */
    Operand *operands;
    Operand guard;
    /* The handler writes every lane of its one result, so the warp must keep the inactive ones. */
    bool is_unmasked;
    uint8_t space, rounding, vector_size;
    uint32_t target; /* of a branch: a position in the function */
    uint32_t place;  /* an index of the image's places */
    uint16_t flags;
    uint8_t types[4]; /* in the order of the opcode; `type` below is the first */
    Type type;
    int variant; /* means what the handler's family says */

    /* Operands are kept flat. A group is what stands between commas: {a, b} and a|b are groups. */
    uint8_t operand_count, group_count, result_count, group_sizes[MAX_GROUPS];
    const struct InstructionRow *row;
    const struct FastForm *fast;
    const char *opcode;
    Handler *watched; /* its own, where `run` is that of check/accumulator.c */
    bool only_moves;  /* set likewise */
    const char *gap;  /* what the simulator lacks, if it cannot run this */
};
