/* What measured rates mean. No I/O and no clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For each of the rates of one model, the median of the others, or 0 when there are none. */
void judge_peers(const double *rates, size_t count, double *peers);

typedef enum {
    BAR_NONE,   /* the rate is only reported */
    BAR_DEVICE, /* it depends on the device alone */
    BAR_LINK,   /* it depends on the host and the slot too */
} Bar;

/* 0 stands for what is not known. */
typedef struct {
    Bar bar;
    double first, second; /* measurements */
    double peers, history;
} Comparison;

typedef enum {
    RULING_SOUND,
    RULING_MEASURE_AGAIN,
    RULING_PASSING_DIP, /* the second measurement was sound */
    RULING_DOUBTFUL,    /* low, but perhaps not through the device's fault */
    RULING_SLOW,
} Ruling;

Ruling judge_rate(const Comparison *comparison);
bool judge_is_under(Bar bar, double rate, double standard);

/* Whether a matmul is too short for a busy host to keep the device supplied. */
bool judge_is_paced_by_host(double flops, double rate);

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

Plateau judge_plateau(const Window *windows, size_t count, const Steadiness *steadiness);
