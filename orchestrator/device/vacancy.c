#include "orchestrator/device/vacancy.h"

#include "base/clock.h"

enum { POLL_MS = 5, MOST_WAIT_MS = 10000 };

typedef struct {
    int count;
    guint own;
    int64_t until_ms;
    VacancyDone done;
    void *data;
    DeviceHandle *handles[];
} Wait;

static gboolean check(void *data)
{
    const Wait *wait = data;
    bool is_vacant = true;
    for (int i = 0; i < wait->count; i++) {
        handle_vacate(wait->handles[i]);
        is_vacant &= wait->handles[i]->runners.all.length <= wait->own;
    }
    if (!is_vacant && clock_now_ms() < wait->until_ms)
        return G_SOURCE_CONTINUE;
    wait->done(is_vacant, wait->data);
    return G_SOURCE_REMOVE;
}

guint vacancy_await(DeviceHandle *const *handles, int count, guint own, VacancyDone done,
                    void *data)
{
    Wait *wait = g_malloc(sizeof(Wait) + sizeof(DeviceHandle *) * (size_t)count);
    *wait = (Wait){count, own, clock_now_ms() + MOST_WAIT_MS, done, data};
    for (int i = 0; i < count; i++)
        wait->handles[i] = handles[i];
    return g_timeout_add_full(G_PRIORITY_DEFAULT, POLL_MS, check, wait, g_free);
}
