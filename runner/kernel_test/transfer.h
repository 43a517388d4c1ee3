/* Tensors on their way to and from a stage's device. A large one passes through a window, which
 * saves the memory for a copy of it, and on a GPU is pinned and so several times quicker. */
#pragma once

#include "runner/kernel_test/stage.h"

enum { TRANSFER_WINDOW_BYTES = 64 << 20 };

bool transfer_upload(const Stage *stage, const Buffer *to, const char *from);
bool transfer_download(const Stage *stage, char *to, const Buffer *from);

/* Given a part of a buffer, which it may change. */
typedef bool (*PartIsRight)(char *part, size_t offset, size_t bytes, void *data);

/* Shows each part of a buffer in turn. If one is not right, `*whole` gets all of the buffer, with
 * that part as it was seen: a device that gives other bytes the second time must not pass. */
bool transfer_inspect(const Stage *stage, const Buffer *buffer, PartIsRight is_right, void *data,
                      char **whole);
