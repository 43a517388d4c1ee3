#include "runner/compile/cache.h"

#include "base/clock.h"
#include "base/sources.h"
#include "golden/digest.h"
#include "platforms/build/options.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Eviction goes by modification time, which a hit renews at most this often. */
enum { TOUCH_INTERVAL_S = 60 };

/* Stands for the installation's directory, which differs between the machines that share a cache.
 */
#define PREFIX_MARK "<prefix>/"

static char *entry_path(const char *directory, const char *key)
{
    return g_strconcat(directory, "/objects/compiled-", key, NULL);
}

Fd cache_claim(const char *directory, const char *key)
{
    /* Each key locks one byte of the same file, so there are no lock files to clean up. */
    g_autofree char *path = g_build_filename(directory, "claims", NULL);
    Fd fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct flock range = {.l_type = F_WRLCK, .l_start = g_str_hash(key) >> 1, .l_len = 1};
    fcntl(fd, F_SETLKW, &range);
    return fd;
}

static char *store_path(const char *path, const char *root)
{
    g_autofree char *ours = g_build_filename(files_prefix(), FILES_HEADERS, NULL);
    return files_below(ours, path)
               ? g_strconcat(PREFIX_MARK, files_below(files_prefix(), path), NULL)
               : g_strdup(files_below(root, path) ? files_below(root, path) : path);
}

static char *local_path(const char *stored)
{
    return g_str_has_prefix(stored, PREFIX_MARK)
               ? g_build_filename(files_prefix(), stored + strlen(PREFIX_MARK), NULL)
               : g_strdup(stored);
}

/* Counts the files of this name on the include path. A header that is added to the project can hide
 * one that only a system header includes, and only this count would show that. */
static int count_namesakes(const char *path, char *const *search_path)
{
    g_autofree char *name = g_path_get_basename(path);
    int count = 0;
    for (char *const *directory = search_path; *directory; directory++) {
        g_autofree char *namesake = g_build_filename(*directory, name, NULL);
        count += g_file_test(namesake, G_FILE_TEST_EXISTS);
    }
    return count;
}

static bool is_unchanged(json_t *input, char *const *search_path)
{
    const char *stored = NULL, *stamp = NULL, *digest = NULL;
    int namesakes = 0;
    if (json_unpack(input, "[sssi]", &stored, &stamp, &digest, &namesakes) != 0)
        return false;
    g_autofree char *path = local_path(stored);
    g_autofree char *current = sources_stamp(path);
    if (count_namesakes(path, search_path) != namesakes)
        return false;
    const SourceFile *file = NULL;
    return g_strcmp0(current, stamp) == 0 ||
           ((file = sources_read(path)) && g_str_equal(file->digest, digest));
}

static char *checksum(const void *image, size_t size, const json_t *description)
{
    g_autoptr(GString) line = json_line(description);
    g_autofree char *code = digest_bytes(image, size, 1);
    g_string_append(line, code);
    return digest_bytes(line->str, line->len, 1);
}

static json_t *read_trailer(Fd fd)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    uint64_t length = 0;
    if (!file || g_mapped_file_get_length(file) < sizeof length)
        return NULL;
    const char *bytes = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file) - sizeof length;
    memcpy(&length, bytes + size, sizeof length);
    if (length > size)
        return NULL;
    g_autoptr(json_t) trailer = json_loadb(bytes + size - length, length, 0, NULL);
    if (!json_object_get(trailer, "image"))
        return NULL;
    g_autofree char *sum = checksum(bytes, size - length, json_object_get(trailer, "image"));
    return g_strcmp0(sum, json_get_text(trailer, "checksum")) == 0 ? json_incref(trailer) : NULL;
}

Image *cache_find(const char *directory, const char *key, const CompileRequest *request)
{
    g_autofree char *path = entry_path(directory, key);
    Fd fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(json_t) trailer = fd < 0 ? NULL : read_trailer(fd);
    const json_t *inputs = json_object_get(trailer, "inputs");
    bool is_current = json_is_array(inputs);
    g_auto(GStrv) search_path = source_options_search_path(request);
    for (size_t i = 0; is_current && i < json_array_size(inputs); i++)
        is_current = is_unchanged(json_array_get(inputs, i), search_path);
    if (!is_current) {
        files_close(&fd);
        return NULL;
    }
    struct stat info;
    if (fstat(fd, &info) == 0 && clock_unix_seconds() - info.st_mtime > TOUCH_INTERVAL_S)
        futimens(fd, NULL);
    return image_from_json(json_object_get(trailer, "image"), fd);
}

static json_t *describe_inputs(const GPtrArray *inputs, const CompileRequest *request)
{
    g_autoptr(json_t) list = json_array();
    g_auto(GStrv) search_path = source_options_search_path(request);
    for (guint i = 0; i < inputs->len; i++) {
        const char *path = inputs->pdata[i];
        const SourceFile *file = sources_read(path);
        g_autofree char *stored = store_path(path, request->root);
        if (!file ||
            json_array_append_new(list, json_pack("[sssi]", stored, file->stamp, file->digest,
                                                  count_namesakes(path, search_path))) != 0)
            return NULL;
    }
    return g_steal_pointer(&list);
}

Image *cache_store(const char *directory, const char *key, const CompileRequest *request,
                   GBytes *image, json_t *description, const GPtrArray *inputs, Result *result)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(image, &size);
    g_autoptr(json_t) described = key ? describe_inputs(inputs, request) : NULL;
    if (described) {
        g_autofree char *sum = checksum(bytes, size, description);
        g_autoptr(json_t) trailer =
            json_pack("{sO sO ss}", "image", description, "inputs", described, "checksum", sum);
        g_autoptr(GString) entry = json_line(trailer);
        uint64_t length = entry->len;
        g_string_prepend_len(entry, bytes, (gssize)size);
        g_string_append_len(entry, (const char *)&length, sizeof length);
        g_autofree char *path = entry_path(directory, key);
        /* A cache that is full or read-only costs time, not results. */
        g_file_set_contents_full(path, entry->str, (gssize)entry->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 0666, NULL);
    }
    Fd fd = files_in_memory(bytes, size);
    if (fd >= 0)
        return image_from_json(description, fd);
    result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot hold the compiled code: %s",
               g_strerror(errno));
    return NULL;
}
