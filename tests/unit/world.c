#include "tests/unit/world.h"

#include "tests/unit/support.h"

enum {
    PREPARE_MS = 30,
    CHECK_MS = 100,
    TIMEOUT_MS = 5000,
    SLOW_MS = 500,
    REFUSED_MS = 3,
    MAX_STEPS = 200000
};

typedef struct {
    int64_t at_ms;
    Action action;
    AttemptFacts facts;
    CheckResult check;
} Event;

typedef struct {
    World *world;
    Policy *policy;
    GRand *random;
    GArray *events;
    DrillState drills[WORLD_MAX_DEVICES];
    int occupants[WORLD_MAX_DEVICES];
    bool is_shared[WORLD_MAX_DEVICES], is_checked[WORLD_MAX_DEVICES];
    bool is_prepared[WORLD_MAX_TASKS], is_running[WORLD_MAX_TASKS];
    bool holds_port[WORLD_MAX_TASKS];
    int prepared;
} Play;

World world_new(int devices, int tasks)
{
    World world = {.device_count = devices, .task_count = tasks, .seed = 1};
    for (int i = 0; i < tasks; i++)
        world.tasks[i] =
            (WorldTask){.width = 1, .retries = POLICY_DEFAULT_RETRIES, .duration_ms = 70};
    return world;
}

static void schedule(Play *play, Event event, int64_t after_ms)
{
    event.at_ms = play->world->now_ms + after_ms;
    guint at = play->events->len;
    while (at > 0 && g_array_index(play->events, Event, at - 1).at_ms > event.at_ms)
        at--;
    g_array_insert_val(play->events, at, event);
}

static Drill strike(Play *play, int device, bool is_probe)
{
    g_autoptr(GArray) plans = g_array_new(FALSE, FALSE, sizeof(DrillPlan));
    DrillPlan plan = play->world->devices[device].fault;
    plan.device = device;
    g_array_append_val(plans, plan);
    return drill_next(plans, device, is_probe, &play->drills[device]);
}

static bool occupy(Play *play, const Action *action, const int *devices, int count, bool is_shared)
{
    for (int i = 0; i < count; i++) {
        const WorldDevice *device = &play->world->devices[devices[i]];
        assert_false((play->occupants[devices[i]] && !(is_shared && play->is_shared[devices[i]])) ||
                     device->is_quarantined || device->is_set_aside);
        assert_int_equal(device->model, play->world->devices[devices[0]].model);
        if (device->leased_until_ms > play->world->now_ms) {
            policy_defer(play->policy, action, devices[i], play->world->now_ms);
            return false;
        }
    }
    for (int i = 0; i < count; i++) {
        play->is_shared[devices[i]] = is_shared;
        play->occupants[devices[i]]++;
        play->world->most_sharing = MAX(play->world->most_sharing, play->occupants[devices[i]]);
    }
    return true;
}

static bool is_in_outage(const World *world, int64_t duration_ms)
{
    return world->now_ms < world->outage.to_ms &&
           world->now_ms + duration_ms >= world->outage.from_ms;
}

static void start_check(Play *play, const Action *action)
{
    static const CheckResult RESULTS[DRILL_SLOW + 1] = {
        [DRILL_INIT] = CHECK_UNOPENED, [DRILL_ECC] = CHECK_FAILED,     [DRILL_LOST] = CHECK_DEAD,
        [DRILL_HANG] = CHECK_DEAD,     [DRILL_CORRUPT] = CHECK_FAILED,
    };
    if (!occupy(play, action, &action->device, 1, false))
        return;
    WorldDevice *device = &play->world->devices[action->device];
    Drill drill = strike(play, action->device, true);
    CheckResult result = device->checks++ < device->busy_checks ? CHECK_BUSY : RESULTS[drill];
    if (device->killed_by)
        result = play->world->seed % 3 ? CHECK_DEAD : CHECK_UNOPENED;
    if (play->world->outage.devices_vanish && is_in_outage(play->world, 0))
        result = CHECK_UNOPENED;
    schedule(play, (Event){.action = *action, .check = result},
             drill == DRILL_HANG ? TIMEOUT_MS : CHECK_MS);
}

static Outcome own_outcome(Play *play, WorldTask *task, int model)
{
    bool fails = task->attempts + task->cross_checks < task->fails_first ||
                 task->fails_on == model + 1 || g_rand_double(play->random) < task->rate;
    return fails ? task->failure : OUTCOME_PASS;
}

static void assert_in_order(const Play *play, int index)
{
    const WorldTask *tasks = play->world->tasks, *task = &tasks[index];
    if (task->follows)
        assert_int_not_equal(tasks[task->follows - 1].decision.verdict, VERDICT_NONE);
    assert_true(!task->needs_it || !task->follows || tasks[task->follows - 1].passes);
    for (int i = 0; i < play->world->task_count; i++) {
        assert_false(tasks[i].follows == index + 1 && tasks[i].attempts);
        assert_false(play->is_running[i] && (task->is_serial || tasks[i].is_serial ||
                                             (task->has_lock && tasks[i].has_lock)));
    }
}

/* What the devices' faults do to an attempt. Returns the time that they add. */
static int64_t apply_faults(Play *play, const Attempt *attempt, AttemptFacts *facts)
{
    static const Outcome SPOILED[DRILL_SLOW + 1] = {
        [DRILL_INIT] = OUTCOME_DEVICE_ERROR, [DRILL_ECC] = OUTCOME_DEVICE_ERROR,
        [DRILL_LOST] = OUTCOME_DEVICE_ERROR, [DRILL_HANG] = OUTCOME_TIMEOUT,
        [DRILL_CORRUPT] = OUTCOME_MISMATCH,  [DRILL_SILENT] = OUTCOME_MISMATCH,
    };
    int64_t delay_ms = 0;
    for (int i = 0; i < attempt->width; i++) {
        WorldDevice *device = &play->world->devices[attempt->devices[i]];
        assert_true(play->is_checked[attempt->devices[i]]);
        device->attempts++;
        Drill drill = device->killed_by ? DRILL_INIT : strike(play, attempt->devices[i], false);
        delay_ms += drill == DRILL_SLOW ? SLOW_MS : 0;
        if (!SPOILED[drill] || (device->only_spoils && device->only_spoils != attempt->task + 1))
            continue;
        /* A rank's own error names its device, but a wrong answer could be anybody's. A command
         * only ever says that it failed. */
        bool is_named = SPOILED[drill] == OUTCOME_DEVICE_ERROR;
        *facts = is_named && play->world->tasks[attempt->task].is_command
                     ? (AttemptFacts){OUTCOME_CRASH, -1}
                     : (AttemptFacts){SPOILED[drill], is_named ? i : -1, drill == DRILL_INIT};
    }
    return delay_ms;
}

/* Whether a command fails at once for want of its port or its device. */
static bool is_refused(Play *play, const Attempt *attempt)
{
    const World *world = play->world;
    const WorldTask *task = &world->tasks[attempt->task];
    for (int i = 0; task->port && i < world->task_count; i++)
        if (play->holds_port[i] && world->tasks[i].port == task->port)
            return true;
    play->holds_port[attempt->task] = true;
    return task->needs_device && task->needs_device != attempt->devices[0] + 1;
}

static void kill_devices(World *world, const Attempt *attempt, AttemptFacts *facts)
{
    for (int i = 0; i < attempt->width; i++)
        if (!world->devices[attempt->devices[i]].killed_by)
            world->devices[attempt->devices[i]].killed_by = attempt->task + 1;
    if (world->tasks[attempt->task].kills == KILLS_AND_FAILS)
        facts->outcome = OUTCOME_CRASH;
}

static void start_attempt(Play *play, const Action *action)
{
    World *world = play->world;
    const Attempt *attempt = policy_attempt(play->policy, action->attempt);
    WorldTask *task = &world->tasks[action->task];
    assert_true(play->is_prepared[action->task] && !play->is_running[action->task]);
    if (!occupy(play, action, attempt->devices, attempt->width, attempt->may_share))
        return;
    assert_in_order(play, action->task);
    play->is_running[action->task] = true;
    Event event = {
        .action = *action,
        .facts = {own_outcome(play, task, world->devices[attempt->devices[0]].model), -1}};
    event.facts.is_own_failure = world->has_controls && event.facts.outcome != OUTCOME_PASS;
    int64_t duration_ms = task->duration_ms + apply_faults(play, attempt, &event.facts);
    if (is_refused(play, attempt)) {
        event.facts = (AttemptFacts){OUTCOME_CRASH, -1};
        duration_ms = REFUSED_MS;
    } else if ((task->uses_service || world->outage.devices_vanish) &&
               is_in_outage(world, duration_ms)) {
        event.facts = (AttemptFacts){OUTCOME_CRASH, -1};
        duration_ms = MAX(world->outage.from_ms - world->now_ms, REFUSED_MS);
    } else if (task->kills && !event.facts.never_began) {
        kill_devices(world, attempt, &event.facts);
    }
    event.facts.own_us = world->is_one_batch ? 1000 * duration_ms : 0;
    bool is_cross_check = attempt->purpose != PURPOSE_OWN;
    if (!is_cross_check && !task->attempts++) {
        task->first_device = attempt->devices[0];
        task->started_ms = world->now_ms;
        task->first_attempt_failed = event.facts.outcome != OUTCOME_PASS;
    }
    task->last_device = is_cross_check ? task->last_device : attempt->devices[0];
    task->cross_checks += is_cross_check;
    world->cross_checks += is_cross_check;
    schedule(play, event, event.facts.outcome == OUTCOME_TIMEOUT ? TIMEOUT_MS : duration_ms);
}

static void carry_out(Play *play, const Action *action)
{
    World *world = play->world;
    switch (action->kind) {
    case ACTION_PREPARE:
        assert_false(play->is_prepared[action->task]);
        play->prepared++;
        world->most_prepared = MAX(world->most_prepared, play->prepared);
        schedule(play, (Event){.action = *action}, PREPARE_MS);
        break;
    case ACTION_RELEASE:
        assert_true(play->is_prepared[action->task] && !play->is_running[action->task]);
        play->is_prepared[action->task] = false;
        play->prepared--;
        break;
    case ACTION_CHECK:
        start_check(play, action);
        break;
    case ACTION_ATTEMPT:
        start_attempt(play, action);
        break;
    case ACTION_QUARANTINE:
        assert_false(world->devices[action->device].is_quarantined);
        world->devices[action->device].is_quarantined = true;
        break;
    case ACTION_SET_ASIDE:
        world->devices[action->device].is_set_aside = true;
        break;
    case ACTION_VERDICT:
        world->tasks[action->task].decision = action->decision;
        break;
    case ACTION_COLLISION:
        world->tasks[action->task].collides = true;
        break;
    case ACTION_EXCUSE:
    case ACTION_WAIT:
    case ACTION_DONE:
        break;
    }
}

static void deliver(Play *play, const Event *event)
{
    const Action *action = &event->action;
    int64_t now_ms = play->world->now_ms;
    if (action->kind == ACTION_PREPARE) {
        bool fails = play->world->tasks[action->task].failure == OUTCOME_BUILD_ERROR;
        play->is_prepared[action->task] = true;
        policy_prepared(play->policy, action->task, fails ? OUTCOME_BUILD_ERROR : OUTCOME_PASS);
    } else if (action->kind == ACTION_CHECK) {
        play->occupants[action->device]--;
        play->is_checked[action->device] = event->check == CHECK_HEALTHY;
        policy_checked(play->policy, action->device, event->check, now_ms);
    } else {
        const Attempt *attempt = policy_attempt(play->policy, action->attempt);
        for (int i = 0; i < attempt->width; i++)
            play->occupants[attempt->devices[i]]--;
        Outcome outcome = event->facts.outcome;
        play->is_running[action->task] = play->holds_port[action->task] = false;
        play->world->tasks[action->task].passes += outcome == OUTCOME_PASS;
        policy_attempted(play->policy, action->attempt, &event->facts, now_ms);
        for (int i = 0; i < attempt->width; i++)
            play->is_checked[attempt->devices[i]] &=
                outcome == OUTCOME_PASS || outcome == OUTCOME_SKIP || event->facts.is_own_failure;
    }
}

static void advance(Play *play, int64_t wake_ms)
{
    World *world = play->world;
    assert_true(wake_ms > world->now_ms);
    int64_t event_ms = play->events->len ? g_array_index(play->events, Event, 0).at_ms : INT64_MAX;
    world->now_ms = MIN(wake_ms, event_ms);
    if (world->now_ms == INT64_MAX)
        fail_msg("scenario %u: the policy waits for nothing", world->seed);
    if (world->stop_at_ms && world->now_ms >= world->stop_at_ms) {
        policy_stop(play->policy);
    } else if (world->now_ms == event_ms) {
        Event event = g_array_index(play->events, Event, 0);
        g_array_remove_index(play->events, 0);
        deliver(play, &event);
    }
}

void world_run(World *world)
{
    g_autoptr(PolicyHost) host = policy_host_new();
    g_autoptr(Policy) policy = policy_new(
        host, &(PolicyConfig){.window_tasks = world->window_tasks ? world->window_tasks
                                                                  : 2 * world->device_count + 8,
                              .per_device = world->per_device,
                              .most_per_device = world->most_per_device,
                              .check_all = world->seed % 2});
    g_autoptr(GRand) random = g_rand_new_with_seed(world->seed);
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(Event));
    Play play = {world, policy, random, events};
    uint64_t models = 0;
    for (int i = 0; i < world->device_count; i++) {
        policy_add_device(policy, world->devices[i].model);
        models |= (uint64_t)1 << world->devices[i].model;
        play.drills[i].random = random;
    }
    for (int i = 0; i < world->task_count; i++) {
        const WorldTask *task = &world->tasks[i];
        policy_add_task(policy, &(TaskFacts){models, task->width, -1, task->retries,
                                             .runs_alone = task->is_serial,
                                             .has_side_effects = task->is_command,
                                             .follows_previous = i && world->is_one_batch,
                                             .fills_jit_cache = world->fills_jit_cache,
                                             .may_be_flaky = world->allows_flaky});
        if (task->follows)
            policy_order(policy, task->follows - 1, i, task->needs_it);
        if (task->has_lock)
            policy_lock(policy, i, 0);
    }
    int steps = 0;
    for (Action action; (action = policy_next(policy, world->now_ms)).kind != ACTION_DONE;) {
        if (++steps > MAX_STEPS)
            fail_msg("scenario %u: the policy does not end", world->seed);
        carry_out(&play, &action);
        if (action.kind == ACTION_WAIT)
            advance(&play, action.wake_ms);
    }
    assert_int_equal(world_count(world, VERDICT_NONE), 0);
    for (int i = 0; i < world->task_count; i++)
        assert_true(world->tasks[i].decision.settled);
    assert_true(world->stop_at_ms || (!events->len && !play.prepared));
}

int world_count(const World *world, Verdict verdict)
{
    int count = 0;
    for (int i = 0; i < world->task_count; i++)
        count += world->tasks[i].decision.verdict == verdict;
    return count;
}

int world_quarantined(const World *world)
{
    int count = 0;
    for (int i = 0; i < world->device_count; i++)
        count += world->devices[i].is_quarantined;
    return count;
}
