/* Dependency triage finds out whether a task's failure is the fault of a dependency. A Triage takes
 * one selected task through a series of runs: its own, and if that fails, those at other commits
 * that blame.h and a bisection ask for. Each run is one more task for the policy, so a bad device
 * is no more blamed on a commit than on a task. */
#pragma once

#include "orchestrator/run/platform_run.h"
#include "orchestrator/triage/search.h"

typedef struct Triage Triage;

typedef enum { TRIAGE_OWN, TRIAGE_BLAME, TRIAGE_SEARCH } TriagePurpose;

/* One run of the task, with its dependencies at given commits. */
typedef struct TriageRun {
    Triage *triage;
    TriagePurpose purpose;
    uint64_t pinned; /* a bit for each dependency that is at its pin */
    Version *version;
    SelectedTask selected;
    int first_task_run, task_runs;
    bool has_ended; /* all its task runs have their verdicts */
    bool is_void;   /* it no longer counts, because its triage has begun again */
    Finding finding;
    int cause; /* the journal's attempt on which its finding rests, or -1 */
} TriageRun;

/* A task's versions, which its triages on all platforms share. */
typedef struct {
    const Task *task;
    GPtrArray *versions; /* for a command, the last is the one that its directory holds */
    GPtrArray *triages;
    const Triage *claimant; /* the triage that asked for the last version, and has yet to use it */
    SelectedTask selected;  /* for the build that puts its directory back to the current commits */
    bool is_building;
} Checkouts;

struct Triage {
    Triages *all;
    PlatformRun *run;
    const SelectedTask *selected;
    Checkouts *checkouts;
    GPtrArray *runs;    /* TriageRun, including those that are void */
    TriageRun *own;     /* or NULL */
    TriageRun *running; /* or NULL */
    uint64_t models;    /* on which `own` failed */
    int only_device;    /* likewise, with --each-device; else -1 */
    bool is_open;       /* the task's verdict is the triage's to write */
    bool has_told;      /* the journal already has the failure, marked as unfinished */
    bool must_restart, is_concluded, is_awake;
    Search *search;
    json_t *searched; /* each search's result, by dependency */
};

extern const TriageHooks DEPENDENCY_TRIAGE;

/* The result on which its finding rests, or NULL. */
const Result *triage_run_result(const TriageRun *triage_run);

/* checkouts.c */
Checkouts *checkouts_new(const Task *task);
void checkouts_free(Checkouts *checkouts);

/* The version at these commits, once it is ready or has a problem. A command has one version at a
 * time, so it also waits until no run needs another. */
Version *checkouts_acquire(Checkouts *checkouts, const Triage *asker, char *const *commits);
bool checkouts_can_run(const Checkouts *checkouts, const Version *version);

/* Once its triages are concluded, builds a command at the current commits if it was last built at
 * others. Returns whether that is done; until then, call it whenever the loop has woken. */
bool checkouts_restore(Checkouts *checkouts);

/* findings.c writes a triage to the journal. */
void findings_journal_run(const TriageRun *triage_run);

/* `problem` says why the blame is unknown, or why a search was cut short. A triage that `is_final`
 * is not continued by --resume. */
void findings_write(const Triage *triage, Blame blame, const char *problem, bool is_final);
