/* The arguments of device operations as JSON, in which they travel from a checker (remote.c) to its
 * device worker (device_worker.c). */
#pragma once

#include "platforms/platform.h"
#include "runner/format/fields.h"

/* What `allocate` is told of a Buffer, and what it answers. */
extern const Field BUFFER_FIELDS[], PLACE_FIELDS[];

json_t *wire_work(const Work *work);

/* The work's strings are borrowed from the object, and its arrays are added to `storage`, which
 * must free them. Its `image_fd` is the descriptor's number in the sender. */
Work wire_read_work(const json_t *object, TimingSample *sample, GPtrArray *storage);
