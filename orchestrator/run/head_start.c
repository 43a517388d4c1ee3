#include "orchestrator/run/head_start.h"

#include "base/clock.h"

void head_start_begin(HeadStart *start, const Settings *settings)
{
    start->began_ms = clock_now_ms();
    start->loop = loop_new(settings->deadline_ms);
    for (int i = 0; i < PLATFORM_COUNT; i++)
        if (settings->selection.platforms >> i & 1 && !PLATFORMS[i].is_simulated)
            start->monitors[i] = monitor_start(start->loop->children, PLATFORMS[i].name,
                                               settings_probe_timeout_ms(settings, &PLATFORMS[i]));
    loop_suspend(start->loop);
}

void head_start_clear(HeadStart *start)
{
    if (start->loop) {
        loop_stop(start->loop, "the run could not start");
        loop_drain(start->loop);
        g_clear_pointer(&start->loop, loop_free);
    }
    for (int i = 0; i < PLATFORM_COUNT; i++)
        g_clear_pointer(&start->monitors[i], monitor_free);
}
