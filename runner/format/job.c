#include "runner/format/job.h"

#include "golden/sheet.h"

bool job_send(const Channel *channel, const Job *job)
{
    json_t *message = json_pack("{si si sI si ss?}", "kind", job->kind, "drill", job->drill, "seed",
                                (json_int_t)job->seed, "threads", job->threads, "golden_source",
                                job->golden_source);
    json_object_update_new(message, json_pack("{si si sb}", "rank", job->rank, "ranks",
                                              MAX(job->ranks, 1), "may_stay", job->may_stay));
    if (!job->plans)
        return channel_send(channel, message, NULL, 0);

    json_t *plans = json_array(), *images = json_array(), *uses = json_array();
    for (guint i = 0; i < job->plans->len; i++)
        json_array_append_new(plans, plan_to_json(job->plans->pdata[i]));
    Fd fds[CHANNEL_MAX_FDS] = {job->sheet};
    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    for (guint i = 0; i < job->images->len; i++) {
        Image *image = job->images->pdata[i];
        guint index = distinct->len;
        if (!g_ptr_array_find(distinct, image, &index)) {
            g_assert(index < JOB_MAX_IMAGES);
            g_ptr_array_add(distinct, image);
            json_array_append_new(images, image_to_json(image));
            fds[1 + index] = image->fd;
        }
        json_array_append_new(uses, json_integer(index));
    }
    json_object_update_new(message,
                           json_pack("{so so so}", "plans", plans, "images", images, "uses", uses));
    json_object_set_new(message, "dump", json_text(job->dump));
    if (job->kind == JOB_GOLDEN)
        json_object_set_new(message, "golden", golden_job_to_json(&job->golden));
    size_t count = 1 + distinct->len;
    if (job->golden.kind == GOLDEN_PYTHON)
        fds[count++] = job->peer;
    return channel_send(channel, message, fds, count);
}

bool job_receive(Channel *channel, Job *job)
{
    *job = (Job){.sheet = -1};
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
                 .plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free),
                 .images = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref),
                 .golden_source = g_strdup(json_get_text(message, "golden_source")),
                 .sheet = channel_take_fd(channel)};
    g_autoptr(GPtrArray) distinct = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref);
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(message, "plans"), i, value)
        g_ptr_array_add(job->plans, plan_from_json(value));
    json_array_foreach (json_object_get(message, "images"), i, value)
        g_ptr_array_add(distinct, image_from_json(value, channel_take_fd(channel)));
    json_array_foreach (json_object_get(message, "uses"), i, value)
        g_ptr_array_add(job->images, image_ref(distinct->pdata[json_integer_value(value)]));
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
    g_free(job->golden_source);
    files_close(&job->sheet);
    g_free(job->dump);
    golden_job_clear(&job->golden);
    files_close(&job->peer);
}

size_t job_sheet_bytes(const GPtrArray *plans)
{
    size_t bytes = 0;
    for (guint i = 0; i < plans->len; i++)
        bytes += sheet_bytes(&((const Plan *)plans->pdata[i])->data);
    return bytes;
}
