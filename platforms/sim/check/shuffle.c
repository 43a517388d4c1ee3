#include "platforms/sim/check/shuffle.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TRIALS = 16, DIGEST_BYTES = 16 };

/* Large and finite as any number. The original gets zero, as it mostly would from hardware. */
#define OTHER_VALUE 0x7b7b7b7b7b7b7b7bULL

/* One for each place in the source, which all the copies of an unrolled shuffle share. */
typedef struct {
    uint32_t place;
    const char *finding;
    pid_t copy;
    Fd digest;
} Trial;

typedef struct Trials {
    Trial all[MAX_TRIALS];
    int count;
    const Trial *own; /* in a copy */
} Trials;

static void start_trial(Trials *trials, Site site, unsigned source_lane)
{
    Fd ends[2];
    (void)fflush(NULL);
    pid_t copy = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (copy < 0) {
        result_set(run_of(site.warp)->result, OUTCOME_ENVIRONMENT_ERROR,
                   "the simulator cannot fork: %s", g_strerror(errno));
        finding_stop(site.warp->block->grid);
    }
    close(ends[copy != 0]);
    Trial *trial = &trials->all[trials->count++];
    *trial = (Trial){site.in->place,
                     finding_text(site,
                                  "wrong mask: this shuffle reads lane %u, which is not taking "
                                  "part, and the results depend on that undefined value",
                                  source_lane),
                     copy, ends[copy == 0]};
    if (copy)
        return;
    trials->own = trial;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    g_auto(Fd) nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
}

uint64_t shuffle_undefined_value(Site site, unsigned source_lane)
{
    Run *run = run_of(site.warp);
    if (!run->trials)
        run->trials = g_new0(Trials, 1);
    Trials *trials = run->trials;
    /* A copy has only the thread that forked it, and must get to the end of the work. */
    bool is_new = run->program->has_checks && !run->postponed && !trials->own &&
                  trials->count < MAX_TRIALS && run->thread == g_thread_self();
    for (int i = 0; is_new && i < trials->count; i++)
        is_new = trials->all[i].place != site.in->place;
    if (is_new)
        start_trial(trials, site, source_lane);
    return trials->own && trials->own->place == site.in->place ? OTHER_VALUE : 0;
}

static void digest_tensors(guint8 *digest)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    for (guint i = 0; i < region_list()->len; i++) {
        const Region *region = region_list()->pdata[i];
        if (region->kind == REGION_TENSOR)
            g_checksum_update(sum, (const guchar *)region->memory, (gssize)region->bytes);
    }
    g_checksum_get_digest(sum, digest, &(gsize){DIGEST_BYTES});
}

bool shuffle_judge(Run *run, bool has_passed)
{
    g_autofree Trials *trials = g_steal_pointer(&run->trials);
    if (!trials || !trials->count)
        return has_passed;
    guint8 ours[DIGEST_BYTES] = {0}, theirs[DIGEST_BYTES];
    if (has_passed)
        digest_tensors(ours);
    if (trials->own)
        _exit(!files_write_all(trials->own->digest, ours, sizeof ours));
    for (const Trial *trial = trials->all; trial < trials->all + trials->count; trial++) {
        /* A copy that was killed, as for lack of memory, says nothing. */
        if (has_passed && read(trial->digest, theirs, sizeof theirs) == sizeof theirs &&
            memcmp(ours, theirs, sizeof ours) != 0)
            has_passed = result_set(run->result, OUTCOME_FAULT, "%s", trial->finding);
        kill(trial->copy, SIGKILL);
        waitpid(trial->copy, NULL, 0);
        close(trial->digest);
    }
    return has_passed;
}
