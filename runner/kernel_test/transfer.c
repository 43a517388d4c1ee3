#include "runner/kernel_test/transfer.h"

#include "golden/convert.h"
#include "golden/pages.h"

#include <string.h>

/* Finds the device's pinned window. Leaves `*window` NULL if the device has none, or if the buffer
 * is too small for pinning to pay off. */
static bool find_pinned(const Stage *stage, const Buffer *buffer, char **window)
{
    const DeviceOps *device = stage_device(stage);
    return buffer->bytes <= TRANSFER_WINDOW_BYTES || !device->window ||
           (*window = device->window(TRANSFER_WINDOW_BYTES, stage->result));
}

static size_t part_at(const Buffer *buffer, size_t offset)
{
    return MIN(buffer->bytes - offset, TRANSFER_WINDOW_BYTES);
}

bool transfer_upload(const Stage *stage, const Buffer *to, const char *from)
{
    char *window = NULL;
    bool ok = find_pinned(stage, to, &window);
    for (size_t at = 0, part; ok && (part = part_at(to, at)); at += part) {
        if (window)
            convert_copy(window, from + at, part, stage->owner->job->threads);
        ok = stage_device(stage)->upload(to->address + at, window ? window : from + at, part,
                                         stage->result);
    }
    return ok;
}

bool transfer_download(const Stage *stage, char *to, const Buffer *from)
{
    char *window = NULL;
    bool ok = find_pinned(stage, from, &window);
    for (size_t at = 0, part; ok && (part = part_at(from, at)); at += part) {
        ok = stage_device(stage)->download(window ? window : to + at, from->address + at, part,
                                           stage->result);
        if (ok && window)
            convert_copy(to + at, window, part, stage->owner->job->threads);
    }
    return ok;
}

bool transfer_inspect(const Stage *stage, const Buffer *buffer, PartIsRight is_right, void *data,
                      char **whole)
{
    char *pinned = NULL;
    if (!find_pinned(stage, buffer, &pinned))
        return false;
    g_autofree char *own = pinned ? NULL : pages_new_unset(part_at(buffer, 0));
    char *window = pinned ? pinned : own;
    for (size_t at = 0, part; (part = part_at(buffer, at)); at += part) {
        if (!stage_device(stage)->download(window, buffer->address + at, part, stage->result))
            return false;
        if (is_right(window, at, part, data))
            continue;
        *whole = pages_new_unset(buffer->bytes);
        memcpy(*whole + at, window, part);
        Buffer before = {.address = buffer->address, .bytes = at};
        Buffer after = {.address = buffer->address + at + part, .bytes = buffer->bytes - at - part};
        return transfer_download(stage, *whole, &before) &&
               transfer_download(stage, *whole + at + part, &after);
    }
    return true;
}
