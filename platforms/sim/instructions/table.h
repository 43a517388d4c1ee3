/* The PTX instructions that the simulator runs, as the decoder sees them. Each family has a file
 * with its rows (rows.h). An opcode that no row matches skips the task if it is executed. */
#pragma once

#include "platforms/sim/ptx/instruction.h"

/* The decoder's own instructions, which set their one operand by their `variant`. */
#define OPCODE_SPECIAL "cordon_special" /* a special register */
#define OPCODE_LOCAL "cordon_local"     /* the address of an offset in the function's stack */

/* Fills in all that the opcode alone decides. `opcode` must outlive the instruction. */
void instruction_describe(const char *opcode, Instruction *in);

/* Checks the operands, and chooses the handler. */
void instruction_bind(Instruction *in);

/* Makes it an instruction that skips the task. NULL stands for its opcode. */
void instruction_refuse(Instruction *in, const char *construct);

static inline bool instruction_is_branch(const Instruction *in)
{
    return !in->run;
}

bool instruction_is_call(const Instruction *in);
bool instruction_is_wgmma(const Instruction *in);
/* No lane goes on to the next instruction. */
bool instruction_ends_path(const Instruction *in);

/* A number for "%tid.x" and its kin, or -1. */
int special_register_named(const char *name);
Width special_register_width(int number);
