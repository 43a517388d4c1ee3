/* An inquest takes a row that uses dependencies to its verdict. It is a series of trials: the row's
 * own run, then, if that fails, whatever runs policy/blame.h and a search ask for. Each trial is
 * one more task of the lane's policy, so a bad device is no more blamed on a commit than on a task.
 * For this directory alone. */
#pragma once

#include "orchestrator/dependency/search.h"
#include "orchestrator/run/lane.h"

typedef struct Inquest Inquest;

typedef enum { TRIAL_OWN, TRIAL_BLAME, TRIAL_SEARCH } TrialPurpose;

struct Trial {
    Inquest *inquest;
    TrialPurpose purpose;
    uint64_t pinned;
    Version *version;
    Entry entry;
    Row row;
    int first_unit, units;
    bool has_ended; /* its units have settled verdicts */
    bool is_void;   /* its inquest has begun again */
    Finding finding;
    int cause; /* the journal's attempt on which its finding rests, or -1 */
};

/* A task's versions, which its rows on all platforms share. */
typedef struct {
    const Task *task;
    GPtrArray *versions; /* a command's last is the one in its directory */
    GPtrArray *inquests;
    const Inquest *claimant; /* that asked for the last version, and has yet to use it */
    Entry entry;             /* of its last restoring build */
    bool is_building;
} Site;

struct Inquest {
    Inquests *all;
    Lane *lane;
    const Row *row;
    Site *site;
    GPtrArray *trials; /* all that it ever had */
    Trial *own;        /* or NULL */
    Trial *running;    /* or NULL */
    uint64_t models;   /* on which `own` failed */
    int only_device;   /* likewise, with --each-device; else -1 */
    bool is_open;      /* the row's verdict is the inquest's to write */
    bool has_told;     /* the journal, that it is open */
    bool must_restart, is_concluded, is_awake;
    Search *search;
    json_t *searched; /* each search's result, by dependency */
};

/* inquest.c */
Inquests *inquests_new(Session *session);
void inquests_free(Inquests *inquests);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inquests, inquests_free)
void inquests_add(Inquests *inquests, Lane *lane, const Row *row);

/* Starts the trials that can start. Returns whether any started or any inquest ended, either of
 * which may let more happen at once. */
bool inquests_advance(Inquests *inquests);
bool inquests_are_done(const Inquests *inquests);

/* Takes note of a unit's new decision. Returns whether that is also its row's. */
bool inquest_hear(const Unit *unit, Verdict earlier);

/* False for a trial's unit that must not run again. */
bool inquest_may_prepare(const Unit *unit);

/* The result on which its finding rests, or NULL. */
const Result *trial_result(const Trial *trial);

/* site.c */
Site *site_new(const Task *task);
void site_free(Site *site);

/* The version at these commits, once it is ready or has a problem. A command has one version at a
 * time, so it also waits until no trial needs another. */
Version *site_acquire(Site *site, const Inquest *asker, char *const *commits);
bool site_can_run(const Site *site, const Version *version);

/* Once its inquests are concluded, builds a command at the current commits if it was last built at
 * others. Returns whether that is done; until then, call it whenever the loop has woken. */
bool site_restore(Site *site);

/* findings.c: puts an inquest into the journal, and into words. */
void findings_journal_trial(const Trial *trial);

/* `problem` says why it is unknown, or why a search was cut short. An inquest that `is_final` is
 * not taken up again by --resume. */
void findings_write(const Inquest *inquest, Blame blame, const char *problem, bool is_final);
