#include "orchestrator/health/rate_analysis.h"

#include "base/statistics.h"

#include <glib.h>
#include <math.h>

/* A rate is low when it is under this share of what it is compared with. Healthy cards of one model
 * differ by several percent. A link that has lost half its lanes, or a PCIe generation, gives half
 * its rate. */
static const double LEAST_SHARES[] = {
    [THRESHOLD_NONE] = 0, [THRESHOLD_DEVICE] = 0.9, [THRESHOLD_LINK] = 0.6};

static double among_others(const double *sorted, size_t position, double own)
{
    return sorted[position + (own <= sorted[position])];
}

void rate_peer_medians(const double *rates, size_t count, double *peers)
{
    g_autofree double *sorted = statistics_sorted(rates, count);
    for (size_t i = 0; i < count; i++)
        peers[i] = count == 1 ? 0
                              : (among_others(sorted, (count - 2) / 2, rates[i]) +
                                 among_others(sorted, (count - 1) / 2, rates[i])) /
                                    2;
}

bool rate_is_low(Threshold threshold, double rate, double standard)
{
    return rate < standard * LEAST_SHARES[threshold];
}

bool rate_is_host_bound(double flops, double rate)
{
    return flops < rate * 100e-6;
}

static int standards_missed(const Comparison *comparison, double rate)
{
    return rate_is_low(comparison->threshold, rate, comparison->peers) +
           rate_is_low(comparison->threshold, rate, comparison->history);
}

/* A link is slow only if it is under both its peers and its history. Under its peers alone, it may
 * be in a narrower slot. Under its history alone, the host may be busy. */
RateClass rate_classify(const Comparison *comparison)
{
    int needed = comparison->threshold == THRESHOLD_LINK ? 2 : 1;
    int missed = standards_missed(comparison, comparison->first);
    if (missed < needed)
        return missed ? RATE_INCONCLUSIVE : RATE_NORMAL;
    if (!comparison->second)
        return RATE_MEASURE_AGAIN;
    return standards_missed(comparison, comparison->second) < needed ? RATE_RECOVERED : RATE_SLOW;
}

/* Every window does the same work, so the mean of their rates is the harmonic mean. */
static Window mean(const Window *windows, size_t count)
{
    double time = 0, mhz = 0;
    for (size_t i = 0; i < count; i++) {
        time += 1 / windows[i].rate;
        mhz += windows[i].mhz;
    }
    return (Window){(double)count / time, mhz / (double)count};
}

Plateau rate_find_plateau(const Window *windows, size_t count, const Steadiness *steadiness)
{
    int blocks = (int)(count / WINDOWS_PER_BLOCK);
    if (count % WINDOWS_PER_BLOCK || blocks < steadiness->settling_blocks + steadiness->blocks)
        return (Plateau){0};
    size_t first = count - (size_t)steadiness->blocks * WINDOWS_PER_BLOCK;
    Window all = mean(windows + first, count - first);
    bool is_steady = true;
    for (size_t at = first; at < count; at += WINDOWS_PER_BLOCK) {
        Window block = mean(windows + at, WINDOWS_PER_BLOCK);
        is_steady &= fabs(block.rate - all.rate) <= all.rate * steadiness->tolerance &&
                     fabs(block.mhz - all.mhz) <= all.mhz * steadiness->tolerance * 2;
    }
    return (Plateau){is_steady || blocks >= steadiness->most_blocks, is_steady, first, all.rate};
}
