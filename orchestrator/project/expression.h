/* The expressions of a manifest: numbers, case parameters, + - * / % << >> and parentheses, as in C
 * on 64 bits. Where C leaves a result undefined, this is an error. */
#pragma once

#include "base/outcome.h"
#include "golden/case.h"

#define EXPRESSION_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* `c` may be NULL. */
bool expression_evaluate(const char *text, const Case *c, Number *value, GError **error);

/* Whether any name in the text is a parameter of the case. */
bool expression_uses_parameter(const char *text, const Case *c);
