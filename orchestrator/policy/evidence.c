#include "orchestrator/policy/evidence.h"

/* One conviction in this many would be wrong if a run held one diagnosis. It may hold dozens. */
static const double CONVICTING_ODDS = 30000;

enum {
    RECENT_ATTEMPTS = 128, /* how much of a device's history is weighed */
    LEAST_FAILURES = 3,    /* fewer cannot reach those odds, which are costly to work out */
};

static void add_peer_run(const Suspect *suspect, const PolicyAttempt *attempt,
                         TaskEvidence *evidence)
{
    bool failed = attempt->ending != ENDING_PASS;
    evidence->lacks_peer_run = false;
    *(failed ? &evidence->failed_on_peers : &evidence->passed_on_peers) += 1;
    evidence->fails_by_itself |=
        failed && attempt->public.width == 1 &&
        device_at(suspect->policy, attempt->public.devices[0])->last_pass > attempt->id;
    evidence->is_one_shot |= failed && attempt->public.purpose != PURPOSE_OWN &&
                             !failure_is_telling(suspect->policy, attempt);
}

/* An outage of the host fails the next attempt too, wherever that runs. So it can account for at
 * most one failure that the same task follows at once with a pass on a peer. */
static bool peer_passed_next(const Suspect *suspect, const PolicyAttempt *failure)
{
    if (failure->id + 1 == (int)suspect->policy->attempts->len)
        return false;
    const PolicyAttempt *next = attempt_at(suspect->policy, failure->id + 1);
    return next->public.task == failure->public.task && next->ending == ENDING_PASS &&
           !attempt_used(next, suspect->index);
}

static void add_failure_here(const Suspect *suspect, const PolicyAttempt *attempt,
                             TaskEvidence *evidence)
{
    bool is_telling = failure_is_telling(suspect->policy, attempt);
    bool is_alone = !attempt->had_company && !attempt->public.was_shared;
    evidence->sample.failed_here++;
    evidence->lacks_peer_run = true;
    evidence->gave_wrong_answer |= attempt->ending == ENDING_WRONG;
    evidence->may_be_host |= !is_telling;
    evidence->failed_when_repeated |=
        !is_telling && (is_alone || attempt->public.purpose != PURPOSE_OWN);
    /* A cross-check chooses the other devices for being well, but an ordinary attempt does not. */
    if (task_at(suspect->policy, evidence->task)->facts.width > 1 &&
        attempt->public.purpose != PURPOSE_DEVICE) {
        evidence->shared_blame++;
        return;
    }
    bool is_isolated = !is_telling && is_alone && peer_passed_next(suspect, attempt);
    evidence->telling += is_telling;
    evidence->isolated += is_isolated;
    evidence->alone += is_alone && (is_telling || is_isolated);
}

/* A command that has passed on only one device may simply need that device. Of just two devices,
 * though, it is always the first that a command assumes. */
static bool may_need_device(const Policy *policy, int task, int device)
{
    int alike = 0;
    for (int i = 0; i < device_count(policy); i++)
        alike += device_at(policy, i)->model == device_at(policy, device)->model;
    return task_at(policy, task)->facts.has_side_effects && (device == 0 || alike > 2);
}

static void add_pass(const Policy *policy, const PolicyAttempt *attempt, TaskEvidence *evidence)
{
    int device = attempt->public.devices[0];
    evidence->is_portable |= evidence->passing_device >= 0
                                 ? evidence->passing_device != device
                                 : !may_need_device(policy, evidence->task, device);
    evidence->passing_device = device;
    evidence->duration_ms = attempt->duration_ms;
}

TaskEvidence evidence_of_task(const Suspect *suspect, int task, int onset)
{
    const Policy *policy = suspect->policy;
    const PolicyDevice *device = suspect->device;
    const GArray *attempts = task_at(policy, task)->attempts;
    int first = g_array_index(device->history, int, device->diagnosis.onsets[onset]);
    TaskEvidence evidence = {.task = task, .passing_device = -1};
    Sample *sample = &evidence.sample;
    for (guint i = 0; i < attempts->len; i++) {
        const PolicyAttempt *attempt = attempt_in(policy, attempts, i);
        bool failed = attempt_stands(attempt), is_here = attempt_used(attempt, suspect->index);
        if ((!failed && attempt->ending != ENDING_PASS) ||
            attempt_model(policy, attempt) != device->model)
            continue;
        if (!failed)
            add_pass(policy, attempt, &evidence);
        if (!is_here)
            add_peer_run(suspect, attempt, &evidence);
        if (!is_here || attempt->id < first) {
            *(failed ? &sample->failed_elsewhere : &sample->passed_elsewhere) += 1;
            continue;
        }
        evidence.controls_here += attempt->public.purpose == PURPOSE_DEVICE;
        evidence.failed_last = failed;
        if (failed)
            add_failure_here(suspect, attempt, &evidence);
        else
            sample->passed_here++;
    }
    return evidence;
}

static void gather_once(const Suspect *suspect, int task, int onset, GHashTable *seen, GArray *all)
{
    if (g_hash_table_add(seen, GINT_TO_POINTER(task))) {
        TaskEvidence evidence = evidence_of_task(suspect, task, onset);
        g_array_append_val(all, evidence);
    }
}

/* `with_others` adds the tasks that ran anywhere lately, which show how intermittent the suite is.
 */
static GArray *gather(const Suspect *suspect, int onset, bool with_others)
{
    const Policy *policy = suspect->policy;
    const GArray *history = suspect->device->history;
    GArray *all = g_array_new(FALSE, FALSE, sizeof(TaskEvidence));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int end = (int)history->len;
    for (int i = MAX(suspect->device->diagnosis.onsets[onset], end - RECENT_ATTEMPTS); i < end; i++)
        gather_once(suspect, attempt_in(policy, history, (guint)i)->public.task, onset, seen, all);
    end = with_others ? (int)policy->attempts->len : 0;
    for (int id = MAX(0, end - RECENT_ATTEMPTS); id < end; id++)
        gather_once(suspect, attempt_at(policy, id)->public.task, onset, seen, all);
    return all;
}

GArray *evidence_gather(const Suspect *suspect, int onset)
{
    return gather(suspect, onset, false);
}

/* How many of a task's failures count against the suspect. For a conviction those are the ones that
 * no other test and no outage can explain, of a task that does not need one particular device. */
static int count_against(const TaskEvidence *evidence, Weight weight)
{
    if (weight == WEIGHT_SUSPICIOUS)
        return evidence->sample.failed_here - evidence->shared_blame;
    return evidence->telling + (evidence->is_portable ? evidence->isolated : 0);
}

static bool reaches(const Suspect *suspect, const GArray *all, Weight weight, Step *step)
{
    Sample *samples = g_newa(Sample, all->len + 1);
    size_t count = 0;
    bool is_disputed = false, has_one_alone = false, may_need_one_device = true;
    int passing_device = -1;
    *step = (Step){0};
    for (guint i = 0; i < all->len; i++) {
        const TaskEvidence *evidence = &g_array_index(all, TaskEvidence, i);
        /* A full disk or a dead server also makes tasks fail that used to pass. So a task is left
         * out until it has run on a peer again, unless there is none and its failure is telling. */
        if (evidence->lacks_peer_run && (suspect->peers || evidence->may_be_host))
            continue;
        Sample *sample = &samples[count++];
        *sample = evidence->sample;
        sample->failed_here = count_against(evidence, weight);
        step->failures += sample->failed_here;
        step->runs += sample->failed_here + sample->passed_here;
        step->tasks += sample->failed_here > 0;
        if (!sample->failed_here || !sample->passed_elsewhere)
            continue;
        is_disputed = true;
        has_one_alone |= evidence->alone > 0;
        may_need_one_device &= !evidence->telling && !evidence->is_portable &&
                               (passing_device < 0 || passing_device == evidence->passing_device);
        passing_device = evidence->passing_device;
    }
    return is_disputed && step->failures >= LEAST_FAILURES && !may_need_one_device &&
           (has_one_alone || weight == WEIGHT_SUSPICIOUS) &&
           odds_against_device(samples, count) >= CONVICTING_ODDS;
}

Weight evidence_weigh(const Suspect *suspect, Step *step)
{
    Weight weight = WEIGHT_TOO_LITTLE;
    for (int onset = suspect->device->diagnosis.onset_count - 1; onset >= 0; onset--) {
        /* The suspect's own attempts are quick to weigh, and seldom enough to go on. */
        g_autoptr(GArray) own = gather(suspect, onset, false);
        if (!reaches(suspect, own, WEIGHT_SUSPICIOUS, step))
            continue;
        g_autoptr(GArray) all = gather(suspect, onset, true);
        if (!reaches(suspect, all, WEIGHT_SUSPICIOUS, step))
            continue;
        if (reaches(suspect, all, WEIGHT_CONVICTING, step))
            return WEIGHT_CONVICTING;
        weight = WEIGHT_SUSPICIOUS;
    }
    return weight;
}
