#include "orchestrator/dependency/upstream.h"

#include "orchestrator/project/url.h"

#define TOKEN_VARIABLE "CORDON_GIT_TOKEN"

static void upstream_free(void *data)
{
    Upstream *upstream = data;
    g_free(upstream->token);
    g_free(upstream->working_copy);
    g_clear_pointer(&upstream->sync, git_call_unref);
    g_free(upstream->problem);
    g_hash_table_unref(upstream->checkouts);
    g_free(upstream);
}

void upstreams_free(Upstreams *upstreams)
{
    g_ptr_array_unref(upstreams->list);
    workplaces_free(upstreams->workplaces);
    g_free(upstreams);
}

Upstream *upstreams_find(const Upstreams *upstreams, const char *name)
{
    for (guint i = 0; i < upstreams->list->len; i++)
        if (g_str_equal(((Upstream *)upstreams->list->pdata[i])->dependency->name, name))
            return upstreams->list->pdata[i];
    return NULL;
}

GitCall *upstream_call(const Upstream *upstream, const char *job, json_t *fields)
{
    const UpstreamConfig *config = &upstream->all->config;
    json_t *request =
        json_pack("{ss so so ss? so}", "job", job, "cache", json_text(config->cache_directory),
                  "url", json_text(upstream->dependency->url), "protocol", config->protocol,
                  "token", json_text(upstream->token));
    json_object_update_new(request, fields);
    return git_call_start(upstream->all->pool, request, config->timeout_ms);
}

const GitCall *upstream_checkout(Upstream *upstream, const char *commit)
{
    if (g_strcmp0(commit, json_get_text(upstream->current, "id")) == 0)
        return upstream->sync;
    if (!g_hash_table_contains(upstream->checkouts, commit))
        g_hash_table_insert(
            upstream->checkouts, g_strdup(commit),
            upstream_call(upstream, "checkout", json_pack("{ss}", "commit", commit)));
    return g_hash_table_lookup(upstream->checkouts, commit);
}

const char *upstream_other_pin(const Upstream *upstream)
{
    const char *pin = json_get_text(upstream->pin, "id");
    return g_strcmp0(pin, json_get_text(upstream->current, "id")) == 0 ? NULL : pin;
}

/* The revision to use as the current one. A resumed run keeps the commit that it used before, so
 * that all its tasks see the same one. */
static const char *wanted_revision(const Upstream *upstream)
{
    const Dependency *dependency = upstream->dependency;
    if (upstream->all->config.pin_first)
        return dependency->pin;
    const json_t *earlier =
        json_object_get(journal_record(upstream->all->journal)->dependencies, dependency->name);
    const char *commit = json_get_text(json_object_get(earlier, "current"), "id");
    return upstream->working_copy ? NULL : commit ? commit : dependency->ref;
}

static GitCall *start_sync(const Upstream *upstream, const char *offline)
{
    return upstream_call(upstream, "sync",
                         json_pack("{so so so}", "ref", json_text(wanted_revision(upstream)), "pin",
                                   json_text(upstream->dependency->pin), "offline",
                                   json_text(offline)));
}

static char *read_variable(const char *prefix, const char *suffix)
{
    g_autofree char *name = g_strconcat(prefix, suffix, NULL);
    return g_getenv(name) && *g_getenv(name) ? g_strdup(g_getenv(name)) : NULL;
}

static bool add_upstream(Upstreams *upstreams, const Dependency *dependency, GError **error)
{
    bool pin_first = upstreams->config.pin_first;
    g_autofree char *named = pin_first ? NULL : read_variable("CORDON_DEP_", dependency->suffix);
    if (named && !(g_file_test(named, G_FILE_TEST_IS_DIR) && g_utf8_validate(named, -1, NULL)))
        return error_set(error, "CORDON_DEP_%s: there is no directory '%s'; correct it or unset it",
                         dependency->suffix, named);
    if (pin_first && !dependency->pin)
        return error_set(error, "%s: --pin-first needs a pin for %s; add `pin`, or -c %s=REV",
                         dependency->where, dependency->name, dependency->name);
    char *own_token = read_variable(TOKEN_VARIABLE "_", dependency->suffix);
    Upstream *upstream = g_new(Upstream, 1);
    *upstream = (Upstream){.all = upstreams,
                           .dependency = dependency,
                           .token = own_token ? own_token : read_variable(TOKEN_VARIABLE, ""),
                           .working_copy = named ? g_canonicalize_filename(named, NULL) : NULL,
                           .checkouts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                              (GDestroyNotify)git_call_unref)};
    g_ptr_array_add(upstreams->list, upstream);
    return true;
}

/* Removes the git tokens from the environment, so that no task can print them into its log. */
static void hide_tokens(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, TOKEN_VARIABLE))
            g_unsetenv(*name);
}

Upstreams *upstreams_new(const UpstreamConfig *config, const GPtrArray *declared,
                         const GPtrArray *tasks, Pool *pool, Journal *journal, GError **error)
{
    Upstreams *upstreams = g_new(Upstreams, 1);
    *upstreams = (Upstreams){*config, pool, journal, g_ptr_array_new_with_free_func(upstream_free),
                             workplaces_new(tasks)};
    for (guint i = 0; i < tasks->len; i++) {
        for (char **name = ((const Task *)tasks->pdata[i])->uses; *name; name++) {
            if (!upstreams_find(upstreams, *name) &&
                !add_upstream(upstreams, declared->pdata[dependency_find(declared, *name)],
                              error)) {
                upstreams_free(upstreams);
                return NULL;
            }
        }
    }
    if (declared)
        hide_tokens();
    for (guint i = 0; i < upstreams->list->len; i++)
        ((Upstream *)upstreams->list->pdata[i])->sync = start_sync(upstreams->list->pdata[i], NULL);
    return upstreams;
}

static void journal_upstream(const Upstream *upstream, const char *offline)
{
    const Dependency *dependency = upstream->dependency;
    const UpstreamConfig *config = &upstream->all->config;
    Journal *journal = upstream->all->journal;
    g_autofree char *address = url_with_protocol(dependency->url, config->protocol);
    g_autofree char *url = url_public(address);
    journal_write(journal, "dependency",
                  json_pack("{ss so so sO? sO? so so}", "name", dependency->name, "url",
                            json_text(url), "ref",
                            json_text(config->pin_first ? dependency->pin : dependency->ref),
                            "current", upstream->current, "pin", upstream->pin, "working_copy",
                            json_text(upstream->working_copy), "offline", json_text(offline)));
    if (offline && upstream->current)
        journal_note(journal,
                     "%s could not be fetched (%s), so its cached commit " SHORT_ID " was used.",
                     dependency->name, offline, json_get_text(upstream->current, "id"));
    if (offline && dependency->pin && !upstream->pin)
        journal_note(journal, "The pin of %s is not in the cache, and could not be fetched (%s).",
                     dependency->name, offline);
}

static void settle(Upstream *upstream)
{
    const Dependency *dependency = upstream->dependency;
    const json_t *answer = upstream->sync->answer;
    const char *error = git_call_error(upstream->sync);
    upstream->is_settled = true;
    if (json_get_bool(answer, "is_configuration")) {
        /* The run does not wait for a revision that the cache already had. So if the remote turns
         * out to have lost it, that must not stop the run, however early it is noticed. */
        upstream->is_misconfigured = !upstream->sync->exists || !json_get_text(answer, "missing");
        bool is_pin = g_strcmp0(json_get_text(answer, "missing"), "pin") == 0;
        upstream->problem =
            g_strdup_printf("%s: %s%s: %s", is_pin ? dependency->pin_where : dependency->where,
                            is_pin ? "the pin of " : "", dependency->name, error);
    } else if (error) {
        upstream->problem = g_strdup_printf("cannot fetch %s: %s", dependency->name, error);
    } else {
        upstream->current = json_object_get(answer, "current");
        upstream->pin = json_object_get(answer, "pin");
        journal_upstream(upstream, json_get_text(answer, "offline"));
    }
}

void upstreams_advance(Upstreams *upstreams)
{
    for (guint i = 0; i < upstreams->list->len; i++) {
        Upstream *upstream = upstreams->list->pdata[i];
        GitCall *sync = upstream->sync;
        if (upstream->is_settled || !sync->answer)
            continue;
        if (sync->timed_out && !upstream->is_offline) {
            upstream->is_offline = true;
            upstream->sync = start_sync(upstream, git_call_error(sync));
            git_call_unref(sync);
        } else {
            settle(upstream);
        }
    }
}

bool upstreams_are_in_doubt(const Upstreams *upstreams)
{
    for (guint i = 0; i < upstreams->list->len; i++) {
        const Upstream *upstream = upstreams->list->pdata[i];
        if (!upstream->is_settled && !upstream->sync->exists)
            return true;
    }
    return false;
}

bool upstreams_check(const Upstreams *upstreams, GError **error)
{
    for (guint i = 0; i < upstreams->list->len; i++) {
        const Upstream *upstream = upstreams->list->pdata[i];
        if (upstream->is_misconfigured)
            return error_set(error, "%s", upstream->problem);
    }
    return true;
}
