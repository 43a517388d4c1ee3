#include "orchestrator/kinds/kernel/case_results.h"

CaseResults case_results_new(const SelectedTask *selected, json_t *known)
{
    return (CaseResults){selected->cases, selected->task->devices,
                         known ? json_copy(known) : json_object(), json_object(), json_object()};
}

void case_results_clear(CaseResults *cases)
{
    json_decref(cases->ended);
    json_decref(cases->referenced);
    json_decref(cases->passes);
}

char *case_results_wanted(const CaseResults *cases, const Batch *batch, bool for_reference)
{
    guint count = batch->plans->len / (guint)cases->ranks;
    void *const *names = cases->names->pdata + batch->first_plan / (guint)cases->ranks;
    g_autofree char *wanted = g_strnfill(count, '0');
    for (guint i = 0; i < count; i++)
        if (!json_object_get(cases->ended, names[i]) &&
            !(for_reference && json_object_get(cases->referenced, names[i])))
            wanted[i] = '1';
    return strchr(wanted, '1') ? g_steal_pointer(&wanted) : NULL;
}

bool case_results_add_rank(CaseResults *cases, json_t *reported, bool of_reference)
{
    bool any_passed = false;
    const char *name;
    json_t *result;
    json_object_foreach (reported, name, result) {
        bool passed = json_get_outcome(result) == OUTCOME_PASS;
        json_int_t passes = json_get_int(cases->passes, name) + passed;
        json_object_set_new(cases->passes, name, json_integer(passes));
        if (!passed || passes == cases->ranks)
            json_object_set(passed && of_reference ? cases->referenced : cases->ended, name,
                            result);
        any_passed |= passes == cases->ranks;
    }
    return any_passed;
}

void case_results_set(CaseResults *cases, const char *name, const Result *result)
{
    json_object_set_new(cases->ended, name, json_from_result(result));
}

void case_results_end_round(CaseResults *cases)
{
    json_object_clear(cases->passes);
}

const char *case_results_sum_up(const CaseResults *cases, Result *result)
{
    g_autoptr(json_t) timings = json_array();
    const char *worst = NULL;
    bool all_passed = true;
    for (guint i = 0; i < cases->names->len; i++) {
        json_t *ended = json_object_get(cases->ended, cases->names->pdata[i]);
        all_passed &= json_get_outcome(ended) == OUTCOME_PASS;
        json_array_append(timings, json_object_get(ended, "metrics"));
        json_object_del(ended, "metrics");
        if (ended &&
            (!worst || outcome_is_worse(json_get_outcome(ended),
                                        json_get_outcome(json_object_get(cases->ended, worst)))))
            worst = cases->names->pdata[i];
    }
    json_get_result(json_object_get(cases->ended, worst), result);
    if (json_array_size(timings))
        result->metrics = json_pack("{sO}", "cases", timings);
    if (!all_passed && cases->names->len > 1)
        result->cases = json_incref(cases->ended);
    return worst;
}
