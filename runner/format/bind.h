/* Matches the arguments of a manifest's launch with the kernel's parameter types, which the
 * compiler reported (<cordon/signature.h>), and lays out their values. Cordon does this after a
 * compile, to check them. A runner does it again, and fills in the addresses. */
#pragma once

#include "runner/format/image.h"
#include "runner/format/plan.h"

/* The bytes of one parameter, or of a table that a parameter points to in device memory: an array
 * of pointers, or a tensor map. */
typedef struct {
    char *bytes; /* at a multiple of ARGUMENT_ALIGNMENT */
    size_t size;
    char *name; /* a table's, for messages; NULL for a parameter */
} BoundValue;

/* A place in a value that depends on addresses in device memory. */
typedef struct {
    guint value;
    size_t offset;
    const Argument *argument; /* a tensor or a tensor map, or NULL for the address of `table` */
    guint table;              /* its position among the values */
    bool may_write;           /* the kernel may write to the tensor */
    size_t alignment;         /* that the type demands of the tensor, in bytes */
} Relocation;

typedef struct {
    const char *symbol;    /* of the kernel in the image */
    guint parameter_count; /* a host function's numbers count as one more; see prologue.h */
    GArray *values;        /* BoundValue: the parameters, and then the tables */
    GArray *relocations;   /* Relocation */
} BoundLaunch;

/* Fails with a `task_error` that names the argument's line. Clear `bound` in either case. It
 * borrows from the launch and the image. */
bool bind_launch(const Launch *launch, const Case *c, const Image *image, BoundLaunch *bound,
                 Result *result);

void bound_launch_clear(BoundLaunch *bound);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BoundLaunch, bound_launch_clear)
