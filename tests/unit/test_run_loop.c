/* Runs the real run loop and policy with a fake kind of task, fake probes and a fake clock, so that
 * hours pass in no time and no process is started. The linker's --wrap puts the fakes in place. */
#include "base/files.h"
#include "base/text.h"
#include "orchestrator/device/check.h"
#include "orchestrator/triage/triage.h"
#include "tests/unit/support.h"

enum { SECOND_MS = 1000, HOUR_MS = 3600 * SECOND_MS, MAX_DEVICES = 8 };

/* How a fake task behaves, and what happened to it. */
typedef struct {
    int64_t build_ms, run_ms;
    Outcome build, first; /* of its preparations and of its first attempt; OUTCOME_NONE passes */
    Outcome later;
    int attempts;
    int64_t started_ms, ended_ms; /* of its last attempt */
} Script;

typedef struct Event {
    int64_t due_ms;
    void (*happen)(const struct Event *event);
    Script *script;
    int device;
    PrepareRequest *preparing;
    AttemptDone attempted;
    CheckDone checked;
    void *data;
} Event;

typedef struct {
    char *directory;
    Settings settings;
    GPtrArray *tasks, *selected;
    Journal *journal;
    GQueue events; /* by due time */
    int64_t now_ms, stop_ms;
    int64_t dies_ms[MAX_DEVICES], busy_until_ms[MAX_DEVICES]; /* 0 for never */
    bool is_running[MAX_DEVICES];
} Fixture;

static Fixture fake;

static int sooner_first(const void *a, const void *b, void *unused)
{
    return ((const Event *)a)->due_ms > ((const Event *)b)->due_ms ? 1 : -1;
}

static void schedule(int64_t delay_ms, Event event)
{
    event.due_ms = fake.now_ms + delay_ms;
    g_queue_insert_sorted(&fake.events, g_memdup2(&event, sizeof event), sooner_first, NULL);
}

static bool is_dead(int device)
{
    return fake.dies_ms[device] && fake.now_ms >= fake.dies_ms[device];
}

static void end_check(const Event *event)
{
    CheckReport report = {CHECK_HEALTHY};
    if (is_dead(event->device))
        report = (CheckReport){CHECK_FAILED, "the probe's sum is wrong"};
    else if (fake.now_ms < fake.busy_until_ms[event->device])
        report = (CheckReport){CHECK_BUSY, "another process has it"};
    event->checked(&report, event->data);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names */
__typeof__(g_get_monotonic_time) __wrap_g_get_monotonic_time;
__typeof__(loop_wait) __wrap_loop_wait;
__typeof__(loop_drain) __wrap_loop_drain;
__typeof__(check_start) __wrap_check_start;

gint64 __wrap_g_get_monotonic_time(void)
{
    return fake.now_ms * 1000;
}

void __wrap_loop_wait(Loop *loop, int64_t wake_ms)
{
    const Event *next = g_queue_peek_head(&fake.events);
    int64_t until_ms = MIN(MAX(wake_ms, fake.now_ms + 1), next ? next->due_ms : INT64_MAX);
    assert_true(until_ms < INT64_MAX); /* or else the run would wait for ever */
    if (fake.stop_ms && until_ms >= fake.stop_ms && !loop->stop_reason) {
        fake.now_ms = fake.stop_ms;
        loop_stop(loop, "the test stopped it");
        for (GList *link = fake.events.head; link; link = link->next)
            ((Event *)link->data)->due_ms = fake.now_ms;
        return;
    }
    fake.now_ms = until_ms;
    if (next && next->due_ms == until_ms) {
        g_autofree Event *event = g_queue_pop_head(&fake.events);
        event->happen(event);
    }
}

void __wrap_loop_drain(Loop *loop)
{
    while (fake.events.length)
        __wrap_loop_wait(loop, INT64_MAX);
}

void __wrap_check_start(DeviceHandle *handle, const Settings *settings, const CheckRequest *request,
                        CheckDone done, void *data)
{
    schedule(
        0,
        (Event){.happen = end_check, .device = handle->device->id, .checked = done, .data = data});
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

static void end_preparation(const Event *event)
{
    if (event->script->build)
        result_set(&event->preparing->preparation->result, event->script->build, "no such header");
    prepare_finish(event->preparing);
}

static void fake_prepare(PrepareRequest *request)
{
    Script *script = request->selected->task->data;
    schedule(script->build_ms,
             (Event){.happen = end_preparation, .script = script, .preparing = request});
}

static void end_attempt(const Event *event)
{
    Script *script = event->script;
    Outcome outcome = is_dead(event->device) ? OUTCOME_CRASH
                      : script->attempts     ? script->later
                                             : script->first;
    script->attempts++;
    script->ended_ms = fake.now_ms;
    fake.is_running[event->device] = false;
    Result result = {outcome ? outcome : OUTCOME_PASS, outcome ? "it went wrong" : NULL};
    event->attempted(&(AttemptReport){.end.result = &result, .facts.culprit = -1}, event->data);
}

static void fake_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    Script *script = request->selected->task->data;
    int device = request->handles[0]->device->id;
    assert_false(fake.is_running[device]);
    assert_int_equal(request->preparation->result.outcome, OUTCOME_PASS);
    fake.is_running[device] = true;
    script->started_ms = fake.now_ms;
    schedule(script->run_ms, (Event){.happen = end_attempt,
                                     .script = script,
                                     .device = device,
                                     .attempted = done,
                                     .data = data});
}

static const Kind FAKE_KIND = {.name = "fake", .start = fake_start, .prepare = fake_prepare};

static int set_up(void **state)
{
    fake = (Fixture){.directory = g_dir_make_tmp("cordon-test-XXXXXX", NULL),
                     .tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                     .now_ms = HOUR_MS};
    fake.journal = journal_create(NULL, NULL);
    fake.settings = (Settings){
        .selection = {.platforms = 1U << text_index(platform_names(), "cudasim"), .runtime = -1},
        .timeout_ms = SETTINGS_DEFAULT_TIMEOUT_MS,
        .retries = -1,
        .jobs = 2,
        .repeat = 1,
        .per_device = 1,
        .cache_directory = fake.directory,
        .state_directory = fake.directory,
        .limits = {.memory_bytes = 1 << 30}};
    return 0;
}

static int tear_down(void **state)
{
    journal_free(fake.journal);
    g_clear_pointer(&fake.selected, g_ptr_array_unref);
    g_ptr_array_unref(fake.tasks);
    files_remove_tree(fake.directory);
    g_free(fake.directory);
    return 0;
}

static Task *add_task(Script script)
{
    g_autofree char *name = g_strdup_printf("task%02u", fake.tasks->len);
    Task *task = task_new(&FAKE_KIND, name, fake.directory);
    task->data = g_memdup2(&script, sizeof script);
    task->free_data = g_free;
    g_ptr_array_add(fake.tasks, task);
    return task;
}

/* Returns how long the run took on the fake clock. */
static int64_t run_on(int devices)
{
    int64_t started_ms = fake.now_ms;
    fake.settings.limits.cpus = devices;
    fake.selected = selection_apply(&fake.settings.selection, fake.tasks);
    assert_true(run_tasks(&(RunRequest){&fake.settings, fake.directory, fake.selected, fake.journal,
                                        (char *[]){"run", NULL}, &DEPENDENCY_TRIAGE},
                          NULL));
    return fake.now_ms - started_ms;
}

static const Script *script_of(const Task *task)
{
    return task->data;
}

static const TaskRecord *record_of(const Task *task)
{
    guint position = 0;
    assert_true(g_ptr_array_find(fake.tasks, task, &position));
    return journal_record(fake.journal)->tasks->pdata[position];
}

static const AttemptRecord *attempt_of(const Task *task, guint number)
{
    assert_true(number < record_of(task)->attempts->len);
    return record_of(task)->attempts->pdata[number];
}

static guint count_verdicts(Verdict verdict)
{
    return journal_record(fake.journal)->counts[verdict];
}

static void test_no_device_idles_while_a_task_is_ready(void **state)
{
    for (int i = 0; i < 20; i++)
        add_task((Script){.run_ms = HOUR_MS});
    assert_int_equal(run_on(4), 5 * HOUR_MS);
    assert_int_equal(count_verdicts(VERDICT_PASS), 20);
}

static void test_a_slow_build_holds_up_no_other_task(void **state)
{
    const Task *slow = add_task((Script){.build_ms = HOUR_MS, .run_ms = SECOND_MS});
    const Task *quick = add_task((Script){.build_ms = SECOND_MS, .run_ms = SECOND_MS});
    assert_int_equal(run_on(1), HOUR_MS + SECOND_MS);
    assert_true(script_of(quick)->ended_ms < script_of(slow)->started_ms);
}

static void test_a_task_that_does_not_build_takes_no_device(void **state)
{
    const Task *task = add_task((Script){.build = OUTCOME_BUILD_ERROR});
    run_on(2);
    assert_int_equal(script_of(task)->attempts, 0);
    assert_int_equal(record_of(task)->verdict, VERDICT_FAIL);
    assert_contains(record_of(task)->message, "no such header");
}

static void test_a_failure_is_retried_on_another_device(void **state)
{
    const Task *task =
        add_task((Script){.run_ms = SECOND_MS, .first = OUTCOME_CRASH, .later = OUTCOME_CRASH});
    run_on(2);
    assert_int_equal(record_of(task)->verdict, VERDICT_FAIL);
    assert_string_not_equal(attempt_of(task, 0)->device, attempt_of(task, 1)->device);
}

static void test_a_wrong_answer_is_not_excused_by_a_later_pass(void **state)
{
    const Task *task = add_task((Script){.run_ms = SECOND_MS, .first = OUTCOME_MISMATCH});
    run_on(2);
    assert_int_equal(record_of(task)->verdict, VERDICT_FAIL);
    assert_contains(record_of(task)->message, "suspect a race");
}

static void test_a_device_that_dies_is_quarantined_and_no_task_is_blamed(void **state)
{
    for (int i = 0; i < 6; i++)
        add_task((Script){.run_ms = 10 * SECOND_MS});
    fake.dies_ms[1] = fake.now_ms + 15 * SECOND_MS;
    run_on(2);
    assert_int_equal(count_verdicts(VERDICT_PASS), 6);
    const GPtrArray *devices = journal_record(fake.journal)->devices;
    assert_false(((const DeviceRecord *)devices->pdata[0])->is_quarantined);
    assert_true(((const DeviceRecord *)devices->pdata[1])->is_quarantined);
}

static void test_a_busy_device_is_waited_for(void **state)
{
    const Task *task = add_task((Script){0});
    fake.busy_until_ms[0] = fake.now_ms + 10 * SECOND_MS;
    assert_in_range(run_on(1), 10 * SECOND_MS, 15 * SECOND_MS);
    assert_int_equal(record_of(task)->verdict, VERDICT_PASS);
}

static void test_a_device_that_stays_busy_is_given_up_but_not_quarantined(void **state)
{
    const Task *task = add_task((Script){0});
    fake.busy_until_ms[0] = fake.now_ms + HOUR_MS;
    assert_in_range(run_on(1), 30 * SECOND_MS, 40 * SECOND_MS);
    assert_int_equal(record_of(task)->verdict, VERDICT_NOT_RUN);
    assert_contains(record_of(task)->message, "it stayed busy");
}

static void test_a_stop_keeps_the_verdicts_and_blames_nobody(void **state)
{
    for (int i = 0; i < 5; i++)
        add_task((Script){.run_ms = HOUR_MS});
    fake.stop_ms = fake.now_ms + HOUR_MS + SECOND_MS;
    assert_int_equal(run_on(2), HOUR_MS + SECOND_MS);
    assert_int_equal(count_verdicts(VERDICT_PASS), 2);
    assert_int_equal(count_verdicts(VERDICT_NOT_RUN), 3);
}

static void test_tasks_with_one_lock_take_turns(void **state)
{
    for (int i = 0; i < 3; i++)
        add_task((Script){.run_ms = HOUR_MS})->locks = g_strsplit("port", " ", 0);
    add_task((Script){.run_ms = HOUR_MS});
    assert_int_equal(run_on(4), 3 * HOUR_MS);
}

static void test_nothing_runs_beside_a_task_that_runs_alone(void **state)
{
    add_task((Script){.run_ms = HOUR_MS})->runs_alone = true;
    add_task((Script){.run_ms = HOUR_MS});
    add_task((Script){.run_ms = HOUR_MS});
    assert_int_equal(run_on(4), 2 * HOUR_MS);
}

static void test_one_failure_among_repeats_is_a_race(void **state)
{
    const Task *task = add_task((Script){.run_ms = SECOND_MS, .first = OUTCOME_MISMATCH});
    fake.settings.repeat = 20;
    fake.settings.retries = 0;
    run_on(1);
    assert_int_equal(record_of(task)->verdict, VERDICT_FAIL);
    assert_contains(record_of(task)->message, "1 of 20 repeats did not pass: suspect a race");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_no_device_idles_while_a_task_is_ready),
        TEST(test_a_slow_build_holds_up_no_other_task),
        TEST(test_a_task_that_does_not_build_takes_no_device),
        TEST(test_a_failure_is_retried_on_another_device),
        TEST(test_a_wrong_answer_is_not_excused_by_a_later_pass),
        TEST(test_a_device_that_dies_is_quarantined_and_no_task_is_blamed),
        TEST(test_a_busy_device_is_waited_for),
        TEST(test_a_device_that_stays_busy_is_given_up_but_not_quarantined),
        TEST(test_a_stop_keeps_the_verdicts_and_blames_nobody),
        TEST(test_tasks_with_one_lock_take_turns),
        TEST(test_nothing_runs_beside_a_task_that_runs_alone),
        TEST(test_one_failure_among_repeats_is_a_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
