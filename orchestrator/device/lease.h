/* Host-wide leases on devices: file locks named by UUID, which the kernel frees when their holder
 * dies. Each device has a second lock, its gate. A run holds the gate while it waits, which tells
 * the leaseholder to let go after its turn and keeps it from slipping straight back in. */
#pragma once

#include "base/files.h"

#include <stdint.h>

typedef struct {
    const char *uuid;
    Fd lock, gate; /* -1 for a device that is private to the run */
    bool is_held, is_at_gate;
    int64_t held_since_ms, asked_ms;
} Lease;

/* Simulated devices have theirs in the state directory; without one they are private: NULL. */
char *lease_find_directory(bool is_simulated, const char *state_directory);

typedef enum { LEASE_UNKNOWN, LEASE_FREE, LEASE_HELD } LeaseState;

/* Looks without taking it, or making any file. */
LeaseState lease_peek(const char *directory, const char *uuid);

/* `directory` is NULL for a private device. */
bool lease_open(Lease *lease, const char *directory, const char *uuid, GError **error);
void lease_close(Lease *lease);

/* Tries to take the leases, without waiting. Returns the position of one that cannot be had now, or
 * -1. A caller that is refused releases those that are idle, and asks again in a few milliseconds.
 */
int lease_take_all(Lease *const *leases, int count, int64_t now_ms);

void lease_release(Lease *lease);

/* Leaves a gate that is no longer asked for. Returns when to call again, or INT64_MAX. */
int64_t lease_tidy(Lease *lease, int64_t now_ms);
