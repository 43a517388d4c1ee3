#include "runner/format/job.h"

#include "golden/tensor_file.h"

/* The plans, the images and the descriptors travel apart from these. */
static const Field JOB_FIELDS[] = {FIELD(Job, kind),
                                   FIELD(Job, drill),
                                   FIELD(Job, seed),
                                   FIELD(Job, threads),
                                   FIELD(Job, rank),
                                   FIELD(Job, ranks),
                                   FIELD(Job, may_stay),
                                   FIELD(Job, has_more),
                                   FIELD(Job, has_fences),
                                   FIELD(Job, sanitizer),
                                   FIELD(Job, wanted_cases),
                                   FIELD(Job, golden_source),
                                   FIELD(Job, dump),
                                   FIELD(Job, profiler),
                                   FIELD(Job, profile),
                                   FIELD(Job, checks.is_candidate),
                                   FIELD(Job, checks.is_private),
                                   FIELD(Job, checks.trials),
                                   FIELD(Job, checks.unseen),
                                   FIELD(Job, checks.is_timed),
                                   FIELD(Job, checks.is_profiled),
                                   FIELD(Job, checks.runs),
                                   FIELD(Job, checks.budget_ms),
                                   FIELD(Job, checks.is_stressed),
                                   FIELD(Job, checks.varies_values),
                                   FIELD(Job, repeat),
                                   FIELD(Job, golden.kind),
                                   FIELD(Job, golden.root),
                                   FIELD(Job, golden.directory),
                                   FIELD(Job, golden.identity),
                                   FIELD(Job, golden.cache),
                                   FIELD(Job, golden.entry_bytes),
                                   FIELD(Job, golden.timeout_ms),
                                   {0}};

/* Plans often share an image, so each image is sent once and named by its index in `distinct`. This
 * adds the images that are not there yet. */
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
    json_t *message = fields_to_json(JOB_FIELDS, job);
    if (!job->plans)
        return channel_send(channel, message, NULL, 0);

    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    json_object_set_new(message, "code", code_to_json(job->plans, job->images, distinct));
    json_object_set_new(message, "baseline",
                        code_to_json(job->baseline_plans, job->baseline_images, distinct));
    if (job->golden_image) {
        json_object_set_new(message, "golden_image", json_integer(distinct->len));
        g_ptr_array_add(distinct, job->golden_image);
    }
    g_assert(distinct->len <= JOB_MAX_IMAGES);
    Fd fds[CHANNEL_MAX_FDS] = {job->tensor_file};
    json_t *images = json_array();
    for (guint i = 0; i < distinct->len; i++) {
        json_array_append_new(images, image_to_json(distinct->pdata[i]));
        fds[1 + i] = ((const Image *)distinct->pdata[i])->fd;
    }
    json_object_set_new(message, "images", images);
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
    fields_from_json(JOB_FIELDS, message, job);
    job->ranks = MAX(job->ranks, 1);
    job->tensor_file = channel_take_fd(channel);
    g_autoptr(GPtrArray) distinct = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref);
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(message, "images"), i, value)
        g_ptr_array_add(distinct, image_from_json(value, channel_take_fd(channel)));
    code_from_json(json_object_get(message, "code"), distinct, &job->plans, &job->images);
    code_from_json(json_object_get(message, "baseline"), distinct, &job->baseline_plans,
                   &job->baseline_images);
    if (json_object_get(message, "golden_image"))
        job->golden_image = image_ref(distinct->pdata[json_get_int(message, "golden_image")]);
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
    g_clear_pointer(&job->golden_image, image_unref);
    fields_clear(JOB_FIELDS, job);
    files_close(&job->tensor_file);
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
