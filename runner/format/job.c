#include "runner/format/job.h"

#include "golden/tensor_file.h"

/* Adds the images that `distinct` lacks to it. */
static json_t *code_to_json(const GPtrArray *plans, const GPtrArray *images, GPtrArray *distinct)
{
    json_t *described = json_array(), *uses = json_array();
    for (guint i = 0; plans && i < plans->len; i++)
        json_array_append_new(described, plan_to_json(plans->pdata[i]));
    for (guint i = 0; images && i < images->len; i++) {
        guint index = distinct->len;
        if (!g_ptr_array_find(distinct, images->pdata[i], &index))
            g_ptr_array_add(distinct, images->pdata[i]);
        json_array_append_new(uses, json_integer(index));
    }
    return json_pack("{so so}", "plans", described, "uses", uses);
}

static void code_from_json(const json_t *code, const GPtrArray *distinct, GPtrArray **plans,
                           GPtrArray **images)
{
    *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    *images = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref);
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(code, "plans"), i, value)
        g_ptr_array_add(*plans, plan_from_json(value));
    json_array_foreach (json_object_get(code, "uses"), i, value)
        g_ptr_array_add(*images, image_ref(distinct->pdata[json_integer_value(value)]));
}

bool job_send(const Channel *channel, const Job *job)
{
    json_t *message = json_pack("{si si sI si ss?}", "kind", job->kind, "drill", job->drill, "seed",
                                (json_int_t)job->seed, "threads", job->threads, "golden_source",
                                job->golden_source);
    json_object_update_new(message, json_pack("{si si sb}", "rank", job->rank, "ranks",
                                              MAX(job->ranks, 1), "may_stay", job->may_stay));
    if (!job->plans)
        return channel_send(channel, message, NULL, 0);

    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    json_object_set_new(message, "code", code_to_json(job->plans, job->images, distinct));
    json_object_set_new(message, "baseline",
                        code_to_json(job->baseline_plans, job->baseline_images, distinct));
    g_assert(distinct->len <= JOB_MAX_IMAGES);
    Fd fds[CHANNEL_MAX_FDS] = {job->tensor_file};
    json_t *images = json_array();
    for (guint i = 0; i < distinct->len; i++) {
        json_array_append_new(images, image_to_json(distinct->pdata[i]));
        fds[1 + i] = ((const Image *)distinct->pdata[i])->fd;
    }
    json_object_update_new(
        message, json_pack("{so so so so so}", "images", images, "dump", json_text(job->dump),
                           "checks", checks_to_json(&job->checks), "profiler",
                           json_from_strv(job->profiler), "profile", json_text(job->profile)));
    json_object_set_new(message, "wanted_cases", json_text(job->wanted_cases));
    if (job->kind == JOB_GOLDEN)
        json_object_set_new(message, "golden", golden_job_to_json(&job->golden));
    size_t count = 1 + distinct->len;
    if (job->golden.kind == GOLDEN_PYTHON)
        fds[count++] = job->peer;
    return channel_send(channel, message, fds, count);
}

bool job_receive(Channel *channel, Job *job)
{
    *job = (Job){.tensor_file = -1};
    g_autoptr(json_t) message = channel_receive(channel);
    if (!message)
        return false;
    *job = (Job){.kind = (JobKind)json_get_int(message, "kind"),
                 .drill = (Drill)json_get_int(message, "drill"),
                 .seed = (uint64_t)json_get_int(message, "seed"),
                 .threads = (int)json_get_int(message, "threads"),
                 .rank = (int)json_get_int(message, "rank"),
                 .ranks = (int)json_get_int(message, "ranks"),
                 .may_stay = json_get_bool(message, "may_stay"),
                 .checks = checks_from_json(json_object_get(message, "checks")),
                 .profiler = json_dup_strv(message, "profiler"),
                 .profile = g_strdup(json_get_text(message, "profile")),
                 .golden_source = g_strdup(json_get_text(message, "golden_source")),
                 .tensor_file = channel_take_fd(channel)};
    g_autoptr(GPtrArray) distinct = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref);
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(message, "images"), i, value)
        g_ptr_array_add(distinct, image_from_json(value, channel_take_fd(channel)));
    code_from_json(json_object_get(message, "code"), distinct, &job->plans, &job->images);
    code_from_json(json_object_get(message, "baseline"), distinct, &job->baseline_plans,
                   &job->baseline_images);
    job->wanted_cases = g_strdup(json_get_text(message, "wanted_cases"));
    job->dump = g_strdup(json_get_text(message, "dump"));
    golden_job_from_json(json_object_get(message, "golden"), &job->golden);
    job->peer = job->golden.kind == GOLDEN_PYTHON ? channel_take_fd(channel) : -1;
    return true;
}

void job_clear(Job *job)
{
    if (!job->plans)
        return;
    g_ptr_array_unref(job->plans);
    g_ptr_array_unref(job->images);
    g_ptr_array_unref(job->baseline_plans);
    g_ptr_array_unref(job->baseline_images);
    g_strfreev(job->profiler);
    g_free(job->profile);
    g_free(job->golden_source);
    files_close(&job->tensor_file);
    g_free(job->dump);
    g_free(job->wanted_cases);
    golden_job_clear(&job->golden);
    files_close(&job->peer);
}

static size_t bytes_before(const GPtrArray *plans, guint plan)
{
    size_t bytes = 0;
    for (guint i = 0; i < plan; i++)
        bytes += tensor_file_bytes(&((const Plan *)plans->pdata[i])->data);
    return bytes;
}

size_t job_tensor_file_bytes(const GPtrArray *plans, const CheckOptions *checks)
{
    return bytes_before(plans, plans->len) * (size_t)checks_sets(checks);
}

off_t job_tensor_file_offset(const Job *job, int set, guint plan)
{
    return (off_t)(bytes_before(job->plans, job->plans->len) * (size_t)set +
                   bytes_before(job->plans, plan));
}
