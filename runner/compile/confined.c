#include "runner/compile/confined.h"

#include "base/sources.h"
#include "base/text.h"
#include "platforms/build/options.h"
#include "runner/format/channel.h"
#include "runner/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

static const Field COMPILATION_FIELDS[] = {
    FIELD(Compilation, killed), FIELD(Compilation, is_disputable), {0}};

/* What decides whether the compiler may read a file that a candidate has named. */
typedef struct {
    Sandbox *sandbox;
    const CompileRequest *request;
    GStrv directories; /* of its sources and its include path, with no links */
} Grant;

static gboolean grant_included(void *path, void *digest, void *data)
{
    Grant *grant = data;
    g_autofree char *real = realpath(path, NULL);
    if (real && sandbox_may_include(grant->sandbox, real, grant->request->root, grant->directories))
        sandbox_add_path(&grant->sandbox->readable, path, NULL);
    return FALSE;
}

static void add_directory(Grant *grant, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    sandbox_add_path(&grant->directories, real, NULL);
}

/* Cordon has already made readable what the user and the task have named. The candidate names the
 * rest itself, in its #include lines. */
static void grant_sources(Sandbox *sandbox, const CompileRequest *request)
{
    Grant grant = {sandbox, request};
    g_auto(GStrv) search_path = source_options_search_path(request), sources = NULL;
    for (char **directory = search_path; *directory; directory++)
        add_directory(&grant, *directory);
    for (char **path = sandbox->readable; *path; path++) {
        g_autofree char *beside = g_path_get_dirname(*path);
        if (g_regex_match_simple(SANDBOX_SOURCE, *path, G_REGEX_RAW, 0))
            add_directory(&grant, beside);
    }
    sandbox_add_paths(&sources, request->sources, NULL);
    sandbox_add_paths(&sources, request->c_sources, NULL);
    for (char **source = request->sources; *source; source++) {
        g_auto(SourceOptions) options = source_options_of(request, *source);
        sandbox_add_paths(&sources, options.headers, NULL);
        sandbox_add_paths(&sandbox->readable, options.system_includes, NULL);
    }
    g_autoptr(GTree) reached = sources_reach(sources, search_path, &(bool){true});
    g_tree_foreach(reached, grant_included, &grant);
    g_strfreev(grant.directories);
}

static json_t *write_list(const GPtrArray *texts)
{
    json_t *list = json_array();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(list, json_text(texts->pdata[i]));
    return list;
}

static void read_list(const json_t *answer, const char *key, GPtrArray *texts)
{
    g_auto(GStrv) list = json_dup_strv(answer, key);
    for (char **text = list; *text; text++)
        g_ptr_array_add(texts, g_strdup(*text));
}

static void send_compilation(const Channel *channel, bool ok, const Compilation *compilation)
{
    json_t *answer = fields_to_json(COMPILATION_FIELDS, compilation);
    json_object_update_new(answer,
                           json_pack("{so so so so}", "result",
                                     ok ? json_null() : json_from_result(&compilation->result),
                                     "symbols", write_list(compilation->symbols), "inputs",
                                     write_list(compilation->inputs), "unlisted",
                                     write_list(compilation->unlisted_includes)));
    size_t size = 0;
    const void *bytes = ok ? g_bytes_get_data(compilation->image, &size) : NULL;
    g_auto(Fd) image = ok ? files_in_memory(bytes, size) : -1;
    channel_send(channel, answer, &image, image >= 0);
}

static bool take_compilation(Channel *channel, const json_t *answer, Compilation *compilation)
{
    fields_from_json(COMPILATION_FIELDS, answer, compilation);
    read_list(answer, "symbols", compilation->symbols);
    read_list(answer, "inputs", compilation->inputs);
    read_list(answer, "unlisted", compilation->unlisted_includes);
    g_auto(Fd) image = channel_take_fd(channel);
    g_autoptr(GMappedFile) file = image < 0 ? NULL : g_mapped_file_new_from_fd(image, FALSE, NULL);
    if (file)
        compilation->image = g_mapped_file_get_bytes(file);
    else
        json_get_result(json_object_get(answer, "result"), &compilation->result);
    return file;
}

/* NVRTC runs inside the fork, so a source that crashes it ends the fork, as the sandbox's limits
 * do. */
static bool explain_end(int status, Fd log, Compilation *compilation)
{
    char text[4096] = "";
    g_autofree char *how = text_wait_status(status);
    if (pread(log, text, sizeof text - 1, 0) > 0 &&
        sandbox_explain_end(status, text, &compilation->result))
        return false;
    compilation->killed = status == SIGKILL;
    result_add_detail(&compilation->result, "%s", text);
    return result_set(&compilation->result, OUTCOME_BUILD_ERROR, "the compiler %s", how);
}

bool confined_compile(const Sandbox *sandbox, CompileFunction compile, const Toolchain *toolchain,
                      const CompileRequest *request, Compilation *compilation)
{
    g_auto(Sandbox) own = sandbox_copy(sandbox);
    grant_sources(&own, request);
    sandbox_add_path(&own.writable, compilation->scratch, NULL);
    own.directory = g_get_current_dir();
    if (toolchain->preload)
        toolchain->preload();
    g_auto(Channel) channel = {0};
    g_auto(Fd) far_end = channel_open(&channel, NULL), log = files_in_memory("", 0);
    pid_t child = far_end < 0 || log < 0 ? -1 : fork();
    if (child < 0)
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR,
                          "cannot start the compiler: %s", g_strerror(errno));
    if (child == 0) {
        /* This drops the worker's channel to cordon, and its claim in the cache. */
        dup2(log, STDERR_FILENO);
        dup3(far_end, CHANNEL_FD, O_CLOEXEC);
        closefrom(CHANNEL_FD + 1);
        channel.fd = CHANNEL_FD;
        sandbox_enter(&own);
        g_setenv("TMPDIR", compilation->scratch, TRUE);
        send_compilation(&channel, compile(toolchain, request, compilation), compilation);
        _exit(EXIT_SUCCESS);
    }
    files_close(&far_end);
    g_autoptr(json_t) answer = channel_receive(&channel);
    int status = 0;
    waitpid(child, &status, 0);
    return answer ? take_compilation(&channel, answer, compilation)
                  : explain_end(status, log, compilation);
}
