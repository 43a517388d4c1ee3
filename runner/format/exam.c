#include "runner/format/exam.h"

json_t *exam_to_json(const Exam *exam)
{
    return json_pack("{sb sb si si sb sb si sI}", "candidate", exam->is_candidate, "private",
                     exam->is_private, "trials", exam->trials, "unseen", exam->unseen, "timed",
                     exam->is_timed, "profiled", exam->is_profiled, "runs", exam->runs, "budget_ms",
                     (json_int_t)exam->budget_ms);
}

Exam exam_from_json(const json_t *object)
{
    return (Exam){.is_candidate = json_get_bool(object, "candidate"),
                  .is_private = json_get_bool(object, "private"),
                  .trials = (int)json_get_int(object, "trials"),
                  .unseen = (int)json_get_int(object, "unseen"),
                  .is_timed = json_get_bool(object, "timed"),
                  .is_profiled = json_get_bool(object, "profiled"),
                  .runs = (int)json_get_int(object, "runs"),
                  .budget_ms = json_get_int(object, "budget_ms")};
}
