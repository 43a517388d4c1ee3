/* The text about dependencies that the reports share: commits, pinned tasks and reruns. */
#include "orchestrator/report/report.h"

/* A damaged journal may lack any field. */
static const char *text_of(const json_t *object, const char *key)
{
    return json_get_text(object, key) ? json_get_text(object, key) : "";
}

char *report_pinned(const TaskRecord *task)
{
    if (task->verdict != VERDICT_PINNED || !task->pinned)
        return NULL;
    GString *text = g_string_new(NULL);
    const json_t *culprits = json_object_get(task->pinned, "dependencies");
    for (size_t i = 0; i < json_array_size(culprits); i++) {
        const json_t *culprit = json_array_get(culprits, i);
        const char *current = json_get_text(culprit, "current");
        g_string_append_printf(text, "%s " SHORT_ID ".." SHORT_ID ", ", text_of(culprit, "name"),
                               text_of(culprit, "pin"), current ? current : "working copy");
    }
    g_string_append_printf(text, "since %.10s", text_of(task->pinned, "since"));
    return g_string_free(text, FALSE);
}

char *report_rerun(const AttemptRecord *attempt)
{
    GString *text = g_string_new(text_of(attempt->rerun, "purpose"));
    json_t *commits = json_object_get(attempt->rerun, "commits"), *commit;
    const char *name, *separator = ":";
    json_object_foreach (commits, name, commit) {
        g_string_append_printf(text, "%s %s " SHORT_ID, separator, name, text_of(commits, name));
        separator = ",";
    }
    return g_string_free(text, FALSE);
}

void report_dependencies(const Record *record, Terminal *terminal)
{
    const char *name;
    json_t *dependency;
    json_object_foreach (record->dependencies, name, dependency) {
        const json_t *current = json_object_get(dependency, "current");
        const json_t *pin = json_object_get(dependency, "pin");
        if (!json_is_object(current))
            terminal_add(terminal, STYLE_PLAIN, "Dependency %s is the working copy %s", name,
                         text_of(dependency, "working_copy"));
        else
            terminal_add(terminal, STYLE_PLAIN, "Dependency %s is at " SHORT_ID " (%s, %.10s)",
                         name, text_of(current, "id"), text_of(dependency, "ref"),
                         text_of(current, "date"));
        if (json_equal(pin, current) && json_is_object(pin))
            terminal_add(terminal, STYLE_PLAIN, ", which is its pin");
        else if (json_is_object(pin))
            terminal_add(terminal, STYLE_PLAIN, "; its pin is " SHORT_ID " (%.10s)",
                         text_of(pin, "id"), text_of(pin, "date"));
        terminal_add_line(terminal, STYLE_PLAIN, ".");
    }
}
