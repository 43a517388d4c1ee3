/* Files as they travel between `cordon serve` and its clients: a JSON object that maps each
 * relative name to text, or to {"base64": TEXT}. A name that ends in a slash is a directory. No
 * name can lead out of the folder in which they are unpacked, and there are no links. */
#pragma once

#include "base/json.h"

enum {
    UPLOAD_MAX_FILES = 10000,
    UPLOAD_MAX_REQUEST_MIB = 64, /* of a whole request, as JSON */
};

/* Whether the name is relative, has no `.` or `..` among its parts, and can be a file's. */
bool upload_is_name(const char *name);

/* The same, but `.` alone is allowed. */
bool upload_is_place(const char *name);

bool upload_check(const json_t *files, GError **error);

/* Whether these checked files have one, or a directory, of that name. */
bool upload_has(const json_t *files, const char *name);

/* The content of one checked file. */
GBytes *upload_decode(const json_t *file);
json_t *upload_encode(GBytes *content);

/* Writes checked files below a directory, which is created if need be. */
bool upload_unpack(const json_t *files, const char *directory, GError **error);
