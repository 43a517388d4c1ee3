#include "runner/format/check_options.h"

json_t *checks_to_json(const CheckOptions *checks)
{
    return json_pack("{sb sb si si sb sb si sI}", "candidate", checks->is_candidate, "private",
                     checks->is_private, "trials", checks->trials, "unseen", checks->unseen,
                     "timed", checks->is_timed, "profiled", checks->is_profiled, "runs",
                     checks->runs, "budget_ms", (json_int_t)checks->budget_ms);
}

CheckOptions checks_from_json(const json_t *object)
{
    return (CheckOptions){.is_candidate = json_get_bool(object, "candidate"),
                          .is_private = json_get_bool(object, "private"),
                          .trials = (int)json_get_int(object, "trials"),
                          .unseen = (int)json_get_int(object, "unseen"),
                          .is_timed = json_get_bool(object, "timed"),
                          .is_profiled = json_get_bool(object, "profiled"),
                          .runs = (int)json_get_int(object, "runs"),
                          .budget_ms = json_get_int(object, "budget_ms")};
}
