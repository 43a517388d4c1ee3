/* The interface of a golden written in C: the reference that a task's kernels are compared with. */
#ifndef CORDON_GOLDEN_H
#define CORDON_GOLDEN_H

#include <stddef.h>
#include <stdint.h>

typedef struct cordon_case cordon_case;

/* These let cordon record which files and variables a golden reads. The results of a slow golden
 * are cached for as long as those stay the same. */
#pragma redefine_extname fopen cordon_fopen
#pragma redefine_extname getenv cordon_getenv

#pragma GCC visibility push(default)

/* Define this. It writes every `out` and `inout` tensor. A tensor with an `init` arrives holding
 * it; one without arrives as zeros. Changes to other tensors do not reach the kernel. */
void compute_golden(cordon_case *c);

/* Define this for inputs that `init` cannot describe. It runs after `init` has been applied, and
 * what it writes is what the kernel and compute_golden get. */
void generate_inputs(cordon_case *c);

/* For outputs that a tolerance cannot judge, also define
 *
 *     void check(cordon_case *got, cordon_case *want, cordon_case *initial);
 *
 * Its arguments hold the tensors as the kernels left them, as compute_golden did, and as they were
 * at the start. To fail the case it calls cordon_fail with any of them, which does not return. */
__attribute__((noreturn, format(printf, 2, 3))) void cordon_fail(cordon_case *c, const char *format,
                                                                 ...);

/* A tensor in its own dtype, row-major. */
void *cordon_data(cordon_case *c, const char *tensor);

/* A tensor of any dtype as doubles. What you change is rounded into the tensor when your function
 * returns. */
double *cordon_f64(cordon_case *c, const char *tensor);

/* The number of elements in a tensor. */
int64_t cordon_count(cordon_case *c, const char *tensor);

/* A parameter of the case. A boolean is 0 or 1, and a dtype is a name, such as "f16". */
int64_t cordon_int(cordon_case *c, const char *parameter);
double cordon_real(cordon_case *c, const char *parameter);
const char *cordon_name(cordon_case *c, const char *parameter);

/* The run's `--seed`, for generate_inputs. */
uint64_t cordon_seed(cordon_case *c);

#pragma GCC visibility pop

#endif
