/* A Bundle is the tensors of one rank that pass between the checker and a Python process: a list of
 * arguments, or the outputs of a run. They lie in an in-memory file with the layout of a tensor
 * file. The checker seals that file once it is filled, so what it compares cannot change under it,
 * and a candidate cannot change the inputs that later candidates get. */
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "golden/case.h"

typedef struct {
    /* {"tensors": [{name, type, dtype, shape, alias}...]}, as Python described them. For outputs it
     * also has "changed", which names the inputs that the run wrote to, and "peak_bytes", the
     * most of the GPU's memory that the process has used. A GPU MODE problem's outputs have a
     * "form", from which the reference puts the result together again. */
    json_t *facts;
    Case c;
    Fd file;
    char *mapping; /* NULL until it is sealed */
} Bundle;

/* `facts` must come from the reference, or have been checked. The bundle takes over `file`, or
 * makes an empty one if that is -1. Returns NULL, with the result set, if the host cannot hold it.
 */
Bundle *bundle_new(const json_t *facts, Fd file, Result *result);
void bundle_free(Bundle *bundle);

/* Gives a new bundle all its pages, so that filling it is quick. */
void bundle_reserve(const Bundle *bundle, int threads);

/* Returns false if a process can still write to the file. */
bool bundle_seal(Bundle *bundle);

const char *bundle_elements(const Bundle *bundle, guint index);

/* Where each tensor lies, as the members "offsets" and "places" of a request. */
json_t *bundle_describe_places(const Bundle *bundle);

enum { BUNDLE_MOST_TENSORS = 1000 };

/* Checks the `facts` of each rank, as a candidate has `described` them. */
bool bundles_would_fit(const json_t *described, int64_t room_bytes);

/* An array with a Bundle for each rank. */
GPtrArray *bundles_new(void);
