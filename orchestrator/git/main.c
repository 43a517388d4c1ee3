/* cordon-git does all of cordon's work with libgit2, a library that is slow to load and can hang.
 * It reads one request from its channel, and answers it. Every request has the fields of Access,
 * and "job", which names one of the functions below.
 *
 * An answer has "done" and either the job's fields or "error", with "is_configuration" if the
 * project is at fault. One with a "path" carries the descriptor that keeps that directory from
 * being trimmed. Before the answer, {"connecting": true} is sent when a connection to a remote
 * starts, and {"answered": true} when the remote responds. dependency/call.c is the other end.
 *
 * `cordon-git head` has no channel, and prints the commit of the repository that it is run in.
 * Each further line is the path of a tracked file that differs from that commit. */
#include "orchestrator/git/checkout.h"
#include "orchestrator/git/copy.h"
#include "orchestrator/git/fetch.h"
#include "orchestrator/git/history.h"
#include "orchestrator/project/url.h"

#include <signal.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* libgit2 1.5 loses memory when a regular expression does not match, and when ssh fails. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libpcre2-8.so\nleak:libgit2.so\nleak:libssh2.so";
}
#endif

typedef struct {
    json_t *fields;
    Fd held;
} Answer;

static bool answer_with_checkout(const Clone *clone, git_commit *commit, Answer *answer,
                                 GError **error)
{
    g_autofree char *path = NULL;
    answer->held = checkout_take(clone, commit, &path, error);
    json_object_set_new(answer->fields, "path", json_text(path));
    return answer->held >= 0;
}

/* Whether the run can go on after a fetch has failed. A working copy can do without its pin. */
static bool can_do_without_remote(const Clone *clone, bool lacks_ref, GError *failure)
{
    if (failure->code == FAILURE_PASSING && lacks_ref && url_is_local(clone->url) &&
        !clone->access->offline && !g_file_test(clone->url, G_FILE_TEST_EXISTS))
        failure->code = FAILURE_CONFIGURATION;
    return failure->code == FAILURE_PASSING && !lacks_ref;
}

static bool report_missing(const Clone *clone, const char *key, const char *revision,
                           Answer *answer, GError **error)
{
    json_object_set_new(answer->fields, "missing", json_string(key));
    g_set_error(error, CORDON_ERROR, FAILURE_CONFIGURATION,
                "'%s' names no commit of %s; give a branch, a tag, or enough of the id of a commit "
                "that one of them holds",
                revision, clone->shown);
    return false;
}

/* Fetches the request's "ref" and "pin", both optional, and checks out the first. The answer has
 * their commits as "current" and "pin". If cached commits were used because the fetch failed,
 * "offline" says why. {"exists": true} is sent as soon as both are known to exist. */
static bool job_sync(const Clone *clone, const json_t *request, Answer *answer, GError **error)
{
    const char *ref = json_get_text(request, "ref"), *pin = json_get_text(request, "pin");
    g_autoptr(git_commit) cached = clone_find(clone, ref), cached_pin = clone_find(clone, pin);
    json_t *exists = json_pack("{sb}", "exists", (!ref || cached) && (!pin || cached_pin));
    channel_send(clone->access->channel, exists, NULL, 0);

    g_autoptr(GError) failure = NULL;
    const char *revisions[] = {ref ? ref : pin, ref ? pin : NULL, NULL};
    if (!fetch_revisions(clone, revisions, &failure)) {
        if (!can_do_without_remote(clone, ref && !cached, failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        json_object_set_new(answer->fields, "offline", json_text(failure->message));
    }
    g_autoptr(git_commit) current = clone_find(clone, ref), fetched_pin = clone_find(clone, pin);
    git_commit *pinned = fetched_pin ? fetched_pin : cached_pin;
    if (pin && !pinned && !failure)
        return report_missing(clone, "pin", pin, answer, error);
    if (ref && !current)
        return report_missing(clone, "ref", ref, answer, error);
    channel_send(clone->access->channel, json_pack("{sb}", "exists", true), NULL, 0);
    if (pinned)
        json_object_set_new(answer->fields, "pin", commit_to_json(pinned));
    if (current)
        json_object_set_new(answer->fields, "current", commit_to_json(current));
    return !current || answer_with_checkout(clone, current, answer, error);
}

/* Checks out the request's "commit". */
static bool job_checkout(const Clone *clone, const json_t *request, Answer *answer, GError **error)
{
    const char *id = json_get_text(request, "commit");
    g_autoptr(git_commit) commit = clone_find(clone, id);
    return commit ? answer_with_checkout(clone, commit, answer, error)
                  : error_set(error, "the cached clone lacks %s; remove %s", id, clone->directory);
}

/* Calls copy_take with the request's "owner", "source" and "is_immutable". */
static bool job_copy(const Clone *clone, const json_t *request, Answer *answer, GError **error)
{
    g_autofree char *path = NULL;
    answer->held =
        copy_take(clone, json_get_text(request, "owner"), json_get_text(request, "source"),
                  json_get_bool(request, "is_immutable"), &path, error);
    json_object_set_new(answer->fields, "path", json_text(path));
    return answer->held >= 0;
}

static bool job_history(const Clone *clone, const json_t *request, Answer *answer, GError **error)
{
    json_t *history = history_list(clone, request, error);
    return history && json_object_update_new(answer->fields, history) == 0;
}

typedef struct {
    const json_t *request;
    Answer *answer;
} Call;

static bool do_job(const Clone *clone, void *data, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(const Clone *, const json_t *, Answer *, GError **);
    } JOBS[] = {{"sync", job_sync},
                {"checkout", job_checkout},
                {"copy", job_copy},
                {"history", job_history}};
    const Call *call = data;
    json_object_clear(call->answer->fields);
    for (size_t i = 0; i < G_N_ELEMENTS(JOBS); i++)
        if (g_strcmp0(json_get_text(call->request, "job"), JOBS[i].name) == 0)
            return JOBS[i].run(clone, call->request, call->answer, error);
    return true;
}

static void serve(Channel *channel, const json_t *request)
{
    Access access = {.channel = channel,
                     .cache = json_get_text(request, "cache"),
                     .url = json_get_text(request, "url"),
                     .protocol = json_get_text(request, "protocol"),
                     .token = json_get_text(request, "token"),
                     .offline = json_get_text(request, "offline")};
    Answer answer = {json_object(), -1};
    g_autoptr(GError) error = NULL;
    clone_use(&access, access.url, do_job, &(Call){request, &answer}, &error);
    json_object_set_new(answer.fields, "done", json_true());
    if (error) {
        bool is_configuration = g_error_matches(error, CORDON_ERROR, FAILURE_CONFIGURATION);
        json_object_set_new(answer.fields, "error", json_text(error->message));
        json_object_set_new(answer.fields, "is_configuration", json_boolean(is_configuration));
    }
    channel_send(channel, answer.fields, &answer.held, answer.held >= 0);
    files_close(&answer.held);
}

static int print_edited(const char *path, unsigned status, void *top)
{
    printf("\n%s%s", (const char *)top, path);
    return 0;
}

static void print_head(void)
{
    g_autoptr(git_repository) repository = NULL;
    git_oid id;
    if (git_repository_open_ext(&repository, ".", 0, NULL) != 0 ||
        git_reference_name_to_id(&id, repository, "HEAD") != 0)
        return;
    printf("%s", git_oid_tostr_s(&id));
    git_status_options tracked_files = {.version = GIT_STATUS_OPTIONS_VERSION,
                                        .flags = GIT_STATUS_OPT_EXCLUDE_SUBMODULES};
    git_status_foreach_ext(repository, &tracked_files, print_edited,
                           (void *)git_repository_workdir(repository));
}

int main(int argc, char **argv)
{
    (void)signal(SIGPIPE, SIG_IGN);
    bool wants_head = argc == 2 && g_str_equal(argv[1], "head");
    g_auto(Channel) channel = {0};
    channel_init(&channel, wants_head ? -1 : CHANNEL_FD);
    g_autoptr(json_t) request = wants_head ? NULL : channel_receive(&channel);
    if (!(request || wants_head) || git_libgit2_init() < 0) {
        g_printerr("cordon-git is started by cordon; run that instead\n");
        return 2;
    }
    /* In a container the cache or a local upstream is often another user's. The check guards
     * against programs named by a repository's settings, and libgit2 runs none. */
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    /* A container's user often has a HOME that belongs to another. */
    if (access(g_get_home_dir(), X_OK) != 0) {
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_GLOBAL, "");
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_XDG, "");
    }
    if (wants_head)
        print_head();
    else
        serve(&channel, request);
    git_libgit2_shutdown();
    return 0;
}
