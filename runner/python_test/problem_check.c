#include "runner/python_test/problem_check.h"

bool problem_check_prepare(Reference *reference)
{
    return team_give(&reference->team, "load", reference->trial.inputs);
}

GPtrArray *problem_check_outputs(Reference *reference, Team *team, const json_t *described)
{
    g_autoptr(GPtrArray) got = team_fetch_unknown(team, described);
    return got && team_give(&reference->team, "judge", got) ? g_steal_pointer(&got) : NULL;
}

bool problem_check_confirm(Reference *reference)
{
    Team *team = &reference->team;
    team_stop(team);
    g_autoptr(json_t) described = reference_start(reference) && problem_check_prepare(reference)
                                      ? team_ask(team, json_pack("{ss}", "do", "run"), -1)
                                      : NULL;
    if (!json_object_get(json_array_get(described, 0), "form"))
        return described;
    g_autoptr(GPtrArray) own =
        problem_check_prepare(reference) ? problem_check_outputs(reference, team, described) : NULL;
    if (!own && outcome_is_ambiguous(team->result->outcome))
        result_set(team->result, OUTCOME_TASK_ERROR,
                   "%s: its own ref_kernel fails its check, so it can judge no submission: %s",
                   team->job->reference_name, team->result->message);
    return own;
}
