#include "tests/standins/device_benchmark.h"

#include "platforms/device_benchmark.h"

#include <string.h>

void standin_spend(const char *speed_key, double ms)
{
    int percent = speed_key ? standin_number(standin_opened(), speed_key) : 0;
    standin_clock_ms += ms * (percent ? 100.0 / percent : 1);
}

/* A transfer takes a nanosecond for each byte, as a copy does. The `link_speed` key is not looked
 * up for single elements. */
void standin_transfer(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    standin_spend(bytes > sizeof(uint64_t) ? "link_speed" : NULL, (double)bytes * 1e-6);
}

void standin_sweep(void **arguments)
{
    enum { STUCK_WORD = 100000 };
    uint64_t *words = *(uint64_t **)arguments[0], count = *(uint64_t *)arguments[2];
    if (count > STUCK_WORD && standin_number(standin_opened(), "stuck_bit"))
        words[STUCK_WORD] |= 1;
    sweep_words(words, *(uint64_t **)arguments[1], count, *(uint64_t *)arguments[3],
                *(uint64_t **)arguments[4]);
}
