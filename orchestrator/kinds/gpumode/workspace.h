/* The private directories that a problem is built and evaluated in. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/kinds/gpumode/problem.h"
#include "runner/format/sandbox.h"

/* What the build of a CUDA problem leaves in its preparation's directory. The control is the
 * evaluator linked with no submission, and may be missing. */
#define WORKSPACE_EVALUATOR ".evaluator"
#define WORKSPACE_CONTROL ".control"

/* A pattern for a submission that has PyTorch compile C++ as it is imported. */
#define USES_EXTENSIONS "\\bcpp_extension\\b"

/* A new, empty directory in `parent`. These three set the result when they fail. */
char *workspace_new(const char *parent, Result *result);
bool workspace_write(const char *directory, const char *name, GBytes *content, Result *result);
bool workspace_write_all(const char *directory, GHashTable *files, Result *result);

/* Removes the directory, if there is one, and clears the pointer. */
void workspace_remove(char **directory);

/* Makes the directory's files go by their bare names in the text, which may be NULL. */
void workspace_shorten_paths(const char *directory, char **text);

/* The interpreter that CORDON_PYTHON names, or the default. */
char *workspace_python(const Problem *problem);

/* The JSON of the run's sandbox with these paths added, for a Spawn; or NULL if `common` is. */
json_t *workspace_sandbox(const Sandbox *common, const char *readable, char *const *writable,
                          bool has_gpus);

bool file_mentions(GBytes *content, const char *pattern);

/* The first match of a pattern whose `^` and `$` match at each line, or NULL. So may `text` be. */
char *output_find(const char *text, const char *pattern);
