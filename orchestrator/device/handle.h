/* A device handle is a device in use by this run: its lease, and the runners that have it open.
 *
 * Making a context takes far longer than a small test, and the driver makes one at a time. So a
 * device handle starts the next few runners early; each opens the device and then waits for a job.
 * With `--isolation worker` it keeps one runner that has passed its jobs instead. */
#pragma once

#include "orchestrator/device/drill.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/lease.h"
#include "orchestrator/process/runner.h"

typedef struct {
    Children *children;
    const Inventory *inventory;
    const Device *device;
    Lease lease;
    int users; /* processes that may have the device open */
    GQueue early;
    Runner *worker; /* while it is idle */
    bool has_lost_worker;
    bool allows_early;
    int64_t used_ms;
    DrillState drill;
    const char *task_name; /* of the attempt that is being started, for its environment */
} DeviceHandle;

/* `lease_directory` is as for lease_open. */
DeviceHandle *handle_new(Children *children, const Inventory *inventory, guint index,
                         const char *lease_directory, uint64_t seed, GError **error);
void handle_free(DeviceHandle *handle);

/* What a user's command needs in its environment to use these devices, after `own`, which may be
 * NULL. */
GStrv handle_environment(DeviceHandle *const *handles, int count, char *const *own,
                         bool single_stream);

/* The same for one of cordon's own processes. */
GStrv handle_runner_environment(DeviceHandle *handle, char *const *own, bool single_stream);

typedef struct {
    char *const *environment; /* the task's own, or NULL */
    bool has_many_streams;
    bool is_checker;  /* it keeps the kernels in a process apart */
    bool may_be_used; /* it need not be a fresh process */
} RunnerNeeds;

/* The runner's callback must give it back. */
Runner *handle_take_runner(DeviceHandle *handle, const RunnerNeeds *needs);
void handle_return_runner(DeviceHandle *handle, Runner *runner, const RunnerEnd *end);

/* The same for a probe. One that stays has run nobody's code, and so is as good as fresh. */
void handle_return_probe(DeviceHandle *handle, Runner *runner, const RunnerEnd *end);

/* Whether the runners that a device handle starts early, or keeps, meet these needs. */
bool handle_is_plain(const RunnerNeeds *needs);

/* For any other process on the device. */
void handle_enter(DeviceHandle *handle);
void handle_leave(DeviceHandle *handle);

/* Starts or dismisses early runners until there are at most `jobs_to_come`. */
void handle_expect(DeviceHandle *handle, int jobs_to_come);

/* Gives up what is idle. Returns when to call again, or INT64_MAX. */
int64_t handle_tidy(DeviceHandle *handle, int64_t now_ms);

/* Dismisses every runner that has no job. */
void handle_vacate(DeviceHandle *handle);
