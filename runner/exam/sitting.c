#include "runner/exam/exam.h"
#include "runner/exam/stage.h"

void sitting_begin_case(Sitting *sitting, guint plan)
{
    sitting->plan = plan;
    channel_send(sitting->channel,
                 json_pack("{ss}", "case", contender_plan(&sitting->own, plan)->data.name), NULL,
                 0);
}

void sitting_turn_to(Sitting *sitting, const Contender *contender)
{
    bool is_baseline = contender == &sitting->baseline;
    if (is_baseline != sitting->in_baseline)
        channel_send(sitting->channel, json_pack("{sb}", "baseline", is_baseline), NULL, 0);
    sitting->in_baseline = is_baseline;
}

bool sitting_try(Sitting *sitting, const Contender *contender, Result *result)
{
    sitting_turn_to(sitting, contender);
    if (!contender->device && !contender->remote &&
        !(sitting->baseline.remote = remote_start(sitting->platform_name, NULL, result)))
        return false;
    g_auto(Stage) stage = {0};
    return stage_open(&stage, contender, sitting->plan, false, result) &&
           stage_load(&stage, sitting->set) && stage_run(&stage, contender, NULL) &&
           stage_check(&stage);
}
