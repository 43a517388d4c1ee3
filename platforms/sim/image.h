/* A compiled task, as the toolchain stores it in the cache and a runner loads it. It has three
 * parts: a description, the device code as PTX, and for a `call` the host code as a shared object.
 *
 * The description is a JSON object:
 *
 *   checks      whether findings are wanted
 *   arch        the compute capability that is simulated, such as 90
 *
 * - places: for each line number in the PTX's .loc directives, {"lines", "library"}. Those are the
 *   user's "file:line" with the calls that it was inlined into, innermost first, and any line of a
 *   library's header that it stands for.
 * - symbols: for each kernel and variable of the PTX, {"name", "element_bytes", "managed"}.
 * - clusters: the __cluster_dims__ of each kernel that has them.
 * - arrays: {"name", "bytes", "element_bytes"} for each local array whose indices are checked.
 * - gaps: "file:line: construct" for each unsupported function that host code may call.
 */
#pragma once

#include "base/json.h"

/* Host code knows a kernel or device variable by the address of its own stand-in for it. The shared
 * object exports each stand-in under this prefix and the name in the PTX. */
#define IMAGE_HOST_PREFIX "cordon_host_"

/* A call of a function that the simulator itself provides is this instruction, with the function's
 * name after it, and its result and arguments as operands. */
#define IMAGE_CALL_PREFIX "cordon."

typedef struct {
    json_t *description;
    const char *ptx, *host; /* point into the packed bytes */
    size_t ptx_bytes, host_bytes;
} SimImage;

GBytes *sim_image_pack(const SimImage *image);

/* The caller owns the description. Bytes after the image are ignored. */
bool sim_image_unpack(const char *bytes, size_t size, SimImage *image);
