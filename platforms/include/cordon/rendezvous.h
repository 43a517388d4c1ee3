/* How the ranks of a task reach each other from host code: enough to pass NCCL's unique id. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every rank calls this with the same `bytes`, at most 1 MiB. It returns when all have, with rank
 * r's bytes at `all + r * bytes`. With no bytes it is a barrier. The runner defines it. */
__attribute__((weak, visibility("default"))) void cordon_all_gather(const void *mine, size_t bytes,
                                                                    void *all);

#ifdef __cplusplus
}
#endif
