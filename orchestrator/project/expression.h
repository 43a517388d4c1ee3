/* The expressions of a manifest: numbers, case parameters, + - * / % << >> and parentheses, as in C
 * on 64 bits. Where C leaves a result undefined, this is an error. */
#pragma once

#include "base/outcome.h"
#include "golden/case.h"

/* `c` may be NULL. */
bool expression_evaluate(const char *text, const Case *c, Number *value, GError **error);

/* How many letters, digits and _ the text starts with. */
size_t expression_name_length(const char *text);

/* Whether any name in the text is a parameter of the case. */
bool expression_uses_parameter(const char *text, const Case *c);
