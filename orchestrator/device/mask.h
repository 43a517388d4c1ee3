/* The variables that tell a child process which GPUs it may use. Device handles use it for runners
 * and commands. Settings are as Spawn takes them: NAME=VALUE, or NAME alone to remove a variable.
 */
#pragma once

#include "orchestrator/device/inventory.h"

/* The devices that are leased to one child, all of one inventory. */
typedef struct {
    const Inventory *inventory;
    const Device *const *devices;
    int count;
} LeasedDevices;

/* For cordon's own processes, which are given UUIDs where the vendor takes them. */
void mask_for_runner(const LeasedDevices *leased, GStrvBuilder *settings);

/* For a user's command, in the form that frameworks accept. Adds the task's `own` settings first,
 * which may be NULL, with the ids of any CTest resources made to name the leased devices. */
void mask_for_command(const LeasedDevices *leased, char *const *own, GStrvBuilder *settings);
