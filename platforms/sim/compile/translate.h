/* The second step of a compile, after clang has made bitcode of each source: drop what the task
 * cannot reach, add checks, optimise, and write PTX and the host's object file. It runs in a child
 * process, because LLVM exits or aborts on some errors. */
#pragma once

#include "platforms/sim/compile/llvm.h"
#include "platforms/sim/image.h"
#include "platforms/sim/module.h"

/* In the scratch directory. A unit's bitcode is named by its number. */
#define DEVICE_BITCODE "%s/device%u.bc"
#define HOST_BITCODE "%s/host%u.bc"
#define C_BITCODE "%s/c%u.bc"
#define PTX_FILE "%s/device.ptx"
#define OBJECT_FILE "%s/host.o"
#define DESCRIPTION_FILE "%s/description.json"

/* What the steps of one translation share. */
typedef struct {
    const CompileRequest *request;
    const char *toolkit; /* the directory of the vendor's headers, or NULL */
    LLVMModuleRef device, host;
    GHashTable *device_names; /* of each kernel and variable, by the name of the host's stand-in */
    GHashTable *device_roots; /* the names of those that the task can reach */
    json_t *description;      /* see image.h; also "entries" and "uses_cxx", for the toolchain */
    GString *undefined;       /* an error on each line, for the device code's missing symbols */
} Translation;

/* Reads and writes the files above, and exits. */
_Noreturn void translate(const CompileRequest *request, const char *scratch, const char *toolkit);

/* host.c */

/* Notes which stand-ins a unit's host code has for its device code. */
void host_pair_symbols(Translation *translation, LLVMModuleRef host, LLVMModuleRef device,
                       guint unit);
/* Finishes the host's module, and fills in `device_roots`. */
void host_translate(Translation *translation);

/* device.c */

void device_translate(Translation *translation);

/* instrument.c: calls of the simulator, which it needs to see what the optimiser would hide. */

/* A function that ends without its value would otherwise run on into other code. */
void instrument_missing_returns(LLVMModuleRef module, LLVMValueRef function);
/* Marks each `return` statement, since a thread may skip a barrier by one. */
void instrument_returns(const Translation *translation, LLVMValueRef function);
/* Gives each copy of a vector its type's alignment. Then drops clang's notes on which types may
 * alias, since kernels rarely keep to those rules. */
void instrument_copies(LLVMValueRef function);
/* Checks indices. Before inlining, only those are checked that are constant and wrong. */
void instrument_indices(const Translation *translation, LLVMValueRef function, bool is_inlined);
/* Tells the runtime of host code's accesses that may be to pinned or managed memory. */
void instrument_host_accesses(LLVMModuleRef module, LLVMValueRef function);
/* Removes the checks that the optimiser has shown to hold. */
void instrument_drop_proven(LLVMModuleRef module);

/* places.c */

/* The file of a debug location, as an absolute path. */
const char *places_file(const Translation *translation, LLVMMetadataRef location);
/* Whether that is the user's own, and not cordon's, the system's or the vendor's. */
bool places_is_users(const Translation *translation, const char *file);
/* The user's "file:line" of the first call of a function; else that of the launch. */
const char *places_of_first_call(const Translation *translation, LLVMValueRef function);
/* Lists the device code's places in the description, and makes each line number an index of it. */
void places_number(const Translation *translation);
