#include "orchestrator/git/fetch.h"

#include "orchestrator/project/url.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_reference, git_reference_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_remote, git_remote_free)

/* The state of one fetch, which libgit2 passes to its callbacks. */
typedef struct {
    const Clone *clone;
    git_fetch_options options;
    bool has_offered;    /* credentials have been sent on this connection */
    const char *refusal; /* the remedy, once either side has refused the other */
} Fetch;

static int offer_token(Fetch *fetch, git_credential **credential, const char *url, const char *user)
{
    const Access *access = fetch->clone->access;
    g_autofree char *own = url_with_protocol(access->url, access->protocol);
    /* A submodule can name any server, and must not be able to collect the dependency's token. */
    if (!url_is_same_https_server(url, own))
        fetch->refusal =
            "it asks for a token, which goes only to the dependency's own https server";
    else if (!access->token)
        fetch->refusal = "it asks for a token; set CORDON_GIT_TOKEN";
    else if (fetch->has_offered)
        fetch->refusal = "it refused the token; check that the token can read this repository";
    if (fetch->refusal || !access->token)
        return GIT_EAUTH;
    fetch->has_offered = true;
    g_auto(GStrv) words = g_strsplit(access->token, ":", 2);
    return words[1] ? git_credential_userpass_plaintext_new(credential, words[0], words[1])
                    : git_credential_userpass_plaintext_new(
                          credential, user ? user : "x-access-token", words[0]);
}

/* libgit2 asks again for as long as the answer is refused. */
static int on_credentials(git_credential **credential, const char *url, const char *user,
                          unsigned allowed, void *data)
{
    Fetch *fetch = data;
    if (allowed & GIT_CREDENTIAL_USERNAME)
        return git_credential_username_new(credential, g_get_user_name());
    if (!(allowed & GIT_CREDENTIAL_SSH_KEY))
        return offer_token(fetch, credential, url, user);
    if (fetch->has_offered)
        return GIT_EAUTH;
    fetch->has_offered = true;
    fetch->refusal = "no key from ssh-agent can read it; check the path, and `ssh-add -l`";
    return git_credential_ssh_key_from_agent(credential, user);
}

static int on_certificate(git_cert *certificate, int is_valid, const char *host, void *data)
{
    Fetch *fetch = data;
    if (is_valid)
        return 0;
    fetch->refusal = certificate->cert_type == GIT_CERT_HOSTKEY_LIBSSH2
                         ? "its host key is not in ~/.ssh/known_hosts; verify the key, and add it"
                         : "its certificate is not trusted; name its authority in SSL_CERT_FILE";
    return GIT_ECERTIFICATE;
}

static bool check_not_shallow(const char *address, GError **error)
{
    g_autofree char *from_uri = g_filename_from_uri(address, NULL, NULL);
    g_autoptr(git_repository) source = NULL;
    if (git_repository_open(&source, from_uri ? from_uri : address) < 0 ||
        !git_repository_is_shallow(source))
        return true;
    g_set_error(error, CORDON_ERROR, FAILURE_CONFIGURATION,
                "%s is a shallow clone, which cannot be fetched from; run `git fetch --unshallow` "
                "there, or give the upstream's url",
                address);
    return false;
}

static git_remote *connect_to_remote(Fetch *fetch, GError **error)
{
    const Clone *clone = fetch->clone;
    const char *authorities = g_getenv("SSL_CERT_FILE");
    if (url_is_local(clone->address)
            ? !check_not_shallow(clone->address, error)
            : authorities && *authorities &&
                  !library_succeeded(
                      git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, authorities, NULL),
                      "SSL_CERT_FILE", error))
        return NULL;
    git_remote_connect_options options = {.version = GIT_REMOTE_CONNECT_OPTIONS_VERSION,
                                          .callbacks = fetch->options.callbacks,
                                          .proxy_opts = fetch->options.proxy_opts,
                                          .follow_redirects = fetch->options.follow_redirects};
    g_autoptr(git_remote) remote = NULL;
    fetch->has_offered = false;
    channel_send(clone->access->channel, json_pack("{sb}", "connecting", true), NULL, 0);
    int status = git_remote_create_anonymous(&remote, clone->repository, clone->address);
    status = status < 0 ? status : git_remote_connect_ext(remote, GIT_DIRECTION_FETCH, &options);
    channel_send(clone->access->channel, json_pack("{sb}", "answered", true), NULL, 0);
    const git_error *last = git_error_last();
    if (status < 0 && last &&
        (strstr(last->message, "status code: 403") || strstr(last->message, "status code: 404")))
        fetch->refusal =
            "the server denies that it is there; check the url, and the token's rights";
    if (status < 0 && fetch->refusal)
        g_set_error(error, CORDON_ERROR, FAILURE_REFUSED, "%s: %s", clone->shown, fetch->refusal);
    else if (status < 0 && url_is_local(clone->address))
        error_set(error, "%s: there is no git repository here", clone->shown);
    else if (library_succeeded(status, clone->shown, error))
        return g_steal_pointer(&remote);
    return NULL;
}

static bool is_known_id(const Clone *clone, const char *revision)
{
    g_autoptr(git_reference) namesake = NULL;
    g_autoptr(git_commit) commit = clone_find(clone, revision);
    return commit && git_reference_dwim(&namesake, clone->repository, revision) < 0 &&
           g_str_has_prefix(git_oid_tostr_s(git_commit_id(commit)), revision);
}

/* Whether the clone and the remote agree on a ref, which includes both lacking it. */
static bool is_in_step(const Clone *clone, git_remote *remote, const char *name)
{
    const git_remote_head **heads = NULL;
    size_t count = 0;
    git_remote_ls(&heads, &count, remote);
    git_oid ours;
    bool have = git_reference_name_to_id(&ours, clone->repository,
                                         g_str_equal(name, "HEAD") ? CLONE_REMOTE_HEAD : name) == 0;
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(heads[i]->name, name))
            return have && git_oid_equal(&ours, &heads[i]->oid);
    return !have || !(g_str_has_prefix(name, "refs/") || g_str_equal(name, "HEAD"));
}

static bool is_up_to_date(const Clone *clone, git_remote *remote, const char *const *revisions)
{
    /* The prefixes that git tries when it resolves a name. */
    static const char *const PLACES[] = {"", "refs/", "refs/tags/", "refs/heads/"};
    for (; *revisions; revisions++) {
        g_autoptr(git_commit) commit = clone_find(clone, *revisions);
        for (size_t i = 0; i < G_N_ELEMENTS(PLACES); i++) {
            g_autofree char *name =
                g_strdup_printf("%s%.*s", PLACES[i], (int)strcspn(*revisions, "~^"), *revisions);
            if (!commit || !is_in_step(clone, remote, name))
                return false;
        }
    }
    return true;
}

static int remove_if_abandoned(const char *path, const struct stat *info, int kind,
                               struct FTW *walk)
{
    if (g_str_has_suffix(path, ".lock") || g_str_has_prefix(path + walk->base, "pack_git2_"))
        unlink(path);
    return 0;
}

/* Takes the lock for a fetch. Any of libgit2's own lock files and temporary packs that exist then
 * were left by a killed fetch, and are removed. */
static Fd lock_for_writing(const Clone *clone)
{
    enum { OPEN_DIRECTORIES = 16 };
    g_autofree char *path = g_build_filename(clone->directory, "fetching", NULL);
    Fd lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (flock(lock, LOCK_EX) == 0)
        nftw(git_repository_path(clone->repository), remove_if_abandoned, OPEN_DIRECTORIES,
             FTW_PHYS);
    return lock;
}

/* Pruning comes first, since a branch `a` that is gone stands in the way of a new `a/b`. */
static int download(const Fetch *fetch, git_remote *remote, char **refspecs)
{
    const git_remote_callbacks *callbacks = &fetch->options.callbacks;
    int status = git_remote_download(remote, &(git_strarray){refspecs, g_strv_length(refspecs)},
                                     &fetch->options);
    status = status < 0 ? status : git_remote_prune(remote, callbacks);
    return status < 0
               ? status
               : git_remote_update_tips(remote, callbacks, 0, GIT_REMOTE_DOWNLOAD_TAGS_NONE, NULL);
}

static GStrv list_refspecs(const char *const *revisions)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*",
                            "+HEAD:" CLONE_REMOTE_HEAD, NULL);
    for (; *revisions; revisions++) {
        g_autofree char *refspec = g_strdup_printf("+%s:%s", *revisions, *revisions);
        int is_valid = 0;
        git_reference_name_is_valid(&is_valid, *revisions);
        if (is_valid && g_str_has_prefix(*revisions, "refs/"))
            g_strv_builder_add(builder, refspec);
    }
    return g_strv_builder_end(builder);
}

/* Fetches a commit that is no longer on any branch. Most servers allow that, given its full id. */
static void try_by_id(Fetch *fetch, const char *revision)
{
    git_oid id;
    if (strlen(revision) != GIT_OID_HEXSZ || git_oid_fromstr(&id, revision) < 0 ||
        is_known_id(fetch->clone, revision) || url_is_local(fetch->clone->address))
        return;
    fetch->refusal = NULL;
    g_autoptr(git_remote) remote = connect_to_remote(fetch, NULL);
    if (remote)
        git_remote_download(remote, &(git_strarray){(char **)&revision, 1}, &fetch->options);
}

bool fetch_revisions(const Clone *clone, const char *const *revisions, GError **error)
{
    const Access *access = clone->access;
    bool has_all = true;
    for (const char *const *revision = revisions; *revision; revision++)
        has_all &= is_known_id(clone, *revision);
    if (has_all || access->offline)
        return has_all || error_set(error, "%s: %s", clone->shown, access->offline);

    Fetch fetch = {.clone = clone, .options = GIT_FETCH_OPTIONS_INIT};
    fetch.options.callbacks.credentials = on_credentials;
    fetch.options.callbacks.certificate_check = on_certificate;
    fetch.options.callbacks.payload = &fetch;
    fetch.options.proxy_opts.type = GIT_PROXY_AUTO;
    fetch.options.download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;
    /* With a token, redirects are refused, because the token would be sent to the other host
     * too. */
    fetch.options.follow_redirects =
        access->token ? GIT_REMOTE_REDIRECT_NONE : GIT_REMOTE_REDIRECT_INITIAL;
    g_autoptr(git_remote) remote = connect_to_remote(&fetch, error);
    if (!remote)
        return false;
    if (is_up_to_date(clone, remote, revisions))
        return true;
    G_GNUC_UNUSED g_auto(Fd) lock = lock_for_writing(clone);
    /* The run that had the lock may have done the work. */
    if (is_up_to_date(clone, remote, revisions))
        return true;
    g_auto(GStrv) refspecs = list_refspecs(revisions);
    fetch.has_offered = false;
    if (!library_succeeded(download(&fetch, remote, refspecs), clone->shown, error)) {
        /* A damaged clone is not a temporary failure. If it were treated as one, its old commit
         * would be used in place of the remote's for ever. */
        if (error && clone_is_damaged(clone))
            (*error)->code = FAILURE_REFUSED;
        return false;
    }
    for (; *revisions; revisions++)
        try_by_id(&fetch, *revisions);
    return true;
}
