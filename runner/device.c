/* A runner opens its device before it asks for its job, so that cordon can start it early. */
#include "runner/device.h"

#include "golden/sheet.h"
#include "runner/golden/tensors.h"
#include "runner/modes.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

static bool attempt(const Channel *channel, const DeviceOps *device, const Job *job, Result *result)
{
    off_t offset = 0;
    bool ok = true;
    for (guint i = 0; ok && i < job->plans->len; i++) {
        const Case *c = &((const Plan *)job->plans->pdata[i])->data;
        size_t bytes = sheet_bytes(c);
        offset += (off_t)bytes;
        if ((int)i % job->ranks != job->rank)
            continue;
        channel_send(channel, json_pack("{ss}", "case", c->name), NULL, 0);
        /* Read privately, because old kernels refuse any shared mapping of a sealed file. */
        bool writes = job->kind == JOB_REFERENCE;
        void *sheet = mmap(NULL, bytes, PROT_READ | (writes ? PROT_WRITE : 0),
                           (writes ? MAP_SHARED : MAP_PRIVATE) | MAP_POPULATE, job->sheet,
                           offset - (off_t)bytes);
        if (sheet == MAP_FAILED)
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot map the tensors: %s",
                              g_strerror(errno));
        ok = attempt_case(device, job, i, sheet, result) &&
             (!writes || tensors_finish(job, c, sheet, result));
        munmap(sheet, bytes);
    }
    return ok;
}

static bool do_job(const Channel *channel, const DeviceOps *device, const Job *job, Result *result)
{
    switch (job->kind) {
    case JOB_ATTEMPT:
    case JOB_REFERENCE:
        return attempt(channel, device, job, result);
    case JOB_PROBE:
    case JOB_LONG_PROBE:
        return probe_device(device, job, result);
    case JOB_DRILL:
        return job->drill == DRILL_NONE || job->drill == DRILL_SLOW ||
               result_set(result, OUTCOME_CRASH, "the command got wrong results (drill)");
    case JOB_GOLDEN:
        break;
    }
    g_assert_not_reached();
}

static void send_record(const Channel *channel, const Result *result, bool unopened, bool stays)
{
    json_t *record = json_from_result(result);
    json_object_update_new(record, json_pack("{sb sb}", "unopened", unopened, "stays", stays));
    channel_send(channel, record, NULL, 0);
}

/* Returns whether to wait for another. */
static bool take_job(Channel *channel, const DeviceOps *device)
{
    g_auto(Job) job = {0};
    g_auto(Result) result = {0};
    if (!job_receive(channel, &job))
        return false;
    if (drill_begin(&job, &result) && do_job(channel, device, &job, &result))
        result.outcome = OUTCOME_PASS;
    bool stays = job.may_stay && result.outcome == OUTCOME_PASS;
    send_record(channel, &result, job.drill == DRILL_INIT, stays);
    return stays;
}

void device_main(Channel *channel, const char *platform_name)
{
    g_auto(Result) result = {0};
    const Platform *platform = runner_load_platform(platform_name, &result);
    if (!platform || !platform->device->open(&result)) {
        send_record(channel, &result, true, false);
        return;
    }
    channel_send(channel, json_pack("{sb}", "open", true), NULL, 0);
    rendezvous_use(channel);
    /* The buffer that a tensor is read back into then keeps its pages for the next one. */
    enum { REUSED_BYTES = 32 * 1024 * 1024 };
    mallopt(M_MMAP_THRESHOLD, REUSED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES);
    while (take_job(channel, platform->device))
        continue;
    if (platform->monitor)
        runner_exit_quickly();
}
