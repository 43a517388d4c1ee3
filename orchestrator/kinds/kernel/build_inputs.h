/* What a kernel task is built from besides its own flags: its C sources, the libraries that it
 * links, the options of the project's compile_commands.json, and its framework. */
#pragma once

#include "orchestrator/kinds/kind.h"

/* Paths below the project's root start there. */
typedef struct {
    GStrv c_sources;
    GStrv libraries;     /* by name */
    GStrv library_files; /* by path */
    json_t *options;     /* of each source that has any, by its path; or NULL */
    GStrv option_files;  /* from which those were read */
    bool has_torch;
} BuildInputs;

/* Reads `link`, `framework` and `compile_commands`, and moves the C files out of `*sources`.
 * `reference` is the path of a reference kernel, or NULL. */
void build_inputs_read(const Manifest *manifest, GStrv *sources, const char *reference,
                       BuildInputs *inputs);

/* The same for a candidate, whose sources get the options of the task's own. `document` is its
 * manifest, which may be empty. */
void build_inputs_override(Document *document, const BuildInputs *base, char *const *base_sources,
                           GStrv *sources, BuildInputs *inputs);
void build_inputs_clear(BuildInputs *inputs);

/* Fills in the request's members for these inputs, which it borrows. */
void build_inputs_describe(const BuildInputs *inputs, const Task *task, CompileRequest *request);

/* Adds the directories in which the project's build looks for headers. */
void build_inputs_add_includes(const BuildInputs *inputs, GStrvBuilder *directories);

/* `flags` are the task's, as flags_read has left them. */
void build_inputs_list(const BuildInputs *inputs, const Task *task, char *const *flags,
                       TaskInputs *listed);
