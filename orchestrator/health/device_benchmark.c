#include "orchestrator/health/device_benchmark.h"

#include "base/text.h"

/* The default timeout of a request, as a multiple of the probe's. A request lasts a second or so,
 * but the first matmul also loads half a gigabyte of library. */
enum { TIMEOUT_IN_PROBES = 4 };

/* These variables are unset for a device benchmark. They change the work that is measured, so a job
 * that sets them could find a healthy device slower than its history. */
static char *const OVERRIDES[] = {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                  "CUDA_LAUNCH_BLOCKING", NULL};

static int64_t timeout_ms(const HealthCheck *check)
{
    const HealthRequest *request = check->request;
    return request->timeout_ms
               ? request->timeout_ms
               : TIMEOUT_IN_PROBES * settings_probe_timeout_ms(request->settings, check->platform);
}

static void set_awaited(CheckedDevice *checked, bool is_awaited)
{
    checked->check->awaited += is_awaited - checked->is_awaited;
    checked->is_awaited = is_awaited;
}

static void set_loaded(CheckedDevice *checked, bool is_loaded)
{
    checked->check->loaded += is_loaded - checked->is_loaded;
    checked->is_loaded = is_loaded;
}

/* Anything but a wrong result or a hardware error could be the library's or the host's doing. The
 * last probe may yet blame the device. */
static void fail(CheckedDevice *checked, const Result *result)
{
    Outcome outcome = result->outcome;
    if (outcome == OUTCOME_MISMATCH || outcome == OUTCOME_DEVICE_ERROR)
        checked_quarantine(checked, outcome == OUTCOME_MISMATCH, "%s: %s", checked->doing,
                           result->message);
    else
        checked_skip(checked, "%s: %s", checked->doing, result->message);
}

/* A message is either the answer to a request, or a heartbeat from a device that is running a load.
 */
static void on_message(const json_t *message, void *data)
{
    CheckedDevice *checked = data;
    if (checked->state != HEALTH_OK)
        return;
    if (json_get_bool(message, "loaded")) {
        if (!checked->wants_load)
            return;
        child_set_timeout(checked->benchmark, timeout_ms(checked->check));
        set_loaded(checked, true);
    } else {
        child_set_timeout(checked->benchmark, 0);
        set_loaded(checked, false);
        result_clear(&checked->answer);
        json_get_result(message, &checked->answer);
        checked_log(checked, "answer", message);
        const char *library = json_get_text(checked->answer.metrics, "library");
        checked->library = library ? g_intern_string(library) : checked->library;
        if (checked->answer.outcome != OUTCOME_PASS && checked->answer.outcome != OUTCOME_SKIP)
            fail(checked, &checked->answer);
    }
    set_awaited(checked, false);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    CheckedDevice *checked = data;
    const HealthCheck *check = checked->check;
    checked->benchmark = NULL;
    set_awaited(checked, false);
    set_loaded(checked, false);
    if (ending->tail) {
        g_autoptr(json_t) tail = json_text(ending->tail);
        checked_log(checked, "output", tail);
    }
    if (ending->stuck && checked->state != HEALTH_QUARANTINED) {
        checked_quarantine(checked, false, "a process on it could not be killed");
    } else if (checked_is_active(checked) && checked->doing) {
        g_auto(Result) result = {0};
        g_autofree char *how = text_wait_status(ending->wait_status);
        if (!child_explain_end(ending, reason, timeout_ms(check), &result))
            result_set(&result, OUTCOME_CRASH, "its process %s", how);
        platform_explain_abort(check->platform, ending->wait_status, ending->tail, &result);
        fail(checked, &result);
    }
}

static void expect_answer(CheckedDevice *checked, char *doing)
{
    g_free(checked->doing);
    checked->doing = doing;
    set_awaited(checked, true);
    child_set_timeout(checked->benchmark, timeout_ms(checked->check));
}

void device_benchmark_start_all(HealthCheck *check)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    g_auto(GStrv) argv = children_runner_argv("device-benchmark", check->platform->name);
    FOR_EACH_DEVICE (checked, check) {
        if (!checked_is_active(checked))
            continue;
        g_auto(GStrv) environment = handle_runner_environment(checked->handle, OVERRIDES, false);
        checked->benchmark =
            child_start(check->loop->children, &(Spawn){.argv = argv, .environment = environment},
                        &EVENTS, checked);
        expect_answer(checked, g_strdup("opening it"));
        health_check_wait_for_room(check);
    }
    health_check_wait(check);
    FOR_EACH_DEVICE (checked, check) {
        const json_t *facts = device_benchmark_answer(checked);
        checked->scale =
            shapes_scale(json_get_int(facts, "memory_bytes"), (int)json_get_int(facts, "units"));
    }
}

void device_benchmark_stop_all(HealthCheck *check)
{
    FOR_EACH_DEVICE (checked, check) {
        g_clear_pointer(&checked->doing, g_free);
        if (checked->benchmark && checked_is_active(checked))
            child_dismiss(checked->benchmark);
    }
    /* Wait for the processes to end, because a device in exclusive mode would not open for the last
     * probe until they have. */
    FOR_EACH_DEVICE (checked, check)
        while (checked->benchmark && !check->loop->stop_reason)
            loop_wait(check->loop, INT64_MAX);
}

static char *describe(const CheckedDevice *checked, const char *request)
{
    if (text_index((const char *[]){"memory", "copy", "transfer", NULL}, request) >= 0)
        return g_strdup_printf("the %s test", request);
    g_autofree char *shape = matmul_shape_name(&checked->matmul);
    return g_strdup_printf("the %s %s of %s", PRECISION_NAMES[checked->matmul.precision],
                           g_str_equal(request, "load") ? "load" : "matmul", shape);
}

void device_benchmark_ask(CheckedDevice *checked, const char *request, json_t *fields)
{
    g_autoptr(json_t) message =
        json_pack("{ss sI si}", "do", request, "seed",
                  (json_int_t)checked->check->request->settings->seed, "drill", checked->drill);
    json_object_update_new(message, fields);
    if (!checked_is_active(checked))
        return;
    checked_log(checked, "request", message);
    checked->wants_load = g_str_equal(request, "load");
    set_loaded(checked, false);
    expect_answer(checked, describe(checked, request));
    channel_send(child_channel(checked->benchmark), json_incref(message), NULL, 0);
}

void device_benchmark_ask_all(const GPtrArray *devices, const char *request, json_t *fields)
{
    for (guint i = 0; i < devices->len; i++)
        device_benchmark_ask(checked_at(devices, i), request, json_incref(fields));
    json_decref(fields);
    if (devices->len)
        health_check_wait(checked_at(devices, 0)->check);
}

const json_t *device_benchmark_answer(const CheckedDevice *checked)
{
    return checked_is_active(checked) && checked->answer.outcome == OUTCOME_PASS
               ? checked->answer.metrics
               : NULL;
}
