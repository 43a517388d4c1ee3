/* A station is a device in use by this run: its lease, and the runners that have it open.
 *
 * Making a context takes far longer than a small test, and the driver makes one at a time. So a
 * station starts the next few runners early; each opens the device and then waits for a job.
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
} Station;

/* `lease_directory` is as for lease_open. */
Station *station_new(Children *children, const Inventory *inventory, guint index,
                     const char *lease_directory, uint64_t seed, GError **error);
void station_free(Station *station);

/* What a user's command needs in its environment to use these devices, after `own`, which may be
 * NULL. */
GStrv station_environment(Station *const *stations, int count, char *const *own,
                          bool single_stream);

/* The same for one of cordon's own processes. */
GStrv station_runner_environment(Station *station, char *const *own, bool single_stream);

typedef struct {
    char *const *environment; /* the task's own, or NULL */
    bool has_many_streams;
    bool is_judge;    /* it keeps the kernels in a process apart */
    bool may_be_used; /* it need not be a fresh process */
} RunnerNeeds;

/* The runner's callback must give it back. */
Runner *station_take_runner(Station *station, const RunnerNeeds *needs);
void station_return_runner(Station *station, Runner *runner, const RunnerEnd *end);

/* The same for a probe. One that stays has run nobody's code, and so is as good as fresh. */
void station_return_probe(Station *station, Runner *runner, const RunnerEnd *end);

/* Whether the runners that a station starts early, or keeps, meet these needs. */
bool station_is_plain(const RunnerNeeds *needs);

/* For any other process on the device. */
void station_enter(Station *station);
void station_leave(Station *station);

/* Starts or dismisses early runners until there are at most `jobs_to_come`. */
void station_expect(Station *station, int jobs_to_come);

/* Gives up what is idle. Returns when to call again, or INT64_MAX. */
int64_t station_tidy(Station *station, int64_t now_ms);

/* Dismisses every runner that has no job. */
void station_vacate(Station *station);
