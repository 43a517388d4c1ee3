#include "orchestrator/history/fingerprint.h"

#include "golden/digest.h"
#include "golden/pages.h"

#include <sys/utsname.h>

/* A step holds up the event loop. Each of its threads should have work to repay its start. */
enum { STEP_BYTES = 32 << 20, MOST_THREADS = 8 };

static const char *const DRIVER_FILES[] = {"/proc/driver/nvidia/version",
                                           "/sys/module/amdgpu/version", "/opt/rocm/.info/version"};

/* Drivers, loaders, simulators, compilers and Python read these. Masks only choose among the
 * devices. */
static const char VARIABLES[] =
    "^(CUDA|HIP|HIPRTC|HSA|ROCM|ROCR|AMD|GPU|LD|NVCC|CORDON_SIM|CORDON_DEP)_(?!VISIBLE_DEV)|"
    "^(CC|CXX|CPATH|C(PLUS)?_INCLUDE_PATH|CORDON_(CLANG|PYTHON)|PYTHONPATH|VIRTUAL_ENV|CONDA_"
    "PREFIX)$";

struct Fingerprint {
    GString *text; /* the facts, then a digest of each step */
    int threads;
    char *digest;
    GArray *spans; /* FileSpan: those still to read, from the last */
    bool has_failed;
};

/* Takes the bytes, which may be NULL. */
static json_t *digest_content(GBytes *taken)
{
    g_autoptr(GBytes) bytes = taken;
    g_autofree char *digest =
        bytes ? digest_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 1) : NULL;
    return json_text(digest);
}

/* By content, so that a fresh installation of the same cordon changes nothing. */
static json_t *digest_program(const char *below_prefix)
{
    g_autofree char *path = g_build_filename(files_prefix(), below_prefix, NULL);
    g_autofree char *digest = digest_file(path);
    return json_text(digest);
}

char *fingerprint_host(void)
{
    struct utsname system;
    uname(&system);
    g_autoptr(json_t) facts =
        json_pack("{so so so}", "cordon", digest_program("bin/cordon"), "runner",
                  digest_program("libexec/cordon-runner"), "kernel", json_text(system.release));
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        g_autofree char *module = g_strdup_printf("lib/cordon/%s.so", PLATFORMS[i].name);
        json_object_set_new(facts, module, digest_program(module));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(DRIVER_FILES); i++)
        json_object_set_new(facts, DRIVER_FILES[i],
                            digest_content(files_read(DRIVER_FILES[i], NULL)));
    g_autoptr(GRegex) wanted = g_regex_new(VARIABLES, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_regex_match(wanted, *name, 0, NULL))
            json_object_set_new(facts, *name, json_text(g_getenv(*name)));
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, facts, JSON_SORT_KEYS);
    return digest_bytes(text->str, text->len, 1);
}

Fingerprint *fingerprint_new(const SelectedTask *selected, const Preparation *preparation,
                             json_t *facts, int threads)
{
    const Task *task = selected->task;
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(FileSpan));
    /* Packing fails if the kind has returned NULL. */
    g_autoptr(json_t) all = json_pack("[o o o i o]", facts, json_from_strv(task->environment),
                                      json_from_strv(preparation->archs), task->devices,
                                      task->kind->fingerprint(task, preparation, spans));
    if (!all)
        return NULL;
    Fingerprint *fingerprint = g_new(Fingerprint, 1);
    *fingerprint = (Fingerprint){.text = g_string_new(NULL),
                                 .threads = MIN(threads, MOST_THREADS),
                                 .spans = g_steal_pointer(&spans)};
    json_append(fingerprint->text, all, JSON_SORT_KEYS);
    return fingerprint;
}

void fingerprint_free(Fingerprint *fingerprint)
{
    g_string_free(fingerprint->text, TRUE);
    g_free(fingerprint->digest);
    g_array_unref(fingerprint->spans);
    g_free(fingerprint);
}

static bool digest_step(Fingerprint *fingerprint, const FileSpan *span, size_t size)
{
    void *bytes = pages_map(size, PROT_READ, MAP_PRIVATE, span->fd, (off_t)span->offset);
    if (bytes == MAP_FAILED)
        return false;
    g_autofree char *digest = digest_bytes(bytes, size, fingerprint->threads);
    g_string_append(fingerprint->text, digest);
    munmap(bytes, size);
    return true;
}

bool fingerprint_advance(Fingerprint *fingerprint)
{
    GArray *spans = fingerprint->spans;
    for (size_t done = 0; spans->len && !fingerprint->has_failed && done < STEP_BYTES;) {
        FileSpan *span = &g_array_index(spans, FileSpan, spans->len - 1);
        size_t size = MIN(span->size - span->offset, STEP_BYTES);
        fingerprint->has_failed = size && !digest_step(fingerprint, span, size);
        done += size;
        if ((span->offset += size) == span->size)
            g_array_set_size(spans, spans->len - 1);
    }
    return !spans->len || fingerprint->has_failed;
}

const char *fingerprint_digest(Fingerprint *fingerprint)
{
    if (!fingerprint->has_failed && !fingerprint->digest)
        fingerprint->digest = digest_bytes(fingerprint->text->str, fingerprint->text->len, 1);
    return fingerprint->digest;
}
