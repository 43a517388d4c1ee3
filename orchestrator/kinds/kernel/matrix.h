/* A manifest's `matrix`: parameters that each have a list of values, of which every combination is
 * a case. cases.c crosses the combinations with the manifest's `cases`. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* The number of combinations before exclusions, or `limit + 1` if there are more than `limit`. With
 * no matrix, there is one. */
guint matrix_count(Document *document, const Node *matrix, guint limit);

/* The part of the matrix's weight that even its heaviest combination does not have to evaluate. */
size_t matrix_weight_unused(const Node *matrix);

/* Adds the parameters of one combination to the case, and their names and values to its name. The
 * last parameter changes fastest. */
void matrix_apply(Document *document, const Node *matrix, guint combination, Case *c);

/* Whether an entry of the matrix's `exclude` matches a case that has all its parameters. */
bool matrix_excludes(Document *document, const Node *matrix, const Case *c);

/* Evaluates a parameter and adds it to the case. It is borrowed until the next one is added. */
const Parameter *matrix_add_parameter(Document *document, const Node *key, const Node *value,
                                      Case *c);
