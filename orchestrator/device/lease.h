/* Leases make the runs and health checks on one host take turns at its devices. A lease is a file
 * lock named by the device's UUID, which the kernel frees when its holder dies.
 *
 * Each device has a second lock, called its gate, for fairness. A run holds the gate while it waits
 * for the lease. That tells the holder to let go after its turn, and keeps it from taking the lease
 * straight back. A third file counts the turns, so that a run knows when another has had one. */
#pragma once

#include "base/files.h"

#include <stdint.h>

/* This process's view of one device's lease. Its device handle holds it. */
typedef struct {
    const char *uuid;
    Fd lock, gate, turns; /* -1 for a device that is private to the run */
    bool is_held, is_at_gate;
    bool follows_others; /* another process had it before this turn; its reader clears this */
    uint64_t turn;       /* the count of turns that this process last saw */
    int64_t held_since_ms, asked_ms;
} Lease;

/* Returns the directory of the lock files. For simulated devices it is in the state directory; with
 * no state directory they are private to the run, and the result is NULL. */
char *lease_find_directory(bool is_simulated, const char *state_directory);

typedef enum { LEASE_UNKNOWN, LEASE_FREE, LEASE_HELD } LeaseState;

/* Says whether anybody holds the lease, without taking it or creating any file. */
LeaseState lease_peek(const char *directory, const char *uuid);

/* `directory` is NULL for a private device. */
bool lease_open(Lease *lease, const char *directory, const char *uuid, GError **error);
void lease_close(Lease *lease);

/* Tries to take the leases, without waiting. Returns the position of one that cannot be had now, or
 * -1. A caller that is refused releases those that are idle, and asks again in a few milliseconds.
 */
int lease_take_all(Lease *const *leases, int count, int64_t now_ms);

/* Whether this process holds the lease, and another waits for it. */
bool lease_is_wanted(const Lease *lease);

void lease_release(Lease *lease);

/* Releases a gate whose lease is no longer being asked for. Returns when to call again, or
 * INT64_MAX. */
int64_t lease_tidy(Lease *lease, int64_t now_ms);
