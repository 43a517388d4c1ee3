/* Copies tensors to and from a stage's device. A large one passes in parts through a window of host
 * memory. That avoids a second copy of the whole tensor, and on a GPU the window is pinned, which
 * is several times quicker. */
#pragma once

#include "runner/kernel_test/stage.h"

enum { TRANSFER_WINDOW_BYTES = 64 << 20 };

bool transfer_upload(const Stage *stage, const Buffer *to, const char *from);
bool transfer_download(const Stage *stage, char *to, const Buffer *from);

/* Returns whether a part of a buffer has the wanted values. It may change the part. */
typedef bool (*PartIsRight)(char *part, size_t offset, size_t bytes, void *data);

/* Downloads a buffer part by part, and passes each to `is_right`. If one is wrong, `*whole` gets a
 * copy of the whole buffer. That part is not downloaded again, because a device that gives other
 * bytes the second time must not pass. */
bool transfer_inspect(const Stage *stage, const Buffer *buffer, PartIsRight is_right, void *data,
                      char **whole);
