/* The steps from a function's tokens to its code. */
#pragma once

#include "platforms/sim/ptx/kernel.h"

enum { STACK_ALIGNMENT = 128 };

/* What the functions of one kernel share while they are decoded. */
typedef struct {
    const PtxModule *module;
    Kernel *kernel;
    GHashTable *constant_index; /* by value */
    GHashTable *prototypes;     /* an Instruction with no operands yet, for each opcode */
} Decoder;

/* A function in the order of its text. A register's `at` is still an index of `widths`, and an
 * instruction's `operands` an index of the function's. */
typedef struct {
    Function *function;
    GByteArray *widths;
} Draft;

static inline Operand *draft_operands(const Draft *draft, const Instruction *in)
{
    return &g_array_index(draft->function->operands, Operand, GPOINTER_TO_SIZE(in->operands));
}

/* A stretch of the code that may run again: from `first` to `last`, inclusive. */
typedef struct {
    guint first, last;
} Loop;

void decode_function(Decoder *decoder, Draft *draft);

/* Replaces loads of the kernel's arguments with constants. */
void fold_arguments(Decoder *decoder, const Draft *draft);

/* Reorders the code so that, but for the one jump back at the end of each loop, control only moves
 * forwards. A warp that always runs its earliest lanes then rejoins them wherever their paths meet.
 * Returns the outermost loops, in order. */
GArray *layout_code(Function *function);

/* Lets registers whose lives do not overlap share their storage, which keeps a warp in the cache.
 */
void allocate_registers(const Draft *draft, const GArray *loops);
