#include "base/outcome.h"

#include "base/text.h"

#include <jansson.h>

static const char *const NAMES[] = {
    [OUTCOME_NONE] = "none",
    [OUTCOME_PASS] = "pass",
    [OUTCOME_MISMATCH] = "mismatch",
    [OUTCOME_FAULT] = "fault",
    [OUTCOME_CRASH] = "crash",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_SLOWDOWN] = "slowdown",
    [OUTCOME_BUILD_ERROR] = "build_error",
    [OUTCOME_TASK_ERROR] = "task_error",
    [OUTCOME_DEVICE_ERROR] = "device_error",
    [OUTCOME_ENVIRONMENT_ERROR] = "environment_error",
    [OUTCOME_SKIP] = "skip",
    [OUTCOME_INTERRUPTED] = "interrupted",
    [OUTCOME_BUSY] = "busy",
    NULL,
};

const char *outcome_name(Outcome outcome)
{
    return NAMES[outcome];
}

Outcome outcome_from_name(const char *name)
{
    int index = text_index(NAMES, name);
    return index < 0 ? OUTCOME_NONE : (Outcome)index;
}

static int severity(Outcome outcome)
{
    return outcome_is_wrong_answer(outcome)                                  ? 5
           : outcome_is_ambiguous(outcome)                                   ? 4
           : outcome == OUTCOME_BUILD_ERROR || outcome == OUTCOME_TASK_ERROR ? 3
           : outcome == OUTCOME_SKIP                                         ? 0
           : outcome == OUTCOME_PASS                                         ? 1
                                                                             : 2;
}

bool outcome_is_worse(Outcome a, Outcome b)
{
    return severity(a) > severity(b);
}

Culprit outcome_culprit(Outcome control)
{
    /* A simulator may lack what the baseline uses, and still have all that the candidate does. */
    if (control == OUTCOME_NONE || control == OUTCOME_PASS || control == OUTCOME_SKIP ||
        control == OUTCOME_BUILD_ERROR)
        return CULPRIT_CANDIDATE;
    return outcome_is_ambiguous(control) ? CULPRIT_TASK : CULPRIT_OTHER;
}

bool result_set(Result *result, Outcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = g_strdup_vprintf(format, args);
    va_end(args);
    /* Freed last: the arguments may include the old message. */
    g_free(result->message);
    result->message = message;
    result->outcome = outcome;
    return false;
}

void result_add_detail(Result *result, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *lines = g_strchomp(g_strdup_vprintf(format, args));
    va_end(args);
    if (!*lines)
        return;
    g_autofree char *old = result->detail;
    result->detail = old ? g_strconcat(old, "\n", lines, NULL) : g_steal_pointer(&lines);
}

bool result_is_illegal_access(const Result *result)
{
    return result->outcome == OUTCOME_FAULT && strstr(result->message, "illegal memory access");
}

void result_copy(Result *to, const Result *from)
{
    result_clear(to);
    *to = (Result){from->outcome,          g_strdup(from->message),    g_strdup(from->detail),
                   json_incref(from->map), json_incref(from->metrics), json_incref(from->cases),
                   json_incref(from->race)};
}

void result_clear(Result *result)
{
    g_free(result->message);
    g_free(result->detail);
    json_decref(result->map);
    json_decref(result->metrics);
    json_decref(result->cases);
    json_decref(result->race);
    *result = (Result){0};
}

bool error_set(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CORDON_ERROR, 0, format, args));
    va_end(args);
    return false;
}
