/* The real policy against random worlds. docs/blame.md quotes the figures that this prints.
 * CORDON_TEST_SCENARIOS sets how many worlds each test makes, and an argument chooses tests by a
 * wildcard. */
#include "tests/unit/support.h"
#include "tests/unit/world.h"

#ifdef __SANITIZE_ADDRESS__
enum { USUAL_SCENARIOS = 1500 };
#else
enum { USUAL_SCENARIOS = 10000 };
#endif

static const Outcome FAILURES[] = {OUTCOME_MISMATCH, OUTCOME_FAULT, OUTCOME_CRASH, OUTCOME_TIMEOUT};

static int scenarios(void)
{
    const char *named = g_getenv("CORDON_TEST_SCENARIOS");
    return named ? (int)g_ascii_strtoll(named, NULL, 10) : USUAL_SCENARIOS;
}

static int pick(GRand *random, int low, int high)
{
    return g_rand_int_range(random, low, high + 1);
}

/* 1 to 16 devices of up to three models, and 1 to 40 tasks, some or all of which need two devices.
 */
static World random_world(GRand *random, double broken_share, double intermittent_share)
{
    World world = world_new(pick(random, 1, 1 << pick(random, 0, 4)), pick(random, 1, 40));
    world.seed = g_rand_int(random);
    world.allows_flaky = pick(random, 0, 3) != 0;
    int models = pick(random, 1, 3), one_wide_in = pick(random, 0, 9) ? 20 : 1;
    for (int i = 0; i < world.device_count; i++)
        world.devices[i].model = pick(random, 0, models - 1);
    for (WorldTask *task = world.tasks; task < world.tasks + world.task_count; task++) {
        double kind = g_rand_double(random);
        task->duration_ms = pick(random, 5, 500);
        task->width = pick(random, 1, one_wide_in) > 1 ? 1 : 2;
        task->failure = FAILURES[pick(random, 0, 3)];
        task->rate = kind < broken_share ? 1
                     : kind < broken_share + intermittent_share
                         ? g_rand_double_range(random, .02, .9)
                         : 0;
    }
    return world;
}

static bool is_healthy(const WorldDevice *device)
{
    return !device->killed_by &&
           (device->fault.kind == DRILL_NONE || device->fault.kind == DRILL_SLOW);
}

static bool wronged_a_device(const World *world)
{
    for (int i = 0; i < world->device_count; i++)
        if (is_healthy(&world->devices[i]) && world->devices[i].is_quarantined)
            return true;
    return false;
}

static bool wronged_a_task(const World *world)
{
    for (int i = 0; i < world->task_count; i++)
        if (world->tasks[i].rate == 0 && world->tasks[i].decision.verdict == VERDICT_FAIL)
            return true;
    return false;
}

/* Two devices that happen to die under one good task look exactly like its victims. */
static bool had_two_deaths_under_a_task(const World *world)
{
    for (int i = 0; i < world->task_count; i++)
        if (world->tasks[i].decision.reason == REASON_KILLS_DEVICES &&
            world->tasks[i].decision.verdict == VERDICT_FAIL && world->tasks[i].rate == 0)
            return true;
    return false;
}

static void assert_no_broken_task_passed(const World *world)
{
    for (int i = 0; i < world->task_count; i++) {
        Verdict verdict = world->tasks[i].decision.verdict;
        assert_true(world->tasks[i].rate < 1 || verdict == VERDICT_FAIL ||
                    verdict == VERDICT_NOT_RUN);
    }
}

/* Strikes about a third of the devices with a fault of any kind. */
static void add_faults(World *world, GRand *random, bool are_steady)
{
    for (int i = 0; i < world->device_count; i++)
        if (pick(random, 0, 2) == 0)
            world->devices[i].fault =
                (DrillPlan){.kind = (Drill)pick(random, DRILL_INIT, DRILL_SLOW),
                            .after = pick(random, 0, 1) ? 0 : pick(random, 1, 5),
                            .rate = are_steady ? 1 : g_rand_double_range(random, .1, 1)};
}

/* A silent device can be told from broken tasks only by a healthy device of its model on which a
 * good task that needs one device has passed. */
static bool silence_can_be_seen(const World *world)
{
    for (int i = 0; i < world->device_count; i++) {
        const WorldDevice *device = &world->devices[i];
        bool has_witness = false;
        for (int k = 0; k < world->task_count; k++) {
            const WorldTask *task = &world->tasks[k];
            const WorldDevice *peer = &world->devices[task->last_device];
            has_witness |= task->rate == 0 && task->width == 1 && task->passes &&
                           peer->model == device->model && is_healthy(peer);
        }
        if (device->fault.kind == DRILL_SILENT && device->attempts > device->fault.after &&
            !has_witness)
            return false;
    }
    return true;
}

static void steady_faults_fail_no_good_task_and_broken_tasks_retire_no_healthy_device(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int undecidable = 0, coincidences = 0, quarantines = 0;
    for (int n = 0; n < scenarios(); n++) {
        World world = random_world(random, pick(random, 0, 3) * .15, 0);
        add_faults(&world, random, true);
        world_run(&world);
        assert_no_broken_task_passed(&world);
        if (wronged_a_device(&world))
            fail_msg("scenario %d: a healthy device was quarantined", n);
        if (wronged_a_task(&world) && silence_can_be_seen(&world) &&
            !had_two_deaths_under_a_task(&world))
            fail_msg("scenario %d: a good task failed", n);
        undecidable += wronged_a_task(&world);
        coincidences += had_two_deaths_under_a_task(&world);
        quarantines += world_quarantined(&world);
    }
    print_message("%d scenarios, %d quarantines; a good task failed in %d, none of them decidable, "
                  "%d by two deaths\n",
                  scenarios(), quarantines, undecidable, coincidences);
    assert_true(coincidences * 2000 <= scenarios());
    assert_true(quarantines > scenarios() / 2);
}

static void anything_at_once_gives_each_task_a_verdict_and_passes_no_broken_one(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int wronged = 0, most = 0;
    for (int n = 0; n < scenarios(); n++) {
        World world = random_world(random, .15, .15);
        add_faults(&world, random, false);
        for (int i = 0; i < world.task_count; i++) {
            WorldTask *task = &world.tasks[i];
            task->retries = pick(random, 0, 4);
            task->follows = pick(random, 0, 9) ? 0 : pick(random, 0, i);
            task->needs_it = pick(random, 0, 1);
            task->is_serial = pick(random, 0, 29) == 0;
            task->has_lock = pick(random, 0, 9) == 0;
        }
        world.per_device = pick(random, 0, 3) ? 1 : pick(random, 2, 4);
        for (int i = 0; i < world.device_count; i++) {
            world.devices[i].busy_checks = pick(random, 0, 9) ? 0 : pick(random, 1, 20);
            world.devices[i].leased_until_ms = pick(random, 0, 9) ? 0 : pick(random, 1, 3000);
        }
        world.stop_at_ms = pick(random, 0, 9) ? 0 : pick(random, 1, 3000);
        world.window_tasks = pick(random, 1, 20);
        world_run(&world);
        assert_no_broken_task_passed(&world);
        wronged += wronged_a_device(&world);
        most = MAX(most, world.cross_checks / world.device_count);
    }
    print_message("%d scenarios; a healthy device was quarantined in %d; at most %d cross-checks a "
                  "device\n",
                  scenarios(), wronged, most);
    assert_true(wronged * 1000 < scenarios() + 1000);
}

static void intermittent_tasks_seldom_retire_a_healthy_device(void **state)
{
    static const double SHARES[] = {.05, .1, .25, .5, 1};
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int wronged = 0, cross_checks = 0, tasks = 0;
    for (int n = 0; n < scenarios(); n++) {
        World world =
            random_world(random, pick(random, 0, 1) * .1, SHARES[n % G_N_ELEMENTS(SHARES)]);
        world.tasks[0].rate = g_rand_double_range(random, .02, .9);
        world_run(&world);
        wronged += wronged_a_device(&world);
        cross_checks += world.cross_checks;
        tasks += world.task_count;
    }
    print_message(
        "%d scenarios; a healthy device was quarantined in %d; %.2f cross-checks a task\n",
        scenarios(), wronged, (double)cross_checks / tasks);
    assert_true(wronged * 1000 < scenarios());
}

/* Whether every task can run on other devices of its model. */
static bool has_peer(const World *world, int device)
{
    int peers = -1, widest = 1;
    for (int i = 0; i < world->device_count; i++)
        peers += world->devices[i].model == world->devices[device].model;
    for (int i = 0; i < world->task_count; i++)
        widest = MAX(widest, world->tasks[i].width);
    return peers >= widest;
}

static void device_that_spoils_one_attempt_in_four_seldom_fails_a_good_task(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int worlds[2] = {0}, wronged[2] = {0};
    for (int n = 0; n < scenarios(); n++) {
        World world = random_world(random, pick(random, 0, 1) * .1, pick(random, 0, 1) * .05);
        int bad = pick(random, 0, world.device_count - 1);
        world.devices[bad].fault = (DrillPlan){.kind = DRILL_SILENT, .rate = .25};
        world_run(&world);
        worlds[has_peer(&world, bad)]++;
        wronged[has_peer(&world, bad)] += wronged_a_task(&world);
    }
    print_message(
        "a good task failed in %d of %d scenarios where the device has enough peers of its "
        "model, and in %d of %d where it has not\n",
        wronged[1], worlds[1], wronged[0], worlds[0]);
    assert_true(wronged[1] * 20 < worlds[1]);
}

static void make_commands(World *world)
{
    for (WorldTask *task = world->tasks; task < world->tasks + world->task_count; task++) {
        task->is_command = true;
        task->failure = task->failure == OUTCOME_FAULT ? OUTCOME_CRASH : task->failure;
    }
}

/* Each kind of trouble that is no device's fault comes to about half of the worlds. */
static void add_troubles(World *world, GRand *random)
{
    int ports = pick(random, 0, 1) * pick(random, 1, 3), one_port_in = pick(random, 1, 4);
    int needed_device = pick(random, 0, 3) ? 0 : pick(random, 1, world->device_count);
    /* To need the second of two devices cannot be told from a first one that is bad. */
    int alike = 0;
    for (int i = 0; needed_device && i < world->device_count; i++)
        alike += world->devices[i].model == world->devices[needed_device - 1].model;
    needed_device = alike == 2 ? 1 : needed_device;
    int one_needing_in = pick(random, 1, 3), one_client_in = pick(random, 1, 3);
    for (WorldTask *task = world->tasks; task < world->tasks + world->task_count; task++) {
        task->port = ports && pick(random, 1, one_port_in) == 1 ? pick(random, 1, ports) : 0;
        task->needs_device = pick(random, 1, one_needing_in) == 1 ? needed_device : 0;
        task->uses_service = pick(random, 1, one_client_in) == 1;
    }
    if (pick(random, 0, 1)) {
        world->outage.from_ms = pick(random, 0, 4000);
        world->outage.to_ms = world->outage.from_ms + pick(random, 1, 1 << pick(random, 6, 16));
        world->outage.devices_vanish = pick(random, 0, 2) == 0;
    }
    for (int killers = pick(random, 0, 1) * pick(random, 1, 2); killers > 0; killers--)
        world->tasks[pick(random, 0, world->task_count - 1)].kills =
            pick(random, 0, 3) ? KILLS_AND_FAILS : KILLS_AND_PASSES;
}

static int count_killed(const World *world, int task)
{
    int killed = 0;
    for (int i = 0; i < world->device_count; i++)
        killed += world->devices[i].killed_by == task + 1;
    return killed;
}

static void collisions_outages_and_killers_seldom_retire_a_healthy_device(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int wronged = 0, most_killed = 0, named = 0, collisions = 0, misnamed = 0;
    for (int n = 0; n < scenarios(); n++) {
        World world = random_world(random, pick(random, 0, 1) * .1, pick(random, 0, 1) * .1);
        make_commands(&world);
        add_troubles(&world, random);
        world.per_device = pick(random, 0, 3) ? 1 : pick(random, 2, 4);
        world_run(&world);
        assert_no_broken_task_passed(&world);
        wronged += wronged_a_device(&world);
        for (int i = 0; i < world.task_count; i++) {
            const WorldTask *task = &world.tasks[i];
            bool is_named = task->decision.reason == REASON_KILLS_DEVICES &&
                            task->decision.verdict == VERDICT_FAIL;
            most_killed = MAX(most_killed, count_killed(&world, i));
            named += is_named && task->kills;
            misnamed += is_named && !task->kills;
            collisions += task->collides;
        }
    }
    print_message("%d scenarios; a healthy device was quarantined in %d; %d collisions shown; %d "
                  "killers named, and %d other tasks; a task killed at most %d devices\n",
                  scenarios(), wronged, collisions, named, misnamed, most_killed);
    assert_true(wronged * 1000 < scenarios());
    assert_int_equal(most_killed, POLICY_MAX_DEAD_DEVICES);
    assert_true(collisions > scenarios() / 2 && named > scenarios() / 20 && misnamed * 100 < named);
}

static void commands_that_only_collide_all_pass(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int red = 0, colliding = 0;
    for (int n = 0; n < scenarios() / 4; n++) {
        World world = random_world(random, 0, 0);
        make_commands(&world);
        int ports = pick(random, 1, 3);
        for (int i = 0; i < world.task_count; i++)
            world.tasks[i].port = pick(random, 0, ports);
        world_run(&world);
        assert_int_equal(world_quarantined(&world), 0);
        red += world_count(&world, VERDICT_FAIL) + world_count(&world, VERDICT_FLAKY);
        for (int i = 0; i < world.task_count; i++)
            colliding += world.tasks[i].first_attempt_failed;
    }
    print_message("%d of %d tasks that collided stayed red\n", red, colliding);
    assert_true(red * 1000 < colliding);
}

/* A plain test runner is red exactly when the first attempt fails. */
static void command_that_fails_at_random_is_red_as_often_as_its_first_attempt(void **state)
{
    static const double RATES[] = {.1, .3, .5, .7, .9};
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int worlds = scenarios() / (int)G_N_ELEMENTS(RATES);
    for (size_t k = 0; k < G_N_ELEMENTS(RATES); k++) {
        int red = 0, plainly_red = 0;
        for (int n = 0; n < worlds; n++) {
            World world = random_world(random, 0, 0);
            WorldTask *task = &world.tasks[pick(random, 0, world.task_count - 1)];
            *task = (WorldTask){OUTCOME_CRASH, RATES[k], .width = 1, .retries = task->retries,
                                .duration_ms = task->duration_ms};
            make_commands(&world);
            world.allows_flaky = false;
            world_run(&world);
            red += task->decision.verdict != VERDICT_PASS;
            plainly_red += task->first_attempt_failed;
        }
        print_message("rate %.1f: red in %d of %d scenarios; its first attempt failed in %d\n",
                      RATES[k], red, worlds, plainly_red);
        assert_true(abs(red - plainly_red) * 50 <= worlds);
    }
}

static void device_that_spoils_every_command_is_found_if_it_has_two_peers(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int worlds = 0, missed = 0;
    for (int n = 0; n < scenarios() / 4; n++) {
        World world = world_new(pick(random, 3, 8), pick(random, 1, 40));
        world.seed = g_rand_int(random);
        for (int i = 0; i < world.task_count; i++)
            world.tasks[i].duration_ms = pick(random, 5, 500);
        make_commands(&world);
        WorldDevice *bad = &world.devices[pick(random, 0, world.device_count - 1)];
        bad->fault = (DrillPlan){.kind = DRILL_SILENT, .rate = 1};
        world_run(&world);
        assert_false(wronged_a_device(&world));
        worlds += bad->attempts > 0;
        missed += world_count(&world, VERDICT_PASS) < world.task_count;
    }
    print_message("a good command was red in %d of %d scenarios\n", missed, worlds);
    assert_true(missed * 100 < worlds);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_faults_fail_no_good_task_and_broken_tasks_retire_no_healthy_device),
        cmocka_unit_test(anything_at_once_gives_each_task_a_verdict_and_passes_no_broken_one),
        cmocka_unit_test(intermittent_tasks_seldom_retire_a_healthy_device),
        cmocka_unit_test(device_that_spoils_one_attempt_in_four_seldom_fails_a_good_task),
        cmocka_unit_test(collisions_outages_and_killers_seldom_retire_a_healthy_device),
        cmocka_unit_test(commands_that_only_collide_all_pass),
        cmocka_unit_test(command_that_fails_at_random_is_red_as_often_as_its_first_attempt),
        cmocka_unit_test(device_that_spoils_every_command_is_found_if_it_has_two_peers),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
