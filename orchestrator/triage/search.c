#include "orchestrator/triage/search.h"

#include "orchestrator/kinds/kind.h"

struct Search {
    Upstream *upstream;
    int position;
    Result failure;
    char *setting;
    Version *good, *bad;
    GHashTable *skipped; /* ids */
    bool reads_all;      /* which files the task reads is not known */
    GitCall *history;    /* between `good` and `bad`, or NULL */
    GStrv next;          /* the commits of the next run, or NULL */
    bool tries_base;
    json_t *result;
};

static GStrv commits_with(char *const *others, int position, const char *commit)
{
    GStrv commits = g_strdupv((GStrv)others);
    g_free(commits[position]);
    commits[position] = g_strdup(commit);
    return commits;
}

Search *search_new(Upstreams *upstreams, const Task *task, char *const *passing, int position,
                   const Result *failure, const char *setting)
{
    Upstream *upstream = upstreams_find(upstreams, task->uses[position]);
    const char *current = json_get_text(upstream->current, "id");
    g_auto(GStrv) failing = commits_with(passing, position, current ? current : "");
    g_auto(TaskInputs) inputs = kind_list_inputs(task);
    Search *search = g_new(Search, 1);
    *search = (Search){.upstream = upstream,
                       .position = position,
                       .setting = g_strdup(setting),
                       .good = version_new(upstreams, task, passing),
                       .bad = version_new(upstreams, task, failing),
                       .skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .reads_all = !inputs.is_complete};
    result_copy(&search->failure, failure);
    if (!current)
        search->result = json_pack("{ss}", "problem", "a working copy has no history to search");
    return search;
}

void search_free(Search *search)
{
    result_clear(&search->failure);
    g_free(search->setting);
    version_free(search->good);
    version_free(search->bad);
    g_hash_table_unref(search->skipped);
    g_clear_pointer(&search->history, git_call_unref);
    g_strfreev(search->next);
    json_decref(search->result);
    g_free(search);
}

json_t *search_result(const Search *search)
{
    return search->result;
}

static json_t *describe_build(const Version *version)
{
    g_auto(TaskInputs) inputs = kind_list_inputs(&version->task);
    g_auto(GStrv) sources = g_strv_builder_end(inputs.sources),
                  includes = g_strv_builder_end(inputs.includes);
    return json_pack("{so so}", "sources", json_from_strv(sources), "includes",
                     json_from_strv(includes));
}

/* The history is listed again after each step, since the files that a task reads change with the
 * commit. */
static void ask_for_history(Search *search)
{
    if (!search->reads_all && !(version_advance(search->good) && version_advance(search->bad)))
        return;
    json_t *fields = json_pack("{ss ss}", "good", search->good->commits[search->position], "bad",
                               search->bad->commits[search->position]);
    if (!search->reads_all && search->good->is_ready && search->bad->is_ready)
        json_object_update_new(
            fields, json_pack("{so s[oo]}", "root", json_text(search->upstream->all->config.root),
                              "builds", describe_build(search->good), describe_build(search->bad)));
    search->history = upstream_call(search->upstream, "history", fields);
}

/* The compile cache does not keep failures, so the search stores them in this file, which is
 * trimmed with the cache. Returns NULL if it is not known which files the build reads. */
static char *memory_path(const Search *search)
{
    const char *digest = json_get_text(search->history->answer, "digest");
    g_autofree char *gist = bisect_gist(&search->failure);
    g_autofree char *facts =
        g_strjoin("\n", search->next[search->position], search->setting, gist, digest, NULL);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts, -1);
    return digest ? g_strdup_printf("%s/objects/bisect-%s",
                                    search->upstream->all->config.cache_directory, key)
                  : NULL;
}

static void give_up(Search *search, const char *problem)
{
    search->result = json_pack("{so}", "problem", json_text(problem));
}

static void take_mark(Search *search, Mark mark)
{
    g_auto(GStrv) commits = g_steal_pointer(&search->next);
    if (search->tries_base && mark != MARK_GOOD) {
        g_autofree char *problem = g_strdup_printf(
            "the pin is not in the first-parent history of the current commit, and the task does "
            "not pass at " SHORT_ID ", where that history starts to differ",
            commits[search->position]);
        give_up(search, problem);
    } else if (mark == MARK_SKIP) {
        g_hash_table_add(search->skipped, g_strdup(commits[search->position]));
    } else {
        Version **end = mark == MARK_GOOD ? &search->good : &search->bad, *old = *end;
        *end = version_new(old->upstreams, old->original, commits);
        version_free(old);
        g_clear_pointer(&search->history, git_call_unref);
    }
}

void search_tell(Search *search, Finding finding, const Result *failure)
{
    Mark mark = bisect_mark(finding, failure, &search->failure);
    g_autofree char *path = memory_path(search);
    if (path && finding == FINDING_FAILS && failure->outcome == OUTCOME_BUILD_ERROR)
        g_file_set_contents(path, mark == MARK_BAD ? "bad" : "skip", -1, NULL);
    take_mark(search, mark);
}

static void choose(Search *search)
{
    json_t *commits = json_object_get(search->history->answer, "commits");
    const char *commit = json_get_text(search->history->answer, "base");
    int count = (int)json_array_size(commits);
    search->tries_base = !g_str_equal(commit, search->good->commits[search->position]);
    if (!search->tries_base) {
        g_autofree bool *is_skipped = g_new0(bool, count + 1);
        for (int i = 0; i < count; i++)
            is_skipped[i] = g_hash_table_contains(
                search->skipped, json_get_text(json_array_get(commits, (size_t)i), "id"));
        int chosen = bisect_choose(is_skipped, count);
        commit = chosen < 0 ? NULL : json_get_text(json_array_get(commits, (size_t)chosen), "id");
    }
    if (commit) {
        search->next = commits_with(search->good->commits, search->position, commit);
    } else if (count) {
        search->result = count == 1 ? json_pack("{sO}", "first_bad", json_array_get(commits, 0))
                                    : json_pack("{sO}", "suspects", commits);
    } else if (!search->reads_all) {
        /* The two ends differ in their outcomes, so the task reads more than its #includes say. */
        search->reads_all = true;
        g_clear_pointer(&search->history, git_call_unref);
    } else {
        give_up(search, "no commit after the pin changes a file");
    }
}

static void recall(Search *search)
{
    g_autofree char *path = memory_path(search), *word = NULL;
    if (path && g_file_get_contents(path, &word, NULL, NULL))
        take_mark(search, g_str_equal(word, "bad") ? MARK_BAD : MARK_SKIP);
}

char *const *search_next(Search *search)
{
    while (!search->result && !search->next) {
        if (!search->history)
            ask_for_history(search);
        if (!search->history || !search->history->answer)
            return NULL;
        if (git_call_error(search->history))
            give_up(search, git_call_error(search->history));
        else
            choose(search);
        if (search->next)
            recall(search);
    }
    return search->next;
}
