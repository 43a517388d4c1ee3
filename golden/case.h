/* One case of a kernel task, with every expression of its manifest evaluated. The orchestrator
 * makes it and sends it to the runner, which uses it to generate inputs, run the golden and compare
 * outputs. */
#pragma once

#include "golden/dtype.h"

#include <glib.h>

enum { TENSOR_MAX_RANK = 8 };

/* The alignment in bytes of a tensor on the device, as cudaMalloc gives it. */
enum { TENSOR_ALIGNMENT = 256 };

/* The value of an expression. As in C, it is an integer unless a real number took part in it. */
typedef struct {
    bool is_real;
    int64_t integer;
    double real;
} Number;

/* A parameter of a case is a number, a boolean, or a name such as `f16` or `Mode::Fast`. */
typedef struct {
    char *name;
    Number value; /* 0 or 1 for a boolean */
    bool is_boolean;
    char *text; /* the name that it stands for; NULL for a number or a boolean */
} Parameter;

typedef enum { ROLE_IN, ROLE_OUT, ROLE_INOUT, ROLE_SCRATCH } Role;
typedef enum {
    INIT_POISON,
    INIT_NORMAL,
    INIT_UNIFORM,  /* from `low` to `high` */
    INIT_CONSTANT, /* `low` */
    INIT_FILE,
    INIT_SCALED_NORMAL, /* with the mean `low` and the standard deviation `high` */
    INIT_RANGE,         /* from `low`, in steps of `high` */
    INIT_PERMUTATION,   /* of the indices of the last axis, for each row */
} InitKind;

typedef struct {
    InitKind kind;
    Number low, high;
    char *file; /* for INIT_FILE, relative to the task's directory; otherwise NULL */
} Init;

/* Which of a tensor's tolerances the manifest states. tolerance.h computes the bounds from that. */
typedef enum {
    TOLERANCE_STATED,      /* `atol` is stated, or the tensor holds integers */
    TOLERANCE_STATED_RTOL, /* only `rtol` is stated, and `atol` caps the scaled default */
    TOLERANCE_DEFAULT,     /* neither is stated, and neither field is used */
} ToleranceRule;

/* How one tensor is shaped, initialised and checked. Its elements are in the tensor file. */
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
    DType precision;      /* of the kernels' arithmetic; used if it is coarser than `dtype` */
    bool allow_unchanged; /* the golden is meant to leave all or part of it as it was */
    bool is_emptied;      /* it has no elements in this case, but has some in another */
    char *want_file;      /* the .npy file of its wanted values, or NULL; as `init.file` */

    /* How the elements lie on the device; see layout.h. On the host they are always row-major. */
    bool has_strides;
    int64_t strides[TENSOR_MAX_RANK]; /* in elements */
    bool is_packed;                   /* two to a byte; `dtype` is then i8 or u8 */

    /* The rules for the tensor as a whole; see assess.h. */
    bool has_nmse;
    double nmse;
    bool skips_elements; /* `nmse` stands in for the tolerance of each element */
    double max_mismatch;
    bool equal_nan;
    bool has_own_tolerance; /* it is compared even if the golden's `check` looks at it */
    bool is_deterministic;  /* it is an output, and equal inputs must give it equal bits */

    /* What the kernels demand of it, and `--stress` therefore keeps to. */
    int alignment; /* in bytes; 0 if it is not stated */
    bool has_range;
    double range_low, range_high;
} Tensor;

typedef struct {
    char *name;
    GArray *parameters; /* Parameter */
    GArray *tensors;    /* Tensor */
} Case;

double number_real(Number number);

/* Converts the number to an integer. Returns false if it has a fraction or needs over 64 bits. */
bool number_integer(Number number, int64_t *integer);

/* Stores the number as one element of a dtype. Returns false if the dtype cannot hold it; rounding
 * to a floating-point dtype is allowed. */
bool number_store(Number number, DType dtype, void *element);

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
bool tensor_is_compared(const Tensor *tensor);

/* The least and the greatest value of an integer tensor's elements. */
int64_t tensor_min(const Tensor *tensor);
int64_t tensor_max(const Tensor *tensor);

/* The number of columns of a tensor seen as a matrix: its last axis that is longer than 1. */
int64_t tensor_width(const Tensor *tensor);

/* The name of an element for messages, such as "y[3, 17]". */
char *tensor_element_name(const Tensor *tensor, int64_t index);

void parameter_clear(void *parameter);

void case_init(Case *c, const char *name);
void case_clear(Case *c);
const Parameter *case_parameter(const Case *c, const char *name);
const Tensor *case_tensor(const Case *c, guint index);
int case_tensor_index(const Case *c, const char *name);

/* Whether any of the case's outputs has an element. */
bool case_compares_anything(const Case *c);
bool case_has_empty_tensor(const Case *c);

/* The names of the case's parameters or tensors, borrowed, in a list that the caller frees. */
const char **case_parameter_names(const Case *c);
const char **case_tensor_names(const Case *c);
