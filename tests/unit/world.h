/* Made-up devices and tasks, with a fake clock, that the real policy is run against. */
#pragma once

#include "orchestrator/device/drill.h"
#include "orchestrator/policy/policy.h"

enum { WORLD_MAX_DEVICES = 16, WORLD_MAX_TASKS = 64 };

typedef struct {
    int model;
    DrillPlan fault;         /* as for --sim-fault; its `device` is ignored */
    int only_spoils;         /* 1 + the one task that the fault strikes, or 0 for all */
    int busy_checks;         /* that find it busy first */
    int64_t leased_until_ms; /* by another run */

    bool is_quarantined, is_set_aside;
    int killed_by; /* 1 + a task, or 0 */
    int checks, attempts;
} WorldDevice;

typedef struct {
    Outcome failure; /* how it fails by itself; an error of its build is met when it is prepared */
    double rate;     /* of that, in each attempt */
    int fails_first; /* or: this many attempts */
    int fails_on;    /* or: on 1 + this model */
    int width, retries;
    int follows; /* 1 + an earlier task, or 0 */
    bool needs_it, is_serial, has_lock;
    int64_t duration_ms;
    bool is_command;  /* the rest of this group applies only to commands */
    int port;         /* if not 0, it fails at once while another task has this port */
    int needs_device; /* 1 + the only device on which it works, or 0 */
    bool uses_service;
    enum { KILLS_NOTHING, KILLS_AND_FAILS, KILLS_AND_PASSES } kills; /* its devices */

    Decision decision;
    bool collides; /* as the policy found */
    bool first_attempt_failed;
    int attempts, cross_checks, passes;
    int first_device, last_device;
    int64_t started_ms;
} WorldTask;

typedef struct {
    WorldDevice devices[WORLD_MAX_DEVICES];
    WorldTask tasks[WORLD_MAX_TASKS];
    int device_count, task_count;
    uint32_t seed;
    bool allows_flaky;
    /* For this time a service is down or, if they vanish, no device opens. */
    struct {
        int64_t from_ms, to_ms;
        bool devices_vanish;
    } outage;
    int per_device, most_per_device;
    bool is_one_batch, fills_jit_cache; /* as in TaskFacts, for every task */
    bool has_controls;  /* a task's own failure is shown to be so, as a Python candidate's is */
    int window_tasks;   /* or 0 for plenty */
    int64_t stop_at_ms; /* or 0 */

    int64_t now_ms;
    int cross_checks, most_prepared, most_sharing;
} World;

/* Healthy devices of one model, and good tasks. */
World world_new(int devices, int tasks);

/* Runs to the end. It fails the test if the policy stalls, uses a device that it must not, or
 * leaves a task without a verdict. */
void world_run(World *world);

int world_count(const World *world, Verdict verdict);
int world_quarantined(const World *world);
