#include "orchestrator/policy/diagnosis.h"

#include "orchestrator/policy/evidence.h"
#include "orchestrator/policy/placement.h"

enum {
    /* The budget for cross-checks, for each device over a whole run. */
    BUDGET_RUNS = 128,
    BUDGET_MS = 120 * 1000,
    /* Once the evidence is suspicious, there are this many more, however long they take. */
    CONFIRMING_RUNS = 32,

    /* How many passes in a row clear a device, by what is at stake. A device that spoils one
     * attempt in four gets through 25 once in 1,300 times. */
    PASSES_UNDISPUTED = 1, /* the task fails elsewhere too, or has never passed */
    PASSES_FLAKY = 2,      /* the task passes elsewhere, and the run is green either way */
    PASSES_DISPUTED = 25,

    /* How many more times a disputed task must pass on peers than it has failed on the suspect. */
    EXTRA_PEER_PASSES = 2,
    /* After this many cross-checks, commands that pass on only one of two devices are left at that.
     */
    ONE_DEVICE_FAILURES = 4,
};

/* What a review of one diagnosis works from. */
typedef struct {
    Suspect suspect;
    GArray *tasks; /* TaskEvidence */
    bool is_suspicious;
    int passes_needed;
} Review;

static const TaskEvidence *evidence_at(const Review *review, guint position)
{
    return &g_array_index(review->tasks, TaskEvidence, position);
}

/* Whether the task has failed on the suspect, has passed somewhere, and has failed on no peer. */
static bool is_disputed(const TaskEvidence *evidence)
{
    return evidence->sample.failed_here && !evidence->failed_on_peers &&
           evidence->passing_device >= 0;
}

static int count_passes_needed(const Review *review)
{
    int needed = review->is_suspicious ? PASSES_DISPUTED : 0, disputes = 0;
    for (guint i = 0; i < review->tasks->len; i++) {
        const TaskEvidence *evidence = evidence_at(review, i);
        if (!evidence->sample.failed_here || evidence->fails_by_itself ||
            (!review->suspect.peers && evidence->may_be_host))
            continue;
        if (!is_disputed(evidence))
            needed = MAX(needed, PASSES_UNDISPUTED);
        else if (disputes++ || evidence->gave_wrong_answer ||
                 !task_at(review->suspect.policy, evidence->task)->facts.may_be_flaky)
            needed = PASSES_DISPUTED;
        else
            needed = MAX(needed, PASSES_FLAKY);
    }
    return needed;
}

static int count_passes_in_a_row(const Suspect *suspect)
{
    const GArray *history = suspect->device->history;
    int passes = 0;
    for (guint i = history->len; i-- > 0 && passes < PASSES_DISPUTED;) {
        const PolicyAttempt *attempt = attempt_in(suspect->policy, history, i);
        if (attempt_failed(attempt) && !attempt->excused && !attempt_is_in_replay(attempt))
            break;
        passes += attempt->ending == ENDING_PASS;
    }
    return passes;
}

static bool can_run_again(const Review *review, const TaskEvidence *evidence, int device)
{
    const Suspect *suspect = &review->suspect;
    const PolicyTask *task = task_at(suspect->policy, evidence->task);
    return placement_choose_around(suspect->policy, task, device, suspect->index, NULL) &&
           state_may_cross_check(suspect->policy, evidence->task) && !task->released_followers &&
           !evidence->is_one_shot &&
           (review->is_suspicious ||
            evidence->duration_ms <= BUDGET_MS - suspect->device->diagnosis.spent_ms);
}

/* The best peer is not the only device on which the task has passed, is not itself under diagnosis,
 * and has rested longest. */
static int choose_peer(const Suspect *suspect, const TaskEvidence *evidence)
{
    int best = -1;
    int64_t best_cost = INT64_MAX;
    for (int i = 0; i < device_count(suspect->policy); i++) {
        const PolicyDevice *peer = device_at(suspect->policy, i);
        bool adds_nothing =
            evidence->may_be_host && !evidence->is_portable && evidence->passing_device == i;
        int64_t cost = (int64_t)adds_nothing << 33 | (int64_t)peer->diagnosis.is_open << 32 |
                       (peer->last_used + 1);
        if (state_is_peer(suspect->policy, suspect->index, i) && peer->deferred_since_ms < 0 &&
            cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

static bool wants_peer_run(const Review *review, const TaskEvidence *evidence)
{
    return (evidence->passing_device >= 0 && evidence->lacks_peer_run) ||
           (review->passes_needed == PASSES_DISPUTED && is_disputed(evidence) &&
            evidence->passed_on_peers < evidence->sample.failed_here + EXTRA_PEER_PASSES &&
            (!evidence->may_be_host || evidence->failed_when_repeated));
}

static int last_task_on(const Suspect *suspect)
{
    const GArray *history = suspect->device->history;
    return attempt_in(suspect->policy, history, history->len - 1)->public.task;
}

/* The task that ran last on the suspect comes first: its peer run must follow at once to count. */
static Step choose_peer_run(const Review *review)
{
    Step step = {.kind = STEP_HOLD};
    for (guint i = 0; i < review->tasks->len; i++) {
        const TaskEvidence *evidence = evidence_at(review, i);
        bool is_better = step.kind != STEP_RUN || evidence->task == last_task_on(&review->suspect);
        if (!is_better || !wants_peer_run(review, evidence))
            continue;
        int peer = choose_peer(&review->suspect, evidence);
        if (peer >= 0 && can_run_again(review, evidence, peer))
            step = (Step){.kind = STEP_RUN, .task = evidence->task, .device = peer};
    }
    return step;
}

/* Controls take turns. One that fails by itself or may kill devices is a last resort, and all the
 * more so if it needs several devices, since its failures then say little of any one of them. */
static int control_cost(const Policy *policy, const TaskEvidence *evidence)
{
    int width = task_at(policy, evidence->task)->facts.width;
    int doubts =
        (evidence->failed_on_peers ? width : 0) + first_copy(policy, evidence->task)->nearby_deaths;
    return doubts * BUDGET_RUNS + evidence->controls_here;
}

static int choose_control(const Review *review)
{
    const Suspect *suspect = &review->suspect;
    bool is_contested = review->passes_needed == PASSES_DISPUTED;
    int best = -1, best_cost = INT_MAX;
    const GArray *controls = suspect->policy->controls[suspect->device->model];
    for (guint i = 0; controls && i < controls->len; i++) {
        int task = attempt_in(suspect->policy, controls, i)->public.task;
        TaskEvidence evidence = evidence_of_task(suspect, task, 0);
        bool is_the_accused = is_disputed(&evidence) && !evidence.controls_here;
        if (can_run_again(review, &evidence, suspect->index) &&
            control_cost(suspect->policy, &evidence) < best_cost &&
            (is_contested || !is_the_accused)) {
            best = task;
            best_cost = control_cost(suspect->policy, &evidence);
        }
    }
    /* The fault may lie in a part of the device that only the failed task uses, so that task gets
     * every other turn. Among tasks that others follow it may be the only one that can still run.
     */
    for (guint i = 0; i < review->tasks->len; i++) {
        const TaskEvidence *evidence = evidence_at(review, i);
        bool is_last_resort = best < 0 && task_at(suspect->policy, evidence->task)->followers;
        if ((is_contested || is_last_resort) && is_disputed(evidence) &&
            can_run_again(review, evidence, suspect->index) &&
            (best < 0 || (evidence->failed_last && evidence->task != last_task_on(suspect))))
            return evidence->task;
    }
    return best;
}

/* Whether a task that failed on the suspect has a retry or a search for a collision to come. */
static bool awaits_other_evidence(const Review *review)
{
    for (guint i = 0; i < review->tasks->len; i++) {
        const PolicyTask *task = task_at(review->suspect.policy, evidence_at(review, i)->task);
        if (evidence_at(review, i)->sample.failed_here &&
            (task->wants_run || task->in_flight || task->search.is_pending))
            return true;
    }
    return false;
}

/* Whether a disputed failure has come back, and may be another test's doing or the host's. Only
 * cross-checks with nothing else running can then tell. */
static bool needs_isolation(const Review *review)
{
    for (guint i = 0; i < review->tasks->len; i++)
        if (evidence_at(review, i)->failed_when_repeated && is_disputed(evidence_at(review, i)))
            return true;
    return review->is_suspicious;
}

/* With one peer, commands that never pass on the suspect may simply assume the other device. No
 * number of cross-checks could tell that from a bad device. */
static bool cannot_be_decided(const Review *review)
{
    int failures = 0;
    for (guint i = 0; i < review->tasks->len; i++) {
        const TaskEvidence *evidence = evidence_at(review, i);
        if (evidence->telling || (evidence->sample.failed_here && evidence->is_portable))
            return false;
        failures += evidence->isolated;
    }
    return review->suspect.peers == 1 && failures >= ONE_DEVICE_FAILURES;
}

static bool is_out_of_budget(const Review *review)
{
    const Diagnosis *diagnosis = &review->suspect.device->diagnosis;
    return review->is_suspicious
               ? diagnosis->spent_runs >= BUDGET_RUNS + CONFIRMING_RUNS
               : diagnosis->spent_runs >= BUDGET_RUNS || diagnosis->spent_ms >= BUDGET_MS;
}

/* STEP_HOLD if no task can serve. */
static Step choose_cross_check(const Review *review)
{
    Step step = choose_peer_run(review);
    int control = step.kind == STEP_RUN ? -1 : choose_control(review);
    if (control >= 0)
        step = (Step){.kind = STEP_RUN, .task = control, .device = review->suspect.index};
    step.is_alone = needs_isolation(review);
    step.is_urgent = review->is_suspicious;
    return step;
}

Step diagnosis_review(const Policy *policy, int device)
{
    const Step hold = {.kind = STEP_HOLD}, close = {.kind = STEP_CLOSE};
    Suspect suspect = {policy, device, device_at(policy, device),
                       state_count_peers(policy, device)};
    Step conviction = {0};
    Weight weight = evidence_weigh(&suspect, &conviction);
    conviction.kind = STEP_CONVICT;
    if (weight == WEIGHT_CONVICTING)
        return conviction;
    if (suspect.device->diagnosis.running >= 0 || suspect.device->awaiting_check->len)
        return hold;
    g_autoptr(GArray) tasks = evidence_gather(&suspect, 0);
    Review review = {suspect, tasks, weight == WEIGHT_SUSPICIOUS};
    review.passes_needed = count_passes_needed(&review);
    bool is_waiting = awaits_other_evidence(&review);
    if (count_passes_in_a_row(&suspect) >= review.passes_needed)
        return is_waiting ? hold : close;
    if (!review.is_suspicious && state_backlog(policy))
        return hold;
    if (is_out_of_budget(&review) || cannot_be_decided(&review))
        return is_waiting ? hold : close;
    Step step = choose_cross_check(&review);
    if (step.kind == STEP_RUN)
        return is_waiting && !step.is_alone ? hold : step;
    /* A task that is still running may pass, and so become a control. */
    return is_waiting || policy->undecided > policy->blocked ? hold : close;
}

void diagnosis_open(PolicyDevice *device, int attempt)
{
    /* It is the last, unless it shared the device or waited for the check of another one. */
    int position = (int)device->history->len - 1;
    while (g_array_index(device->history, int, position) != attempt)
        position--;
    Diagnosis *diagnosis = &device->diagnosis;
    if (diagnosis->is_open) {
        diagnosis->onsets[0] = MIN(diagnosis->onsets[0], position);
        return;
    }
    diagnosis->is_open = true;
    memmove(diagnosis->onsets + 1, diagnosis->onsets, sizeof(int) * (REMEMBERED_ONSETS - 1));
    diagnosis->onsets[0] = position;
    diagnosis->onset_count = MIN(diagnosis->onset_count + 1, REMEMBERED_ONSETS);
}

void diagnosis_close(Policy *policy, PolicyDevice *device)
{
    Diagnosis *diagnosis = &device->diagnosis;
    for (guint i = (guint)diagnosis->onsets[0]; diagnosis->is_open && i < device->history->len;
         i++) {
        PolicyAttempt *attempt = attempt_in(policy, device->history, i);
        attempt->confirmed = !policy->is_stopped;
        if (attempt_stands(attempt))
            state_mark_dirty(policy, attempt->public.task);
    }
    diagnosis->is_open = false;
}

bool diagnosis_bears_on(const Policy *policy, const PolicyAttempt *attempt)
{
    for (int i = 0; i < attempt->public.width; i++) {
        const PolicyDevice *device = device_at(policy, attempt->public.devices[i]);
        if (device->diagnosis.is_open &&
            attempt->end_order >=
                attempt_in(policy, device->history, (guint)device->diagnosis.onsets[0])->end_order)
            return true;
    }
    return false;
}

void diagnosis_note_pass(Policy *policy, const PolicyAttempt *pass)
{
    if (pass->public.purpose != PURPOSE_OWN || task_at(policy, pass->public.task)->followers)
        return;
    GArray **controls = &policy->controls[attempt_model(policy, pass)];
    if (!*controls)
        *controls = g_array_new(FALSE, FALSE, sizeof(int));
    guint at = 0;
    while (at < (*controls)->len &&
           attempt_in(policy, *controls, at)->duration_ms <= pass->duration_ms)
        at++;
    g_array_insert_val(*controls, at, pass->id);
    g_array_set_size(*controls, MIN((*controls)->len, CONTROLS_PER_MODEL));
}
