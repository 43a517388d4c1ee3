/* Verdicts that rest on a journalled attempt: their message, and the command that repeats it. */
#include "orchestrator/run/reproduce.h"

int session_attempt_without_device(const Session *session, const Row *row, const Result *result,
                                   const char *case_name, const char *log, int64_t microseconds)
{
    g_autofree char *path = journal_log_path(session->journal, log);
    int attempt = journal_start(session->journal, row->id, NULL, false, log);
    journal_end(session->journal, attempt,
                &(AttemptEnd){.result = result,
                              .case_name = case_name,
                              .microseconds = microseconds,
                              .logged = path && g_file_test(path, G_FILE_TEST_EXISTS)});
    return attempt;
}

/* The worst failure that the task was left with when its run was cut short, or -1. */
static int find_earlier_failure(const Session *session, const Row *row)
{
    const Record *record = journal_record(session->journal);
    const GPtrArray *attempts = ((const TaskRecord *)record->tasks->pdata[row->id])->attempts;
    const AttemptRecord *worst = NULL;
    for (guint i = 0; session->earlier_attempts && i < attempts->len; i++) {
        const AttemptRecord *attempt = attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        if (attempt_is_own(attempt) && !attempt->excuse && outcome_is_ambiguous(outcome) &&
            (!worst || outcome_is_wrong_answer(outcome)))
            worst = attempt;
    }
    guint number = 0;
    return worst && g_ptr_array_find(record->attempts, worst, &number) &&
                   number < session->earlier_attempts
               ? (int)number
               : -1;
}

void session_verdict_from(const Session *session, const Row *row, Verdict verdict, int attempt,
                          const char *remark)
{
    bool has_passed = verdict == VERDICT_PASS || verdict == VERDICT_FLAKY;
    int earlier = has_passed ? find_earlier_failure(session, row) : -1;
    const AttemptRecord *cause =
        journal_record(session->journal)->attempts->pdata[earlier < 0 ? attempt : earlier];
    if (earlier >= 0) {
        verdict = outcome_is_wrong_answer(cause->result.outcome) ? VERDICT_FAIL : VERDICT_FLAKY;
        remark = "it passed when the run was resumed";
    }
    if (verdict == VERDICT_PASS) {
        journal_verdict(session->journal, row->id, verdict, NULL, NULL, NULL);
        return;
    }
    g_autoptr(GString) message = g_string_new(cause->result.message);
    if (cause->case_name && row->entry->plans && row->entry->task->kernels->plans->len > 1)
        g_string_append_printf(message, " (case %s)", cause->case_name);
    if (cause->evidence)
        g_string_append_printf(message, "; %s", cause->evidence);
    if (remark)
        g_string_append_printf(message, "; %s", remark);
    g_autofree char *reproduce = verdict_has_failure(verdict)
                                     ? reproduce_command(session, row->entry, verdict, cause)
                                     : NULL;
    journal_verdict(session->journal, row->id, verdict, message->str, cause->result.detail,
                    reproduce);
}
