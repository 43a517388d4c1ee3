/* The functions that device code may call without defining them: printf, malloc, the maths library,
 * and the checks that the toolchain adds. The toolchain turns each such call into one instruction.
 */
#pragma once

/* The opcode of that instruction; NULL if the simulator has no such function. */
char *library_opcode(const char *name);

extern const struct InstructionRow *const LIBRARY_MATHS;
