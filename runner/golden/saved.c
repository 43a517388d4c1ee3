#include "runner/golden/saved.h"

#include "golden/convert.h"
#include "golden/digest.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

enum { BYTES_PER_MS = 250 * 1000 }; /* a cautious estimate of how fast an entry loads */
enum { CHECKSUM_BYTES = 2 * DIGEST_LENGTH };

static const char *const UNUSED_BY_GOLDENS[] = {"where",        "rule",
                                                "rtol",         "atol",
                                                "precision",    "allow_unchanged",
                                                "is_emptied",   "has_nmse",
                                                "nmse",         "skips_elements",
                                                "max_mismatch", "has_own_tolerance",
                                                "strides",      "is_deterministic",
                                                "alignment"};

GChecksum *saved_key_new(const Job *job)
{
    json_t *cases = json_array();
    for (guint i = 0; i < job->plans->len; i++) {
        g_autoptr(json_t) plan = plan_to_json(job->plans->pdata[i]);
        json_t *tensors = json_object_get(plan, "tensors"), *tensor;
        size_t k;
        json_array_foreach (tensors, k, tensor)
            for (size_t n = 0; n < G_N_ELEMENTS(UNUSED_BY_GOLDENS); n++)
                /* What --stress notes of an output depends on whether `check` alone judges it. */
                if (!job->checks.varies_values ||
                    !g_str_equal(UNUSED_BY_GOLDENS[n], "has_own_tolerance"))
                    json_object_del(tensor, UNUSED_BY_GOLDENS[n]);
        json_array_append(cases, tensors);
        json_array_append(cases, json_object_get(plan, "parameters"));
    }
    g_autoptr(json_t) facts =
        json_pack("[o I i b s s s s s?]", cases, (json_int_t)job->seed, checks_sets(&job->checks),
                  job->checks.varies_values, job->golden.root, job->golden.directory,
                  job->golden_source, files_prefix(), job->golden.identity);
    g_autoptr(GString) line = json_line(facts);
    GChecksum *key = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(key, (const guchar *)line->str, (gssize)line->len);
    return key;
}

static char *entry_path(const Job *job, GChecksum *key)
{
    return g_strconcat(job->golden.cache, "/objects/golden-", g_checksum_get_string(key), NULL);
}

static char *checksum(const Job *job, const char *line, size_t line_bytes, const char *tensor_file)
{
    g_autofree char *first = digest_bytes(line, line_bytes, 1);
    g_autofree char *second =
        digest_bytes(tensor_file, job_tensor_file_bytes(job->plans, &job->checks), job->threads);
    return g_strconcat(first, second, NULL);
}

bool saved_load(const Job *job, GChecksum *key, char *tensor_file)
{
    g_autofree char *path = entry_path(job, key);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    size_t tensor_file_bytes = job_tensor_file_bytes(job->plans, &job->checks);
    if (!file || g_mapped_file_get_length(file) <= tensor_file_bytes + CHECKSUM_BYTES)
        return false;
    size_t line_bytes = g_mapped_file_get_length(file) - tensor_file_bytes - CHECKSUM_BYTES;
    const char *line = g_mapped_file_get_contents(file), *saved = line + line_bytes;
    g_autoptr(json_t) reads = json_loadb(line, line_bytes, 0, NULL);
    if (!json_is_object(reads) || !reads_are_unchanged(reads))
        return false;
    g_autofree char *sum = checksum(job, line, line_bytes, saved);
    if (memcmp(sum, saved + tensor_file_bytes, CHECKSUM_BYTES) != 0)
        return false;
    /* Eviction goes by modification time. */
    utimensat(AT_FDCWD, path, NULL, 0);
    convert_copy(tensor_file, saved, tensor_file_bytes, job->threads);
    return true;
}

bool saved_is_worthwhile(const Job *job, int64_t elapsed_ms)
{
    int64_t bytes = (int64_t)job_tensor_file_bytes(job->plans, &job->checks);
    return elapsed_ms >= GOLDEN_SLOW_MS + bytes / BYTES_PER_MS && bytes <= job->golden.entry_bytes;
}

void saved_store(const Job *job, GChecksum *key, Reads *reads, const char *tensor_file)
{
    size_t bytes = job_tensor_file_bytes(job->plans, &job->checks);
    /* Cordon's own code generates the inputs, so the entry depends on this program too. */
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    reads_add_file(reads, program);
    g_autoptr(json_t) description = reads_describe(reads);
    if (!description)
        return;
    g_autoptr(GString) line = json_line(description);
    g_autofree char *sum = checksum(job, line->str, line->len, tensor_file);
    g_autofree char *path = entry_path(job, key);
    g_autofree char *draft =
        g_build_filename(job->golden.cache, "scratch", FILES_SCRATCH_TEMPLATE, NULL);
    g_auto(Fd) fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    /* A cache that is full or read-only costs time, not results. */
    if (fd >= 0 &&
        !(files_write_all(fd, line->str, line->len) && files_write_all(fd, tensor_file, bytes) &&
          files_write_all(fd, sum, CHECKSUM_BYTES) && g_rename(draft, path) == 0))
        g_unlink(draft);
}
