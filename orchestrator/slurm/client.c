#include "orchestrator/slurm/client.h"

#include "base/clock.h"
#include "base/text.h"

#include <glib/gstdio.h>
#include <string.h>

enum {
    CALL_MS = 180 * 1000, /* sbatch tries again for two minutes when the controller is busy */
    /* The time limits once the run has been told to stop. Cancelling gets the longest, because jobs
     * that are left running cost more than a late report. */
    STOPPED_LIST_MS = 500,
    STOPPED_SUBMIT_MS = 1500,
    STOPPED_CANCEL_MS = 4000,
};

typedef struct {
    bool has_ended;
    Result result;
} Call;

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Call *call = data;
    call->has_ended = true;
    if (reason)
        result_set(&call->result, OUTCOME_TIMEOUT, "it did not answer in time");
    if (reason || child_explain_end(ending, reason, CALL_MS, &call->result) || !ending->wait_status)
        return;
    g_autofree char *how =
        ending->tail ? g_strdup(ending->tail) : text_wait_status(ending->wait_status);
    result_set(&call->result, OUTCOME_CRASH, "%s", g_strdelimit(g_strstrip(how), "\n", ' '));
}

/* The variables to remove from the environment of Slurm's programs. The user's defaults for squeue
 * and scancel are filters, which would hide our jobs. GitHub's step summary is written by the
 * submission, and its jobs must not add to it. */
static GStrv unwanted_variables(void)
{
    g_autoptr(GStrvBuilder) unwanted = g_strv_builder_new();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "SQUEUE_") || g_str_has_prefix(*name, "SCANCEL_"))
            g_strv_builder_add(unwanted, *name);
    g_strv_builder_add_many(unwanted, "SBATCH_WAIT", "GITHUB_STEP_SUMMARY", NULL);
    return g_strv_builder_end(unwanted);
}

/* Runs one of Slurm's programs, and returns the lines of its output. It is not one of the loop's
 * own children, because those are all ended on a signal, and jobs must still be cancelled after
 * one. */
static GStrv call(const Slurm *slurm, GStrvBuilder *words, int64_t patience_ms, GError **error)
{
    g_auto(Spawn) spawn = {.argv = g_strv_builder_end(words),
                           .environment = unwanted_variables(),
                           .log = g_strdup(slurm->log)};
    g_autoptr(Children) children = children_new();
    Call call = {0};
    Child *child = child_start(children, &spawn, &(ChildEvents){.on_end = on_end}, &call);
    child_set_timeout(child, CALL_MS);
    for (int64_t started_ms = clock_now_ms(); !call.has_ended;) {
        const Loop *loop = slurm->loop;
        int64_t until_ms =
            loop->stop_reason ? MAX(started_ms, loop->stopped_ms) + patience_ms : INT64_MAX;
        if (clock_now_ms() >= until_ms) {
            child_stop(child, STOP_CANCELLED);
            until_ms = INT64_MAX;
        }
        loop_wait(slurm->loop, until_ms);
    }
    g_autofree char *output = NULL;
    g_file_get_contents(slurm->log, &output, NULL, NULL);
    g_unlink(slurm->log);
    g_auto(Result) result = call.result;
    if (result.outcome == OUTCOME_NONE)
        return g_strsplit(output ? output : "", "\n", 0);
    error_set(error, "%s failed: %s", spawn.argv[0], result.message);
    return NULL;
}

static void add_option(GStrvBuilder *words, const char *option, const char *value)
{
    if (value)
        g_strv_builder_add_many(words, option, value, NULL);
}

guint64 slurm_submit(Slurm *slurm, char *const *options, char *const *script, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, "sbatch");
    g_strv_builder_addv(words, (const char **)options);
    g_strv_builder_add_many(words, "--parsable", "--job-name", slurm->name, NULL);
    g_strv_builder_addv(words, (const char **)script);
    g_auto(GStrv) lines = call(slurm, words, STOPPED_SUBMIT_MS, error);
    if (!lines)
        return 0;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ";", 2);
        guint64 array = 0;
        if (!fields[0] || !g_ascii_string_to_unsigned(fields[0], 10, 1, G_MAXUINT64, &array, NULL))
            continue;
        g_free(slurm->cluster);
        slurm->cluster = g_strdup(fields[1]);
        return array;
    }
    error_set(error, "sbatch gave no job number, but: %s", lines[0] ? lines[0] : "nothing");
    return 0;
}

static GStrv call_on_ours(const Slurm *slurm, char *const *command, int64_t patience_ms,
                          GError **error)
{
    g_autofree char *user = g_strdup_printf("%u", getuid());
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)command);
    add_option(words, "--name", slurm->name);
    add_option(words, "--user", user);
    add_option(words, "--clusters", slurm->cluster);
    return call(slurm, words, patience_ms, error);
}

static void job_clear(void *data)
{
    SlurmJob *job = data;
    g_free(job->state);
    g_free(job->node);
    g_free(job->excluded);
    g_free(job->reason);
}

/* This avoids squeue's --json, which needs a plugin and ignores filters in some versions. */
GArray *slurm_list(const Slurm *slurm, GError **error)
{
    enum { ARRAY, INDEX, STATE, NODE, EXCLUDED, REASON, FIELDS };
    g_auto(GStrv) lines =
        call_on_ours(slurm,
                     (char *[]){"squeue", "--noheader", "--all", "--array", "--states=all",
                                "--format=%F|%K|%T|%N|%x|%r", NULL},
                     STOPPED_LIST_MS, error);
    if (!lines)
        return NULL;
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(SlurmJob));
    g_array_set_clear_func(jobs, job_clear);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", FIELDS);
        if (g_strv_length(fields) < FIELDS)
            continue;
        SlurmJob job = {.array = g_ascii_strtoull(fields[ARRAY], NULL, 10),
                        .index = (int)g_ascii_strtoull(fields[INDEX], NULL, 10),
                        .state = g_strdup(fields[STATE]),
                        .node = g_strdup(fields[NODE]),
                        .excluded = g_strdup(fields[EXCLUDED]),
                        .reason = g_strdup(fields[REASON])};
        g_array_append_val(jobs, job);
    }
    return jobs;
}

bool slurm_cancel(const Slurm *slurm, GError **error)
{
    g_auto(GStrv) lines =
        call_on_ours(slurm, (char *[]){"scancel", NULL}, STOPPED_CANCEL_MS, error);
    return lines;
}

bool slurm_has_ended(const char *state)
{
    static const char *const ENDS[] = {
        "BOOT_FAIL",     "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
        "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "TIMEOUT",  NULL};
    return text_index(ENDS, state) >= 0;
}
