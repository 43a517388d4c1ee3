/* The evidence about a device that passes its probe and may still spoil tasks: how each task fared
 * on it and on its peers. The device diagnosis acts on it. */
#pragma once

#include "orchestrator/policy/odds.h"
#include "orchestrator/policy/state.h"

/* The device under diagnosis. */
typedef struct {
    const Policy *policy;
    int index;
    const PolicyDevice *device;
    int peers; /* other usable devices of its model */
} Suspect;

/* One task's attempts on the suspect ("here") and on other devices of its model. */
typedef struct {
    int task;
    Sample sample; /* attempts here before the diagnosis began count as elsewhere */

    /* Of its failures here, how many... */
    int shared_blame; /* were on several devices, any of which may be the cause */
    int telling;      /* only the device or the code can explain */
    int isolated;     /* are not telling, but had nothing else running, and a peer passed next */
    int alone;        /* are telling or isolated, and had nothing else running */

    int controls_here, failed_on_peers, passed_on_peers;
    bool is_portable;          /* it does not simply need one particular device */
    bool gave_wrong_answer;    /* here */
    bool may_be_host;          /* a failure here was not telling */
    bool failed_when_repeated; /* such a failure came alone, or in a cross-check */
    bool failed_last;          /* in its last attempt here */
    bool lacks_peer_run;       /* it has not run on a peer since it last failed here */
    bool fails_by_itself;      /* it also failed on a peer, which has passed something since */
    bool is_one_shot;          /* it failed on a peer, perhaps for being run a second time */
    int passing_device;        /* the device of its last pass, or -1 */
    int64_t duration_ms;       /* of that pass */
} TaskEvidence;

typedef enum {
    WEIGHT_TOO_LITTLE,
    WEIGHT_SUSPICIOUS, /* it would convict, but another test or the host could still explain it */
    WEIGHT_CONVICTING,
} Weight;

/* `onset` chooses the current diagnosis (0) or an earlier one of the same device. */
TaskEvidence evidence_of_task(const Suspect *suspect, int task, int onset);

/* A TaskEvidence for each task that ran on the suspect lately. */
GArray *evidence_gather(const Suspect *suspect, int onset);

/* Weighs what the suspect has done since this diagnosis or one of its last few began. For a
 * conviction it fills in the counts of `step`. */
Weight evidence_weigh(const Suspect *suspect, Step *step);
