#include "orchestrator/dependency/version.h"

Version *version_new(Upstreams *upstreams, const Task *task, char *const *commits)
{
    guint count = g_strv_length(task->uses);
    Version *version = g_new(Version, 1);
    *version = (Version){.commits = g_new0(char *, count + 1),
                         .upstreams = upstreams,
                         .original = task,
                         .copies = g_ptr_array_new_with_free_func((GDestroyNotify)git_call_unref)};
    for (guint i = 0; i < count; i++)
        version->commits[i] = g_strdup(commits ? commits[i] : "");
    return version;
}

void version_free(Version *version)
{
    g_strfreev(version->task.environment);
    g_strfreev(version->task.dependency_includes);
    g_strfreev(version->commits);
    g_free(version->problem);
    g_ptr_array_unref(version->copies);
    g_free(version);
}

Upstream *version_upstream(const Version *version, int position)
{
    return upstreams_find(version->upstreams, version->original->uses[position]);
}

/* This and the next two return NULL while there is no directory yet, and after a problem. */
static const char *path_from(Version *version, const Upstream *upstream, const GitCall *call)
{
    if (git_call_error(call) && !version->problem)
        version->problem = g_strdup_printf("cannot check out %s: %s", upstream->dependency->name,
                                           git_call_error(call));
    return git_call_error(call) ? NULL : json_get_text(call->answer, "path");
}

static const char *find_source(Version *version, int position)
{
    Upstream *upstream = version_upstream(version, position);
    const char *commit = version->commits[position];
    if (upstream->problem && !version->problem)
        version->problem = g_strdup(upstream->problem);
    if (!upstream->is_settled || upstream->problem)
        return NULL;
    if (!*commit && upstream->working_copy)
        return upstream->working_copy;
    return path_from(version, upstream,
                     *commit ? upstream_checkout(upstream, commit) : upstream->sync);
}

static const char *find_copy(Version *version, int position, const char *source)
{
    const Upstream *upstream = version_upstream(version, position);
    if (position == (int)version->copies->len) {
        g_autofree char *owner =
            g_build_filename(upstream->dependency->name, version->original->directory, NULL);
        g_ptr_array_add(version->copies,
                        upstream_call(upstream, "copy",
                                      json_pack("{so so sb}", "owner", json_text(owner), "source",
                                                json_text(source), "is_immutable",
                                                source != upstream->working_copy)));
    }
    return path_from(version, upstream, version->copies->pdata[position]);
}

static void make_task(Version *version, const char *const *directories)
{
    const Task *original = version->original;
    g_autoptr(GStrvBuilder) environment = g_strv_builder_new(), includes = g_strv_builder_new();
    g_strv_builder_addv(environment, (const char **)original->environment);
    for (int i = 0; original->uses[i]; i++) {
        const Dependency *dependency = version_upstream(version, i)->dependency;
        g_autofree char *setting =
            g_strconcat("CORDON_DEP_", dependency->suffix, "=", directories[i], NULL);
        g_strv_builder_add(environment, setting);
        for (char **include = dependency->includes; *include; include++) {
            g_autofree char *path = g_canonicalize_filename(*include, directories[i]);
            const char *relative = files_below(version->upstreams->config.root, path);
            g_strv_builder_add(includes, relative ? relative : path);
        }
    }
    version->task = *original;
    version->task.environment = g_strv_builder_end(environment);
    version->task.dependency_includes = g_strv_builder_end(includes);
    version->is_ready = true;
}

bool version_advance(Version *version)
{
    if (version->is_ready || version->problem)
        return true;
    const char *directories[MAX_DEPENDENCIES] = {0};
    int count = (int)g_strv_length(version->commits), found = 0;
    for (int i = 0; i < count; i++)
        found += (directories[i] = find_source(version, i)) != NULL;
    if (found == count && version->original->builds_in_place) {
        if (!workplaces_claim(version->upstreams->workplaces)) {
            journal_note(version->upstreams->journal,
                         "Commands that build against a dependency waited for another run in "
                         "their directories.");
            return false;
        }
        /* One at a time, so that none is still being written when a problem is reported. */
        for (found = 0; found < count; found++)
            if (!(directories[found] = find_copy(version, found, directories[found])))
                break;
    }
    if (found == count)
        make_task(version, directories);
    return version->is_ready || version->problem;
}
