#include "golden/digest.h"

#include "golden/parallel.h"

#include <glib.h>
#include <xxhash.h>

enum { BLOCK_BYTES = 1 << 20 };

typedef struct {
    const char *bytes;
    XXH128_hash_t *hashes;
} Blocks;

static void hash_block(int64_t begin, int64_t end, void *data)
{
    const Blocks *blocks = data;
    blocks->hashes[begin / BLOCK_BYTES] =
        XXH3_128bits(blocks->bytes + begin, (size_t)(end - begin));
}

char *digest_bytes(const void *bytes, size_t size, int threads)
{
    size_t count = (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    g_autofree XXH128_hash_t *hashes = g_new(XXH128_hash_t, count);
    parallel_ranges((int64_t)size, BLOCK_BYTES, threads, hash_block, &(Blocks){bytes, hashes});
    XXH128_hash_t all = XXH3_128bits(hashes, count * sizeof *hashes);
    return g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", all.high64,
                           all.low64);
}

char *digest_file(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return file ? digest_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), 1)
                : NULL;
}
