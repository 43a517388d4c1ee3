/* What the families of instructions are written with. */
#pragma once

#include "platforms/sim/instructions/table.h"
#include "platforms/sim/run/finding.h"

/* One instruction with all of its forms. A list of rows ends with an empty one. */
typedef struct InstructionRow {
    const char *name;  /* the opcode's first word, and any others that it must have: "mul.wide" */
    const char *words; /* the further modifiers and types that it may have, between spaces */
    /* A letter for each group of operands: `d` a result, `s` a source, `p` a predicate, `a` an
     * address; `D` and `S` any number of results or sources. Those after a `?` may be left out. */
    const char *shape;
    Scalar *scalar; /* all that most rows need: it is applied to each active lane */
    Handler *run;
    int variant;
    /* Looks at the opcode and operands once, and may choose another handler. False refuses them. */
    bool (*prepare)(Instruction *in);
} InstructionRow;

/* A vectorised handler for the commonest opcodes of a row. It must agree with the row's own. */
typedef struct FastForm {
    const char *opcodes; /* between spaces */
    const char *widths;  /* of each operand: `n` narrow, `w` wide, `p` predicate */
    Handler *run;        /* writes every lane, unless its result is a predicate */
} FastForm;

extern const InstructionRow ASYNC_ROWS[], ATOMIC_ROWS[], BARRIER_ROWS[], BULK_ROWS[],
    CLUSTER_ROWS[], COMPARE_ROWS[], CONTROL_ROWS[], CONVERT_ROWS[], FLOAT_ROWS[], INTEGER_ROWS[],
    MATRIX_ROWS[], MBARRIER_ROWS[], MEETING_ROWS[], MEMORY_ROWS[], MOVE_ROWS[], WARPGROUP_ROWS[];
extern const FastForm FAST_FORMS[];

/* The row for a call of the simulator's own function, or NULL. */
const InstructionRow *library_row(const char *name);

/* The position in `words` of the first of them that the opcode has, or -1. */
int instruction_choice(const Instruction *in, const char *words);

/* The handler of rows that have only a `scalar`. */
Handler run_scalar;
/* For hints. */
Handler run_nothing;

#define INTEGER_TYPES " u16 u32 u64 s16 s32 s64 "
#define BIT_TYPES " b16 b32 b64 "
#define HALF_TYPES " f16 f16x2 bf16 bf16x2 "
#define SCOPE_WORDS " cta cluster gpu sys "
#define SHARED_WORDS " shared shared::cta shared::cluster "
#define CACHE_WORDS                                                                                \
    " L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "        \
    "L2::cache_hint L2::64B L2::128B L2::256B "

#define SCALAR(name)                                                                               \
    uint64_t name(const Instruction *in, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
#define HANDLER(name) void name(Warp *warp, const Instruction *in, Lanes lanes)

/* A value's low bits, extended as its type says. */
static inline uint64_t extend(uint64_t value, Type type)
{
    unsigned spare = (64 - TYPES[type].bits) % 64;
    return type_is_signed(type) ? (uint64_t)((int64_t)(value << spare) >> spare)
                                : value << spare >> spare;
}

/* Shared by the arithmetic instructions and the atomics. */
SCALAR(integer_add);
SCALAR(integer_extreme); /* variant 1 is the maximum */
SCALAR(integer_and);
SCALAR(integer_or);
SCALAR(integer_xor);
SCALAR(
    float_arithmetic); /* the variant is one of + - * /, f for a * b + c, r and s for 1 / a, √a */
