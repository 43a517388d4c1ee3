/* An attempt at a kernel task: a runner for each rank. The first failure ends the other ranks, and
 * the cases that are left then go on in a new round of fresh runners.
 *
 * A sweep runs one batch of cases after another (batches.h). A lone runner stays from one batch to
 * the next, because opening the device takes longer than a batch of small cases does.
 *
 * A reference kernel runs first, in runners of its own, in every attempt. Whatever a bad device
 * does to it is then seen on that device, and nothing of it reaches the next. */
#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/device/vacancy.h"
#include "orchestrator/kinds/kernel/case_results.h"
#include "orchestrator/kinds/kernel/fences.h"
#include "orchestrator/kinds/kernel/kernel.h"

/* After this many cases in a row have timed out, the device itself may be hung. */
enum { MAX_TIMEOUTS_IN_A_ROW = 2 };

/* Another user of the device can leave just as a candidate does, but hardly this many times. */
enum { MOST_OWN_SHORTAGES = 2 };

typedef struct Team Team;

typedef struct {
    Team *team;
    DeviceHandle *handle;
    Job job;
    Job reference;     /* it has no plans unless the golden is a reference kernel */
    bool is_reference; /* the round runs that */
    Runner *runner;    /* NULL once it has ended */
    json_t *part;      /* that it waits in cordon_all_gather with, or NULL */
    guint vacancy;     /* the source, while it waits to have the device to itself; or 0 */
} Rank;

struct Team {
    const SelectedTask *selected;
    const Attempt *planned; /* the policy keeps it for the whole run */
    int64_t timeout_ms;
    char *log;
    char *temporary_name;    /* which confined ranks share, to find each other; NULL for one rank */
    Batches *batches;        /* NULL for a drill */
    const GoldenCode *check; /* NULL unless the golden has a `check` function */
    guint batch;             /* that is running */
    char key[32];            /* under which its runner waits for the next batch */
    Rank *ranks;
    int count, running;
    Result accusation; /* a candidate's failure, while the baseline runs as its control */
    Result result;     /* the first failure of this round, or a pass */
    char *case_name;
    CaseResults cases;  /* unused for a candidate or a drill, whose first failure is final */
    char *wanted_cases; /* in this round */
    json_t *times;      /* of a candidate's cases in the batches that it has passed */
    int rounds, timeouts_in_a_row;
    bool may_share;  /* other attempts may run on its device */
    bool has_dumped; /* the tensors of a wrong answer */
    AttemptReport report;
    AttemptDone done;
    void *data;
};

/* False for a task of another kind, whose runners only act out a drill. */
static bool has_kernels(const SelectedTask *selected)
{
    return selected && selected->task->kind == &KERNEL_KIND;
}

static WorkKind kind_of(const SelectedTask *selected)
{
    return has_kernels(selected) ? ((const Plan *)kernels_of(selected->task)->plans->pdata[0])->kind
                                 : WORK_STREAM;
}

static RunnerNeeds needs_of(const SelectedTask *selected)
{
    WorkKind kind = MAX(kind_of(selected), kind_of(selected->baseline));
    /* Where a dependency lies matters to host code alone. */
    char *const *environment = selected->task->environment;
    while (has_kernels(selected) && kind != WORK_CALL && *environment &&
           g_str_has_prefix(*environment, "CORDON_DEP_"))
        environment++;
    bool has_host_code = kind == WORK_CALL || selected->platform->is_simulated;
    return (RunnerNeeds){.environment = environment,
                         .has_many_streams = kind != WORK_STREAM,
                         .sanitizer = has_kernels(selected) ? selected->sanitizer : NULL,
                         .is_candidate = has_kernels(selected) && selected->checks.is_candidate,
                         .is_checker = has_kernels(selected) && selected->checks.is_candidate &&
                                       (has_host_code || selected->checks.is_profiled)};
}

bool kernel_takes_early_runner(const SelectedTask *selected)
{
    RunnerNeeds needs = needs_of(selected);
    return handle_is_plain(&needs) && !checks_needs_quiet(&selected->checks);
}

static bool has_failed(const Team *team)
{
    return team->result.outcome != OUTCOME_PASS;
}

static void end_others(const Team *team)
{
    for (int i = 0; i < team->count; i++)
        if (team->ranks[i].runner)
            runner_cancel(team->ranks[i].runner);
}

static void review_gather(Team *team)
{
    int waiting = 0;
    for (int i = 0; i < team->count; i++)
        waiting += team->ranks[i].runner && team->ranks[i].part;
    if (!waiting || waiting < team->running || has_failed(team))
        return;
    if (waiting < team->count) {
        result_set(&team->result,
                   team->selected->checks.is_candidate ? OUTCOME_FAULT : OUTCOME_TASK_ERROR,
                   "%d of %d ranks wait in cordon_all_gather, and the others have ended; call it "
                   "on every rank",
                   waiting, team->count);
        end_others(team);
        return;
    }
    g_autoptr(json_t) parts = json_array();
    for (int i = 0; i < team->count; i++)
        json_array_append_new(parts, g_steal_pointer(&team->ranks[i].part));
    for (int i = 0; i < team->count; i++)
        runner_answer_gather(team->ranks[i].runner, parts);
}

static void on_gather(const json_t *part, void *data)
{
    Rank *rank = data;
    json_decref(rank->part);
    rank->part = json_incref((json_t *)part);
    review_gather(rank->team);
}

static void on_vacancy(bool is_vacant, void *data)
{
    Rank *rank = data;
    rank->vacancy = 0;
    runner_answer_vacate(rank->runner, is_vacant);
}

static void on_vacate(void *data)
{
    Rank *rank = data;
    if (rank->team->may_share)
        runner_answer_vacate(rank->runner, false);
    else if (!rank->vacancy)
        rank->vacancy = vacancy_await(&rank->handle, 1, 1, on_vacancy, rank);
}

/* The device lacked memory while the candidate was there, and not afterwards. */
static void count_shortage(Team *team)
{
    KernelTask *kernels = team->selected->task->data;
    g_clear_pointer(&team->result.metrics, json_decref);
    /* Other candidates may have had it, so the next attempt gets the device to itself. */
    team->report.facts.in_used_process |= team->planned->was_shared;
    if (!team->report.facts.in_used_process && ++kernels->own_shortages >= MOST_OWN_SHORTAGES)
        result_set(&team->result, OUTCOME_FAULT,
                   "the device has memory without the candidate, but not once it has run: %s",
                   team->result.message);
}

static void take_failure(Team *team, const Rank *rank, const RunnerEnd *end)
{
    Result *result = &team->result;
    Outcome outcome = end->result.outcome;
    result_copy(result, &end->result);
    platform_explain_abort(team->selected->platform, end->wait_status, end->ending->tail, result);
    g_free(team->case_name);
    team->case_name = g_strdup(end->case_name);
    team->report.facts.in_used_process = end->was_used && rank->job.may_stay;
    if (json_get_bool(result->metrics, "had_room"))
        count_shortage(team);
    /* The task has not run, so it cannot be at fault; the check that follows finds who is. */
    bool never_began = !end->opened && outcome != OUTCOME_INTERRUPTED && !end->ending->error;
    team->report.facts.never_began = never_began && outcome != OUTCOME_DEVICE_ERROR;
    if (never_began && outcome != OUTCOME_BUSY && outcome != OUTCOME_ENVIRONMENT_ERROR)
        result->outcome = OUTCOME_DEVICE_ERROR;
    if (never_began && outcome != OUTCOME_BUSY && rank->handle->sandbox && !rank->is_reference)
        result_set(result, result->outcome, "%s (in the sandbox, which --trusted lifts)",
                   result->message);
    team->report.facts.in_trusted_code |= rank->job.kind == JOB_DRILL && outcome == OUTCOME_CRASH;
    if (end->was_killed)
        result_set(result, result->outcome, "%s, perhaps for lack of memory", result->message);
    if (rank->is_reference && !never_began && outcome_is_ambiguous(outcome)) {
        team->report.facts.in_trusted_code = true;
        result_set(result, OUTCOME_TASK_ERROR, "%s: the reference failed: %s",
                   rank->reference.golden_source, result->message);
    }
    if ((end->in_baseline || team->accusation.outcome) &&
        outcome_culprit(outcome) == CULPRIT_TASK) {
        team->report.facts.in_trusted_code = true;
        result_set(result, OUTCOME_TASK_ERROR, "the task's own kernels fail here: %s",
                   result->message);
    }
    /* The rank that runs out of time first may only have been waiting for another. */
    if (team->count > 1 && (outcome != OUTCOME_TIMEOUT || never_began)) {
        team->report.facts.culprit = rank->job.rank;
        if (has_kernels(team->selected))
            result_set(result, result->outcome, "%s (rank %d)", result->message, rank->job.rank);
    }
    end_others(team);
}

/* A lone runner tries the baseline itself, but ranks must all do so together. Returns whether they
 * are to. */
static bool begin_control(Team *team)
{
    /* Host code can claim that the host is at fault, as in the runner's confirm_failure. */
    bool is_claim = team->result.outcome == OUTCOME_ENVIRONMENT_ERROR &&
                    !team->report.facts.never_began && !team->ranks->is_reference &&
                    !team->selected->checks.is_profiled &&
                    !json_object_get(team->result.metrics, "had_room");
    if (team->count == 1 || !team->ranks->job.baseline_plans ||
        team->report.facts.in_trusted_code || team->report.facts.is_stuck ||
        !(is_claim || outcome_is_ambiguous(team->result.outcome)))
        return false;
    team->accusation = team->result;
    team->accusation.outcome = is_claim ? OUTCOME_FAULT : team->result.outcome;
    team->result = (Result){.outcome = OUTCOME_PASS};
    for (int i = 0; i < team->count; i++) {
        Job *job = &team->ranks[i].job;
        job->plans = g_steal_pointer(&job->baseline_plans);
        job->images = g_steal_pointer(&job->baseline_images);
        job->checks.is_timed = job->checks.is_profiled = false;
        g_clear_pointer(&team->ranks[i].part, json_decref);
    }
    return true;
}

static void finish(void *data)
{
    Team *team = data;
    workers_keep(&team->ranks->handle->runners, team->key, 0);
    if (team->batches && team->batches->pending) {
        batches_wait(team->batches, finish, team);
        return;
    }
    g_clear_pointer(&team->batches, batches_free);
    if (team->accusation.outcome && outcome_culprit(team->result.outcome) == CULPRIT_CANDIDATE)
        result_copy(&team->result, &team->accusation);
    result_clear(&team->accusation);
    team->report.facts.was_repeated &= outcome_is_wrong_answer(team->result.outcome);
    team->report.end.result = &team->result;
    team->report.end.case_name = team->case_name;
    team->done(&team->report, team->data);
    for (int i = 0; i < team->count; i++)
        json_decref(team->ranks[i].part);
    result_clear(&team->result);
    case_results_clear(&team->cases);
    json_decref(team->times);
    g_free(team->wanted_cases);
    g_free(team->case_name);
    g_free(team->ranks);
    g_free(team->log);
    g_free(team->temporary_name);
    g_free(team);
}

static void start_rank(Rank *rank);

static void start_round(Team *team, bool is_reference)
{
    team->running = team->count;
    for (int i = 0; i < team->count; i++) {
        team->ranks[i].is_reference = is_reference;
        g_clear_pointer(&team->ranks[i].part, json_decref);
        start_rank(&team->ranks[i]);
    }
    team->rounds += !is_reference;
}

static void on_batch(void *data);

/* A golden job that breaks off in a later batch fails its case, and ends the attempt. */
static void fail_batch(Team *team, const Batch *batch)
{
    g_free(team->case_name);
    team->case_name = g_strdup(batch->case_name);
    result_copy(&team->result, &batch->result);
    if (!team->case_name)
        team->case_name = g_strdup(((const Plan *)batch->plans->pdata[0])->data.name);
    if (team->cases.names)
        case_results_set(&team->cases, team->case_name, &team->result);
}

/* Starts a round for the cases that are left, their references first, or waits for their tensors.
 * Returns false if there are no such cases, or if their golden has failed. */
static bool start_cases(Team *team)
{
    for (; team->batch < team->batches->count; team->batch++) {
        const Batch *batch = &team->batches->all[team->batch];
        batches_advance(team->batches, team->batch);
        if (batch->result.outcome == OUTCOME_NONE) {
            batches_wait(team->batches, on_batch, team);
            return true;
        }
        if (batch->result.outcome != OUTCOME_PASS) {
            fail_batch(team, batch);
            return false;
        }
        json_object_update_missing(team->cases.ended, batch->result.cases);
        g_free(team->wanted_cases);
        team->wanted_cases =
            team->ranks->reference.plans ? case_results_wanted(&team->cases, batch, true) : NULL;
        bool is_reference = team->wanted_cases;
        if (is_reference ||
            (team->wanted_cases = case_results_wanted(&team->cases, batch, false))) {
            /* Nothing says which case a sanitizer's finding is of, so each gets a process. */
            if (team->selected->sanitizer && !is_reference)
                g_strdelimit(strchr(team->wanted_cases, '1') + 1, "1", '0');
            start_round(team, is_reference);
            return true;
        }
    }
    return false;
}

/* Whether the round's failure says something of a case, and not only of the device or the run. */
static bool has_case_failure(const Team *team)
{
    Outcome outcome = team->result.outcome;
    return has_failed(team) && team->case_name && !team->report.facts.never_began &&
           outcome != OUTCOME_DEVICE_ERROR && outcome != OUTCOME_BUSY &&
           outcome != OUTCOME_INTERRUPTED;
}

/* Gives the attempt the result of its worst case. Trouble with the device or the run comes first,
 * but a device that is merely busy does not wipe out a failure that has been seen. */
static void sum_up_cases(Team *team)
{
    g_auto(Result) worst = {0};
    const char *name = case_results_sum_up(&team->cases, &worst);
    bool is_busy = team->report.facts.never_began || team->result.outcome == OUTCOME_BUSY;
    if (has_failed(team) && !has_case_failure(team) &&
        !(is_busy && outcome_is_ambiguous(worst.outcome)))
        return;
    team->report.facts.never_began = false;
    team->report.facts.in_trusted_code &= worst.outcome == OUTCOME_TASK_ERROR;
    result_copy(&team->result, &worst);
    g_free(team->case_name);
    team->case_name = g_strdup(name);
}

static void on_batch(void *data)
{
    Team *team = data;
    if (start_cases(team))
        return;
    sum_up_cases(team);
    finish(team);
}

/* Returns whether another round has begun. */
static bool end_round_of_cases(Team *team)
{
    bool is_case_failure = has_case_failure(team);
    if (is_case_failure)
        case_results_set(&team->cases, team->case_name, &team->result);
    case_results_end_round(&team->cases);
    team->timeouts_in_a_row += team->result.outcome == OUTCOME_TIMEOUT;
    /* After a failure in a used process, the whole task runs again in a fresh one. */
    bool may_go_on = !has_failed(team) || (is_case_failure && !team->report.facts.is_stuck &&
                                           !team->report.facts.in_used_process &&
                                           team->timeouts_in_a_row < MAX_TIMEOUTS_IN_A_ROW);
    if (may_go_on) {
        result_clear(&team->result);
        team->result.outcome = OUTCOME_PASS;
        if (start_cases(team))
            return true;
    }
    sum_up_cases(team);
    return false;
}

static void on_candidates_batch(void *data)
{
    Team *team = data;
    const Batch *batch = &team->batches->all[team->batch];
    if (batch->result.outcome == OUTCOME_NONE) {
        batches_wait(team->batches, on_candidates_batch, team);
    } else if (batch->result.outcome == OUTCOME_PASS) {
        start_round(team, team->ranks->reference.plans);
    } else {
        fail_batch(team, batch);
        finish(team);
    }
}

/* A candidate has passed a batch. Returns false if that was the last. */
static bool go_to_next_batch(Team *team)
{
    json_t *metrics = team->result.metrics;
    if (json_array_extend(team->times, json_object_get(metrics, "cases")) == 0)
        json_object_set(metrics, "cases", team->times);
    if (!team->batches || team->batch + 1 == team->batches->count)
        return false;
    g_clear_pointer(&team->result.metrics, json_decref);
    batches_advance(team->batches, ++team->batch);
    on_candidates_batch(team);
    return true;
}

/* Returns whether the attempt goes on. */
static bool end_round(Team *team)
{
    if (team->cases.names)
        return end_round_of_cases(team);
    if (!has_failed(team) && !team->ranks->is_reference)
        return !team->accusation.outcome && go_to_next_batch(team);
    if (has_failed(team) && !begin_control(team))
        return false;
    start_round(team, false);
    return true;
}

static void on_rank_end(Runner *runner, const RunnerEnd *end, void *data)
{
    Rank *rank = data;
    Team *team = rank->team;
    Outcome outcome = end->result.outcome;
    if (end->stays && !rank->job.may_stay) {
        rank->handle->used_ms = clock_now_ms();
        runner_give_back(runner, team->key);
    } else {
        handle_return_runner(rank->handle, runner, end);
    }
    rank->runner = NULL;
    g_clear_handle_id(&rank->vacancy, g_source_remove);
    rank->handle->has_lost_worker |= rank->job.may_stay && !end->stays;
    if (team->cases.names && case_results_add_rank(&team->cases, end->cases, rank->is_reference))
        team->timeouts_in_a_row = 0;
    team->has_dumped |= outcome == OUTCOME_MISMATCH;
    team->running--;
    team->report.facts.was_repeated |= end->was_repeated;
    if (outcome != OUTCOME_PASS && !has_failed(team))
        take_failure(team, rank, end);
    else if (!has_failed(team) && !team->result.metrics)
        team->result.metrics = json_incref(end->result.metrics);
    if (end->ending->stuck)
        team->report.facts.culprit = team->report.facts.is_stuck ? -1 : rank->job.rank;
    team->report.facts.is_stuck |= end->ending->stuck;
    team->report.end.logged |= end->ending->tail && rank->job.rank == 0 && team->rounds <= 1;
    rank->job.may_stay = false;
    review_gather(team);
    if (!team->running && !end_round(team))
        finish(team);
}

static void start_rank(Rank *rank)
{
    const Team *team = rank->team;
    RunnerNeeds needs = needs_of(team->selected);
    needs.may_be_used = rank->job.may_stay;
    needs.sanitizer = rank->is_reference ? NULL : needs.sanitizer;
    g_autoptr(GString) name = g_string_new(team->log);
    if (rank->job.rank)
        g_string_append_printf(name, ".rank%d", rank->job.rank);
    g_autofree char *dump = team->log ? g_strconcat(name->str, JOB_DUMP_SUFFIX, NULL) : NULL;
    if (team->rounds && (team->cases.names || team->batch))
        g_string_append_printf(name, ".process%d", team->rounds + 1);
    const char *log = team->log ? name->str : NULL;
    Job job = rank->is_reference ? rank->reference : rank->job;
    const Batch *batch = team->batches ? &team->batches->all[team->batch] : NULL;
    g_autoptr(GPtrArray) plans = batch_slice(batch, job.plans);
    g_autoptr(GPtrArray) images = batch_slice(batch, job.images);
    g_autoptr(GPtrArray) baseline_plans = batch_slice(batch, job.baseline_plans);
    g_autoptr(GPtrArray) baseline_images = batch_slice(batch, job.baseline_images);
    job.baseline_plans = baseline_plans;
    job.baseline_images = baseline_images;
    job.plans = plans;
    job.images = images;
    job.tensor_file = batch ? batch->tensor_file : -1;
    job.has_more = batch && team->batch + 1 < team->batches->count && team->count == 1 &&
                   !rank->reference.plans && !needs.sanitizer && !needs.is_candidate;
    job.dump = job.checks.is_private || team->has_dumped ? NULL : dump;
    job.wanted_cases = team->wanted_cases;
    /* A confined runner can neither save tensors nor load a golden's `check`. */
    needs.is_checker |= needs.is_candidate && rank->handle->sandbox && (job.dump || team->check);
    needs.is_checker &= job.kind == JOB_ATTEMPT;
    needs.is_candidate &= job.kind == JOB_ATTEMPT;
    needs.team = needs.is_checker ? team->temporary_name : NULL;
    bool is_profiled = needs.is_checker && job.checks.is_profiled;
    g_autofree char *profile = is_profiled ? g_strconcat(log, ".profile", NULL) : NULL;
    g_auto(GStrv) profiler =
        is_profiled ? platform_profiler(team->selected->platform, profile) : NULL;
    job.peer = -1;
    if (batch && team->check)
        golden_add_to_job(team->batches->builder, team->selected->task, team->check, &job);
    job.profile = profile;
    job.profiler = profiler;
    rank->runner = workers_find(&rank->handle->runners, team->key);
    if (!rank->runner)
        rank->runner = handle_take_runner(rank->handle, &needs);

    runner_assign(rank->runner, &job, team->timeout_ms, log, on_rank_end, rank);
    runner_on_gather(rank->runner, on_gather);
    runner_on_vacate(rank->runner, on_vacate);
    files_close(&job.peer);
}

static int arch_of(const AttemptRequest *request, int rank)
{
    return text_index((const char *const *)request->preparation->archs,
                      request->handles[rank]->device->arch);
}

static Job make_job(const AttemptRequest *request, int rank)
{
    Job job = {.kind = JOB_DRILL,
               .drill = request->drills[rank],
               .seed = request->settings->seed,
               .repeat = request->repeat,
               .threads = request->settings->limits.cpus,
               .rank = rank,
               .ranks = request->attempt->width};
    if (!has_kernels(request->selected))
        return job;
    const KernelPreparation *prepared = request->preparation->data;
    job.kind = JOB_ATTEMPT;
    job.may_stay = request->may_reuse && !request->selected->sanitizer &&
                   !prepared->references->len && prepared->batches->count == 1;
    job.plans = prepared->plans;
    job.images = prepared->images->pdata[arch_of(request, rank)];
    job.checks = request->selected->checks;
    job.has_fences = fences_are_allowed(request->selected, prepared->batches->builder->root);
    job.sanitizer = (char *)request->selected->sanitizer;
    if (request->selected->baseline && !prepared->lacks_baseline) {
        job.baseline_plans = prepared->baseline_plans;
        job.baseline_images = prepared->baselines->pdata[arch_of(request, rank)];
    }
    return job;
}

static Job make_reference(const AttemptRequest *request, Job job)
{
    const KernelPreparation *prepared = request->preparation->data;
    if (!job.plans || !prepared->references->len)
        return (Job){0};
    job.kind = JOB_REFERENCE;
    job.drill = DRILL_NONE;
    job.has_fences = false;
    job.sanitizer = NULL;
    job.plans = prepared->baseline_plans ? prepared->baseline_plans : job.plans;
    job.baseline_plans = job.baseline_images = NULL;
    job.images = prepared->references->pdata[arch_of(request, job.rank)];
    job.golden_source = kernels_of(request->selected->task)->golden;
    return job;
}

static gboolean end_unstarted(void *team)
{
    sum_up_cases(team);
    finish(team);
    return G_SOURCE_REMOVE;
}

void kernel_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    int count = request->attempt->width;
    g_assert(count > 0);
    Team *team = g_new(Team, 1);
    *team = (Team){.selected = request->selected,
                   .planned = request->attempt,
                   .timeout_ms = settings_timeout_ms(request->settings, request->selected->task),
                   .log = g_strdup(request->log),
                   .temporary_name = count > 1 ? spawn_new_temporary_name() : NULL,
                   .ranks = g_new0(Rank, count),
                   .count = count,
                   .may_share = request->attempt->may_share,
                   .times = json_array(),
                   .result.outcome = OUTCOME_PASS,
                   .report.facts.culprit = -1,
                   .done = done,
                   .data = data};
    g_snprintf(team->key, sizeof team->key, "sweep %p.", (void *)team);
    for (int i = 0; i < count; i++) {
        Job job = make_job(request, i);
        team->ranks[i] = (Rank){team, request->handles[i], job, make_reference(request, job)};
    }
    if (has_kernels(request->selected)) {
        const KernelPreparation *prepared = request->preparation->data;
        team->batches = batches_copy(prepared->batches, request->log);
        team->check = prepared->has_check ? &prepared->check : NULL;
    }
    if (!has_kernels(request->selected) || request->selected->checks.is_candidate) {
        start_round(team, team->ranks->reference.plans);
        return;
    }
    team->cases = case_results_new(request->selected, request->preparation->result.cases);
    if (!start_cases(team))
        g_idle_add(end_unstarted, team);
}
