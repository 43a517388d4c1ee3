#include "orchestrator/health/health_check.h"

#include "base/clock.h"

/* The most processes that start at once. With many more, a busy host would make some of them miss
 * their deadlines. */
enum { STARTS_AT_ONCE = 8 };

static const Precision SOAK_PRECISION = PRECISION_BF16;

const char *const LEVEL_NAMES[] = {"quick", "full", "soak", NULL};

void health_add_once(json_t *list, const char *text)
{
    g_autoptr(json_t) item = json_text(text);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return;
    json_array_append(list, item);
}

void health_check_note(HealthCheck *check, const char *format, ...)
{
    FORMATTED(text, format);
    health_add_once(json_object_get(check->report, "notes"), text);
}

void health_check_add_problem(HealthCheck *check, GError *error)
{
    if (error)
        health_add_once(json_object_get(check->report, "problems"), error->message);
    g_clear_error(&error);
}

bool health_check_tests(const HealthCheck *check, Precision precision)
{
    const HealthSettings *health = check->request->health;
    return health->precisions ? health->precisions >> precision & 1
                              : health->level == LEVEL_FULL || precision == SOAK_PRECISION;
}

char *health_check_level_for(const HealthCheck *check, Precision precision)
{
    int level = check->request->health->level;
    return level == LEVEL_SOAK && precision != SOAK_PRECISION
               ? g_strconcat(LEVEL_NAMES[level], " --dtype ", PRECISION_NAMES[precision], NULL)
               : g_strdup(LEVEL_NAMES[level]);
}

static void wait_for_fewer(HealthCheck *check, int count)
{
    g_assert(check->awaited >= 0);
    while (check->awaited >= count && !check->loop->stop_reason)
        loop_wait(check->loop, INT64_MAX);
}

void health_check_wait(HealthCheck *check)
{
    wait_for_fewer(check, 1);
}

void health_check_wait_for_room(HealthCheck *check)
{
    wait_for_fewer(check, STARTS_AT_ONCE);
}

void health_check_pause(HealthCheck *check, int64_t ms)
{
    for (int64_t until_ms = clock_now_ms() + ms;
         clock_now_ms() < until_ms && !check->loop->stop_reason;)
        loop_wait(check->loop, until_ms);
}
