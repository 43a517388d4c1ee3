/* Finds the device that passes its probe and still spoils tasks.
 *
 * An inquiry ends in a conviction when the odds are long enough, and in an acquittal when the
 * device has passed enough attempts in a row. Ordinary work supplies that evidence for free. When
 * it runs out, cross-checks supply the rest: a witness runs a failed task on another device of the
 * model, and a control runs a task that is known to pass on the suspect. */
#include "orchestrator/policy/odds.h"
#include "orchestrator/policy/state.h"

/* One conviction in this many would be wrong if a run held one inquiry. It may hold dozens. */
static const double CONVICTING_ODDS = 30000;

enum {
    RECENT_ATTEMPTS = 128, /* of a device's history, that are weighed */
    BUDGET_RUNS = 128,     /* of cross-checks, for each device over a whole run */
    BUDGET_MS = 120 * 1000,

    /* Passes in a row that acquit, by what is at stake. A device that spoils one attempt in four
     * gets through 25 once in 1,300 times. */
    PASSES_UNDISPUTED = 1, /* the task fails elsewhere too, or has never passed */
    PASSES_FLAKY = 2,      /* the task passes elsewhere, and the run is green either way */
    PASSES_DISPUTED = 25,
    EXTRA_WITNESSES = 2,
};

/* One task, as seen from a suspect device. */
typedef struct {
    int task;
    Sample sample;         /* attempts here before the onset count as elsewhere */
    int failed_in_company; /* here, beside devices that were not chosen for being well */
    int controls_here, failed_on_peers, passed_on_peers;
    bool gave_wrong_answer, may_be_host; /* here */
    bool failed_last;                    /* in its last attempt here */
    bool lacks_witness;                  /* it has not run on a peer since it last failed here */
    bool is_vouched;  /* it failed on a peer too, and that peer has passed something since */
    bool is_one_shot; /* it failed on a peer, perhaps for being run a second time */
    int64_t duration_ms;
} Testimony;

typedef struct {
    const Policy *policy;
    int index;
    const PolicyDevice *device;
    bool has_peer;
} Suspect;

static bool is_peer(const Suspect *suspect, int other)
{
    const PolicyDevice *device = device_at(suspect->policy, other);
    return other != suspect->index && device->model == suspect->device->model &&
           device_is_usable(device);
}

static void hear_peer(const Suspect *suspect, int id, Testimony *testimony)
{
    const Attempt *attempt = policy_attempt(suspect->policy, id);
    bool failed = attempt->outcome != OUTCOME_PASS;
    testimony->lacks_witness = false;
    *(failed ? &testimony->failed_on_peers : &testimony->passed_on_peers) += 1;
    testimony->is_vouched |= failed && attempt->width == 1 &&
                             device_at(suspect->policy, attempt->devices[0])->last_pass > id;
    testimony->is_one_shot |= failed && attempt->is_cross_check &&
                              !failure_is_telling(task_at(suspect->policy, attempt->task), attempt);
}

static Testimony hear(const Suspect *suspect, int task, int onset_attempt)
{
    const Policy *policy = suspect->policy;
    const GArray *attempts = task_at(policy, task)->attempts;
    Testimony testimony = {.task = task};
    Sample *sample = &testimony.sample;
    for (guint i = 0; i < attempts->len; i++) {
        int id = g_array_index(attempts, int, i);
        const Attempt *attempt = policy_attempt(policy, id);
        bool failed = attempt_stands(attempt), is_here = attempt_used(attempt, suspect->index);
        if ((!failed && attempt->outcome != OUTCOME_PASS) ||
            attempt_model(policy, attempt) != suspect->device->model)
            continue;
        testimony.duration_ms = failed ? testimony.duration_ms : attempt->duration_ms;
        if (!is_here)
            hear_peer(suspect, id, &testimony);
        if (!is_here || id < onset_attempt) {
            *(failed ? &sample->failed_elsewhere : &sample->passed_elsewhere) += 1;
            continue;
        }
        *(failed ? &sample->failed_here : &sample->passed_here) += 1;
        testimony.controls_here += attempt->is_cross_check;
        testimony.failed_in_company +=
            failed && task_at(policy, task)->facts.width > 1 && !attempt->is_cross_check;
        testimony.failed_last = failed;
        testimony.lacks_witness |= failed;
        testimony.gave_wrong_answer |= failed && outcome_is_wrong_answer(attempt->outcome);
        testimony.may_be_host |= failed && !failure_is_telling(task_at(policy, task), attempt);
    }
    return testimony;
}

static int onset_attempt(const Suspect *suspect, int onset)
{
    return g_array_index(suspect->device->history, int, suspect->device->inquiry.onsets[onset]);
}

static void hear_once(const Suspect *suspect, int task, int onset, GHashTable *heard,
                      GArray *testimonies)
{
    if (g_hash_table_add(heard, GINT_TO_POINTER(task))) {
        Testimony testimony = hear(suspect, task, onset_attempt(suspect, onset));
        g_array_append_val(testimonies, testimony);
    }
}

/* Every task that ran on the suspect lately, since one of its inquiries began. `with_others` adds
 * those that ran anywhere lately, which show how intermittent the suite is. */
static GArray *hear_all(const Suspect *suspect, int onset, bool with_others)
{
    const Policy *policy = suspect->policy;
    const GArray *history = suspect->device->history;
    GArray *testimonies = g_array_new(FALSE, FALSE, sizeof(Testimony));
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);
    int end = (int)history->len;
    for (int i = MAX(suspect->device->inquiry.onsets[onset], end - RECENT_ATTEMPTS); i < end; i++)
        hear_once(suspect, attempt_in(policy, history, (guint)i)->task, onset, heard, testimonies);
    end = with_others ? (int)policy->attempts->len : 0;
    for (int id = MAX(0, end - RECENT_ATTEMPTS); id < end; id++)
        hear_once(suspect, policy_attempt(policy, id)->task, onset, heard, testimonies);
    return testimonies;
}

/* A full disk or a dead server also makes tasks fail that used to pass. So a failure counts once
 * the task has run on a peer afterwards or, where there is no peer, if it is a kernel's wrong
 * answer. */
static bool is_admissible(const Suspect *suspect, const Testimony *testimony)
{
    return !testimony->lacks_witness || (!suspect->has_peer && !testimony->may_be_host);
}

static Step weigh(const Suspect *suspect, const GArray *testimonies)
{
    Step step = {.kind = STEP_HOLD};
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    bool any_disputed = false;
    for (guint i = 0; i < testimonies->len; i++) {
        const Testimony *testimony = &g_array_index(testimonies, Testimony, i);
        if (!is_admissible(suspect, testimony))
            continue;
        g_array_append_vals(samples, &testimony->sample, 1);
        Sample *sample = &g_array_index(samples, Sample, samples->len - 1);
        sample->failed_here -= testimony->failed_in_company;
        any_disputed |= sample->failed_here && sample->passed_elsewhere;
        step.failures += sample->failed_here;
        step.runs += sample->failed_here + sample->passed_here;
        step.tasks += sample->failed_here > 0;
    }
    if (any_disputed &&
        odds_against_device((Sample *)(void *)samples->data, samples->len) >= CONVICTING_ODDS)
        step.kind = STEP_CONVICT;
    return step;
}

static bool is_disputed(const Testimony *testimony)
{
    const Sample *sample = &testimony->sample;
    return sample->failed_here && !testimony->failed_on_peers &&
           sample->passed_here + sample->passed_elsewhere > 0;
}

static int passes_needed(const Suspect *suspect, const GArray *testimonies)
{
    int needed = 0, disputes = 0;
    for (guint i = 0; i < testimonies->len; i++) {
        const Testimony *testimony = &g_array_index(testimonies, Testimony, i);
        if (!testimony->sample.failed_here || testimony->is_vouched ||
            (!suspect->has_peer && testimony->may_be_host))
            continue;
        if (!is_disputed(testimony))
            needed = MAX(needed, PASSES_UNDISPUTED);
        else if (disputes++ || testimony->gave_wrong_answer || suspect->policy->config.strict)
            needed = PASSES_DISPUTED;
        else
            needed = MAX(needed, PASSES_FLAKY);
    }
    return needed;
}

static int passes_in_a_row(const Suspect *suspect)
{
    const GArray *history = suspect->device->history;
    int passes = 0;
    for (guint i = history->len; i-- > 0 && passes < PASSES_DISPUTED;) {
        const Attempt *attempt = attempt_in(suspect->policy, history, i);
        if (outcome_is_ambiguous(attempt->outcome) && !attempt->excused)
            break;
        passes += attempt->outcome == OUTCOME_PASS;
    }
    return passes;
}

static bool can_run_again(const Suspect *suspect, const Testimony *testimony, int device)
{
    const PolicyTask *task = task_at(suspect->policy, testimony->task);
    return schedule_choose_company(suspect->policy, task, device, suspect->index, NULL) &&
           !task->preparation_failure && !task->is_history && !testimony->is_one_shot &&
           testimony->duration_ms <= BUDGET_MS - suspect->device->inquiry.spent_ms;
}

/* A peer that is not itself under inquiry makes the better witness, and one at rest the quicker. */
static int choose_peer(const Suspect *suspect)
{
    int best = -1;
    int64_t best_cost = INT64_MAX;
    for (int i = 0; i < device_count(suspect->policy); i++) {
        const PolicyDevice *peer = device_at(suspect->policy, i);
        int64_t cost = (int64_t)peer->inquiry.is_open << 32 | (peer->last_used + 1);
        if (is_peer(suspect, i) && peer->deferred_since_ms < 0 && cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

static int choose_witness(const Suspect *suspect, const GArray *testimonies, int needed, int peer)
{
    for (guint i = 0; i < testimonies->len; i++) {
        const Testimony *testimony = &g_array_index(testimonies, Testimony, i);
        const Sample *sample = &testimony->sample;
        bool has_passed = sample->passed_here + sample->passed_elsewhere > 0;
        bool wants_more = needed == PASSES_DISPUTED && is_disputed(testimony) &&
                          testimony->passed_on_peers < sample->failed_here + EXTRA_WITNESSES;
        if (((has_passed && testimony->lacks_witness) || wants_more) &&
            can_run_again(suspect, testimony, peer))
            return testimony->task;
    }
    return -1;
}

/* Controls take turns, and one that fails by itself is a last resort. */
static int control_cost(const Testimony *testimony)
{
    return (testimony->failed_on_peers ? BUDGET_RUNS : 0) + testimony->controls_here;
}

static int choose_control(const Suspect *suspect, const GArray *testimonies, int needed)
{
    int best = -1, best_cost = INT_MAX;
    const GArray *controls = suspect->policy->controls[suspect->device->model];
    for (guint i = 0; controls && i < controls->len; i++) {
        int task = attempt_in(suspect->policy, controls, i)->task;
        Testimony testimony = hear(suspect, task, onset_attempt(suspect, 0));
        bool is_the_accused = testimony.sample.failed_here && !testimony.controls_here;
        if (can_run_again(suspect, &testimony, suspect->index) &&
            control_cost(&testimony) < best_cost &&
            (needed == PASSES_DISPUTED || !is_the_accused)) {
            best = task;
            best_cost = control_cost(&testimony);
        }
    }
    /* The fault may lie in a part that only the failed task uses, so it gets every other turn.
     * Among tasks that others follow it may be the only one that can still run. */
    const GArray *history = suspect->device->history;
    int last = attempt_in(suspect->policy, history, history->len - 1)->task;
    for (guint i = 0; i < testimonies->len; i++) {
        const Testimony *testimony = &g_array_index(testimonies, Testimony, i);
        bool is_last_resort = best < 0 && task_at(suspect->policy, testimony->task)->followers;
        if ((needed == PASSES_DISPUTED || is_last_resort) && is_disputed(testimony) &&
            can_run_again(suspect, testimony, suspect->index) &&
            (best < 0 || (testimony->failed_last && testimony->task != last)))
            return testimony->task;
    }
    return best;
}

static bool awaits_retry(const Suspect *suspect, const GArray *testimonies)
{
    for (guint i = 0; i < testimonies->len; i++) {
        const Testimony *testimony = &g_array_index(testimonies, Testimony, i);
        const PolicyTask *task = task_at(suspect->policy, testimony->task);
        if (testimony->sample.failed_here && (task->wants_run || task->in_flight))
            return true;
    }
    return false;
}

static Step next_cross_check(const Suspect *suspect, const GArray *testimonies, int needed)
{
    const Inquiry *inquiry = &suspect->device->inquiry;
    if (inquiry->spent_runs >= BUDGET_RUNS || inquiry->spent_ms >= BUDGET_MS)
        return (Step){.kind = STEP_CLOSE};
    int peer = choose_peer(suspect);
    int task = peer < 0 ? -1 : choose_witness(suspect, testimonies, needed, peer);
    if (task >= 0)
        return (Step){.kind = STEP_RUN, .task = task, .device = peer};
    task = choose_control(suspect, testimonies, needed);
    if (task >= 0)
        return (Step){.kind = STEP_RUN, .task = task, .device = suspect->index};
    /* A task that is still running may pass, and so become a control. */
    return (Step){.kind = suspect->policy->undecided > suspect->policy->blocked ? STEP_HOLD
                                                                                : STEP_CLOSE};
}

Step inquiry_review(const Policy *policy, int device)
{
    Suspect suspect = {policy, device, device_at(policy, device), false};
    for (int i = 0; i < device_count(policy); i++)
        suspect.has_peer |= is_peer(&suspect, i);
    const Inquiry *inquiry = &suspect.device->inquiry;
    for (int onset = inquiry->onset_count - 1; onset >= 0; onset--) {
        /* The suspect's own attempts are quick to weigh, and seldom enough to go on. */
        Step step = {.kind = STEP_CONVICT};
        for (int with_others = 0; with_others < 2 && step.kind == STEP_CONVICT; with_others++) {
            g_autoptr(GArray) testimonies = hear_all(&suspect, onset, with_others);
            step = weigh(&suspect, testimonies);
        }
        if (step.kind == STEP_CONVICT)
            return step;
    }
    g_autoptr(GArray) testimonies = hear_all(&suspect, 0, false);
    if (inquiry->running >= 0 || suspect.device->failed_attempt >= 0 ||
        awaits_retry(&suspect, testimonies))
        return (Step){.kind = STEP_HOLD};
    int needed = passes_needed(&suspect, testimonies);
    if (passes_in_a_row(&suspect) >= needed)
        return (Step){.kind = STEP_CLOSE};
    return policy_backlog(policy) ? (Step){.kind = STEP_HOLD}
                                  : next_cross_check(&suspect, testimonies, needed);
}

void inquiry_open(PolicyDevice *device, int attempt)
{
    /* It is the last, unless it waited for the check of another of its devices. */
    int position = (int)device->history->len - 1;
    while (g_array_index(device->history, int, position) != attempt)
        position--;
    Inquiry *inquiry = &device->inquiry;
    if (inquiry->is_open) {
        inquiry->onsets[0] = MIN(inquiry->onsets[0], position);
        return;
    }
    inquiry->is_open = true;
    memmove(inquiry->onsets + 1, inquiry->onsets, sizeof(int) * (REMEMBERED_ONSETS - 1));
    inquiry->onsets[0] = position;
    inquiry->onset_count = MIN(inquiry->onset_count + 1, REMEMBERED_ONSETS);
}

bool inquiry_bears_on(const Policy *policy, int attempt)
{
    const Attempt *failure = policy_attempt(policy, attempt);
    for (int i = 0; i < failure->width; i++) {
        const PolicyDevice *device = device_at(policy, failure->devices[i]);
        if (device->inquiry.is_open &&
            attempt >= g_array_index(device->history, int, device->inquiry.onsets[0]))
            return true;
    }
    return false;
}

void inquiry_note_pass(Policy *policy, int attempt)
{
    const Attempt *pass = policy_attempt(policy, attempt);
    if (pass->is_cross_check || task_at(policy, pass->task)->followers)
        return;
    GArray **controls = &policy->controls[attempt_model(policy, pass)];
    if (!*controls)
        *controls = g_array_new(FALSE, FALSE, sizeof(int));
    guint at = 0;
    while (at < (*controls)->len &&
           attempt_in(policy, *controls, at)->duration_ms <= pass->duration_ms)
        at++;
    g_array_insert_val(*controls, at, attempt);
    g_array_set_size(*controls, MIN((*controls)->len, CONTROLS_PER_MODEL));
}
