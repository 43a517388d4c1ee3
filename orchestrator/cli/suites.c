#include "orchestrator/cli/suites.h"

#include "orchestrator/kinds/kind.h"
#include "orchestrator/triage/triage.h"

typedef struct {
    const Workload *workload;
    const Settings *settings;
} Listing;

/* Returns the journal of a run of the SelectedTasks, or NULL. The options that repeat tasks, or
 * break devices, are for the tests and not for their listing. */
static Journal *run_listings(const Listing *listing, GPtrArray *selected, GError **error)
{
    Settings settings = *listing->settings;
    settings.selection = (Selection){.platforms = settings.selection.platforms, .runtime = -1};
    settings.repeat = 1;
    settings.retries = -1;
    settings.each_device = settings.only_changed = settings.bisects = false;
    settings.drills = NULL;
    settings.ignores_history = true;
    g_autoptr(Journal) journal = journal_create(NULL, error);
    if (!run_tasks(&(RunRequest){.settings = &settings,
                                 .root = listing->workload->project->root,
                                 .selected_tasks = selected,
                                 .journal = journal,
                                 .dependencies = listing->workload->project->dependencies,
                                 .servers = listing->workload->servers,
                                 .triage = &DEPENDENCY_TRIAGE,
                                 .head_start = listing->workload->head_start},
                   error))
        return NULL;
    const Record *record = journal_record(journal);
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *result = record->tasks->pdata[i];
        if (result->verdict == VERDICT_FLAKY)
            g_ptr_array_add(listing->workload->warnings,
                            g_strdup_printf("The tests could be listed only at a second try: %s",
                                            result->message));
    }
    return g_steal_pointer(&journal);
}

/* Each task once, on the first platform that takes it. One that none takes is left out. */
static GPtrArray *select_once(const Settings *settings, const GPtrArray *tasks)
{
    GPtrArray *selected = selection_apply(
        &(Selection){.platforms = settings->selection.platforms, .runtime = -1}, tasks);
    for (guint i = 0; i < selected->len;) {
        const SelectedTask *own = selected->pdata[i];
        if (own->skip_reason || (i && ((SelectedTask *)selected->pdata[i - 1])->task == own->task))
            g_ptr_array_remove_index(selected, i);
        else
            i++;
    }
    return selected;
}

static bool has_listed(const TaskRecord *result)
{
    return result->verdict == VERDICT_PASS || result->verdict == VERDICT_FLAKY ||
           result->verdict == VERDICT_PINNED;
}

/* The host's fault, or a signal, has its own exit code. */
static bool refuse(const Record *record, const TaskRecord *result, GError **error)
{
    error_set(error, "cannot list the tests: %s%s%s", result->message, result->detail ? "\n" : "",
              result->detail ? result->detail : "");
    (*error)->code = result->verdict == VERDICT_NOT_RUN ? (int)record_exit_code(record) : 0;
    return false;
}

static void set_failure(Task *task, const TaskRecord *result)
{
    const GPtrArray *attempts = result->attempts;
    Outcome outcome = result->verdict == VERDICT_SKIP   ? OUTCOME_SKIP
                      : result->verdict != VERDICT_FAIL ? OUTCOME_ENVIRONMENT_ERROR
                                                        : OUTCOME_TASK_ERROR;
    if (attempts->len &&
        ((const AttemptRecord *)attempts->pdata[0])->result.outcome == OUTCOME_BUILD_ERROR)
        outcome = OUTCOME_BUILD_ERROR;
    Result failure = {outcome, g_strdup(result->message), g_strdup(result->detail)};
    task->listing_failure = g_memdup2(&failure, sizeof failure);
}

/* A host with no usable GPU, such as a cluster's login node, lists the tests with none visible. */
static bool list_selected(const Listing *listing, GPtrArray *selected, GError **error)
{
    if (!selected->len)
        return true;
    g_autoptr(Journal) journal = run_listings(listing, selected, error);
    if (!journal)
        return false;
    const Record *record = journal_record(journal);
    const PlatformInfo *simulator = PLATFORMS;
    while (!simulator->is_simulated)
        simulator++;
    g_autoptr(GPtrArray) deviceless = g_ptr_array_new();
    for (guint i = 0; i < selected->len; i++) {
        SelectedTask *own = selected->pdata[i];
        const TaskRecord *result = record->tasks->pdata[own->id];
        if (has_listed(result))
            continue;
        if (record->signal)
            return refuse(record, result, error);
        if (!record->attempts->len && result->verdict == VERDICT_NOT_RUN &&
            !own->platform->is_simulated) {
            own->platform = simulator;
            g_ptr_array_add(deviceless, own);
        } else {
            set_failure((Task *)own->task, result);
        }
    }
    Settings settings = *listing->settings;
    settings.devices = NULL;
    return list_selected(&(Listing){listing->workload, &settings}, deviceless, error);
}

static bool list_all(const GPtrArray *tasks, void *data, GError **error)
{
    g_autoptr(GPtrArray) selected = select_once(((const Listing *)data)->settings, tasks);
    return list_selected(data, selected, error);
}

GPtrArray *suites_import(const Workload *workload, const Settings *settings, GError **error)
{
    return kinds_import_suite(&(SuiteRequest){settings, workload->warnings, list_all,
                                              &(Listing){workload, settings}, workload->servers},
                              error);
}

/* Tests of several suites may have one name. Each of those then gets its suite's name first. */
static void part_namesakes(const GPtrArray *tasks)
{
    g_autoptr(GHashTable) first_of = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) namesakes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i], *first = g_hash_table_lookup(first_of, task->name);
        if (first) {
            g_hash_table_add(namesakes, first);
            g_hash_table_add(namesakes, task);
        } else {
            g_hash_table_insert(first_of, task->name, task);
        }
    }
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        if (!task->suite_name || !g_hash_table_contains(namesakes, task))
            continue;
        g_autofree char *own = task->name;
        task->name = g_strconcat(task->suite_name, "/", own, NULL);
        task->prefix_length = strlen(task->suite_name) + 1;
    }
}

bool suites_expand(Workload *workload, const Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) suites = g_ptr_array_new();
    for (guint i = 0; i < workload->tasks->len; i++) {
        Task *task = workload->tasks->pdata[i];
        if (task->is_suite && !task->error && selection_takes(&settings->selection, task))
            g_ptr_array_add(suites, task);
    }
    g_autoptr(GPtrArray) selected = select_once(settings, suites);
    if (!selected->len)
        return true;
    if (!list_selected(&(Listing){workload, settings}, selected, error))
        return false;
    g_autoptr(GPtrArray) old = g_steal_pointer(&workload->tasks);
    workload->tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    g_ptr_array_set_free_func(old, NULL);
    for (guint i = 0, next = 0; i < old->len; i++) {
        Task *task = old->pdata[i];
        bool was_run =
            next < selected->len && ((SelectedTask *)selected->pdata[next])->task == task;
        next += was_run;
        if (!was_run || task->listing_failure) {
            g_ptr_array_add(workload->tasks, task);
        } else {
            task->kind->expand(task, workload->tasks, workload->warnings);
            task_free(task);
        }
    }
    part_namesakes(workload->tasks);
    return true;
}
