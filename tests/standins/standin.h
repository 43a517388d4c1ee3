/* What every vendor's stand-in shares: devices described by a test, and kernels run on the host.
 *
 * $STANDIN/devices.ini has a group for each device, named by its UUID, and a group [host]. It is
 * read afresh at every use, so a test may change it during a run. What one process must tell
 * another, such as an Xid, is a line appended to a file beside it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The UUIDs, in the driver's order. */
GStrv standin_devices(void);

/* 0 or NULL when the key is not set. */
int standin_number(const char *group, const char *key);
char *standin_text(const char *group, const char *key);

/* Appends a line to $STANDIN/GROUP.TOPIC. */
void standin_tell(const char *group, const char *topic, int number);
GArray *standin_heard(const char *group, const char *topic); /* int */
int standin_count(const char *group, const char *topic);

/* The error code for making a context on the device, or 0. Keys: `open_error`, and `open_errors`
 * for how many times. */
int standin_open(const char *uuid);

/* Whether the device has this much free. Keys: `memory_mib`, `held_mib`, `held_refusals`. */
bool standin_can_allocate(const char *uuid, size_t bytes);

enum { STANDIN_L2_BYTES = 64 * 1024 };

/* The device's clock, which events read. Only work moves it: a launch by the key `launch_us`, or
 * 10 microseconds, and a copy or a fill by a nanosecond for each byte. */
extern double standin_clock_ms;

void standin_copy(void *to, const void *from, size_t bytes);
void standin_fill(void *to, unsigned char byte, size_t bytes);

/* Runs the probe, or for any other symbol y[i] = 2 * x[i] over the arguments (n, x, y), and returns
 * the error code that the next wait reports.
 *
 * A fault strikes task kernels once `after` of them have run, `times` times if that is set; with
 * `probe_too` it strikes probes as well. It is any of `error`, `xid`, `ecc` (the counter rises),
 * `segv`, `hang` and `corrupt`. */
int standin_launch(const char *uuid, const char *symbol, unsigned threads, void **arguments);
