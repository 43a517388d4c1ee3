#include "base/text.h"
#include "orchestrator/health/checkup.h"

/* A request lasts a second or so; the first matmul also loads half a gigabyte of library. */
enum { TIMEOUT_IN_PROBES = 4 };

/* Unset for a gauge: with them one job would measure other work than the next, and so could find a
 * healthy device slower than its history. */
static char *const OVERRIDES[] = {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                  "CUDA_LAUNCH_BLOCKING", NULL};

static int64_t timeout_ms(const Checkup *checkup)
{
    const HealthRequest *request = checkup->request;
    return request->timeout_ms ? request->timeout_ms
                               : TIMEOUT_IN_PROBES * settings_probe_timeout_ms(request->settings,
                                                                               checkup->platform);
}

static void set_awaited(Subject *subject, bool is_awaited)
{
    subject->checkup->awaited += is_awaited - subject->is_awaited;
    subject->is_awaited = is_awaited;
}

static void set_loaded(Subject *subject, bool is_loaded)
{
    subject->checkup->loaded += is_loaded - subject->is_loaded;
    subject->is_loaded = is_loaded;
}

/* Anything but a wrong result or a hardware error could be the library's or the host's doing. The
 * last probe may yet blame the device. */
static void fail(Subject *subject, const Result *result)
{
    Outcome outcome = result->outcome;
    if (outcome == OUTCOME_MISMATCH || outcome == OUTCOME_DEVICE_ERROR)
        subject_convict(subject, outcome == OUTCOME_MISMATCH, "%s: %s", subject->doing,
                        result->message);
    else
        subject_excuse(subject, "%s: %s", subject->doing, result->message);
}

static void on_message(const json_t *message, void *data)
{
    Subject *subject = data;
    if (subject->standing != STANDING_SOUND)
        return;
    if (json_get_bool(message, "loaded")) {
        if (!subject->wants_load)
            return;
        child_set_timeout(subject->gauge, timeout_ms(subject->checkup));
        set_loaded(subject, true);
    } else {
        child_set_timeout(subject->gauge, 0);
        set_loaded(subject, false);
        result_clear(&subject->answer);
        json_get_result(message, &subject->answer);
        subject_log(subject, "answer", message);
        const char *library = json_get_text(subject->answer.metrics, "library");
        subject->library = library ? g_intern_string(library) : subject->library;
        if (subject->answer.outcome != OUTCOME_PASS && subject->answer.outcome != OUTCOME_SKIP)
            fail(subject, &subject->answer);
    }
    set_awaited(subject, false);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    Subject *subject = data;
    const Checkup *checkup = subject->checkup;
    subject->gauge = NULL;
    set_awaited(subject, false);
    set_loaded(subject, false);
    if (ending->tail) {
        g_autoptr(json_t) tail = json_text(ending->tail);
        subject_log(subject, "output", tail);
    }
    if (ending->stuck && subject->standing != STANDING_QUARANTINED) {
        subject_convict(subject, false, "a process on it could not be killed");
    } else if (subject_is_in(subject) && subject->doing) {
        g_auto(Result) result = {0};
        g_autofree char *how = text_wait_status(ending->wait_status);
        if (!child_explain_end(ending, reason, timeout_ms(checkup), &result))
            result_set(&result, OUTCOME_CRASH, "its process %s", how);
        platform_explain_abort(checkup->platform, ending->wait_status, ending->tail, &result);
        fail(subject, &result);
    }
}

static void expect_answer(Subject *subject, char *doing)
{
    g_free(subject->doing);
    subject->doing = doing;
    set_awaited(subject, true);
    child_set_timeout(subject->gauge, timeout_ms(subject->checkup));
}

void gauges_start(Checkup *checkup)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    g_auto(GStrv) argv = children_runner_argv("gauge", checkup->platform->name);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (!subject_is_in(subject))
            continue;
        g_auto(GStrv) environment = handle_runner_environment(subject->handle, OVERRIDES, false);
        subject->gauge =
            child_start(checkup->loop->children, &(Spawn){.argv = argv, .environment = environment},
                        &EVENTS, subject);
        expect_answer(subject, g_strdup("opening it"));
        checkup_wait_for_room(checkup);
    }
    checkup_wait(checkup);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        const json_t *facts = gauge_answer(subject);
        subject->scale =
            shapes_scale(json_get_int(facts, "memory_bytes"), (int)json_get_int(facts, "units"));
    }
}

void gauges_stop(Checkup *checkup)
{
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        g_clear_pointer(&subject->doing, g_free);
        if (subject->gauge && subject_is_in(subject))
            child_dismiss(subject->gauge);
    }
    /* A device in exclusive mode opens for one process at a time. */
    for (guint i = 0; i < checkup->subjects->len; i++)
        while (subject_at(checkup->subjects, i)->gauge && !checkup->loop->stop_reason)
            loop_wait(checkup->loop, INT64_MAX);
}

static char *describe(const Subject *subject, const char *request)
{
    if (text_index((const char *[]){"memory", "copy", "transfer", NULL}, request) >= 0)
        return g_strdup_printf("the %s test", request);
    g_autofree char *shape = matmul_shape_name(&subject->matmul);
    return g_strdup_printf("the %s %s of %s", PRECISION_NAMES[subject->matmul.precision],
                           g_str_equal(request, "load") ? "load" : "matmul", shape);
}

void gauge_ask(Subject *subject, const char *request, json_t *fields)
{
    g_autoptr(json_t) message =
        json_pack("{ss sI si}", "do", request, "seed",
                  (json_int_t)subject->checkup->request->settings->seed, "drill", subject->drill);
    json_object_update_new(message, fields);
    if (!subject_is_in(subject))
        return;
    subject_log(subject, "request", message);
    subject->wants_load = g_str_equal(request, "load");
    set_loaded(subject, false);
    expect_answer(subject, describe(subject, request));
    channel_send(child_channel(subject->gauge), json_incref(message), NULL, 0);
}

void gauges_ask(const GPtrArray *subjects, const char *request, json_t *fields)
{
    for (guint i = 0; i < subjects->len; i++)
        gauge_ask(subject_at(subjects, i), request, json_incref(fields));
    json_decref(fields);
    if (subjects->len)
        checkup_wait(subject_at(subjects, 0)->checkup);
}

const json_t *gauge_answer(const Subject *subject)
{
    return subject_is_in(subject) && subject->answer.outcome == OUTCOME_PASS
               ? subject->answer.metrics
               : NULL;
}
