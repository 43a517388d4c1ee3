#include "orchestrator/slurm/jobs.h"

#include "base/files.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

/* The script of every job. Everything that varies is passed as an argument, so nothing needs
 * quoting for the shell. The script opens its own log, because Slurm would expand any `%` in the
 * path given to --output. */
static const char SCRIPT[] =
    "#!/bin/sh\n"
    "directory=$1 cordon=$2 count=$3 split=$4 run=$5/$SLURM_ARRAY_TASK_ID.$6\n"
    "shift 6\n"
    "exec >\"$run.log\" 2>&1\n"
    "cd \"$directory\" || exit\n"
    "exec \"$cordon\" run --shard \"$SLURM_ARRAY_TASK_ID/$count\" --split \"$split\" \\\n"
    "    --out \"$run\" \"$@\"\n";

/* Removes the job directories of earlier submissions. The run's directory may hold the user's files
 * too, so this checks each one's name and content. */
static void remove_earlier(const char *run)
{
    g_autoptr(GDir) directory = g_dir_open(run, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(run, name, NULL);
        g_autofree char *script = g_build_filename(path, "job.sh", NULL);
        if (g_regex_match_simple("^cordon-[0-9a-f]{16}$", name, G_REGEX_RAW, 0) &&
            g_file_test(script, G_FILE_TEST_EXISTS))
            files_remove_tree(path);
    }
}

static char *split_path(const Jobs *jobs, const char *shards, int try)
{
    return g_strdup_printf("%s/%s.%d.json", jobs->directory, shards, try);
}

static char *all_shards(const Jobs *jobs)
{
    return g_strdup_printf("1-%d", jobs->count);
}

static char *cluster_path(const Jobs *jobs)
{
    return g_build_filename(jobs->directory, "cluster", NULL);
}

static bool create_files(Jobs *jobs, GError **error)
{
    jobs->split = json_incref((json_t *)jobs->request->split);
    g_autofree char *script = g_build_filename(jobs->directory, "job.sh", NULL);
    if (g_mkdir(jobs->directory, 0777) != 0)
        return error_set(error, "cannot create %s: %s; name a writable directory with --out",
                         jobs->directory, g_strerror(errno));
    return g_file_set_contents(script, SCRIPT, -1, error);
}

static bool read_files(Jobs *jobs, GError **error)
{
    g_autofree char *cluster = cluster_path(jobs), *shards = all_shards(jobs);
    g_autofree char *path = split_path(jobs, shards, 1);
    g_file_get_contents(cluster, &jobs->slurm.cluster, NULL, NULL);
    jobs->split = json_load_file(path, 0, NULL);
    return json_equal(json_object_get(jobs->split, "tasks"),
                      json_object_get(journal_record(jobs->request->journal)->shard, "tasks")) ||
           error_set(error, "%s is missing or damaged; submit again without --resume", path);
}

bool jobs_init(Jobs *jobs, const SubmitRequest *request, Loop *loop, GError **error)
{
    const Record *record = journal_record(request->journal);
    const char *earlier = json_get_text(record->shard, "jobs");
    if (!earlier)
        remove_earlier(record->directory);
    jobs->request = request;
    jobs->is_resumed = earlier;
    jobs->count = (int)json_get_int(earlier ? record->shard : request->split, "count");
    jobs->name = earlier ? g_strdup(earlier)
                         : g_strdup_printf("cordon-%08x%08x", g_random_int(), g_random_int());
    jobs->directory = g_build_filename(record->directory, jobs->name, NULL);
    jobs->log = g_build_filename(jobs->directory, "slurm.log", NULL);
    jobs->slurm = (Slurm){loop, jobs->name, jobs->log};
    return earlier ? read_files(jobs, error) : create_files(jobs, error);
}

void jobs_clear(Jobs *jobs)
{
    g_free(jobs->name);
    g_free(jobs->directory);
    g_free(jobs->log);
    json_decref(jobs->split);
    g_free(jobs->slurm.cluster);
}

/* `shards` is as for sbatch's --array. */
static guint64 send(Jobs *jobs, const char *shards, int try, const json_t *split,
                    const char *excluded, GError **error)
{
    g_autofree char *path = split_path(jobs, shards, try);
    g_autoptr(GString) text = json_line(split);
    if (!g_file_set_contents(path, text->str, (gssize)text->len, error))
        return 0;

    /* Slurm must not requeue a job itself: that would overwrite its journal. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "--output=/dev/null");
    g_strv_builder_addv(builder, (const char **)jobs->request->options);
    g_strv_builder_add_many(builder, "--nodes=1", "--no-requeue", "--array", shards,
                            *excluded ? "--exclude" : NULL, excluded, NULL);
    g_auto(GStrv) options = g_strv_builder_end(builder);

    g_autofree char *script = g_build_filename(jobs->directory, "job.sh", NULL);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *cordon = g_build_filename(files_prefix(), "bin", "cordon", NULL);
    g_autofree char *count = g_strdup_printf("%d", jobs->count);
    g_autofree char *number = g_strdup_printf("%d", try);
    g_strv_builder_add_many(builder, script, here, cordon, count, path, jobs->directory, number,
                            NULL);
    g_strv_builder_addv(builder, (const char **)jobs->request->arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    guint64 array = slurm_submit(&jobs->slurm, options, command, error);
    g_autofree char *cluster = cluster_path(jobs);
    if (jobs->slurm.cluster)
        g_file_set_contents(cluster, jobs->slurm.cluster, -1, NULL);
    return array;
}

guint64 jobs_send_all(Jobs *jobs, GError **error)
{
    g_autofree char *shards = all_shards(jobs);
    return send(jobs, shards, 1, jobs->split, "", error);
}

guint64 jobs_send_again(Jobs *jobs, int shard, int try, json_t *left, const char *excluded,
                        GError **error)
{
    g_autofree char *index = g_strdup_printf("%d", shard);
    g_autoptr(json_t) split = json_copy(jobs->split);
    json_object_set(split, "left", left);
    return send(jobs, index, try, split, excluded, error);
}

int jobs_count_tries(const Jobs *jobs, int shard)
{
    g_autofree char *index = g_strdup_printf("%d", shard);
    for (int tries = 1;; tries++) {
        g_autofree char *next = split_path(jobs, index, tries + 1);
        if (!g_file_test(next, G_FILE_TEST_EXISTS))
            return tries;
    }
}

Record *jobs_read_run(const Jobs *jobs, int shard, int try)
{
    /* NFS caches the fact that a file was missing. Opening its directory clears that cache. */
    G_GNUC_UNUSED g_autoptr(GDir) parent = g_dir_open(jobs->directory, 0, NULL);
    g_autofree char *run = g_strdup_printf("%s/%d.%d", jobs->directory, shard, try);
    return journal_read(run, NULL);
}

char *jobs_last_words(const Jobs *jobs, int shard, int try)
{
    g_autofree char *path = g_strdup_printf("%s/%d.%d.log", jobs->directory, shard, try);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !*g_strchomp(text))
        return NULL;
    const char *line = strrchr(text, '\n');
    return g_strdup(line ? line + 1 : text);
}
