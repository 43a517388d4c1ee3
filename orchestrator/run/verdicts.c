#include "orchestrator/run/verdicts.h"

#include "orchestrator/run/case_verdicts.h"
#include "orchestrator/run/reproduce.h"

int session_attempt_without_device(const Session *session, const SelectedTask *selected,
                                   const Result *result, const char *case_name, const char *log,
                                   int64_t microseconds)
{
    g_autofree char *path = journal_log_path(session->journal, log);
    int attempt = journal_start(session->journal, selected->id, NULL, false, log);
    journal_end(session->journal, attempt,
                &(AttemptEnd){.result = result,
                              .case_name = case_name,
                              .microseconds = microseconds,
                              .logged = path && g_file_test(path, G_FILE_TEST_EXISTS)});
    return attempt;
}

/* The worst failure that the task was left with when its run was cut short, or -1. */
static int find_earlier_failure(const Session *session, const SelectedTask *selected)
{
    const Record *record = journal_record(session->journal);
    const GPtrArray *attempts = ((const TaskRecord *)record->tasks->pdata[selected->id])->attempts;
    const AttemptRecord *worst = NULL;
    for (guint i = 0; session->cache.earlier_attempts && i < attempts->len; i++) {
        const AttemptRecord *attempt = attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        if (attempt_is_own(attempt) && !attempt->excuse && outcome_is_ambiguous(outcome) &&
            (!worst || outcome_is_wrong_answer(outcome)))
            worst = attempt;
    }
    guint number = 0;
    return worst && g_ptr_array_find(record->attempts, worst, &number) &&
                   number < session->cache.earlier_attempts
               ? (int)number
               : -1;
}

/* The fields of a verdict that rests on the attempt, for a task or for one of its cases. */
static json_t *describe(const Session *session, const SelectedTask *selected, Verdict verdict,
                        const AttemptRecord *cause, const char *remark)
{
    if (verdict == VERDICT_PASS)
        return json_pack("{ss}", "verdict", verdict_name(verdict));
    g_autoptr(GString) message = g_string_new(cause->result.message);
    if (cause->case_name && selected->cases->len && selected->task->cases[1])
        g_string_append_printf(message, " (case %s)", cause->case_name);
    if (cause->evidence)
        g_string_append_printf(message, "; %s", cause->evidence);
    if (remark)
        g_string_append_printf(message, "; %s", remark);
    g_autofree char *reproduce =
        verdict_has_failure(verdict) ? reproduce_command(session, selected, verdict, cause) : NULL;
    bool is_unsimulated =
        verdict == VERDICT_SKIP && selected->cases->len && selected->platform->is_simulated;
    return json_pack("{ss so so so sb}", "verdict", verdict_name(verdict), "message",
                     json_text(message->str), "detail", json_text(cause->result.detail),
                     "reproduce", json_text(reproduce), "unsimulated", is_unsimulated);
}

static json_t *describe_case(const Session *session, const SelectedTask *selected, Verdict verdict,
                             const AttemptRecord *cause, const char *remark, char *name)
{
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[selected->id];
    CaseVerdict own = case_verdict(task, verdict, cause, name);
    if (!own.attempt)
        return json_pack("{ss ss}", "verdict", verdict_name(own.verdict), "message",
                         "no attempt got as far as this case");
    AttemptRecord attempt = *own.attempt;
    attempt.result = attempt_result_for_case(own.attempt, name);
    attempt.case_name = name;
    if (g_strcmp0(name, cause->case_name) != 0 && own.verdict != VERDICT_PINNED) {
        attempt.evidence = NULL;
        remark = own.has_passed ? "another attempt passed" : NULL;
    }
    return describe(session, selected, own.verdict, &attempt, remark);
}

void session_verdict_from(const Session *session, const SelectedTask *selected, Verdict verdict,
                          int attempt, const char *remark)
{
    bool has_passed = verdict == VERDICT_PASS || verdict == VERDICT_FLAKY;
    int earlier = has_passed ? find_earlier_failure(session, selected) : -1;
    const AttemptRecord *cause =
        journal_record(session->journal)->attempts->pdata[earlier < 0 ? attempt : earlier];
    if (earlier >= 0) {
        verdict = outcome_is_wrong_answer(cause->result.outcome) ? VERDICT_FAIL : VERDICT_FLAKY;
        remark = "it passed when the run was resumed";
    }
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[selected->id];
    json_t *cases = case_verdicts_differ(task) ? json_object() : NULL;
    for (guint i = 0; cases && i < task->cases->len; i++) {
        char *name = g_array_index(task->cases, CaseRecord, i).name;
        json_object_set_new(cases, name,
                            describe_case(session, selected, verdict, cause, remark, name));
    }
    bool flaky_fails =
        verdict >= VERDICT_FLAKY && settings_retries(session->settings, selected->task) <= 0;
    json_t *event = json_pack("{si}", "task", selected->id);
    json_object_update_new(event, describe(session, selected, verdict, cause, remark));
    json_object_update_new(event,
                           json_pack("{sb so?}", "flaky_fails", flaky_fails, "cases", cases));
    journal_write(session->journal, "verdict", event);
}
