#include "orchestrator/git/history.h"

#include "base/sources.h"

#include <glib/gstdio.h>
#include <stdlib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_diff, git_diff_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_revwalk, git_revwalk_free)

/* The files that a task's builds read. They are matched by base name, so that a commit also counts
 * if it adds a header that shadows another on the include path. */
typedef struct {
    GHashTable *names;
    GChecksum *sum;
    bool is_complete;
} Reading;

static gboolean add_file(void *path, void *digest, void *data)
{
    Reading *reading = data;
    g_checksum_update(reading->sum, path, -1);
    g_checksum_update(reading->sum, digest, -1);
    g_autofree char *real = realpath(path, NULL), *text = NULL;
    g_hash_table_add(reading->names, g_path_get_basename(real ? real : path));
    const SourceFile *file = sources_read(path);
    for (guint i = 0; file && i < file->includes->len; i++)
        g_hash_table_add(reading->names,
                         g_path_get_basename((const char *)file->includes->pdata[i] + 1));
    /* Code that asks where the checkout is may open anything in it. */
    reading->is_complete &=
        g_file_get_contents(path, &text, NULL, NULL) && !strstr(text, "CORDON_DEP_");
    return FALSE;
}

static void read_builds(const json_t *request, Reading *reading)
{
    const json_t *builds = json_object_get(request, "builds");
    reading->is_complete = json_array_size(builds) && g_chdir(json_get_text(request, "root")) == 0;
    for (size_t i = 0; reading->is_complete && i < json_array_size(builds); i++) {
        g_auto(GStrv) sources = json_dup_strv(json_array_get(builds, i), "sources");
        g_auto(GStrv) includes = json_dup_strv(json_array_get(builds, i), "includes");
        g_autoptr(GTree) reached = sources_reach(sources, includes, &reading->is_complete);
        g_tree_foreach(reached, add_file, reading);
    }
}

/* A link or a submodule may stand for any file. */
static bool is_read(const Reading *reading, const git_diff_file *file)
{
    g_autofree char *name = g_path_get_basename(file->path);
    return file->mode == GIT_FILEMODE_LINK || file->mode == GIT_FILEMODE_COMMIT ||
           g_hash_table_contains(reading->names, name);
}

static bool matters(git_commit *commit, git_commit *parent, const Reading *reading)
{
    if (!reading->is_complete)
        return !git_oid_equal(git_commit_tree_id(commit), git_commit_tree_id(parent));
    g_autoptr(git_tree) before = NULL, after = NULL;
    g_autoptr(git_diff) diff = NULL;
    if (git_commit_tree(&before, parent) < 0 || git_commit_tree(&after, commit) < 0 ||
        git_diff_tree_to_tree(&diff, git_commit_owner(commit), before, after, NULL) < 0)
        return true;
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        const git_diff_delta *delta = git_diff_get_delta(diff, i);
        if (is_read(reading, &delta->old_file) || is_read(reading, &delta->new_file))
            return true;
    }
    return false;
}

/* Lists the commits, latest first, and sets `base` to the one before them. */
static bool walk_back(const Clone *clone, const git_oid *good, const Reading *reading,
                      git_oid *base, json_t *commits, GError **error)
{
    g_autoptr(git_revwalk) walk = NULL;
    int status = git_revwalk_new(&walk, clone->repository);
    status = status < 0 ? status : git_revwalk_push(walk, base);
    status = status < 0 ? status : git_revwalk_hide(walk, good);
    status = status < 0 ? status : git_revwalk_sorting(walk, GIT_SORT_TOPOLOGICAL);
    status = status < 0 ? status : git_revwalk_simplify_first_parent(walk);
    for (git_oid id; status >= 0 && (status = git_revwalk_next(&id, walk)) == 0;) {
        g_autoptr(git_commit) commit = NULL, parent = NULL;
        if ((status = git_commit_lookup(&commit, clone->repository, &id)) < 0 ||
            !git_commit_parentcount(commit) || (status = git_commit_parent(&parent, commit, 0)) < 0)
            break;
        *base = *git_commit_id(parent);
        if (matters(commit, parent, reading))
            json_array_append_new(commits, commit_to_json(commit));
    }
    return status == GIT_ITEROVER || library_succeeded(status, clone->directory, error);
}

json_t *history_list(const Clone *clone, const json_t *request, GError **error)
{
    git_oid good, base;
    if (!library_succeeded(git_oid_fromstr(&good, json_get_text(request, "good")), "good", error) ||
        !library_succeeded(git_oid_fromstr(&base, json_get_text(request, "bad")), "bad", error))
        return NULL;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    Reading reading = {.names = names, .sum = sum};
    read_builds(request, &reading);
    g_autoptr(json_t) latest_first = json_array();
    if (!walk_back(clone, &good, &reading, &base, latest_first, error))
        return NULL;
    json_t *commits = json_array();
    for (size_t i = json_array_size(latest_first); i-- > 0;)
        json_array_append(commits, json_array_get(latest_first, i));
    return json_pack("{ss so ss?}", "base", git_oid_tostr_s(&base), "commits", commits, "digest",
                     reading.is_complete ? g_checksum_get_string(sum) : NULL);
}
