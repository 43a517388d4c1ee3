#include "platforms/sim/image.h"

#include <string.h>

typedef struct {
    uint64_t description_bytes, ptx_bytes, host_bytes;
} Header;

GBytes *sim_image_pack(const SimImage *image)
{
    g_autoptr(GString) description = json_line(image->description);
    Header header = {description->len, image->ptx_bytes, image->host_bytes};
    GString *all = g_string_new_len((const char *)&header, sizeof header);
    g_string_append_len(all, description->str, (gssize)description->len);
    g_string_append_len(all, image->ptx, (gssize)image->ptx_bytes);
    g_string_append_len(all, image->host, (gssize)image->host_bytes);
    return g_string_free_to_bytes(all);
}

bool sim_image_unpack(const char *bytes, size_t size, SimImage *image)
{
    Header header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (MAX(header.description_bytes, MAX(header.ptx_bytes, header.host_bytes)) > size ||
        sizeof header + header.description_bytes + header.ptx_bytes + header.host_bytes > size)
        return false;
    const char *ptx = bytes + sizeof header + header.description_bytes;
    *image = (SimImage){json_loadb(bytes + sizeof header, header.description_bytes, 0, NULL), ptx,
                        ptx + header.ptx_bytes, header.ptx_bytes, header.host_bytes};
    return image->description != NULL;
}
