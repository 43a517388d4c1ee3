#include "platforms/sim/run/undefined.h"

#include "base/files.h"
#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/region.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TRIALS = 16, DIGEST_BYTES = 16 };

/* Large and finite as any number. The original gets zero, as it mostly would from hardware. */
#define OTHER_VALUE 0x7b7b7b7b7b7b7b7bULL

typedef struct {
    const void *pc;
    unsigned source_lane;
    const char *kernel_name, *where;
    CordonSimIndex block, thread;
    pid_t copy;
    Fd digest;
} Trial;

static Trial trials[MAX_TRIALS];
static int trial_count;
static const Trial *own_trial; /* in a copy */

static void start_trial(const void *pc, unsigned source_lane)
{
    Fd ends[2];
    (void)fflush(NULL);
    pid_t copy = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (copy < 0) {
        result_set(sim.result, OUTCOME_ENVIRONMENT_ERROR, "the simulator cannot fork: %s",
                   g_strerror(errno));
        finding_stop();
        return;
    }
    close(ends[copy != 0]);
    Trial *trial = &trials[trial_count++];
    *trial = (Trial){pc,        source_lane,      sim.kernel_name,
                     sim.where, cordon_sim_block, cordon_sim_thread,
                     copy,      ends[copy == 0]};
    if (copy)
        return;
    own_trial = trial;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    g_auto(Fd) nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
}

uint64_t undefined_value(const void *pc, unsigned source_lane)
{
    bool is_new = sim.is_checking && !finding_postponed && !own_trial && trial_count < MAX_TRIALS;
    for (int i = 0; is_new && i < trial_count; i++)
        is_new = trials[i].pc != pc;
    if (is_new)
        start_trial(pc, source_lane);
    return own_trial && own_trial->pc == pc ? OTHER_VALUE : 0;
}

static void digest_tensors(guint8 *digest)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    for (guint i = 0; i < regions->len; i++) {
        const Region *region = regions->pdata[i];
        if (region->space == SPACE_TENSOR)
            g_checksum_update(sum, (const guchar *)region->base, (gssize)region->bytes);
    }
    g_checksum_get_digest(sum, digest, &(gsize){DIGEST_BYTES});
}

static bool report(const Trial *trial, Result *result)
{
    sim.where = trial->where;
    g_autofree char *place = finding_place(trial->pc);
    g_autofree char *block = finding_index(trial->block), *thread = finding_index(trial->thread);
    return result_set(result, OUTCOME_FAULT,
                      "%s: wrong mask: this shuffle reads lane %u, which is not taking part, and "
                      "the results depend on that undefined value; kernel %s, block %s, thread %s",
                      place, trial->source_lane, trial->kernel_name, block, thread);
}

bool undefined_judge(bool has_passed, Result *result)
{
    guint8 ours[DIGEST_BYTES] = {0}, theirs[DIGEST_BYTES];
    if (trial_count && has_passed)
        digest_tensors(ours);
    if (own_trial)
        _exit(!files_write_all(own_trial->digest, ours, sizeof ours));
    for (Trial *trial = trials; trial < trials + trial_count; trial++) {
        /* A copy that was killed, as for lack of memory, says nothing. */
        if (has_passed && read(trial->digest, theirs, sizeof theirs) == sizeof theirs &&
            memcmp(ours, theirs, sizeof ours) != 0)
            has_passed = report(trial, result);
        kill(trial->copy, SIGKILL);
        waitpid(trial->copy, NULL, 0);
        close(trial->digest);
    }
    trial_count = 0;
    return has_passed;
}
