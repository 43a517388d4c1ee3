/* The expressions of a manifest. They have C's arithmetic, comparisons, logic and `?:` on 64 bits,
 * and a few functions. Where C leaves a result undefined, this is an error. A value may also be a
 * name, such as a dtype, which can only be compared or chosen. */
#pragma once

#include "base/outcome.h"
#include "golden/case.h"

/* Requires a number or a boolean. `c` has the parameters, and may be NULL. */
bool expression_evaluate(const char *text, const Case *c, Number *value, GError **error);

/* Also takes a name as the result. It sets all of the parameter but its own `name`. */
bool expression_evaluate_parameter(const char *text, const Case *c, Parameter *parameter,
                                   GError **error);

/* The same for one of `args`, where a number can also be added to a tensor. The result then has the
 * tensor's name as its `text`, and that offset as its `value`. */
bool expression_evaluate_argument(const char *text, const Case *c, Parameter *parameter,
                                  GError **error);

/* Whether a parameter's name stands for a dtype. `Half` and `F16` are left to be C++ names. */
bool expression_find_dtype(const char *name, DType *dtype);

/* How many letters, digits and _ the text starts with. */
size_t expression_name_length(const char *text);

/* Whether any name in the text is a parameter of the case. */
bool expression_uses_parameter(const char *text, const Case *c);
