/* A device's standing in a checkup, and its log. */
#include "base/clock.h"
#include "base/secrets.h"
#include "orchestrator/health/checkup.h"

#include <errno.h>

enum { STARTS_AT_ONCE = 8 };

static const Precision SOAK_PRECISION = PRECISION_BF16;

#define FORMATTED(text, format)                                                                    \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    g_autofree char *text = g_strdup_vprintf(format, args);                                        \
    va_end(args)

Subject *subject_new(Checkup *checkup, DeviceHandle *handle)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){.checkup = checkup,
                         .handle = handle,
                         .device = handle->device,
                         .notes = json_array(),
                         .rates = g_ptr_array_new_with_free_func((GDestroyNotify)rate_free)};
    while (subject->model < (int)checkup->subjects->len &&
           !device_is_same_model(subject_at(checkup->subjects, subject->model)->device,
                                 subject->device))
        subject->model++;
    return subject;
}

void subject_free(Subject *subject)
{
    if (subject->log)
        (void)fclose(subject->log);
    handle_free(subject->handle);
    g_free(subject->reason);
    json_decref(subject->notes);
    json_decref(subject->readings);
    g_ptr_array_unref(subject->rates);
    g_free(subject->log_path);
    result_clear(&subject->answer);
    g_free(subject->doing);
    g_free(subject);
}

void subject_open_log(Subject *subject)
{
    const HealthRequest *request = subject->checkup->request;
    g_autofree char *path =
        g_strdup_printf("%s/%s.%s.jsonl", request->log_directory, subject->device->uuid,
                        LEVEL_NAMES[request->health->level]);
    g_mkdir_with_parents(request->log_directory, 0777);
    if ((subject->log = fopen(path, "we")))
        subject->log_path = g_steal_pointer(&path);
    else
        checkup_note(subject->checkup,
                     "No log can be written in %s: %s; name a directory with --out.",
                     request->log_directory, g_strerror(errno));
}

/* Line by line: a node that a load brings down should leave the log of it. */
void subject_log(const Subject *subject, const char *event, const json_t *fields)
{
    if (!subject->log)
        return;
    g_autoptr(json_t) entry =
        json_pack("{sI so}", "ms", (json_int_t)(clock_now_ms() - subject->checkup->started_ms),
                  event, secrets_hide_json(fields));
    g_autoptr(GString) line = json_line(entry);
    (void)fputs(line->str, subject->log);
    (void)fflush(subject->log);
}

void checkup_add_once(json_t *list, const char *text)
{
    g_autoptr(json_t) item = json_text(text);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return;
    json_array_append(list, item);
}

void subject_note(Subject *subject, const char *format, ...)
{
    FORMATTED(text, format);
    checkup_add_once(subject->notes, text);
}

void checkup_note(Checkup *checkup, const char *format, ...)
{
    FORMATTED(text, format);
    checkup_add_once(json_object_get(checkup->report, "notes"), text);
}

void checkup_add_problem(Checkup *checkup, GError *error)
{
    if (error)
        checkup_add_once(json_object_get(checkup->report, "problems"), error->message);
    g_clear_error(&error);
}

bool checkup_tests(const Checkup *checkup, Precision precision)
{
    const HealthSettings *health = checkup->request->health;
    return health->precisions ? health->precisions >> precision & 1
                              : health->level == LEVEL_FULL || precision == SOAK_PRECISION;
}

char *checkup_name_check(const Checkup *checkup, Precision precision)
{
    int level = checkup->request->health->level;
    return level == LEVEL_SOAK && precision != SOAK_PRECISION
               ? g_strconcat(LEVEL_NAMES[level], " --dtype ", PRECISION_NAMES[precision], NULL)
               : g_strdup(LEVEL_NAMES[level]);
}

bool subject_is_in(const Subject *subject)
{
    return subject->standing == STANDING_SOUND && !subject->checkup->loop->stop_reason;
}

static void leave(Subject *subject, Standing standing, const char *reason)
{
    subject->standing = standing;
    g_free(subject->reason);
    subject->reason = g_strdup(reason);
    g_autoptr(json_t) text = json_text(reason);
    subject_log(subject, standing == STANDING_QUARANTINED ? "quarantined" : "unchecked", text);
    if (subject->gauge)
        child_dismiss(subject->gauge);
}

void subject_excuse(Subject *subject, const char *format, ...)
{
    FORMATTED(reason, format);
    if (subject->standing == STANDING_SOUND)
        leave(subject, STANDING_UNCHECKED, reason);
}

void subject_convict(Subject *subject, bool under_load, const char *format, ...)
{
    FORMATTED(reason, format);
    Checkup *checkup = subject->checkup;
    const Device *device = subject->device;
    GError *error = NULL;
    g_autofree char *check =
        under_load ? checkup_name_check(checkup, subject->matmul.precision) : NULL;
    if (checkup->quarantine)
        quarantine_add(checkup->quarantine,
                       &(Quarantine){device->uuid, (char *)checkup->platform->name, device->model,
                                     reason, .since_s = clock_unix_seconds(), .level = check},
                       true, &error);
    checkup_add_problem(checkup, error);
    leave(subject, STANDING_QUARANTINED, reason);
}

static void on_readings(const Result *readings, void *data)
{
    Subject *subject = data;
    subject->checkup->awaited--;
    if (subject->checkup->loop->stop_reason)
        return;
    json_decref(subject->readings);
    subject->readings = json_incref(readings->metrics);
    subject->is_unread = readings->outcome != OUTCOME_PASS;
    if (!subject->is_unread)
        subject_log(subject, "readings", readings->metrics);
    else
        subject_excuse(subject, "its counters cannot be read: %s", readings->message);
}

void subject_read(Subject *subject)
{
    DeviceMonitor *monitor = subject->checkup->inventory->monitor;
    if (!monitor || !subject_is_in(subject))
        return;
    subject->checkup->awaited++;
    monitor_read(monitor, subject->device->id, on_readings, subject);
}

Drill subject_next_drill(Subject *subject, bool is_probe)
{
    const Checkup *checkup = subject->checkup;
    return drill_next(checkup->platform->is_simulated ? checkup->request->settings->drills : NULL,
                      subject->device->id, is_probe, &subject->handle->drill);
}

void subject_begin_measurement(Subject *subject)
{
    subject->drill = subject_next_drill(subject, false);
}

static void wait_for_fewer(Checkup *checkup, int count)
{
    while (checkup->awaited >= count && !checkup->loop->stop_reason)
        loop_wait(checkup->loop, INT64_MAX);
}

void checkup_wait(Checkup *checkup)
{
    wait_for_fewer(checkup, 1);
}

/* With many more, a busy host would make some miss their deadlines. */
void checkup_wait_for_room(Checkup *checkup)
{
    wait_for_fewer(checkup, STARTS_AT_ONCE);
}

void checkup_pause(Checkup *checkup, int64_t ms)
{
    for (int64_t until_ms = clock_now_ms() + ms;
         clock_now_ms() < until_ms && !checkup->loop->stop_reason;)
        loop_wait(checkup->loop, until_ms);
}

void checkup_say(const Checkup *checkup, const char *format, ...)
{
    FORMATTED(text, format);
    for (guint i = 0; !checkup->platform->is_simulated && i < checkup->subjects->len; i++) {
        if (subject_is_in(subject_at(checkup->subjects, i))) {
            checkup->request->say("%s: %s", checkup->platform->name, text);
            return;
        }
    }
}
