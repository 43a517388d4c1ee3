/* An image that has been loaded: its kernels, its variables and, for a `call`, its host code. It
 * owns whatever that code allocates, and may stay loaded from one work to the next. */
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "platforms/sim/ptx/kernel.h"
#include "platforms/sim/run/region.h"

typedef struct Program {
    json_t *description; /* see image.h */
    bool has_checks;
    int arch;
    PtxModule *module;
    GHashTable *kernels;        /* those that have been decoded, by Symbol */
    GHashTable *allowed_shared; /* bytes that cudaFuncSetAttribute has allowed, by Symbol */
    Region *heap;
    size_t heap_used;

    Fd host_fd; /* or -1 */
    void *library;
    GHashTable *by_stand_in; /* Symbol, by the address that host code knows it by */
} Program;

/* Loads the device code. NULL, with the result set, on failure. */
Program *program_new(int image_fd, bool has_host_code, Result *result);
/* Loads the host code, whose constructors may already use the runtime API. */
bool program_open_host(Program *program, const char *where, Result *result);
void program_free(Program *program);

const Kernel *program_kernel(Program *program, const Symbol *symbol);
/* The kernel or variable that host code means by an address; or NULL. */
const Symbol *program_symbol_at(Program *program, const void *stand_in);
/* The facts of image.h about a symbol. */
const json_t *program_facts(const Program *program, const Symbol *symbol);

/* The user's "file:line" at a place of the device code, and with a greater `depth` the calls that
 * it was inlined into; NULL when there are no more. */
const char *program_line(const Program *program, uint32_t place, size_t depth);
/* The line of a library's header that the place is in; or NULL. */
const char *program_library_line(const Program *program, uint32_t place);

/* The user's lines at return addresses of the host code, innermost first. */
GStrv program_host_lines(const Program *program, const void *const *addresses, int count);
/* The first of those for one address; or NULL. */
char *program_host_place(const Program *program, const void *address);

/* Adds everything in the program that the simulator cannot run to a list for sim_skip. */
void program_list_gaps(Program *program, const char *where, GPtrArray *gaps);
