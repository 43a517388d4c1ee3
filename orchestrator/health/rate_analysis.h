/* What measured rates mean. No I/O and no clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For each of the rates of one model, the median of the others, or 0 when there are none. */
void rate_peer_medians(const double *rates, size_t count, double *peers);

typedef enum {
    THRESHOLD_NONE,   /* the rate is only reported */
    THRESHOLD_DEVICE, /* it depends on the device alone */
    THRESHOLD_LINK,   /* it depends on the host and the slot too */
} Threshold;

/* 0 stands for what is not known. */
typedef struct {
    Threshold threshold;
    double first, second; /* measurements */
    double peers, history;
} Comparison;

typedef enum {
    RATE_NORMAL,
    RATE_MEASURE_AGAIN,
    RATE_RECOVERED,    /* the second measurement was sound */
    RATE_INCONCLUSIVE, /* low, but perhaps not through the device's fault */
    RATE_SLOW,
} RateClass;

RateClass rate_classify(const Comparison *comparison);
bool rate_is_low(Threshold threshold, double rate, double standard);

/* Whether a matmul is too short for a busy host to keep the device supplied. */
bool rate_is_host_bound(double flops, double rate);

/* A GPU at its power cap swings by several percent about once a second, so windows are judged in
 * blocks that last as long. */
enum { WINDOWS_PER_BLOCK = 5 };

typedef struct {
    double rate;
    double mhz; /* 0 when it is not known */
} Window;

typedef struct {
    int settling_blocks; /* that never count */
    int blocks, most_blocks;
    double tolerance; /* between the rates of blocks; their clocks get twice as much */
} Steadiness;

typedef struct {
    bool is_done, is_steady; /* one that never steadies is done after `most_blocks` */
    size_t first;            /* of the windows that count */
    double rate;             /* their work over their time, once it is done */
} Plateau;

Plateau rate_find_plateau(const Window *windows, size_t count, const Steadiness *steadiness);
