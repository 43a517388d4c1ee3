/* Telling a source that the simulator cannot run from one that is wrong. */
#pragma once

#include "platforms/sim/compile/tokens.h"
#include "platforms/toolchain.h"

/* "file:line", from the project root. */
char *unsupported_place(const Token *token, const CompileRequest *request);

/* The text to put in place of a vendor's header, or NULL if `name` is not one. */
const char *unsupported_stand_in(const char *name);
/* Whether the preprocessor found one that is installed among the system's. */
bool unsupported_has_vendor_header(const Tokens *tokens);

/* Sets a skip, and returns false, for what g++ would ignore and so get wrong. */
bool unsupported_check_attributes(const Tokens *tokens, const CompileRequest *request,
                                  Result *result);

/* Turns a build error into a skip if it is about a name that the simulator lacks. Returns
 * whether one that stands might be about valid code all the same. */
bool unsupported_explain(const GPtrArray *units /* Tokens */, const CompileRequest *request,
                         Result *result);
