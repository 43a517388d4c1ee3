/* Takes the fingerprints of prepared tasks. With --changed, it skips those that have passed before
 * with the same fingerprint. */
#include "orchestrator/history/reuse.h"
#include "orchestrator/run/platform_run.h"

/* A larger tensor file takes too long to read for a run that has not asked for --changed or
 * --watch. */
enum { UNASKED_BYTES = 1 << 20 };

static bool wants_fingerprint(const Session *session, const SelectedTask *selected)
{
    return session->cache.history && selected->task->kind->fingerprint &&
           !selected->checks.is_timed && !selected->is_rerun &&
           (session->settings->only_changed || session->settings->is_watching ||
            kind_needs(selected).bytes <= UNASKED_BYTES);
}

static json_t *gather_facts(const TaskRun *task_run)
{
    const PlatformRun *run = task_run->run;
    const Settings *settings = run->session->settings;
    g_autofree char *conditions = reuse_conditions(settings, task_run->selected);
    json_t *facts = json_pack("[s]", conditions);
    for (char **name = task_run->selected->task->uses; name && *name; name++)
        json_array_append_new(
            facts, json_text(json_get_text(upstreams_find(run->session->upstreams, *name)->current,
                                           "id")));
    /* A pass on one device does not stand for a pass on each. */
    for (guint i = 0; settings->each_device && i < run->devices->len; i++)
        json_array_append_new(
            facts, json_text(((const DeviceState *)run->devices->pdata[i])->handle->device->uuid));
    return facts;
}

void changed_examine(TaskRun *task_run)
{
    const Session *session = task_run->run->session;
    if (wants_fingerprint(session, task_run->selected))
        task_run->fingerprint =
            fingerprint_new(task_run->selected, task_run->preparation, gather_facts(task_run),
                            session->settings->limits.cpus);
    if (task_run->fingerprint)
        g_queue_push_tail(&task_run->run->examined, task_run);
    else
        policy_prepared(task_run->run->policy, task_run->index, OUTCOME_PASS);
}

/* When it passed with these inputs, if it did so on every model that it could be given; else 0. */
static int64_t find_pass(const TaskRun *task_run, const TaskHistory *known)
{
    int64_t passed_s = 0;
    for (guint i = 0; i < task_run->run->devices->len; i++) {
        const DeviceState *state = task_run->run->devices->pdata[i];
        const TaskPast *past = history_find(known->pasts, state->handle->device->model);
        if (!(task_run->models >> state->model & 1))
            continue;
        if (!past || g_strcmp0(past->fingerprint, known->fingerprint) != 0)
            return 0;
        passed_s = MAX(passed_s, past->ran_s);
    }
    return passed_s;
}

static void conclude(TaskRun *task_run, const char *digest)
{
    const Session *session = task_run->run->session;
    TaskHistory *known = history_cache_of(&session->cache, task_run->selected);
    if (!known->fingerprint)
        known->fingerprint = g_strdup(digest);
    known->is_inconstant |= !digest || !g_str_equal(digest, known->fingerprint);
    /* An attempt from before a resume may have failed, and a skip would hide that. */
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[task_run->selected->id];
    if (session->settings->only_changed && !known->is_inconstant && !task->attempts->len)
        task_run->unchanged_since_s = find_pass(task_run, known);
    policy_prepared(task_run->run->policy, task_run->index,
                    task_run->unchanged_since_s ? OUTCOME_SKIP : OUTCOME_PASS);
}

bool changed_advance(PlatformRun *run)
{
    TaskRun *task_run = g_queue_peek_head(&run->examined);
    if (!task_run || run->session->loop->stop_reason || !fingerprint_advance(task_run->fingerprint))
        return false;
    g_queue_pop_head(&run->examined);
    conclude(task_run, fingerprint_digest(task_run->fingerprint));
    g_clear_pointer(&task_run->fingerprint, fingerprint_free);
    return true;
}
