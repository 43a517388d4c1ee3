/* A device handle is a device that this run uses: its lease, and the runners that have it open.
 * Attempts, probes and health checks get their runners and their environment from it.
 *
 * Making a context takes far longer than a small test, and the driver makes one at a time. So a
 * handle starts the next few runners early; each opens the device and then waits for a job. With
 * `--isolation worker` it instead keeps one runner for as long as that passes its jobs. */
#pragma once

#include "orchestrator/device/drill.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/lease.h"
#include "orchestrator/workers/runner.h"

typedef struct {
    Children *children;
    const Inventory *inventory;
    const Device *device;
    Lease lease;
    WorkerPool runners;
    int users;              /* how many other processes may have the device open */
    bool has_lost_worker;   /* a runner that was to be reused has ended after a failure */
    bool allows_early;      /* runners may wait with the device open while another one works */
    int64_t used_ms;        /* when a runner was last taken or given back */
    int64_t left_ms;        /* when handle_leave was last called */
    const Sandbox *sandbox; /* for the runners that take candidates, or NULL */
    DrillState drill;
    const char *task_name; /* of the attempt that is being started, for its environment */
} DeviceHandle;

/* `lease_directory` is as for lease_open. */
DeviceHandle *handle_new(Children *children, const Inventory *inventory, guint index,
                         const char *lease_directory, uint64_t seed, GError **error);
void handle_free(DeviceHandle *handle);

/* Returns the settings that confine a user's command to these devices, merged with the task's `own`
 * settings, which may be NULL. `single_stream` adds the platform's setting that makes a context
 * cheaper but serialises its streams. */
GStrv handle_environment(DeviceHandle *const *handles, int count, char *const *own,
                         bool single_stream);

/* The same for one of cordon's own processes. */
GStrv handle_runner_environment(DeviceHandle *handle, char *const *own, bool single_stream);

/* What a job requires of its runner. */
typedef struct {
    char *const *environment; /* the task's own settings, or NULL */
    bool has_many_streams;
    bool is_checker;   /* the kernels must run in a device worker, apart from the wanted outputs */
    bool may_be_used;  /* the process may have run other tasks' kernels */
    bool is_candidate; /* its kernels are confined, if the handle has a sandbox */
    /* A name that the checkers of one attempt's ranks share, from spawn_new_temporary_name; or
     * NULL. */
    const char *team;
    const char *sanitizer; /* as in Spawn */
} RunnerNeeds;

/* Returns an idle runner, or a new one, which the caller must assign a job at once. The job's
 * callback must call handle_return_runner. */
Runner *handle_take_runner(DeviceHandle *handle, const RunnerNeeds *needs);
void handle_return_runner(DeviceHandle *handle, Runner *runner, const RunnerEnd *end);

/* The same for a probe's runner. It has run no task's code, so if it stays it counts as fresh,
 * unless fresh runners must be confined. */
void handle_return_probe(DeviceHandle *handle, Runner *runner, const RunnerEnd *end);

/* Whether the runners that a handle starts early, or keeps, meet these needs. */
bool handle_is_plain(const RunnerNeeds *needs);

/* Any process on the device that is not a runner keeps the lease from one call to the other. */
void handle_enter(DeviceHandle *handle);
void handle_leave(DeviceHandle *handle);

/* Starts or dismisses early runners, to have one for each job that is to come, up to the platform's
 * limit. */
void handle_expect(DeviceHandle *handle, int jobs_to_come);
int handle_count_early(DeviceHandle *handle);

/* The keys of the workers that make a suite's first attempts begin with this. */
#define USUAL_WORKER_KEY "suite usual"

/* Dismisses those of them that are idle, beyond one for each test that is to come. A worker takes a
 * while to end, and can do that beside the last tests. */
void handle_expect_tests(DeviceHandle *handle, int tests_to_come);

/* Dismisses runners that have been idle for long, and gives up the lease if nothing uses the
 * device. Returns when to call again, or INT64_MAX. */
int64_t handle_tidy(DeviceHandle *handle, int64_t now_ms);

/* Dismisses every runner that has no job. */
void handle_vacate(DeviceHandle *handle);
