/* The arguments of device operations, as they travel from remote.c to serve.c. */
#pragma once

#include "base/json.h"
#include "platforms/platform.h"

json_t *wire_buffers(const Buffer *buffers, size_t count);

/* The names are borrowed from the array. */
Buffer *wire_read_buffers(const json_t *array);

json_t *wire_work(const Work *work);

/* Its texts are borrowed from the object, and its arrays belong to `storage`. Its `image_fd` is the
 * sender's number. */
Work wire_read_work(const json_t *object, Lap *lap, GPtrArray *storage);
