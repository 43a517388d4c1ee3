/* One case of a task with every expression evaluated: its parameters and its tensors. */
#pragma once

#include "golden/dtype.h"

#include <glib.h>

enum { TENSOR_MAX_RANK = 8 };

/* As in C, a number is an integer until a real one takes part. */
typedef struct {
    bool is_real;
    int64_t integer;
    double real;
} Number;

typedef struct {
    char *name;
    Number value;
} Parameter;

typedef enum { ROLE_IN, ROLE_OUT, ROLE_INOUT, ROLE_SCRATCH } Role;
typedef enum { INIT_POISON, INIT_NORMAL, INIT_UNIFORM, INIT_CONSTANT, INIT_FILE } InitKind;

typedef struct {
    InitKind kind;
    Number low, high; /* a constant is `low` */
    char *file;       /* from the task's directory, or NULL */
} Init;

/* Which of a tensor's tolerances the manifest states; tolerance.h has what follows from that. */
typedef enum {
    TOLERANCE_STATED,      /* `atol` is stated, or the tensor holds integers */
    TOLERANCE_STATED_RTOL, /* `rtol` alone is stated, and `atol` is a ceiling */
    TOLERANCE_DEFAULT,     /* neither is stated, and neither field is used */
} ToleranceRule;

typedef struct {
    char *name;
    char *where; /* file:line of its definition */
    DType dtype;
    Role role;
    int rank;
    int64_t shape[TENSOR_MAX_RANK];
    Init init;
    ToleranceRule rule;
    double rtol, atol;
    DType precision;      /* of the kernels' arithmetic; counts where it is coarser than `dtype` */
    bool allow_unchanged; /* the golden is meant to leave all or part of it as it was */
    char *want_file;      /* when the golden is files; as `init.file` */
} Tensor;

typedef struct {
    char *name;
    GArray *parameters; /* Parameter */
    GArray *tensors;    /* Tensor */
} Case;

double number_real(Number number);

/* False when the number has a fraction or lies outside 64 bits. */
bool number_integer(Number number, int64_t *integer);

/* Stores one element. False when the dtype cannot hold it; rounding a float is not a loss. */
bool number_store(Number number, DType dtype, void *element);

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
bool tensor_is_compared(const Tensor *tensor);

/* The number of columns of a tensor seen as a matrix: its last axis that is longer than 1. */
int64_t tensor_width(const Tensor *tensor);

/* An element as people name it: "y[3, 17]". */
char *tensor_element_name(const Tensor *tensor, int64_t index);

void case_init(Case *c, const char *name);
void case_clear(Case *c);
const Parameter *case_parameter(const Case *c, const char *name);
const Tensor *case_tensor(const Case *c, guint index);
int case_tensor_index(const Case *c, const char *name);

/* The names of the case's parameters or tensors, borrowed, in a list that the caller frees. */
const char **case_parameter_names(const Case *c);
const char **case_tensor_names(const Case *c);
