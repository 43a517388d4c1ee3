/* The compile cache. An entry is one file, DIRECTORY/objects/compiled-KEY, written in one rename:
 * the image, then a line of JSON, then that line's length in eight bytes. Loaders ignore what
 * follows an image, so the entry itself is what runners get.
 *
 * The key covers the project's own files. The JSON lists the rest of what the compiler read, such
 * as system headers, and a hit requires those to be unchanged too. */
#pragma once

#include "runner/format/image.h"

/* Waits until no other compile worker, of any run, is building this key, and claims it. The claim
 * lasts until the descriptor is closed or the process ends. */
Fd cache_claim(const char *directory, const char *key);

/* Returns NULL if there is no entry, or if it is stale or damaged. */
Image *cache_find(const char *directory, const char *key, const CompileRequest *request);

/* `description` is the JSON of an Image. Without a key the image is returned but not kept. */
Image *cache_store(const char *directory, const char *key, const CompileRequest *request,
                   GBytes *image, json_t *description, const GPtrArray *inputs, Result *result);
