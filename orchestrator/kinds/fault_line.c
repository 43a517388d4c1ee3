#include "orchestrator/kinds/fault_line.h"

#include "base/text.h"
#include "orchestrator/device/vacancy.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/process/findings.h"

#include <string.h>

/* For a test that has no time limit of its own. */
enum { RERUN_TIMEOUT_MS = 60 * 1000 };

typedef struct {
    /* The attempt's, with copies of what does not last. The rerun changes it. */
    AttemptRequest request;
    Attempt attempt;
    AttemptDone done;
    void *data;

    /* While the tool runs: the attempt's report and what that points to, and the rerun's own. */
    AttemptReport report;
    Result fault;
    SelectedTask selected;
    Settings settings;
    Preparation *preparation;
} Search;

void fault_line_clear(FaultLine *line)
{
    g_free(line->fault);
    result_clear(&line->finding);
}

/* The "FILE:LINE: " with which a message begins, or NULL. */
static char *find_place(const char *message)
{
    return text_find("^[^:]+:\\d+: ", message);
}

/* A manifest's line only says which launch or tensor it was. */
static bool names_source_line(const char *message)
{
    g_autofree char *place = find_place(message);
    return place && !g_regex_match_simple("\\.ya?ml:", place, G_REGEX_RAW, 0);
}

static void add_finding(const Result *finding, const char *case_name, Result *fault)
{
    bool has_line = names_source_line(finding->message);
    if (has_line) {
        g_autofree char *place = find_place(finding->message), *old = find_place(fault->message);
        result_set(fault, OUTCOME_FAULT, "%s%s", place, fault->message + (old ? strlen(old) : 0));
    }
    g_autofree char *detail = g_steal_pointer(&fault->detail);
    result_add_detail(fault, "In a rerun, compute-sanitizer's memcheck found%s:\n%s",
                      has_line ? "" : " this" FINDINGS_NO_LINE, finding->detail);
    if (detail)
        result_add_detail(fault, "%s", detail);
    if (fault->cases && case_name) {
        g_autoptr(json_t) cases = g_steal_pointer(&fault->cases);
        json_t *own = json_from_result(fault);
        fault->cases = json_copy(cases);
        json_object_set_new(fault->cases, case_name, own);
    }
}

static void finish(Search *search, const AttemptReport *report)
{
    const FaultLine *line = search->request.fault_line;
    AttemptReport amended = *report;
    g_auto(Result) fault = {0};
    if (line->finding.outcome && g_strcmp0(report->end.result->message, line->fault) == 0) {
        result_copy(&fault, report->end.result);
        add_finding(&line->finding, report->end.case_name, &fault);
        amended.end.result = &fault;
    }
    search->done(&amended, search->data);
    g_clear_pointer(&search->preparation, preparation_free);
    g_clear_pointer(&search->selected.cases, g_ptr_array_unref);
    result_clear(&search->fault);
    g_free((char *)search->report.end.case_name);
    g_free((void *)search->request.handles);
    g_free((void *)search->request.drills);
    g_free(search);
}

static void on_rerun_done(AttemptReport *report, void *data)
{
    Search *search = data;
    const Result *result = report->end.result;
    if (result->outcome == OUTCOME_FAULT && result->detail &&
        (names_source_line(result->message) || strstr(result->message, FINDINGS_NO_LINE)))
        result_copy(&search->request.fault_line->finding, result);
    search->report.facts.is_stuck |= report->facts.is_stuck;
    finish(search, &search->report);
}

static void on_vacancy(bool is_vacant, void *data)
{
    Search *search = data;
    if (is_vacant)
        search->selected.task->kind->start_apart(&search->request, on_rerun_done, search);
    else
        finish(search, &search->report);
}

static void on_prepared(Preparation *preparation, void *data)
{
    Search *search = data;
    search->request.preparation = search->preparation = preparation;
    if (preparation->result.outcome == OUTCOME_PASS)
        vacancy_await(search->request.handles, search->attempt.width, 0, on_vacancy, search);
    else
        finish(search, &search->report);
}

/* The task is prepared again, because kernels get their line numbers only for the tool. */
static void rerun(Search *search, const AttemptReport *report)
{
    AttemptRequest *request = &search->request;
    result_copy(&search->fault, report->end.result);
    search->report = *report;
    search->report.end.result = &search->fault;
    search->report.end.case_name = g_strdup(report->end.case_name);

    search->settings = *request->settings;
    search->settings.selection.sanitizer = "memcheck";
    search->settings.poisons = false;
    search->settings.timeout_ms = MIN(search->settings.timeout_ms, RERUN_TIMEOUT_MS);
    search->selected = *request->selected;
    search->selected.sanitizer = "memcheck";
    search->selected.checks.is_timed = false;
    search->selected.cases = g_ptr_array_new();
    for (guint i = 0; i < request->selected->cases->len; i++)
        if (g_strcmp0(request->selected->cases->pdata[i], report->end.case_name) == 0)
            g_ptr_array_add(search->selected.cases, request->selected->cases->pdata[i]);

    request->selected = &search->selected;
    request->settings = &search->settings;
    request->may_reuse = false;
    request->log = NULL;
    prepare_start(request->builder, request->selected, request->preparation->archs, NULL,
                  on_prepared, search);
}

static bool needs_rerun(const AttemptRequest *request, const AttemptReport *report)
{
    const Result *result = report->end.result;
    if (result->outcome != OUTCOME_FAULT || names_source_line(result->message) ||
        request->fault_line->fault || !*request->fault_lines_left || report->facts.is_stuck ||
        report->excuse || (request->selected->cases->len && !report->end.case_name))
        return false;
    g_autofree char *tool = spawn_find_sanitizer();
    /* A failed assertion prints its own line. */
    return tool && !strstr(result->message, "device-side assert");
}

static void on_attempt_done(AttemptReport *report, void *data)
{
    Search *search = data;
    if (!needs_rerun(&search->request, report)) {
        finish(search, report);
        return;
    }
    --*search->request.fault_lines_left;
    search->request.fault_line->fault = g_strdup(report->end.result->message);
    rerun(search, report);
}

void fault_line_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    const SelectedTask *selected = request->selected;
    const Kind *kind = selected->task->kind;
    /* Many candidates fault, and they run in a sandbox that has no place for the tool. */
    if (!kind->start_apart || !selected->platform->has_sanitizer || selected->sanitizer ||
        selected->checks.is_candidate || selected->task->is_suite || request->attempt->may_share) {
        kind->start(request, done, data);
        return;
    }
    size_t width = (size_t)request->attempt->width;
    Search *search = g_new(Search, 1);
    *search = (Search){*request, *request->attempt, done, data};
    search->request.attempt = &search->attempt;
    search->request.handles = g_memdup2(request->handles, sizeof(DeviceHandle *) * width);
    search->request.drills = g_memdup2(request->drills, sizeof(Drill) * width);
    kind->start(request, on_attempt_done, search);
}
