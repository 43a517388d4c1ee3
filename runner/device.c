/* The two runners that do attempts and probes. A device runner has the device open itself. A
 * checker reaches it through a device worker, because it does not trust the code that it tests. */
#include "runner/device.h"

#include "base/text.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/modes.h"
#include "runner/rendezvous.h"

#include <malloc.h>
#include <sys/prctl.h>

typedef struct {
    Channel *channel;
    const char *platform_name;
    const DeviceOps *device; /* NULL in a checker */
    Remote *remote;
    Proof proof;    /* of its last job */
    Golden *golden; /* of its current job */
} Runner;

static bool do_job(Runner *runner, const Job *job, Result *result)
{
    const DeviceOps *device = runner->device;
    switch (job->kind) {
    case JOB_ATTEMPT:
    case JOB_REFERENCE:
        return kernel_test_run(
            runner->channel, runner->platform_name,
            &(Implementation){job, job->plans, job->images, device, runner->remote, runner->golden},
            &runner->proof, result);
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

static void send_record(const Runner *runner, const Result *result, bool unopened, bool stays)
{
    /* Output that lacks its newline would otherwise reach the next job's log. */
    (void)fflush(stdout);
    json_t *record = json_from_result(result);
    json_object_update_new(record, json_pack("{sb sb sb si}", "unopened", unopened, "stays", stays,
                                             "repeated", runner->proof.is_repeated, "wait_status",
                                             runner->remote ? remote_death(runner->remote) : 0));
    channel_send(runner->channel, record, NULL, 0);
}

static void begin(const Runner *runner)
{
    channel_send(runner->channel, json_pack("{sb}", "open", true), NULL, 0);
    rendezvous_use(runner->channel);
    /* Keep freed memory in the process, so that reading back the next tensor takes no page
     * faults. */
    enum { REUSED_BYTES = 32 * 1024 * 1024 };
    mallopt(M_MMAP_THRESHOLD, REUSED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES);
}

/* Does one job, and returns whether to wait for another. */
static bool take_job(Runner *runner)
{
    runner->proof = (Proof){0};
    g_auto(Job) job = {0};
    g_auto(Result) result = {0};
    if (!job_receive(runner->channel, &job))
        return false;
    g_auto(Golden) golden = {&job};
    runner->golden = &golden;
    if (drill_begin(&job, &result) && do_job(runner, &job, &result))
        result.outcome = OUTCOME_PASS;
    bool stays = job.may_stay && (result.outcome == OUTCOME_PASS || runner->proof.is_own);
    stays |= job.has_more && (result.outcome == OUTCOME_PASS || result.outcome == OUTCOME_MISMATCH);
    send_record(runner, &result, job.drill == DRILL_INIT, stays);
    runner->golden = NULL;
    return stays;
}

/* The device is opened before the job is read, so that cordon can start this runner early. */
void device_main(Channel *channel, const char *platform_name)
{
    g_auto(Result) result = {0};
    Runner runner = {channel, platform_name};
    const Platform *platform = runner_load_platform(platform_name, &result);
    if (!platform || !platform->device->open(&result)) {
        send_record(&runner, &result, true, false);
        return;
    }
    runner.device = platform->device;
    begin(&runner);
    while (take_job(&runner))
        continue;
    if (platform->monitor)
        runner_exit_quickly();
}

static bool collect_profile(const Job *job, Remote *remote, Result *result)
{
    int status = remote_dismiss(remote);
    g_autofree char *how = text_wait_status(status);
    g_autoptr(GDir) reports = g_dir_open(job->profile, 0, NULL);
    return (!status && reports && g_dir_read_name(reports)) ||
           result_set(result, OUTCOME_CRASH, "it %s and left no whole report", how);
}

/* The kernels have passed without the profiler, so whatever goes wrong now is not their fault. */
static bool profile(const Runner *runner, const Job *job, Result *result)
{
    channel_send(runner->channel, json_pack("{ss}", "under", job->profiler[0]), NULL, 0);
    remote_end(runner->remote);
    g_mkdir_with_parents(job->profile, 0777);
    g_autoptr(Remote) remote = remote_start(runner->platform_name, job, REMOTE_PROFILED, result);
    Job again = *job;
    again.checks = (CheckOptions){0};
    again.has_fences = false;
    Runner profiled = {runner->channel, runner->platform_name, .remote = remote,
                       .golden = runner->golden};
    if (!remote || !do_job(&profiled, &again, result) || !collect_profile(job, remote, result))
        return false;
    result->metrics = json_pack("{so}", "profile", json_text(job->profile));
    return true;
}

void checker_main(Channel *channel, const char *platform_name)
{
    prctl(PR_SET_DUMPABLE, 0);
    g_auto(Job) job = {0};
    g_auto(Result) result = {0};
    if (!job_receive(channel, &job))
        return;
    g_autoptr(Remote) remote = remote_start(platform_name, &job, REMOTE_CANDIDATE, &result);
    g_auto(Golden) golden = {&job};
    Runner runner = {channel, platform_name, .remote = remote, .golden = &golden};
    if (remote)
        begin(&runner);
    if (remote && drill_begin(&job, &result) &&
        (!job.checks.unseen || remote_watch_clock(remote, &result)) &&
        do_job(&runner, &job, &result) && (!job.profile || profile(&runner, &job, &result)))
        result.outcome = OUTCOME_PASS;
    send_record(&runner, &result, !remote || job.drill == DRILL_INIT, false);
}
