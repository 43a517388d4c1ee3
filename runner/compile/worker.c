/* A compile worker answers each CompileRequest with a Result, from the cache or by compiling. It
 * lasts for the run, so NVRTC is loaded once. A pass comes with "image" and its descriptor, its
 * "key", and "compiled" unless the cache had it. A failure says whether the compiler was
 * "killed", and for a candidate whether it "is_own": an empty source compiles as it did not. */
#include "base/clock.h"
#include "base/sources.h"
#include "golden/digest.h"
#include "platforms/build/link.h"
#include "platforms/build/options.h"
#include "platforms/build/overload.h"
#include "platforms/build/prologue.h"
#include "runner/compile/c_toolchain.h"
#include "runner/compile/cache.h"
#include "runner/compile/confined.h"
#include "runner/compile/missing_header.h"
#include "runner/compile/torch.h"
#include "runner/modes.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>

/* The environment variables that compilers read, which are therefore part of the cache key. */
static const char *const VARIABLES[] = {
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    NULL,
};

typedef struct {
    const char *cache;
    const CompileRequest *request;
    const Toolchain *toolchain;
    char *identity;
    bool includes_are_plain;
    struct timespec started;
} Build;

static gboolean add_source(void *path, void *digest, void *sum)
{
    g_checksum_update(sum, path, (gssize)strlen(path) + 1);
    g_checksum_update(sum, digest, -1);
    return FALSE;
}

/* A module has megabytes, for which SHA-256 would take a third of a short run. */
static const char *digest_module(const char *path)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(known, path))
        g_hash_table_insert(known, g_strdup(path), digest_file(path));
    return g_hash_table_lookup(known, path);
}

/* The cache key is the same on every machine with these sources and compilers, wherever the project
 * lies, unless the image loads the project's shared libraries. */
static char *compute_key(Build *build)
{
    const CompileRequest *request = build->request;
    g_autoptr(json_t) facts = fields_to_json(COMPILE_REQUEST_FIELDS, request);
    if (!link_depends_on_root(request))
        json_object_del(facts, "root");
    json_object_del(facts, "torch_python");
    json_object_del(facts, "kernel_places");
    json_object_del(facts, "is_candidate");
    json_object_del(facts, "task_libraries");
    /* Code that was compiled outside the sandbox may hold what the sandbox hides. */
    if (request->sandbox)
        json_object_set_new(facts, "sandbox", json_true());
    json_object_set_new(facts, "identity", json_text(build->identity));
    /* Cordon's own code chooses the flags, so a new build of it must not use the old entries. */
    g_autofree char *module = build->toolchain == &c_toolchain
                                  ? g_strdup("/proc/self/exe")
                                  : runner_module_path(request->toolchain);
    json_object_set_new(facts, "cordon", json_text(digest_module(module)));
    build->includes_are_plain = true;
    g_autoptr(GStrvBuilder) files = g_strv_builder_new(), directories = g_strv_builder_new();
    g_auto(GStrv) includes = source_options_search_path(request);
    g_strv_builder_addv(directories, (const char **)includes);
    g_strv_builder_addv(files, (const char **)request->sources);
    g_strv_builder_addv(files, (const char **)request->c_sources);
    for (char **source = request->sources; *source; source++) {
        g_auto(SourceOptions) options = source_options_of(request, *source);
        build->includes_are_plain &= !options.headers[0];
    }
    for (const char *const *name = VARIABLES; *name; name++) {
        json_object_set_new(facts, *name, json_text(g_getenv(*name)));
        build->includes_are_plain &= !g_getenv(*name) || g_str_has_suffix(*name, "PATH");
        if (g_getenv(*name) && g_str_has_suffix(*name, "PATH")) {
            g_auto(GStrv) listed = g_strsplit(g_getenv(*name), ":", 0);
            g_strv_builder_addv(directories, (const char **)listed);
        }
    }
    for (char **flag = request->flags; *flag; flag++)
        build->includes_are_plain &= !strstr(*flag, "include");

    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GString) line = json_line(facts);
    g_checksum_update(sum, (const guchar *)line->str, (gssize)line->len);
    g_auto(GStrv) sources = g_strv_builder_end(files),
                  search_path = g_strv_builder_end(directories);
    g_autoptr(GTree) reached = sources_reach(sources, search_path, &build->includes_are_plain);
    g_tree_foreach(reached, add_source, sum);
    return g_strdup(g_checksum_get_string(sum));
}

static gboolean add_input(void *path, void *digest, void *inputs)
{
    g_ptr_array_add(inputs, g_strdup(path));
    return FALSE;
}

/* Adds the files that a compiler read without listing them. Returns whether the list of inputs is
 * then sure to be complete. */
static bool complete_inputs(const Build *build, Compilation *compilation)
{
    for (guint i = compilation->inputs->len; i-- > 0;)
        if (files_below(compilation->scratch, compilation->inputs->pdata[i]))
            g_ptr_array_remove_index_fast(compilation->inputs, i);
    if (!compilation->unlisted_includes->len)
        return true;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)build->request->includes);
    for (guint i = 0; i < compilation->unlisted_includes->len; i++)
        g_strv_builder_add(builder, compilation->unlisted_includes->pdata[i]);
    g_auto(GStrv) search_path = g_strv_builder_end(builder);
    g_autofree char *ours =
        g_build_filename(files_prefix(), FILES_HEADERS, "cordon/gpu_kernel.h", NULL);
    g_strv_builder_addv(builder, (const char **)build->request->sources);
    g_strv_builder_add(builder, ours);
    g_auto(GStrv) sources = g_strv_builder_end(builder);
    g_autoptr(GTree) reached = sources_reach(sources, search_path, &(bool){true});
    g_tree_foreach(reached, add_input, compilation->inputs);
    return build->includes_are_plain;
}

/* An image must not be cached if an input changed during the compile: the compiler may have read
 * the old content, while the entry would record the new. */
static bool any_changed_since(const GPtrArray *inputs, struct timespec start)
{
    for (guint i = 0; i < inputs->len; i++) {
        struct stat info;
        if (stat(inputs->pdata[i], &info) != 0 || clock_compare(info.st_ctim, start) > 0)
            return true;
    }
    return false;
}

static json_t *describe_image(const CompileRequest *request, Compilation *compilation)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(compilation->image, &size);
    g_autoptr(GStrvBuilder) signatures = g_strv_builder_new();
    for (int i = 0; request->kernels[i]; i++) {
        g_autofree char *tag = g_strdup_printf("cordon:signature:%d:", i);
        const char *at = memmem(bytes, size, tag, strlen(tag));
        if (!at) {
            result_set(&compilation->result, OUTCOME_BUILD_ERROR,
                       "%s: the compiler left out the parameter types of %s; check `flags`",
                       request->kernel_places[i], request->kernels[i]);
            return NULL;
        }
        at += strlen(tag);
        g_autofree char *signature = g_strndup(at, strnlen(at, size - (size_t)(at - bytes)));
        g_strv_builder_add(signatures, signature);
    }
    g_ptr_array_add(compilation->symbols, NULL);
    g_auto(GStrv) list = g_strv_builder_end(signatures);
    return image_to_json(
        &(Image){-1, request->kernels, (GStrv)compilation->symbols->pdata, list, .bytes = size});
}

/* A misspelt constant in `args` must fail only the cases that use it, with a remedy. So the compile
 * is tried again without it, and the image says what was left out. */
static bool compile_leniently(const Toolchain *toolchain, const CompileRequest *whole,
                              Compilation *compilation)
{
    CompileRequest request = *whole;
    request.refused_constants = NULL;
    Result *result = &compilation->result;
    bool ok = false;
    while (!(ok = toolchain->compile(&request, compilation)) &&
           result->outcome == OUTCOME_BUILD_ERROR && result->detail &&
           prologue_drop_refused(&request, result->detail)) {
        result_clear(result);
        compilation->is_disputable = false;
    }
    g_strfreev(request.refused_constants);
    return ok;
}

static bool run_toolchain(const Build *build, Compilation *compilation)
{
    g_auto(Sandbox) sandbox = {0};
    fields_from_json(SANDBOX_FIELDS, build->request->sandbox, &sandbox);
    return build->request->sandbox
               ? confined_compile(&sandbox, compile_leniently, build->toolchain, build->request,
                                  compilation)
               : compile_leniently(build->toolchain, build->request, compilation);
}

/* The control for a candidate's compile: the same request with an empty source. It goes to the
 * offline compiler if there is one, as any source that fails does. */
static bool compile_nothing(const Build *build, Compilation *compilation)
{
    g_autofree char *source = g_build_filename(compilation->scratch, "empty.cu", NULL);
    CompileRequest request = *build->request;
    request.sources = (char *[]){source, NULL};
    request.kernels = request.defines = request.c_sources = (char *[]){NULL};
    request.libraries = request.task_libraries;
    Build control = *build;
    control.request = &request;
    return toolchain_write(source, "", compilation) && run_toolchain(&control, compilation);
}

static Image *compile_and_store(Build *build, const char *key, Compilation *compilation)
{
    compilation->includes_are_plain = build->includes_are_plain;
    clock_gettime(CLOCK_REALTIME, &build->started);
    if (!run_toolchain(build, compilation))
        return NULL;
    g_autoptr(json_t) description = describe_image(build->request, compilation);
    if (!description)
        return NULL;
    g_autofree char *key_now = compute_key(build);
    bool may_keep = complete_inputs(build, compilation) && g_str_equal(key, key_now) &&
                    !any_changed_since(compilation->inputs, build->started);
    return cache_store(build->cache, may_keep ? key : NULL, build->request, compilation->image,
                       description, compilation->inputs, &compilation->result);
}

static Image *find_or_compile(const char *cache, const CompileRequest *request, json_t *answer,
                              Result *result);

/* If a source fails to compile for the simulator, this tries the vendor's compiler. If that accepts
 * it, the task is skipped. If it does not, or is not installed, the error stands. */
static void try_vendor_compiler(const Build *build, Result *result)
{
    CompileRequest request = *build->request;
    request.toolchain = (char *)build->toolchain->vendor_toolchain;
    request.arch = (char *)build->toolchain->vendor_arch;
    g_autoptr(json_t) answer = json_object();
    g_auto(Result) theirs = {0};
    g_autoptr(Image) image = find_or_compile(build->cache, &request, answer, &theirs);
    if (image)
        result_set(result, OUTCOME_SKIP, "%s; this is valid %s that the simulator cannot run",
                   result->message, request.toolchain);
}

/* With no key, this compiles the control, whose result is then a pass or its failure. */
static Image *compile(Build *build, const char *key, json_t *answer, Result *result);

/* A source can make its compiler print any error about the host, or use up its memory. */
static void confirm_host_error(Build *build, json_t *answer, Result *result)
{
    g_autoptr(json_t) unused = json_object();
    g_auto(Result) control = {0};
    compile(build, NULL, unused, &control);
    if (control.outcome != OUTCOME_PASS)
        return;
    result->outcome = OUTCOME_BUILD_ERROR;
    json_object_set_new(answer, "is_own", json_true());
}

static Image *compile(Build *build, const char *key, json_t *answer, Result *result)
{
    g_autofree char *scratch =
        g_build_filename(build->cache, "scratch", FILES_SCRATCH_TEMPLATE, NULL);
    if (!g_mkdtemp(scratch)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "cannot compile in %s: %s; name a writable directory with --cache", build->cache,
                   g_strerror(errno));
        return NULL;
    }
    /* Temporary files go into the cache's scratch directory, where trimming removes those that a
     * killed compiler leaves. */
    g_setenv("TMPDIR", scratch, TRUE);
    g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new_with_free_func(g_free);
    Compilation compilation = {
        .scratch = scratch, .symbols = symbols, .inputs = inputs, .unlisted_includes = unlisted};
    Image *image = key ? compile_and_store(build, key, &compilation) : NULL;
    if (!key && compile_nothing(build, &compilation))
        compilation.result.outcome = OUTCOME_PASS;
    files_remove_tree(scratch);
    g_unsetenv("TMPDIR");
    g_bytes_unref(compilation.image);
    *result = compilation.result;
    json_object_set_new(answer, "compiled", json_true());
    json_object_set_new(answer, "killed", json_boolean(compilation.killed));
    if (!key)
        return NULL;
    if (build->request->is_candidate && !image &&
        (compilation.killed || result->outcome == OUTCOME_ENVIRONMENT_ERROR))
        confirm_host_error(build, answer, result);
    if (compilation.is_disputable && result->outcome == OUTCOME_BUILD_ERROR)
        try_vendor_compiler(build, result);
    missing_header_explain(build->request, result);
    overload_explain(build->request, result);
    return image;
}

static const Toolchain *find_toolchain(const char *name, Result *result)
{
    if (g_str_equal(name, "c"))
        return &c_toolchain;
    const Platform *platform = runner_load_platform(name, result);
    return platform ? platform->toolchain : NULL;
}

static Image *find_or_compile(const char *cache, const CompileRequest *request, json_t *answer,
                              Result *result)
{
    if (g_chdir(request->root) != 0) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s: %s", request->root, g_strerror(errno));
        return NULL;
    }
    const Toolchain *toolchain = find_toolchain(request->toolchain, result);
    g_autofree char *identity = toolchain ? toolchain->identify(request, result) : NULL;
    if (!identity)
        return NULL;
    Build build = {
        .cache = cache, .request = request, .toolchain = toolchain, .identity = identity};
    g_autofree char *key = compute_key(&build);
    json_object_set_new(answer, "key", json_string(key));
    Image *image = cache_find(cache, key, request);
    if (image)
        return image;
    G_GNUC_UNUSED g_auto(Fd) claim = cache_claim(cache, key);
    image = cache_find(cache, key, request);
    return image ? image : compile(&build, key, answer, result);
}

/* Through a descriptor of a cache entry, even a read-only one, confined code could change it. */
static bool detach_from_cache(Image *image, Result *result)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(image->fd, FALSE, NULL);
    files_close(&image->fd);
    image->fd = file ? files_in_memory(g_mapped_file_get_contents(file), image->bytes) : -1;
    return image->fd >= 0 || result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                                        "cannot hold the compiled code: %s", g_strerror(errno));
}

void compile_main(Channel *channel, const char *cache_directory)
{
    for (json_t *message; (message = channel_receive(channel)); json_decref(message)) {
        g_auto(CompileRequest) request = {0};
        g_auto(Result) result = {0};
        fields_from_json(COMPILE_REQUEST_FIELDS, message, &request);
        json_t *answer = json_object();
        g_autoptr(Image) image = torch_extend_request(&request, &result)
                                     ? find_or_compile(cache_directory, &request, answer, &result)
                                     : NULL;
        if (image && request.sandbox && !detach_from_cache(image, &result))
            g_clear_pointer(&image, image_unref);
        if (image) {
            result.outcome = OUTCOME_PASS;
            json_object_set_new(answer, "image", image_to_json(image));
        }
        json_object_update_new(answer, json_from_result(&result));
        channel_send(channel, answer, image ? &image->fd : NULL, image != NULL);
    }
}
