#include "orchestrator/run/fingerprint.h"

#include "runner/format/job.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <xxhash.h>

enum { BUFFER_BYTES = 64 << 10, STEP_BYTES = 16 << 20 };

static const char *const DRIVER_FILES[] = {"/proc/driver/nvidia/version",
                                           "/sys/module/amdgpu/version", "/opt/rocm/.info/version"};

/* Drivers, loaders and simulators read these. Masks only choose among the devices. */
static const char VARIABLES[] = "^(CUDA|HIP|HSA|ROCM|ROCR|AMD|GPU|LD|CORDON_SIM)_(?!VISIBLE_DEV)";

typedef struct {
    int fd;
    off_t offset, size;
} Span;

struct Fingerprint {
    XXH3_state_t *sum; /* it need only tell edits apart: whoever could forge one can edit a test */
    char *digest;
    GArray *spans; /* Span: those still to read, from the last */
    bool has_failed;
};

bool fingerprint_is_possible(const Entry *entry)
{
    return entry->plans && ((const Plan *)entry->plans->pdata[0])->kind != WORK_CALL;
}

static char *hash_text(XXH128_hash_t hash)
{
    return g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", hash.high64,
                           hash.low64);
}

/* Takes the bytes, which may be NULL. */
static json_t *digest_bytes(GBytes *taken)
{
    g_autoptr(GBytes) bytes = taken;
    g_autofree char *digest =
        bytes ? hash_text(XXH3_128bits(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)))
              : NULL;
    return json_text(digest);
}

/* By content, so that a fresh installation of the same cordon changes nothing. */
static json_t *digest_program(const char *below_prefix)
{
    g_autofree char *path = g_build_filename(files_prefix(), below_prefix, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return digest_bytes(file ? g_mapped_file_get_bytes(file) : NULL);
}

json_t *fingerprint_host(const Settings *settings)
{
    struct utsname system;
    uname(&system);
    json_t *facts =
        json_pack("{so so so sI sb sb si}", "cordon", digest_program("bin/cordon"), "runner",
                  digest_program("libexec/cordon-runner"), "kernel", json_text(system.release),
                  "seed", (json_int_t)settings->seed, "checks", settings->sim_checks, "reuse",
                  settings->reuses_runners, "repeat", settings->repeat);
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        g_autofree char *module = g_strdup_printf("lib/cordon/%s.so", PLATFORMS[i].name);
        json_object_set_new(facts, module, digest_program(module));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(DRIVER_FILES); i++)
        json_object_set_new(facts, DRIVER_FILES[i],
                            digest_bytes(files_read(DRIVER_FILES[i], NULL)));
    g_autoptr(GRegex) wanted = g_regex_new(VARIABLES, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_regex_match(wanted, *name, 0, NULL))
            json_object_set_new(facts, *name, json_text(g_getenv(*name)));
    return facts;
}

/* An image that comes from the cache is followed by a line of JSON and its length. That line holds
 * the times of files, and an image fresh from the compiler has none. */
static off_t code_size(int fd)
{
    static const char START[] = "{\"image\"";
    GStatBuf info;
    if (fstat(fd, &info) != 0)
        return -1;
    uint64_t length = 0;
    char start[sizeof START] = "";
    off_t end = info.st_size - (off_t)sizeof length;
    bool has_line = pread(fd, &length, sizeof length, end) > 0 && length <= (uint64_t)end &&
                    pread(fd, start, strlen(START), end - (off_t)length) > 0 &&
                    g_str_equal(start, START);
    return has_line ? end - (off_t)length : info.st_size;
}

/* Returns which image each plan uses. */
static json_t *add_images(Fingerprint *fingerprint, const GPtrArray *by_arch)
{
    json_t *uses = json_array();
    for (guint i = 0; i < by_arch->len; i++) {
        const GPtrArray *images = by_arch->pdata[i];
        for (guint k = 0; k < images->len; k++) {
            const Image *image = images->pdata[k];
            guint first = k;
            g_ptr_array_find((GPtrArray *)images, image, &first);
            Span span = {image->fd, 0, first == k ? code_size(image->fd) : 0};
            fingerprint->has_failed |= span.size < 0;
            g_array_append_val(fingerprint->spans, span);
            json_array_append_new(
                uses, json_pack("[i I o]", first, (json_int_t)span.size, image_to_json(image)));
        }
    }
    return uses;
}

Fingerprint *fingerprint_new(const Entry *entry, const Preparation *preparation, json_t *facts)
{
    Fingerprint *fingerprint = g_new(Fingerprint, 1);
    *fingerprint =
        (Fingerprint){.sum = XXH3_createState(), .spans = g_array_new(FALSE, FALSE, sizeof(Span))};
    fingerprint->has_failed = XXH3_128bits_reset(fingerprint->sum) != XXH_OK;
    g_array_append_vals(fingerprint->spans,
                        &(Span){preparation->sheet, 0, (off_t)job_sheet_bytes(entry->plans)}, 1);
    g_autoptr(json_t) all = json_array();
    json_array_append_new(all, facts);
    json_array_append_new(all, json_from_strv(entry->task->environment));
    json_array_append_new(all, json_from_strv(preparation->archs));
    json_array_append_new(all, json_integer(entry->task->devices));
    json_array_append_new(all, add_images(fingerprint, preparation->images));
    json_array_append_new(all, add_images(fingerprint, preparation->references));
    for (guint i = 0; i < entry->plans->len; i++)
        fingerprint->has_failed |= json_array_append_new(all, plan_to_json(entry->plans->pdata[i]));
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, all, JSON_SORT_KEYS);
    XXH3_128bits_update(fingerprint->sum, text->str, text->len);
    return fingerprint;
}

void fingerprint_free(Fingerprint *fingerprint)
{
    XXH3_freeState(fingerprint->sum);
    g_free(fingerprint->digest);
    g_array_unref(fingerprint->spans);
    g_free(fingerprint);
}

bool fingerprint_advance(Fingerprint *fingerprint)
{
    guchar buffer[BUFFER_BYTES];
    GArray *spans = fingerprint->spans;
    for (off_t done = 0; spans->len && !fingerprint->has_failed && done < STEP_BYTES;) {
        Span *span = &g_array_index(spans, Span, spans->len - 1);
        size_t wanted = (size_t)MIN(span->size - span->offset, BUFFER_BYTES);
        ssize_t count = pread(span->fd, buffer, wanted, span->offset);
        fingerprint->has_failed = wanted && count <= 0;
        XXH3_128bits_update(fingerprint->sum, buffer, (size_t)MAX(count, 0));
        done += count;
        if ((span->offset += count) == span->size)
            g_array_set_size(spans, spans->len - 1);
    }
    return !spans->len || fingerprint->has_failed;
}

const char *fingerprint_digest(Fingerprint *fingerprint)
{
    if (!fingerprint->has_failed && !fingerprint->digest)
        fingerprint->digest = hash_text(XXH3_128bits_digest(fingerprint->sum));
    return fingerprint->digest;
}
