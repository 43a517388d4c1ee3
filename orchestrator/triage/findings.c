/* Writes a triage's runs and its conclusion to the journal, with the messages for the user. */
#include "orchestrator/run/verdicts.h"
#include "orchestrator/triage/since.h"
#include "orchestrator/triage/triage.h"

const Result *triage_run_result(const TriageRun *triage_run)
{
    const GPtrArray *attempts = journal_record(triage_run->triage->run->session->journal)->attempts;
    return triage_run->cause < 0
               ? NULL
               : &((const AttemptRecord *)attempts->pdata[triage_run->cause])->result;
}

void findings_journal_run(const TriageRun *triage_run)
{
    json_t *commits = json_object();
    for (int i = 0; triage_run->version->commits[i]; i++)
        if (*triage_run->version->commits[i])
            json_object_set_new(commits, triage_run->selected.task->uses[i],
                                json_string(triage_run->version->commits[i]));
    const char *purpose = triage_run->purpose == TRIAGE_OWN      ? NULL
                          : triage_run->purpose == TRIAGE_SEARCH ? "bisect"
                          : triage_run->pinned                   ? "pin"
                                                                 : "confirm";
    journal_write(triage_run->triage->run->session->journal, "trial",
                  json_pack("{si ss? so}", "task", triage_run->selected.id, "purpose", purpose,
                            "commits", commits));
}

/* Returns text such as "tiles at 0123456789ab and fmt at ...", for the pins or for the current
 * commits. */
static char *name_versions(const Triage *triage, uint64_t set, bool at_pins)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; triage->checkouts->task->uses[i]; i++) {
        const Upstream *upstream = version_upstream(triage->own->version, i);
        if (!(set >> i & 1))
            continue;
        g_string_append_printf(text, "%s%s at ", text->len ? " and " : "",
                               upstream->dependency->name);
        if (at_pins)
            g_string_append_printf(text, "its pin " SHORT_ID, upstream_other_pin(upstream));
        else if (upstream->current)
            g_string_append_printf(text, SHORT_ID, json_get_text(upstream->current, "id"));
        else
            g_string_append(text, upstream->working_copy);
    }
    return g_string_free(text, FALSE);
}

static void add_search_result(GString *remark, const char *name, const json_t *result)
{
    const json_t *first_bad = json_object_get(result, "first_bad");
    const json_t *suspects = json_object_get(result, "suspects");
    size_t count = json_array_size(suspects);
    if (first_bad)
        g_string_append_printf(remark, "; the first bad commit of %s is %s \"%s\", of %.10s", name,
                               json_get_text(first_bad, "id"), json_get_text(first_bad, "subject"),
                               json_get_text(first_bad, "date"));
    else if (count)
        g_string_append_printf(remark,
                               "; the first bad commit of %s is one of the %zu from " SHORT_ID
                               " to " SHORT_ID ", which could not be told apart",
                               name, count, json_get_text(json_array_get(suspects, 0), "id"),
                               json_get_text(json_array_get(suspects, count - 1), "id"));
    else
        g_string_append_printf(remark, "; %s was not bisected: %s", name,
                               json_get_text(result, "problem"));
}

static json_t *describe_culprits(const Triage *triage, uint64_t set, const char *problem,
                                 GString *remark)
{
    json_t *culprits = json_array();
    for (int i = 0; triage->checkouts->task->uses[i]; i++) {
        const Upstream *upstream = version_upstream(triage->own->version, i);
        const char *name = upstream->dependency->name;
        if (!(set >> i & 1))
            continue;
        json_t *culprit =
            json_pack("{ss ss? ss}", "name", name, "current",
                      json_get_text(upstream->current, "id"), "pin", upstream_other_pin(upstream));
        if (json_object_get(triage->searched, name))
            json_object_update(culprit, json_object_get(triage->searched, name));
        else if (triage->run->session->settings->bisects)
            json_object_set_new(culprit, "problem", json_text(problem));
        if (triage->run->session->settings->bisects)
            add_search_result(remark, name, culprit);
        json_array_append_new(culprits, culprit);
    }
    return culprits;
}

/* Explains why the last run that was inconclusive showed nothing. */
static const char *explain_unknown(const Triage *triage)
{
    for (guint i = triage->runs->len; i-- > 0;) {
        const TriageRun *triage_run = triage->runs->pdata[i];
        if (triage_run->finding == FINDING_NONE && triage_run_result(triage_run))
            return triage_run_result(triage_run)->message;
    }
    return "no device was left for it";
}

void findings_write(const Triage *triage, Blame blame, const char *problem, bool is_final)
{
    const Session *session = triage->run->session;
    g_autofree char *pins = name_versions(triage, blame.pinned, true);
    g_autofree char *currents = name_versions(triage, blame.pinned, false);
    g_autoptr(GString) remark = g_string_new(NULL);
    json_t *pinned = NULL;
    switch (blame.kind) {
    case BLAME_DEPENDENCIES: {
        g_autofree char *since =
            since_recall(session->settings->state_directory, session->upstreams, triage->selected);
        g_string_printf(remark, "it fails with %s and passes with %s, seen here since %.10s",
                        currents, pins, since);
        pinned = json_pack("{ss so}", "since", since, "dependencies",
                           describe_culprits(triage, blame.pinned, problem, remark));
        break;
    }
    case BLAME_TASK:
        g_string_printf(remark, "it also fails with %s", pins);
        break;
    case BLAME_CHANCE:
        g_string_printf(remark, "it both passed and failed with %s, so no commit is to blame",
                        *pins ? pins : "the same dependencies");
        break;
    case BLAME_TRY:
    case BLAME_UNKNOWN:
        g_string_printf(remark, "whether a dependency is to blame is not known: %s",
                        problem ? problem : explain_unknown(triage));
        break;
    }
    /* The events are written in such an order that --resume can continue after a kill between any
     * two. */
    journal_write(session->journal, "blame",
                  json_pack("{si sO? sb}", "task", triage->selected->id, "pinned", pinned,
                            "unfinished", true));
    session_verdict_from(session, triage->selected, pinned ? VERDICT_PINNED : VERDICT_FAIL,
                         triage->own->cause, remark->str);
    if (is_final)
        journal_write(session->journal, "blame",
                      json_pack("{si sO?}", "task", triage->selected->id, "pinned", pinned));
    json_decref(pinned);
}
