/* The checkup of one platform's devices. Its steps are written one after another: each asks
 * something of several devices, and then waits. A device that is wrong, or cannot go on, leaves;
 * what is asked of it afterwards is ignored. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/health/health.h"
#include "orchestrator/health/judge.h"
#include "orchestrator/state/database.h"

typedef struct Checkup Checkup;

/* How the reason for a slow device's quarantine begins. */
#define FOUND_SLOW "it is slow in two measurements: "

typedef enum { STANDING_SOUND /* so far */, STANDING_UNCHECKED, STANDING_QUARANTINED } Standing;

typedef struct {
    json_t *fields; /* as in the report, less the figures below */
    char *setting;  /* for state/rates.h */
    Comparison comparison;
    bool is_compared, is_ruled;
} Rate;

typedef struct {
    Checkup *checkup;
    DeviceHandle *handle;
    const Device *device;
    int model; /* the index of the first subject that is of its model */
    Standing standing;
    char *reason;
    bool is_retested; /* it is in quarantine, and may come out */
    bool was_slow;    /* that is why */
    bool has_opened, will_not_open;
    bool is_unread; /* it left because its counters cannot be read */
    json_t *notes, *readings;
    GPtrArray *rates;
    int64_t tested_bytes;
    char *log_path;
    FILE *log;

    Child *gauge; /* or NULL */
    DeviceScale scale;
    Drill drill;
    char *doing; /* what it was last asked, for messages; NULL once it is dismissed */
    bool is_awaited, wants_load, is_loaded;
    Result answer;
    Matmul matmul; /* the last that was prepared */
    const char *library;
} Subject;

struct Checkup {
    const HealthRequest *request;
    Loop *loop;
    const PlatformInfo *platform;
    Inventory *inventory;
    QuarantineList *quarantine; /* NULL when the devices are private to this command */
    Database history;           /* open when `quarantine` is */
    GPtrArray *subjects;
    int awaited;
    int loaded; /* subjects that run a load */
    int64_t started_ms;
    json_t *report;
};

/* subject.c */
Subject *subject_new(Checkup *checkup, DeviceHandle *handle);
void subject_free(Subject *subject);
void subject_open_log(Subject *subject);
void subject_log(const Subject *subject, const char *event, const json_t *fields);
void subject_note(Subject *subject, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool subject_is_in(const Subject *subject);

/* The check could not be made, through no known fault of the device. */
void subject_excuse(Subject *subject, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* `under_load` is for what no probe would find. */
void subject_convict(Subject *subject, bool under_load, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Each measurement is one attempt to a drill. */
void subject_begin_measurement(Subject *subject);

/* Asks for fresh `readings`. */
void subject_read(Subject *subject);
Drill subject_next_drill(Subject *subject, bool is_probe);

/* A fault of the host: it is said once, and the command does not succeed. Takes the error. */
void checkup_add_problem(Checkup *checkup, GError *error);
void checkup_note(Checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);
void checkup_add_once(json_t *list, const char *text);

bool checkup_tests(const Checkup *checkup, Precision precision);

/* What follows `--level` in the command that would find a fault in this precision again. */
char *checkup_name_check(const Checkup *checkup, Precision precision);

/* Progress, which a simulator is too quick to need. */
void checkup_say(const Checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Until no answer is due, or the command is stopped. */
void checkup_wait(Checkup *checkup);
void checkup_pause(Checkup *checkup, int64_t ms);

/* Until there is room to start another process. */
void checkup_wait_for_room(Checkup *checkup);

static inline Subject *subject_at(const GPtrArray *subjects, guint index)
{
    return subjects->pdata[index];
}

/* checks.c */
void checkup_admit(Checkup *checkup);
void checkup_probe(Checkup *checkup, bool is_last);

/* A subject that is on the quarantine list leaves, unless it may be retested and is due for it. */
void subject_consult_list(Subject *subject, bool may_retest);

/* Excuses the subject unless it is known that nobody else uses its device. Its gauge is idle. */
bool subject_is_alone(Subject *subject, const char *finding);

/* gauge.c: cordon's side of runner/format/gauge_job.h. */
void gauges_start(Checkup *checkup);
void gauges_stop(Checkup *checkup);

/* Takes the fields, which may be NULL. After the wait the subject has left, or has an `answer` that
 * is a pass or a skip. */
void gauge_ask(Subject *subject, const char *request, json_t *fields);
void gauges_ask(const GPtrArray *subjects, const char *request, json_t *fields);

/* Its answer's metrics; NULL after a skip, or once it has left. */
const json_t *gauge_answer(const Subject *subject);

/* measure.c. `subjects` are measured at the same time. */
typedef struct {
    double value; /* 0 when there is none */
    json_t *conditions;
} Measurement;

/* `algorithm` is -1 for the best. */
void measure_prepare(Subject *subject, const Matmul *matmul, int algorithm, bool is_final);
void measure_bursts(const GPtrArray *subjects, Measurement *each);
void measure_sustained(const GPtrArray *subjects, const Steadiness *steadiness, Measurement *each);

/* With every result compared. */
void measure_under_load(const GPtrArray *subjects, int windows);

/* rates.c. A second measurement of a rate counts only if the first was low. `is_searched` says that
 * the shape is the best of the usual search, and so may differ from the history's. */
void rate_record_moves(Subject *subject, const char *kind, int64_t bytes, Bar bar);
void rate_record_matmul(Subject *subject, const char *kind, Measurement *taken, Bar bar,
                        bool is_searched);
void rate_free(Rate *rate);
double rate_value(const Rate *rate);
bool subject_is_suspect(const Subject *subject);

/* Judges the rates that are new, calling `measure_again` if any is low. */
void checkup_judge(Checkup *checkup, void (*measure_again)(Checkup *checkup, const void *data),
                   const void *data);
void checkup_store_rates(Checkup *checkup);

typedef struct {
    Subject *subject;
    Rate *rate;
} Entrant;

/* An array of arrays of Entrant: those of one name and one model are together. */
GPtrArray *checkup_group_rates(const Checkup *checkup);

/* full.c and soak.c */
void checkup_full(Checkup *checkup);
void checkup_soak(Checkup *checkup);

/* summary.c */
void checkup_summarise(const Checkup *checkup);
