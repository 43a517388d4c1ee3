#include "orchestrator/report/words.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { LOGS_BYTES = 4 * 1024 * 1024, MOST_LOG_BYTES = 64 * 1024, LEAST_LOG_BYTES = 128 };

void words_add_markup(GString *markup, const char *text)
{
    g_autofree char *printable = terminal_printable(text ? text : "");
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    /* A report may go to standard output, where "::" and "##" begin commands to a CI system. */
    for (const char *at = escaped; *at; at++)
        if ((*at == ':' || *at == '#') && at[1] == *at)
            g_string_append(markup, *at == ':' ? "&#58;" : "&#35;");
        else
            g_string_append_c(markup, *at);
}

/* In JSON, '<' and '#' occur only inside strings, so they can be replaced by their escapes. */
static int add_json_bytes(const char *bytes, size_t size, void *text)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<' || bytes[i] == '#')
            g_string_append(text, bytes[i] == '<' ? "\\u003c" : "\\u0023");
        else
            g_string_append_c(text, bytes[i]);
    return 0;
}

void words_add_item(GString *text, json_t *value)
{
    g_string_append(text, text->str[text->len - 1] == '[' ? "\n" : ",\n");
    json_dump_callback(value, add_json_bytes, text, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

char *words_printed(const Record *record, void (*print)(const Record *, Terminal *))
{
    Terminal terminal = {.text = g_string_new(NULL)};
    print(record, &terminal);
    return g_strchomp(g_string_free(terminal.text, FALSE));
}

char *words_headline(const TaskRecord *task)
{
    g_autofree char *pinned = report_pinned(task);
    const char *message = task->message ? task->message : "";
    return pinned ? g_strdup_printf("pinned: %s: %s", pinned, message) : g_strdup(message);
}

char *words_account(const TaskRecord *task)
{
    g_autofree char *headline = words_headline(task);
    GString *text = g_string_new(headline);
    if (task->detail)
        g_string_append_printf(text, "\n%s", task->detail);
    if (task->reproduce)
        g_string_append_printf(text, "\nreproduce: %s", task->reproduce);
    return g_string_free(text, FALSE);
}

char *words_purpose(const AttemptRecord *attempt)
{
    return attempt->rerun ? report_rerun(attempt)
                          : g_strdup(attempt->is_cross_check ? "cross-check" : "attempt");
}

const char *words_shortfall(const Record *record)
{
    if (record->tasks->len < record->planned)
        return "part of the run is missing";
    return record->signal && !record->counts[VERDICT_NOT_RUN] ? "the run was cancelled" : NULL;
}

static size_t share_among(size_t logs)
{
    size_t share = MIN(LOGS_BYTES / MAX(logs, 1), MOST_LOG_BYTES);
    return share < LEAST_LOG_BYTES ? 0 : share;
}

LogShares words_share_logs(const Record *record)
{
    size_t passes = 0, failures = 0;
    for (guint i = 0; i < record->attempts->len; i++) {
        const AttemptRecord *attempt = record->attempts->pdata[i];
        if (attempt->log)
            ++*(attempt->result.outcome == OUTCOME_PASS ? &passes : &failures);
    }
    return (LogShares){share_among(passes), share_among(failures)};
}

static void add_bytes(GString *text, Fd file, size_t offset, size_t count)
{
    g_autofree char *bytes = g_malloc(count + 1);
    ssize_t length = pread(file, bytes, count, (off_t)offset);
    g_autofree char *valid = g_utf8_make_valid(bytes, MAX(length, 0));
    g_string_append(text, valid);
}

char *words_log(const Record *record, const AttemptRecord *attempt, LogShares shares)
{
    size_t share = attempt->result.outcome == OUTCOME_PASS ? shares.of_pass : shares.of_failure;
    g_autofree char *path = share ? record_log_path(record, attempt) : NULL;
    g_auto(Fd) file = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0)
        return NULL;
    /* The end gets the larger share, because the cause of a failure is more often there. */
    size_t size = (size_t)info.st_size, head = share / 4, tail = share - head;
    g_autoptr(GString) text = g_string_new(NULL);
    add_bytes(text, file, 0, size > share ? head : size);
    if (size > share) {
        g_string_append(text, "\n[cordon: the middle is left out]\n");
        add_bytes(text, file, size - tail, tail);
    }
    return terminal_printable(text->str);
}
