/* One of a launch's `args`, with its expressions evaluated. It has no type yet: bind.c matches it
 * with the kernel's parameter once the compiler has said what that is. */
#pragma once

#include "base/json.h"
#include "golden/case.h"

typedef enum {
    ARGUMENT_NUMBER,
    ARGUMENT_TENSOR,     /* a pointer into `tensor`, `number` elements from its start */
    ARGUMENT_NULL,       /* a null pointer */
    ARGUMENT_STREAM,     /* a stream for a host function */
    ARGUMENT_CONSTANT,   /* the C++ name in `constant`, such as an enumerator */
    ARGUMENT_LIST,       /* `items`: a vector, an array, or an array of pointers on the device */
    ARGUMENT_STRUCT,     /* `items`, each with its `field` */
    ARGUMENT_TENSOR_MAP, /* of `tensor`; its `items` are the sides of its box */
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    int line;    /* in the file of its launch */
    char *field; /* its name in the struct that holds it, or NULL */
    Number number;
    guint tensor;
    char *constant;
    GArray *items;    /* Argument; NULL if it has none */
    bool zeroes_rest; /* a struct's other fields are meant to be 0 */
    guint swizzle;    /* a tensor map's, in bytes, or 0 */
    bool fills_nan;   /* a tensor map reads NaN outside its tensor, and not 0 */
} Argument;

/* Returns an empty array of Arguments, which owns what they point to. */
GArray *arguments_new(void);

static inline guint arguments_count(const GArray *arguments)
{
    return arguments ? arguments->len : 0;
}

static inline const Argument *arguments_at(const GArray *arguments, guint index)
{
    return &g_array_index(arguments, Argument, index);
}

json_t *arguments_to_json(const GArray *arguments);
void arguments_from_json(const json_t *list, GArray *arguments);

/* Adds what the arguments need from the compiler to `uses`; see CompileRequest.kernel_uses. */
void arguments_add_uses(const GArray *arguments, bool is_call, json_t *uses);
