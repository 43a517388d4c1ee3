/* The policy in named scenarios. */
#include "tests/unit/support.h"
#include "tests/unit/world.h"

static void break_task(WorldTask *task, Outcome failure)
{
    task->failure = failure;
    task->rate = 1;
}

static void fail_once(WorldTask *task, Outcome failure)
{
    task->failure = failure;
    task->fails_first = 1;
}

static void green_run_costs_one_check_a_device_and_nothing_more(void **state)
{
    World world = world_new(4, 40);
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 40);
    assert_int_equal(world.cross_checks, 0);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(world.devices[i].checks, 1);
        assert_int_equal(world.devices[i].attempts, 10);
    }
}

static void one_task_checks_one_device_of_many(void **state)
{
    World world = world_new(8, 1);
    world.seed = 2; /* even: devices are checked only as needed */
    world_run(&world);
    int checks = 0;
    for (int i = 0; i < 8; i++)
        checks += world.devices[i].checks;
    assert_int_equal(checks, 1);
}

static void lost_device_requeues_task_without_spending_a_retry(void **state)
{
    World world = world_new(2, 6);
    world.devices[0].fault = (DrillPlan){.kind = DRILL_LOST, .after = 1, .rate = 1};
    for (int i = 0; i < 6; i++)
        world.tasks[i].retries = 0;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 6);
    assert_true(world.devices[0].is_quarantined && !world.devices[1].is_quarantined);
}

static void two_broken_tasks_retire_none_of_four_devices(void **state)
{
    World world = world_new(4, 10);
    break_task(&world.tasks[0], OUTCOME_FAULT);
    break_task(&world.tasks[5], OUTCOME_CRASH);
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_FAIL), 2);
    assert_int_equal(world_count(&world, VERDICT_PASS), 8);
    assert_int_equal(world_quarantined(&world), 0);
}

static void reproduced_failure_is_retried_once_on_another_device(void **state)
{
    World world = world_new(4, 1);
    break_task(&world.tasks[0], OUTCOME_MISMATCH);
    world.tasks[0].retries = 9;
    world_run(&world);
    assert_int_equal(world.tasks[0].attempts + world.cross_checks, 2);
    assert_int_not_equal(world.tasks[0].first_device, world.tasks[0].last_device);
}

static void crash_gets_every_retry_only_when_asked_for_more_than_usual(void **state)
{
    World world = world_new(2, 2);
    break_task(&world.tasks[0], OUTCOME_CRASH);
    world.tasks[1] = (WorldTask){OUTCOME_CRASH, .fails_first = 4, .width = 1, .retries = 4};
    world_run(&world);
    assert_int_equal(world.tasks[0].attempts, 2);
    assert_int_equal(world.tasks[1].decision.verdict, VERDICT_FLAKY);
}

static void build_error_is_never_attempted(void **state)
{
    World world = world_new(1, 1);
    break_task(&world.tasks[0], OUTCOME_BUILD_ERROR);
    world_run(&world);
    assert_int_equal(world.tasks[0].attempts, 0);
    assert_int_equal(world.tasks[0].decision.reason, REASON_PREPARATION);
    assert_int_equal(world.tasks[0].decision.verdict, VERDICT_FAIL);
}

static void retry_excuses_a_crash_or_timeout_but_not_a_wrong_answer(void **state)
{
    World world = world_new(2, 4);
    fail_once(&world.tasks[0], OUTCOME_CRASH);
    fail_once(&world.tasks[1], OUTCOME_TIMEOUT);
    fail_once(&world.tasks[2], OUTCOME_MISMATCH);
    fail_once(&world.tasks[3], OUTCOME_FAULT);
    world_run(&world);
    for (int i = 0; i < 4; i++)
        assert_int_equal(world.tasks[i].decision.verdict, i < 2 ? VERDICT_FLAKY : VERDICT_FAIL);
    assert_int_equal(world.tasks[2].decision.reason, REASON_RACE);
    assert_int_equal(world_quarantined(&world), 0);
}

static void retry_stays_on_the_model_that_failed(void **state)
{
    World world = world_new(3, 1);
    world.devices[1].model = world.devices[2].model = 1;
    world.tasks[0].failure = OUTCOME_CRASH;
    world.tasks[0].fails_on = 1;
    world_run(&world);
    assert_int_equal(world.tasks[0].decision.verdict, VERDICT_FAIL);
    assert_int_equal(world.devices[0].attempts, 2);
    assert_int_equal(world_quarantined(&world), 0);
}

static void earlier_failure_is_judged_again_when_its_device_is_found_bad(void **state)
{
    for (uint32_t seed = 1; seed <= 50; seed++) {
        World world = world_new(2, 60);
        world.seed = seed;
        world.devices[0].fault = (DrillPlan){.kind = DRILL_CORRUPT, .after = 1, .rate = .4};
        for (int i = 0; i < 60; i++)
            world.tasks[i].retries = 0;
        world_run(&world);
        assert_true(world.devices[0].is_quarantined);
        assert_int_equal(world_count(&world, VERDICT_PASS), 60);
    }
}

static void silent_device_is_found_with_a_single_task(void **state)
{
    World world = world_new(2, 1);
    world.devices[0].fault = (DrillPlan){.kind = DRILL_SILENT, .rate = 1};
    world_run(&world);
    assert_int_equal(world.tasks[0].decision.verdict, VERDICT_PASS);
    assert_true(world.devices[0].is_quarantined);
}

static void device_that_spoils_only_one_task_is_found(void **state)
{
    World world = world_new(2, 10);
    world.devices[0] = (WorldDevice){.fault = {.kind = DRILL_SILENT, .rate = 1}, .only_spoils = 1};
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 10);
    assert_true(world.devices[0].is_quarantined);
}

static void lone_device_that_turns_silent_is_found_by_tasks_that_had_passed(void **state)
{
    World world = world_new(1, 12);
    world.devices[0].fault = (DrillPlan){.kind = DRILL_SILENT, .after = 8, .rate = 1};
    world_run(&world);
    assert_true(world.devices[0].is_quarantined);
    assert_int_equal(world_count(&world, VERDICT_PASS), 8);
    assert_int_equal(world_count(&world, VERDICT_NOT_RUN), 4);
}

static void devices_that_all_refuse_to_open_are_not_quarantined(void **state)
{
    World world = world_new(3, 5);
    for (int i = 0; i < 3; i++)
        world.devices[i].fault = (DrillPlan){.kind = DRILL_INIT, .rate = 1};
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_NOT_RUN), 5);
    assert_int_equal(world_quarantined(&world), 0);

    world = world_new(3, 5);
    world.devices[0].fault = world.devices[1].fault = (DrillPlan){.kind = DRILL_INIT, .rate = 1};
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 5);
    assert_int_equal(world_quarantined(&world), 2);
}

static void busy_device_is_waited_for_and_at_last_set_aside(void **state)
{
    World world = world_new(1, 3);
    world.devices[0].busy_checks = 5;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 3);

    world = world_new(1, 3);
    world.devices[0].busy_checks = INT_MAX;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_NOT_RUN), 3);
    assert_true(world.devices[0].is_set_aside && !world.devices[0].is_quarantined);
}

static void device_leased_for_an_hour_holds_up_no_retry(void **state)
{
    World world = world_new(2, 4);
    world.devices[1].leased_until_ms = 3600 * 1000;
    fail_once(&world.tasks[0], OUTCOME_CRASH);
    world_run(&world);
    assert_int_equal(world.tasks[0].decision.verdict, VERDICT_FLAKY);
    assert_true(world.now_ms < 20 * 1000);
}

static void wide_task_is_not_starved_by_narrow_ones(void **state)
{
    World world = world_new(4, 60);
    for (int i = 0; i < 60; i++)
        world.tasks[i].duration_ms = 100 + i * 37 % 90;
    world.tasks[6].width = 4;
    world.tasks[7].width = 3;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 60);
    assert_true(world.tasks[6].started_ms <= world.tasks[8].started_ms);
    assert_true(world.tasks[7].started_ms <= world.tasks[10].started_ms);
}

static void failure_on_a_shared_device_that_does_not_come_back_is_flaky(void **state)
{
    World world = world_new(2, 20);
    world.per_device = 3;
    fail_once(&world.tasks[4], OUTCOME_MISMATCH);
    world.tasks[4].retries = 0;
    break_task(&world.tasks[9], OUTCOME_MISMATCH);
    world_run(&world);
    assert_int_equal(world.most_sharing, 3);
    assert_int_equal(world_count(&world, VERDICT_PASS), 18);
    assert_int_equal(world.tasks[4].decision.verdict, VERDICT_FLAKY);
    assert_int_equal(world.tasks[9].decision.verdict, VERDICT_FAIL);

    /* It could have shared its device, but there was nothing to share it with. */
    world = world_new(1, 1);
    world.per_device = 3;
    fail_once(&world.tasks[0], OUTCOME_MISMATCH);
    world_run(&world);
    assert_int_equal(world.tasks[0].decision.reason, REASON_RACE);

    world = world_new(2, 20);
    world.per_device = 3;
    world.devices[0].fault = (DrillPlan){.kind = DRILL_SILENT, .rate = 1};
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 20);
    assert_true(world.devices[0].is_quarantined);
}

static World run_crowd(bool has_controls, DrillPlan fault)
{
    World world = world_new(2, 60);
    world.per_device = 4;
    world.has_controls = has_controls;
    world.devices[0].fault = fault;
    for (int i = 0; i < 60; i++)
        world.tasks[i].duration_ms = 500 + 37 * (i % 7);
    for (int i = 0; i < 60; i += 5)
        break_task(&world.tasks[i], OUTCOME_FAULT);
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_FAIL), 12);
    assert_int_equal(world_count(&world, VERDICT_PASS), 48);
    return world;
}

static void failures_with_a_control_do_not_each_empty_a_shared_device(void **state)
{
    World without = run_crowd(false, (DrillPlan){0}), with = run_crowd(true, (DrillPlan){0});
    assert_true(with.devices[0].checks > 1 &&
                2 * with.devices[0].checks < without.devices[0].checks);
    assert_true(with.now_ms < without.now_ms);
    World damaged = run_crowd(true, (DrillPlan){.kind = DRILL_SILENT, .rate = 1});
    assert_true(damaged.devices[0].is_quarantined);
}

static World run_batch(int64_t first_ms, int64_t duration_ms, bool fills_jit_cache)
{
    World world = world_new(1, 60);
    world.per_device = 2;
    world.most_per_device = 8;
    world.is_one_batch = true;
    world.fills_jit_cache = fills_jit_cache;
    for (int i = 0; i < 60; i++)
        world.tasks[i].duration_ms = i ? duration_ms : first_ms;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 60);
    return world;
}

static int count_started(World world, int64_t before_ms)
{
    int count = 0;
    for (int i = 0; i < world.task_count; i++)
        count += world.tasks[i].started_ms < before_ms;
    return count;
}

static void slow_tests_get_more_workers_before_any_is_timed(void **state)
{
    assert_int_equal(count_started(run_batch(3000, 3000, false), 2000), 2);
    assert_int_equal(count_started(run_batch(3000, 3000, true), 2000), 8);
    assert_int_equal(count_started(run_batch(60000, 60000, false), 10000), 8);
}

static void workers_are_added_one_at_a_time(void **state)
{
    assert_in_range(count_started(run_batch(3000, 3000, true), 400), 3, 6);
}

static void one_slow_test_among_quick_ones_adds_no_worker(void **state)
{
    assert_int_equal(run_batch(400, 20, false).most_sharing, 2);
    assert_int_equal(run_batch(400, 1000, false).most_sharing, 8);
}

static void follower_waits_until_a_bad_device_has_been_ruled_out(void **state)
{
    World world = world_new(2, 2);
    world.devices[0].fault = (DrillPlan){.kind = DRILL_SILENT, .rate = 1};
    world.tasks[1].follows = 1;
    world.tasks[1].needs_it = true;
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_PASS), 2);
}

static void silent_device_is_found_when_every_task_needs_several(void **state)
{
    for (int devices = 3; devices <= 8; devices++) {
        World world = world_new(devices, 3);
        world.devices[0].fault = (DrillPlan){.kind = DRILL_SILENT, .rate = 1};
        for (int i = 0; i < 3; i++)
            world.tasks[i].width = 2;
        world_run(&world);
        assert_int_equal(world_count(&world, VERDICT_PASS), 3);
        assert_true(world.devices[0].is_quarantined);
        assert_int_equal(world_quarantined(&world), 1);
    }
}

static void only_the_window_is_prepared_at_once(void **state)
{
    World world = world_new(1, 30);
    world.window_tasks = 3;
    world_run(&world);
    assert_int_equal(world.most_prepared, 3);
}

static void stop_keeps_what_is_known_and_claims_nothing_more(void **state)
{
    World world = world_new(1, 10);
    break_task(&world.tasks[1], OUTCOME_MISMATCH);
    world.stop_at_ms = 380; /* during the retry of task 1 */
    world_run(&world);
    assert_int_equal(world.tasks[0].decision.verdict, VERDICT_PASS);
    assert_int_equal(world.tasks[1].decision.verdict, VERDICT_FAIL);
    assert_int_equal(world_count(&world, VERDICT_NOT_RUN), 8);

    world = world_new(1, 10);
    break_task(&world.tasks[1], OUTCOME_MISMATCH);
    world.stop_at_ms = 280; /* during the check that follows its first failure */
    world_run(&world);
    assert_int_equal(world.tasks[1].decision.verdict, VERDICT_NOT_RUN);
}

static World world_of_commands(int devices, int tasks)
{
    World world = world_new(devices, tasks);
    for (int i = 0; i < tasks; i++)
        world.tasks[i].is_command = true;
    return world;
}

static void commands_that_share_a_port_all_pass_and_are_named(void **state)
{
    for (int devices = 2; devices <= 8; devices += 6) {
        World world = world_of_commands(devices, 20);
        for (int i = 0; i < 20; i++)
            world.tasks[i].port = 1;
        world_run(&world);
        assert_int_equal(world_count(&world, VERDICT_PASS), 20);
        assert_int_equal(world_quarantined(&world), 0);
        for (int i = 0; i < 20; i++)
            assert_int_equal(world.tasks[i].collides, world.tasks[i].first_attempt_failed);
        assert_true(world.tasks[1].collides);
    }
}

static void failure_beside_others_that_no_replay_brings_back_stays_flaky(void **state)
{
    World world = world_of_commands(4, 8);
    fail_once(&world.tasks[1], OUTCOME_CRASH);
    world_run(&world);
    assert_int_equal(world.tasks[1].decision.verdict, VERDICT_FLAKY);
    assert_false(world.tasks[1].collides);
}

static void broken_commands_are_soon_retried_side_by_side(void **state)
{
    World world = world_of_commands(8, 64);
    for (int i = 0; i < 64; i++) {
        break_task(&world.tasks[i], OUTCOME_CRASH);
        world.tasks[i].duration_ms = 10 * 1000;
    }
    world_run(&world);
    assert_int_equal(world_count(&world, VERDICT_FAIL), 64);
    /* Two rounds on eight devices, and a minute of retries that run alone. */
    assert_true(world.now_ms < (2 * 80 + 70) * 1000);
}

static void commands_that_need_one_device_convict_no_other(void **state)
{
    for (int devices = 2; devices <= 4; devices++) {
        World world = world_of_commands(devices, 12);
        for (int i = 0; i < 12; i++)
            world.tasks[i].needs_device = 1;
        world_run(&world);
        assert_int_equal(world_quarantined(&world), 0);
        assert_true(world_count(&world, VERDICT_PASS) < 12);
    }
}

static void devices_that_vanish_together_are_the_hosts_fault(void **state)
{
    World world = world_of_commands(4, 12);
    world.outage.from_ms = 200;
    world.outage.to_ms = INT_MAX;
    world.outage.devices_vanish = true;
    world_run(&world);
    assert_int_equal(world_quarantined(&world), 0);
    assert_int_equal(world_count(&world, VERDICT_PASS), 4);
    assert_int_equal(world_count(&world, VERDICT_NOT_RUN), 8);
}

static void task_that_kills_devices_takes_the_second_only_when_the_rest_are_done(void **state)
{
    for (int devices = 2; devices <= 8; devices += 3) {
        World world = world_of_commands(devices, 20);
        world.tasks[0].kills = KILLS_AND_FAILS;
        world_run(&world);
        assert_int_equal(world.tasks[0].decision.reason, REASON_KILLS_DEVICES);
        assert_int_equal(world.tasks[0].decision.verdict, VERDICT_FAIL);
        assert_int_equal(world_count(&world, VERDICT_PASS), 19);
        assert_int_equal(world_quarantined(&world), 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(green_run_costs_one_check_a_device_and_nothing_more),
        cmocka_unit_test(one_task_checks_one_device_of_many),
        cmocka_unit_test(lost_device_requeues_task_without_spending_a_retry),
        cmocka_unit_test(two_broken_tasks_retire_none_of_four_devices),
        cmocka_unit_test(reproduced_failure_is_retried_once_on_another_device),
        cmocka_unit_test(crash_gets_every_retry_only_when_asked_for_more_than_usual),
        cmocka_unit_test(build_error_is_never_attempted),
        cmocka_unit_test(retry_excuses_a_crash_or_timeout_but_not_a_wrong_answer),
        cmocka_unit_test(retry_stays_on_the_model_that_failed),
        cmocka_unit_test(earlier_failure_is_judged_again_when_its_device_is_found_bad),
        cmocka_unit_test(silent_device_is_found_with_a_single_task),
        cmocka_unit_test(device_that_spoils_only_one_task_is_found),
        cmocka_unit_test(lone_device_that_turns_silent_is_found_by_tasks_that_had_passed),
        cmocka_unit_test(devices_that_all_refuse_to_open_are_not_quarantined),
        cmocka_unit_test(busy_device_is_waited_for_and_at_last_set_aside),
        cmocka_unit_test(device_leased_for_an_hour_holds_up_no_retry),
        cmocka_unit_test(wide_task_is_not_starved_by_narrow_ones),
        cmocka_unit_test(failure_on_a_shared_device_that_does_not_come_back_is_flaky),
        cmocka_unit_test(failures_with_a_control_do_not_each_empty_a_shared_device),
        cmocka_unit_test(slow_tests_get_more_workers_before_any_is_timed),
        cmocka_unit_test(workers_are_added_one_at_a_time),
        cmocka_unit_test(one_slow_test_among_quick_ones_adds_no_worker),
        cmocka_unit_test(follower_waits_until_a_bad_device_has_been_ruled_out),
        cmocka_unit_test(silent_device_is_found_when_every_task_needs_several),
        cmocka_unit_test(only_the_window_is_prepared_at_once),
        cmocka_unit_test(stop_keeps_what_is_known_and_claims_nothing_more),
        cmocka_unit_test(commands_that_share_a_port_all_pass_and_are_named),
        cmocka_unit_test(failure_beside_others_that_no_replay_brings_back_stays_flaky),
        cmocka_unit_test(broken_commands_are_soon_retried_side_by_side),
        cmocka_unit_test(commands_that_need_one_device_convict_no_other),
        cmocka_unit_test(devices_that_vanish_together_are_the_hosts_fault),
        cmocka_unit_test(task_that_kills_devices_takes_the_second_only_when_the_rest_are_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
