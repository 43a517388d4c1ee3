#include "orchestrator/journal/tests.h"

/* A whole task is listed as it is, so only the records of cases are freed. */
static void test_free(void *data)
{
    TaskRecord *test = data;
    if (!test->case_name)
        return;
    g_free(test->name);
    g_ptr_array_unref(test->attempts);
    g_free(test);
}

static TaskRecord *test_of_case(const TaskRecord *task, const CaseRecord *own)
{
    TaskRecord *test = g_memdup2(task, sizeof *task);
    test->name = g_strdup_printf("%s[%s]", task->name, own->name);
    test->case_name = own->name;
    test->cases = NULL;
    if (own->verdict != VERDICT_NONE) {
        test->verdict = own->verdict;
        test->message = own->message;
        test->detail = own->detail;
        test->reproduce = own->reproduce;
        test->is_unsimulated = own->is_unsimulated;
    }
    test->attempts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < task->attempts->len; i++) {
        AttemptRecord attempt = *(const AttemptRecord *)task->attempts->pdata[i];
        attempt.result = attempt_result_for_case(&attempt, own->name);
        attempt.seconds /= task->cases->len;
        if (attempt.result.outcome != OUTCOME_NONE)
            g_ptr_array_add(test->attempts, g_memdup2(&attempt, sizeof attempt));
    }
    return test;
}

static void add_tests(GPtrArray *tests, const TaskRecord *task)
{
    if (!task->cases || task->cases->len < 2) {
        g_ptr_array_add(tests, (void *)task);
        return;
    }
    for (guint i = 0; i < task->cases->len; i++)
        g_ptr_array_add(tests, test_of_case(task, &g_array_index(task->cases, CaseRecord, i)));
}

GPtrArray *tests_of_task(const TaskRecord *task)
{
    GPtrArray *tests = g_ptr_array_new_with_free_func(test_free);
    add_tests(tests, task);
    return tests;
}

GPtrArray *tests_of_record(const Record *record)
{
    GPtrArray *tests = g_ptr_array_new_full(record->tasks->len, test_free);
    for (guint i = 0; i < record->tasks->len; i++)
        add_tests(tests, record->tasks->pdata[i]);
    return tests;
}
