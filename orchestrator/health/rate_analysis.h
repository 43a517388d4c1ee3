/* The arithmetic of a health check: whether a rate is low, for rates.c, and whether a sustained
 * rate has become steady, for measure.c. It does no I/O and reads no clock, so it can be
 * unit-tested. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Given one rate of each device of a model, sets peers[i] to the median of all but rates[i], or to
 * 0 when there are no others. */
void rate_peer_medians(const double *rates, size_t count, double *peers);

typedef enum {
    THRESHOLD_NONE,   /* the rate is only reported */
    THRESHOLD_DEVICE, /* for a rate that depends on the device alone */
    THRESHOLD_LINK,   /* for one that depends on the host and the slot too */
} Threshold;

/* A device's rate, and the rates that it is compared with. 0 stands for what is not known. */
typedef struct {
    Threshold threshold;
    double first, second; /* measurements */
    double peers, history;
} Comparison;

typedef enum {
    RATE_NORMAL,
    RATE_MEASURE_AGAIN,
    RATE_RECOVERED,    /* low at first, but normal in the second measurement */
    RATE_INCONCLUSIVE, /* low, but perhaps not through the device's fault */
    RATE_SLOW,
} RateClass;

RateClass rate_classify(const Comparison *comparison);
bool rate_is_low(Threshold threshold, double rate, double standard);

/* Whether a matmul is too short for a busy host to keep the device supplied. */
bool rate_is_host_bound(double flops, double rate);

/* A GPU at its power cap swings by several percent about once a second, so windows are averaged in
 * blocks that last that long. */
enum { WINDOWS_PER_BLOCK = 5 };

/* One short stretch of matmuls that ran back to back. */
typedef struct {
    double rate;
    double mhz; /* 0 when it is not known */
} Window;

/* A sustained rate is steady when its last `blocks` blocks agree. */
typedef struct {
    int settling_blocks; /* blocks at the start that never count */
    int blocks, most_blocks;
    double tolerance; /* how far a block's rate may be from the mean; its clock gets twice that */
} Steadiness;

/* The sustained rate that a series of windows gives so far. */
typedef struct {
    bool is_done, is_steady; /* one that stays unsteady is done after `most_blocks` */
    size_t first;            /* the first of the windows that count */
    double rate;             /* their total work over their total time, once it is done */
} Plateau;

Plateau rate_find_plateau(const Window *windows, size_t count, const Steadiness *steadiness);
