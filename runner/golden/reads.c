#include "runner/golden/reads.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/sources.h"

#include <dirent.h>
#include <sys/stat.h>

/* A read is named by one of these and then its path or variable. */
enum { READ_FILE = 'f', READ_LISTING = 'l', READ_VARIABLE = 'v' };

struct Reads {
    GMutex lock;
    GHashTable *existed; /* by name; for a file, whether it was there at first sight */
    bool has_unknown;
    struct timespec started;
};

Reads *reads_new(void)
{
    Reads *reads = g_new0(Reads, 1);
    reads->existed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* The clock that stamps files. */
    clock_gettime(CLOCK_REALTIME_COARSE, &reads->started);
    return reads;
}

void reads_free(Reads *reads)
{
    g_hash_table_unref(reads->existed);
    g_free(reads);
}

static void add(Reads *reads, char kind, const char *what, bool existed)
{
    g_autofree char *name = g_strdup_printf("%c%s", kind, what);
    g_mutex_lock(&reads->lock);
    if (!g_hash_table_contains(reads->existed, name))
        g_hash_table_insert(reads->existed, g_steal_pointer(&name), GINT_TO_POINTER(existed));
    g_mutex_unlock(&reads->lock);
}

void reads_add_seen_file(Reads *reads, const char *path, bool existed)
{
    /* The size and times of a file there say nothing of its content. */
    if (g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/sys/"))
        reads_add_unknown(reads);
    else if (!g_str_equal(path, "/dev/null"))
        add(reads, READ_FILE, path, existed);
}

void reads_add_file(Reads *reads, const char *path)
{
    reads_add_seen_file(reads, path, g_file_test(path, G_FILE_TEST_EXISTS));
}

void reads_add_listing(Reads *reads, const char *directory)
{
    add(reads, READ_LISTING, directory, g_file_test(directory, G_FILE_TEST_EXISTS));
}

void reads_add_variable(Reads *reads, const char *name)
{
    add(reads, READ_VARIABLE, name, false);
}

void reads_add_unknown(Reads *reads)
{
    reads->has_unknown = true;
}

static char *digest_listing(const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, alphasort);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (int i = 0; i < count; free(entries[i++]))
        g_checksum_update(sum, (guchar *)entries[i]->d_name,
                          (gssize)strlen(entries[i]->d_name) + 1);
    free(entries);
    return g_strdup(g_checksum_get_string(sum));
}

/* NULL for a device, a pipe or a file that cannot be read. */
static char *digest_file(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return g_strdup("absent");
    if (S_ISDIR(info.st_mode))
        return g_strdup("directory");
    g_autoptr(GMappedFile) file =
        S_ISREG(info.st_mode) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    g_autoptr(GBytes) content = file ? g_mapped_file_get_bytes(file) : NULL;
    return content ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content) : NULL;
}

/* Variables are digested too, for they may hold secrets. */
static char *digest(const char *name)
{
    if (name[0] != READ_VARIABLE)
        return name[0] == READ_FILE ? digest_file(name + 1) : digest_listing(name + 1);
    const char *value = g_getenv(name + 1);
    return value ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, value, -1) : g_strdup("unset");
}

/* Whether what is there now is what the golden saw. */
static bool is_settled(const Reads *reads, const char *name, bool existed)
{
    struct stat info;
    if (name[0] == READ_VARIABLE || stat(name + 1, &info) != 0)
        return !existed;
    bool is_older = clock_compare(info.st_ctim, reads->started) < 0;
    return existed && (is_older || (name[0] == READ_FILE && S_ISDIR(info.st_mode)));
}

json_t *reads_describe(const Reads *reads)
{
    g_autoptr(json_t) description = json_object();
    GHashTableIter each;
    g_hash_table_iter_init(&each, reads->existed);
    bool ok = !reads->has_unknown;
    for (char *name, *existed;
         ok && g_hash_table_iter_next(&each, (void **)&name, (void **)&existed);) {
        g_autofree char *stamp = name[0] == READ_FILE ? sources_stamp(name + 1) : NULL;
        g_autofree char *content = digest(name);
        ok = content && is_settled(reads, name, existed) &&
             json_object_set_new(description, name, json_pack("[s?s]", stamp, content)) == 0;
    }
    return ok ? g_steal_pointer(&description) : NULL;
}

bool reads_are_unchanged(json_t *description)
{
    const char *name;
    json_t *read;
    json_object_foreach (description, name, read) {
        const char *old_stamp = json_string_value(json_array_get(read, 0));
        g_autofree char *stamp = old_stamp ? sources_stamp(name + 1) : NULL;
        if (stamp && g_str_equal(stamp, old_stamp))
            continue;
        g_autofree char *content = digest(name);
        if (g_strcmp0(content, json_string_value(json_array_get(read, 1))) != 0)
            return false;
    }
    return true;
}
