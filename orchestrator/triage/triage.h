/* A triage takes a row that uses dependencies to its verdict. It is a series of trials: the row's
 * own run, then, if that fails, whatever runs policy/blame.h and a search ask for. Each trial is
 * one more task of the platform run's policy, so a bad device is no more blamed on a commit than on
 * a task. For this directory alone. */
#pragma once

#include "orchestrator/run/platform_run.h"
#include "orchestrator/triage/search.h"

typedef struct Triage Triage;

typedef enum { TRIAL_OWN, TRIAL_BLAME, TRIAL_SEARCH } TrialPurpose;

struct Trial {
    Triage *triage;
    TrialPurpose purpose;
    uint64_t pinned;
    Version *version;
    SelectedTask selected;
    Row row;
    int first_task_run, task_runs;
    bool has_ended; /* its task runs have settled verdicts */
    bool is_void;   /* its triage has begun again */
    Finding finding;
    int cause; /* the journal's attempt on which its finding rests, or -1 */
};

/* A task's versions, which its rows on all platforms share. */
typedef struct {
    const Task *task;
    GPtrArray *versions; /* a command's last is the one in its directory */
    GPtrArray *triages;
    const Triage *claimant; /* that asked for the last version, and has yet to use it */
    SelectedTask selected;  /* of its last restoring build */
    bool is_building;
} Checkouts;

struct Triage {
    Triages *all;
    PlatformRun *run;
    const Row *row;
    Checkouts *checkouts;
    GPtrArray *trials; /* all that it ever had */
    Trial *own;        /* or NULL */
    Trial *running;    /* or NULL */
    uint64_t models;   /* on which `own` failed */
    int only_device;   /* likewise, with --each-device; else -1 */
    bool is_open;      /* the row's verdict is the triage's to write */
    bool has_told;     /* the journal, that it is open */
    bool must_restart, is_concluded, is_awake;
    Search *search;
    json_t *searched; /* each search's result, by dependency */
};

/* inquest.c */
Triages *triages_new(Session *session);
void triages_free(Triages *triages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Triages, triages_free)
void triages_add(Triages *triages, PlatformRun *run, const Row *row);

/* Starts the trials that can start. Returns whether any started or any triage ended, either of
 * which may let more happen at once. */
bool triages_advance(Triages *triages);
bool triages_are_done(const Triages *triages);

/* Takes note of a task run's new decision. Returns whether that is also its row's. */
bool triage_hear(const TaskRun *task_run, Verdict earlier);

/* False for a trial's task run that must not run again. */
bool triage_may_prepare(const TaskRun *task_run);

/* The result on which its finding rests, or NULL. */
const Result *trial_result(const Trial *trial);

/* site.c */
Checkouts *checkouts_new(const Task *task);
void checkouts_free(Checkouts *checkouts);

/* The version at these commits, once it is ready or has a problem. A command has one version at a
 * time, so it also waits until no trial needs another. */
Version *checkouts_acquire(Checkouts *checkouts, const Triage *asker, char *const *commits);
bool checkouts_can_run(const Checkouts *checkouts, const Version *version);

/* Once its triages are concluded, builds a command at the current commits if it was last built at
 * others. Returns whether that is done; until then, call it whenever the loop has woken. */
bool checkouts_restore(Checkouts *checkouts);

/* findings.c: puts a triage into the journal, and into words. */
void findings_journal_trial(const Trial *trial);

/* `problem` says why it is unknown, or why a search was cut short. A triage that `is_final` is
 * not taken up again by --resume. */
void findings_write(const Triage *triage, Blame blame, const char *problem, bool is_final);
