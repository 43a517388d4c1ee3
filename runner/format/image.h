/* The messages of a compile worker: the CompileRequest that it gets, and the Image that it answers
 * with. */
#pragma once

#include "platforms/toolchain.h"
#include "runner/format/channel.h"
#include "runner/format/fields.h"

/* Compiled code, with what a runner needs to launch its kernels. It travels as a descriptor, so
 * evicting it from the cache cannot break an attempt that uses it. */
typedef struct {
    Fd fd;
    GStrv kernels;    /* C++ names */
    GStrv symbols;    /* one for each kernel */
    GStrv signatures; /* one for each kernel; see <cordon/signature.h> */
    json_t *types;    /* the same, parsed */
    size_t bytes;     /* of the code, with which the file begins */
    char *key;        /* in the cache; only a compile worker's answer gives it */
} Image;

Image *image_ref(Image *image);
void image_unref(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_unref)

json_t *image_to_json(const Image *image);

/* The image takes ownership of the descriptor. */
Image *image_from_json(const json_t *object, Fd fd);

extern const Field COMPILE_REQUEST_FIELDS[];
