/* The golden job: fills a task's sheet with seeded inputs and the outputs that its golden wants. */
#include "golden/c_golden.h"
#include "golden/compare.h"
#include "golden/generate.h"
#include "golden/sheet.h"
#include "runner/format/job.h"
#include "runner/modes.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    const Job *job;
    void (*generate_inputs)(cordon_case *); /* or NULL */
    void (*compute_golden)(cordon_case *);
} Golden;

/* One case's sheet, mapped twice. What the golden writes to `scratch` reaches nobody. */
typedef struct {
    const Case *c;
    char *shared, *scratch;
} Views;

static bool call(const Golden *golden, void (*function)(cordon_case *), const Case *c,
                 const GoldenTensor *tensors, Result *result)
{
    const Job *job = golden->job;
    GoldenCall request = {c, job->golden_source, job->seed, job->threads, tensors};
    return c_golden_call(function, &request, result);
}

static bool make_inputs(const Golden *golden, const Views *views, Result *result)
{
    const Case *c = views->c;
    g_autofree GoldenTensor *tensors = g_new0(GoldenTensor, c->tensors->len);
    g_autoptr(GPtrArray) stand_ins = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        tensors[i].kept = tensor->init.kind != INIT_POISON;
        if (tensors[i].kept) {
            tensors[i].data = sheet_entry(c, views->shared, i).initial;
            generate_tensor(tensor, golden->job->seed, golden->job->threads, tensors[i].data);
        } else if (golden->generate_inputs) {
            tensors[i].data = g_malloc0(tensor_bytes(tensor) + 1);
            g_ptr_array_add(stand_ins, tensors[i].data);
        }
    }
    return !golden->generate_inputs || call(golden, golden->generate_inputs, c, tensors, result);
}

static bool make_outputs(const Golden *golden, const Views *views, Result *result)
{
    const Case *c = views->c;
    g_autofree GoldenTensor *tensors = g_new0(GoldenTensor, c->tensors->len);
    g_autoptr(GPtrArray) stand_ins = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        SheetEntry entry = sheet_entry(c, views->shared, i);
        if (entry.want) {
            tensors[i] = (GoldenTensor){.data = entry.want, .kept = true, .required = true};
            if (tensor->init.kind != INIT_POISON)
                memcpy(entry.want, entry.initial, tensor_bytes(tensor));
        } else if (entry.initial) {
            tensors[i].data = sheet_entry(c, views->scratch, i).initial;
        } else {
            tensors[i].data = g_malloc0(tensor_bytes(tensor) + 1);
            g_ptr_array_add(stand_ins, tensors[i].data);
        }
    }
    return call(golden, golden->compute_golden, c, tensors, result);
}

static bool check_output(const Job *job, const Tensor *tensor, const char *want, Result *result)
{
    Weakness weakness = compare_find_weakness(tensor, want, job->threads);
    if (weakness.first_nan >= 0) {
        g_autofree char *element = tensor_element_name(tensor, weakness.first_nan);
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the golden gives NaN for %s, which no kernel can match; fix it, or "
                          "choose an `init` for which it is defined",
                          job->golden_source, element);
    }
    if (weakness.zeros_pass)
        return result_set(
            result, OUTCOME_TASK_ERROR,
            "%s: the check of '%s' cannot fail: all zeros would be within atol %g and "
            "rtol %g of the golden; lower them, or scale the inputs",
            tensor->where, tensor->name, tensor->atol, tensor->rtol);
    return true;
}

static bool finish_outputs(const Job *job, const Views *views, Result *result)
{
    for (guint i = 0; i < views->c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(views->c, i);
        SheetEntry entry = sheet_entry(views->c, views->shared, i);
        if (entry.want && !check_output(job, tensor, entry.want, result))
            return false;
        if (entry.initial && tensor->init.kind == INIT_POISON)
            generate_integer_poison(tensor, entry.want, job->threads, entry.initial);
    }
    return true;
}

static bool fill_case(const Golden *golden, const Case *c, off_t offset, Result *result)
{
    size_t bytes = sheet_bytes(c);
    int access = PROT_READ | PROT_WRITE, fd = golden->job->sheet;
    Views views = {c, mmap(NULL, bytes, access, MAP_SHARED, fd, offset),
                   mmap(NULL, bytes, access, MAP_PRIVATE | MAP_NORESERVE, fd, offset)};
    if (views.shared == MAP_FAILED || views.scratch == MAP_FAILED)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot map %zu MiB of tensors: %s",
                          bytes >> 20, g_strerror(errno));
    bool ok = make_inputs(golden, &views, result) && make_outputs(golden, &views, result) &&
              finish_outputs(golden->job, &views, result);
    munmap(views.shared, bytes);
    munmap(views.scratch, bytes);
    return ok;
}

static bool fill_sheet(const Channel *channel, const Job *job, Result *result)
{
    const Image *image = job->images->pdata[0];
    g_autofree char *path = files_descriptor_path(image->fd);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return result_set(result, OUTCOME_TASK_ERROR, "%s does not link: %s", job->golden_source,
                          dlerror());
    Golden golden = {job, (void (*)(cordon_case *))dlsym(library, "generate_inputs"),
                     (void (*)(cordon_case *))dlsym(library, "compute_golden")};
    if (!golden.compute_golden)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: define `void compute_golden(cordon_case *c)`", job->golden_source);
    off_t offset = 0;
    for (guint i = 0; i < job->plans->len; i++) {
        const Case *c = &((const Plan *)job->plans->pdata[i])->data;
        channel_send(channel, json_pack("{ss}", "case", c->name), NULL, 0);
        if (!fill_case(&golden, c, offset, result))
            return false;
        offset += (off_t)sheet_bytes(c);
    }
    return true;
}

void golden_main(Channel *channel, const char *unused)
{
    g_auto(Job) job = {0};
    g_auto(Result) result = {0};
    if (!job_receive(channel, &job))
        return;
    if (fill_sheet(channel, &job, &result))
        result.outcome = OUTCOME_PASS;
    channel_send(channel, json_from_result(&result), NULL, 0);
}
