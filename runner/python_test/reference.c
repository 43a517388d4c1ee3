#include "runner/python_test/reference.h"

#include "golden/tensor_file.h"

#include <math.h>

/* An output with few possible values can be the same for other inputs by chance, but hardly for
 * this many. */
enum { REVIEW_SETS = 4 };

enum { SMALL_TRIAL_BYTES = 256 << 20, SMALL_DEVICE_BYTES = 1 << 30 };

/* PyTorch's generator for the CPU takes 32 bits. One such seed must not give away another. */
static uint32_t derive_seed(const Reference *reference, const char *use, int set)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT " %s %d%s", reference->seed, use,
                                            set, reference->line ? reference->line : "");
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    digest[2 * sizeof(uint32_t)] = '\0';
    return (uint32_t)g_ascii_strtoull(digest, NULL, 16);
}

uint32_t reference_model_seed(const Reference *reference)
{
    return derive_seed(reference, "model", 0);
}

static void trial_clear(Trial *trial)
{
    g_clear_pointer(&trial->inputs, g_ptr_array_unref);
    g_clear_pointer(&trial->wanted, g_ptr_array_unref);
}

static GPtrArray *make_arguments(Reference *reference, bool are_inputs, uint32_t seed)
{
    g_autoptr(json_t) described = team_ask(
        &reference->team,
        json_pack("{ss sb sI ss? sb}", "do", "make", "inputs", are_inputs, "seed", (json_int_t)seed,
                  "case", reference->line, "is_secret", reference->team.job->checks.unseen > 0),
        -1);
    return described ? team_fetch(&reference->team, "fetch_made", described) : NULL;
}

bool reference_start(Reference *reference)
{
    Team *team = &reference->team;
    const PythonJob *job = team->job;
    if (team->members)
        return true;
    uint32_t seed = reference_model_seed(reference);
    if (!team_start(team, reference->cordon, seed) ||
        !team_order(team,
                    json_pack("{ss sb ss ss ss? ss?}", "do", "import_reference", "is_dry",
                              job->is_dry, "path", job->reference, "name", job->reference_name,
                              "inputs", job->inputs, "inputs_name", job->inputs_name),
                    -1))
        return false;
    if (!reference->arguments)
        reference->arguments = make_arguments(reference, false, seed);
    return reference->arguments && (job->is_dry || team_give(team, "build", reference->arguments));
}

static GPtrArray *compute(Reference *reference, const GPtrArray *inputs)
{
    Team *team = &reference->team;
    g_autoptr(json_t) described =
        team_give(team, "load", inputs) ? team_ask(team, json_pack("{ss}", "do", "run"), -1) : NULL;
    return described ? team_fetch(team, "fetch_outputs", described) : NULL;
}

static GPtrArray *compute_other(Reference *reference, int number)
{
    g_autoptr(GPtrArray) inputs =
        make_arguments(reference, true, derive_seed(reference, "review", number));
    return inputs ? compute(reference, inputs) : NULL;
}

static bool review(Reference *reference)
{
    const PythonJob *job = reference->team.job;
    for (int number = 0; number < REVIEW_SETS; number++) {
        g_autoptr(GPtrArray) others = compute_other(reference, number);
        if (!others)
            return false;
        if (!outputs_would_pass(job, &reference->trial, others)) {
            reference->is_reviewed = true;
            reference->warning = outputs_find_copies(job, &reference->trial);
            /* Timed runs use the inputs that the process has. */
            return team_give(&reference->team, "load", reference->trial.inputs);
        }
    }
    return result_set(
        reference->team.result, OUTCOME_TASK_ERROR,
        "%s: its output hardly depends on its inputs, so a candidate that ignores "
        "them would pass; draw them at random with no fixed seed, or lower --atol and --rtol",
        job->reference_name);
}

static void keep(Reference *reference, GPtrArray *bundles)
{
    if (!reference->kept)
        return;
    for (guint rank = 0; rank < bundles->len; rank++)
        reference->room_bytes -= (int64_t)tensor_file_bytes(&((Bundle *)bundles->pdata[rank])->c);
    g_ptr_array_add(reference->kept, g_ptr_array_ref(bundles));
    if (reference->room_bytes < 0 || reference->kept->len * bundles->len >= CHANNEL_MAX_FDS)
        g_clear_pointer(&reference->kept, g_ptr_array_unref);
}

/* Each attempt that shares a device may count on 2 GiB of the host's memory and 4 GiB of the
 * device's. It can hold a trial several times over, and needs a context for each side. */
static bool is_small(const Trial *trial)
{
    const Bundle *inputs = trial->inputs->pdata[0], *wanted = trial->wanted->pdata[0];
    return tensor_file_bytes(&inputs->c) + tensor_file_bytes(&wanted->c) <= SMALL_TRIAL_BYTES &&
           json_get_int(wanted->facts, "peak_bytes") <= SMALL_DEVICE_BYTES;
}

bool reference_make_trial(Reference *reference, int set)
{
    const PythonJob *job = reference->team.job;
    Trial *trial = &reference->trial;
    trial_clear(trial);
    if (job->kept) {
        *trial = (Trial){g_ptr_array_ref(reference->kept->pdata[1 + 2 * set]),
                         g_ptr_array_ref(reference->kept->pdata[2 + 2 * set])};
        return true;
    }
    if (!reference_start(reference) ||
        !(trial->inputs = make_arguments(reference, true, derive_seed(reference, "trial", set))))
        return false;
    if (job->is_dry || job->submission)
        return true;
    if (!(trial->wanted = compute(reference, trial->inputs)) ||
        !outputs_review(job, trial, reference->team.result))
        return false;
    reference->is_small = is_small(trial);
    keep(reference, trial->inputs);
    keep(reference, trial->wanted);
    return reference->is_reviewed || review(reference);
}

bool reference_confirm(Reference *reference)
{
    const PythonJob *job = reference->team.job;
    g_autoptr(GPtrArray) again =
        reference_start(reference) ? compute(reference, reference->trial.inputs) : NULL;
    return again &&
           (outputs_would_pass(job, &reference->trial, again) ||
            result_set(reference->team.result, OUTCOME_TASK_ERROR,
                       "%s: it gives other outputs for the same inputs, so it can judge no "
                       "candidate; keep no state between calls, or raise --atol and --rtol",
                       job->reference_name));
}

Rounding reference_measure_rounding(Reference *reference)
{
    Team *team = &reference->team;
    Trial trial = {0};
    bool ok = reference_start(reference) &&
              (trial.inputs = make_arguments(reference, true, derive_seed(reference, "f64", 0))) &&
              (trial.wanted = compute(reference, trial.inputs)) &&
              team_order(team, json_pack("{ss}", "do", "run_precisely"), -1);
    g_autoptr(json_t) layout = ok ? outputs_describe(&trial) : NULL;
    g_autoptr(GPtrArray) precise = ok ? team_fetch(team, "fetch_outputs", layout) : NULL;
    Rounding rounding = {.is_known = precise};
    if (precise) {
        double error =
            outputs_find_worst_error(&(PythonJob){.threads = team->job->threads}, &trial, precise);
        rounding.error = isfinite(error) ? error : 0;
        rounding.is_gross = !outputs_are_close(team->job, &trial, precise);
    } else {
        team_stop(team);
        result_clear(team->result);
    }
    trial_clear(&trial);
    return rounding;
}

static bool take_kept(Reference *reference)
{
    size_t i;
    const json_t *described;
    json_array_foreach (reference->team.job->kept, i, described) {
        GPtrArray *bundles = bundles_new();
        g_ptr_array_add(reference->kept, bundles);
        for (size_t rank = 0; rank < json_array_size(described); rank++) {
            Fd file = channel_take_fd(reference->cordon);
            Bundle *bundle =
                file < 0 ? NULL : bundle_new(json_array_get(described, rank), file, NULL);
            if (bundle)
                g_ptr_array_add(bundles, bundle);
            if (!bundle || !bundle_seal(bundle))
                return result_set(reference->team.result, OUTCOME_ENVIRONMENT_ERROR,
                                  "cannot map the reference's outputs; raise `ulimit -n` and -v");
        }
    }
    reference->arguments = g_ptr_array_ref(reference->kept->pdata[0]);
    return true;
}

void reference_init(Reference *reference, const PythonJob *job, Channel *cordon, Result *result)
{
    *reference =
        (Reference){.team = {job, false, result},
                    .cordon = cordon,
                    .seed = job->seed,
                    .kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                    .room_bytes = job->room_bytes,
                    .is_reviewed = job->is_reviewed};
    if (job->checks.unseen)
        reference->seed = (uint64_t)g_random_int() << 32 | g_random_int();
}

bool reference_open(Reference *reference)
{
    if (reference->team.job->kept)
        return take_kept(reference);
    if (!reference_start(reference))
        return false;
    keep(reference, reference->arguments);
    return true;
}

json_t *reference_describe_kept(const Reference *reference, GArray *files)
{
    const PythonJob *job = reference->team.job;
    if (!reference->kept || job->kept || job->is_dry || job->submission)
        return NULL;
    json_t *all = json_array();
    for (guint i = 0; i < reference->kept->len; i++) {
        const GPtrArray *bundles = reference->kept->pdata[i];
        json_t *described = json_array();
        for (guint rank = 0; rank < bundles->len; rank++) {
            const Bundle *bundle = bundles->pdata[rank];
            json_array_append(described, bundle->facts);
            g_array_append_val(files, bundle->file);
        }
        json_array_append_new(all, described);
    }
    return all;
}

void reference_clear(Reference *reference)
{
    team_stop(&reference->team);
    trial_clear(&reference->trial);
    g_clear_pointer(&reference->arguments, g_ptr_array_unref);
    g_clear_pointer(&reference->kept, g_ptr_array_unref);
    g_free(reference->warning);
}
