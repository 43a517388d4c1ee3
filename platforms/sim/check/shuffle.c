#include "platforms/sim/check/shuffle.h"

#include "platforms/sim/run/trial.h"

enum { MAX_TRIALS = 16, DIGEST_BYTES = 16 };

/* Large and finite as any number. The original gets zero, as it mostly would from hardware. */
#define OTHER_VALUE 0x7b7b7b7b7b7b7b7bULL

/* One for each place in the source, which all the copies of an unrolled shuffle share. */
typedef struct {
    uint32_t place;
    const char *finding;
    Trial trial;
} Suspect;

typedef struct Trials {
    Suspect all[MAX_TRIALS];
    int count;
    const Suspect *own; /* in a copy */
} Trials;

static void start_trial(Trials *trials, Site site, unsigned source_lane)
{
    Suspect *suspect = &trials->all[trials->count];
    *suspect = (Suspect){site.in->place,
                         finding_text(site,
                                      "wrong mask: this shuffle reads lane %u, which is not taking "
                                      "part, and the results depend on that undefined value",
                                      source_lane)};
    if (!trial_start(run_of(site.warp), &suspect->trial))
        finding_stop(site.warp->block->grid);
    trials->count++;
    trials->own = suspect->trial.copy ? NULL : suspect;
}

uint64_t shuffle_undefined_value(Site site, unsigned source_lane)
{
    Run *run = run_of(site.warp);
    if (!run->trials)
        run->trials = g_new0(Trials, 1);
    Trials *trials = run->trials;
    /* A copy has only the thread that forked it, and must get to the end of the work. */
    bool is_new = run->program->has_checks && !run->postponed && !run->is_trial &&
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
        trial_answer(&trials->own->trial, ours, sizeof ours);
    for (const Suspect *at = trials->all; at < trials->all + trials->count; at++)
        if (trial_finish(&at->trial, has_passed ? theirs : NULL, sizeof theirs) &&
            memcmp(ours, theirs, sizeof ours) != 0)
            has_passed = result_set(run->result, OUTCOME_FAULT, "%s", at->finding);
    return has_passed;
}
