/* Takes the fingerprints of prepared task runs, and with --changed skips those that have passed. */
#include "orchestrator/history/cache.h"
#include "orchestrator/history/reuse.h"
#include "orchestrator/triage/triage.h"

/* A larger tensor file takes too long to read for a run that has not asked for --changed. */
enum { UNASKED_BYTES = 1 << 20 };

static bool wants_fingerprint(const TaskRun *task_run)
{
    const Session *session = task_run->run->session;
    const Row *row = task_run->row;
    return session->cache->history && fingerprint_is_possible(row->selected) &&
           !row->selected->checks.is_timed && (!row->trial || row->trial->purpose == TRIAL_OWN) &&
           (session->settings->only_changed ||
            job_tensor_file_bytes(row->selected->plans, &row->selected->checks) <= UNASKED_BYTES);
}

static json_t *gather_facts(const TaskRun *task_run)
{
    const PlatformRun *run = task_run->run;
    const Settings *settings = run->session->settings;
    const Task *task = task_run->row->selected->task;
    json_t *facts = json_pack("[o]", reuse_conditions(run->session, task_run->row->selected));
    for (int i = 0; task_run->row->trial && task->uses[i]; i++)
        json_array_append_new(
            facts, json_text(json_get_text(
                       version_upstream(task_run->row->trial->version, i)->current, "id")));
    /* A pass on one device does not stand for a pass on each. */
    for (guint i = 0; settings->each_device && i < run->devices->len; i++)
        json_array_append_new(
            facts, json_text(((const DeviceState *)run->devices->pdata[i])->handle->device->uuid));
    return facts;
}

void changed_examine(TaskRun *task_run)
{
    if (!wants_fingerprint(task_run)) {
        policy_prepared(task_run->run->policy, task_run->index, OUTCOME_PASS);
        return;
    }
    task_run->fingerprint =
        fingerprint_new(task_run->row->selected, task_run->preparation, gather_facts(task_run),
                        task_run->run->session->settings->limits.cpus);
    g_queue_push_tail(&task_run->run->examined, task_run);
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
    TaskHistory *known = history_cache_of(session->cache, task_run->row);
    if (!known->fingerprint)
        known->fingerprint = g_strdup(digest);
    known->is_inconstant |= !digest || !g_str_equal(digest, known->fingerprint);
    /* An attempt from before a resume may have failed, and a skip would hide that. */
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[task_run->row->id];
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
