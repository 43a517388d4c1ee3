#include "orchestrator/device/monitor.h"

#include "base/text.h"

/* Listing the devices gets a longer timeout, because without persistence mode the driver must first
 * start every GPU of the host. */
enum { INVENTORY_TIMEOUT_FACTOR = 6 };

/* Opening and closing a GPU takes about this long, so few processes that use one are missed. */
enum { PROCESS_POLL_MS = 250 };

typedef struct {
    enum { ASKS_HEALTH, ASKS_READINGS, ASKS_PROCESSES } kind; /* says which callback is set */
    HealthDone health_done;
    ReadingsDone readings_done;
    ProcessSeen process_seen;
    void *data;
} Question;

struct DeviceMonitor {
    Child *child; /* NULL once it has ended */
    int64_t timeout_ms;
    json_t *inventory;
    json_t *numbers; /* the host number of each device, or NULL */
    GQueue questions;
    Question process_poll;
    guint poll_timer;
};

#define SILENCE "health queries went unanswered"

static void report_processes(const Question *question, const json_t *message)
{
    size_t i;
    json_t *process;
    json_array_foreach (json_object_get(message, "processes"), i, process) {
        g_auto(GStrv) devices = json_dup_strv(process, "devices");
        question->process_seen(&(GpuProcessReport){(int)json_get_int(process, "pid"),
                                                   json_get_text(process, "gpu"), devices},
                               question->data);
    }
}

/* Calls the question's callback. `message` is NULL if the device monitor has ended. */
static void answer(const Question *question, const json_t *message)
{
    g_auto(Result) readings = {0};
    if (question->kind == ASKS_PROCESSES) {
        report_processes(question, message);
        return;
    }
    if (question->kind == ASKS_HEALTH) {
        question->health_done(&(HealthReport){(Evidence)json_get_int(message, "evidence"),
                                              json_get_text(message, "findings"),
                                              message ? json_get_text(message, "notes") : SILENCE,
                                              json_get_text(message, "holders")},
                              question->data);
        return;
    }
    if (message)
        json_get_result(message, &readings);
    else
        result_set(&readings, OUTCOME_ENVIRONMENT_ERROR, SILENCE);
    question->readings_done(&readings, question->data);
}

static void on_message(const json_t *message, void *data)
{
    DeviceMonitor *monitor = data;
    if (json_object_get(message, "numbers")) {
        json_decref(monitor->numbers);
        monitor->numbers = json_incref(json_object_get(message, "numbers"));
        return;
    }
    g_autofree Question *question = g_queue_pop_head(&monitor->questions);
    child_set_timeout(monitor->child, monitor->questions.length ? monitor->timeout_ms : 0);
    if (!monitor->inventory)
        monitor->inventory = json_incref((json_t *)message);
    else if (question)
        answer(question, message);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    DeviceMonitor *monitor = data;
    monitor->child = NULL;
    g_clear_handle_id(&monitor->poll_timer, g_source_remove);
    if (!monitor->inventory) {
        g_auto(Result) result = {0};
        g_autofree char *how = text_wait_status(ending->wait_status);
        child_explain_end(ending, reason, monitor->timeout_ms * INVENTORY_TIMEOUT_FACTOR, &result);
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "the driver did not list its devices: %s; see the kernel log, or reboot",
                   result.message ? result.message : how);
        monitor->inventory = json_from_result(&result);
    }
    for (Question *question; (question = g_queue_pop_head(&monitor->questions)); g_free(question))
        answer(question, NULL);
}

DeviceMonitor *monitor_start(Children *children, const char *platform, int64_t timeout_ms)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    DeviceMonitor *monitor = g_new(DeviceMonitor, 1);
    *monitor = (DeviceMonitor){.timeout_ms = timeout_ms};
    g_auto(GStrv) argv = children_runner_argv("monitor", platform);
    monitor->child = child_start(children, &(Spawn){.argv = argv}, &EVENTS, monitor);
    child_set_timeout(monitor->child, timeout_ms * INVENTORY_TIMEOUT_FACTOR);
    return monitor;
}

void monitor_await_inventory(const DeviceMonitor *monitor, Loop *loop)
{
    while (!monitor->inventory && !loop->stop_reason)
        loop_wait(loop, INT64_MAX);
}

const json_t *monitor_devices(const DeviceMonitor *monitor, Result *result)
{
    json_get_result(monitor->inventory, result);
    if (result->outcome == OUTCOME_PASS)
        return json_object_get(monitor->inventory, "devices");
    result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s",
               result->message ? result->message : "the run was stopped");
    return NULL;
}

static void ask(DeviceMonitor *monitor, Question question, int device, const char *flag,
                bool is_set)
{
    if (!monitor->child) {
        answer(&question, NULL);
        return;
    }
    if (!monitor->questions.length)
        child_set_timeout(monitor->child, monitor->timeout_ms);
    g_queue_push_tail(&monitor->questions, g_memdup2(&question, sizeof question));
    channel_send(child_channel(monitor->child),
                 json_pack("{si sb}", "device", device, flag, is_set), NULL, 0);
}

void monitor_ask(DeviceMonitor *monitor, int device, bool after_failure, HealthDone done,
                 void *data)
{
    ask(monitor, (Question){ASKS_HEALTH, .health_done = done, .data = data}, device,
        "after_failure", after_failure);
}

void monitor_forget(DeviceMonitor *monitor, int device)
{
    if (monitor->child)
        channel_send(child_channel(monitor->child),
                     json_pack("{si sb}", "device", device, "forget", true), NULL, 0);
}

void monitor_read(DeviceMonitor *monitor, int device, ReadingsDone done, void *data)
{
    ask(monitor, (Question){ASKS_READINGS, .readings_done = done, .data = data}, device, "read",
        true);
}

int monitor_host_number(const DeviceMonitor *monitor, int device)
{
    const json_t *number = json_array_get(monitor->numbers, (size_t)device);
    return number ? (int)json_integer_value(number) : -1;
}

static gboolean on_poll(void *data)
{
    DeviceMonitor *monitor = data;
    if (!monitor->questions.length)
        ask(monitor, monitor->process_poll, 0, "processes", true);
    return G_SOURCE_CONTINUE;
}

void monitor_expect_commands(DeviceMonitor *monitor, ProcessSeen seen, void *data)
{
    g_assert(!monitor->poll_timer);
    monitor->process_poll = (Question){ASKS_PROCESSES, .process_seen = seen, .data = data};
    if (!monitor->child)
        return;
    channel_send(child_channel(monitor->child), json_pack("{sb}", "numbers", true), NULL, 0);
    monitor->poll_timer = g_timeout_add(PROCESS_POLL_MS, on_poll, monitor);
}

void monitor_dismiss(DeviceMonitor *monitor)
{
    g_clear_handle_id(&monitor->poll_timer, g_source_remove);
    if (monitor->child)
        child_dismiss(monitor->child);
}

void monitor_cancel(DeviceMonitor *monitor)
{
    if (monitor->child)
        child_stop(monitor->child, STOP_CANCELLED);
}

void monitor_free(DeviceMonitor *monitor)
{
    g_clear_handle_id(&monitor->poll_timer, g_source_remove);
    json_decref(monitor->inventory);
    json_decref(monitor->numbers);
    g_queue_clear_full(&monitor->questions, g_free);
    g_free(monitor);
}
