#include "runner/supervisor/log.h"

#include "base/files.h"
#include "base/secrets.h"

#include <fcntl.h>
#include <string.h>

enum {
    HEAD_BYTES = 256 * 1024,
    TAIL_BYTES = 256 * 1024,
    EXCERPT_BYTES = 4096,
    EXCERPT_LINES = 20,
};

struct Log {
    char *path;
    Fd file;
    GString *head;
    size_t head_written;
    GString *recent; /* the end of the output; at least TAIL_BYTES of it, once there is that much */
    size_t total;
    GString *unseen; /* what may yet turn out to be a secret */
};

Log *log_new(void)
{
    Log *log = g_new(Log, 1);
    *log = (Log){.file = -1,
                 .head = g_string_new(NULL),
                 .recent = g_string_new(NULL),
                 .unseen = g_string_new(NULL)};
    return log;
}

/* A log that cannot be written must not stop the task: its tail still reaches the report. */
static void write_head(Log *log)
{
    if (!log->path || log->head_written == log->head->len)
        return;
    if (!log->head_written)
        log->file = open(log->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    files_write_all(log->file, log->head->str + log->head_written,
                    log->head->len - log->head_written);
    log->head_written = log->head->len;
}

void log_set_path(Log *log, const char *path)
{
    if (!log->path)
        log->path = g_strdup(path);
    write_head(log);
}

static void keep(Log *log, bool is_last)
{
    if (log->recent->len > 8UL * TAIL_BYTES)
        g_string_erase(log->recent, 0, (gssize)(log->recent->len - TAIL_BYTES));
    size_t before = log->recent->len;
    secrets_pass(log->unseen, is_last, log->recent);
    size_t count = log->recent->len - before;
    g_string_append_len(log->head, log->recent->str + before,
                        (gssize)MIN(count, HEAD_BYTES - log->head->len));
    write_head(log);
    log->total += count;
}

void log_append(Log *log, const char *bytes, size_t count)
{
    g_string_append_len(log->unseen, bytes, (gssize)count);
    keep(log, false);
}

size_t log_size(const Log *log)
{
    return log->total;
}

const char *log_since(const Log *log, size_t size)
{
    return log->recent->str + log->recent->len - MIN(log->total - size, log->recent->len);
}

char *log_excerpt(const Log *log)
{
    const GString *recent = log->recent;
    const char *end = recent->str + recent->len, *start = end;
    for (int lines = 0; start > recent->str && end - start < EXCERPT_BYTES; start--)
        if (start[-1] == '\n' && ++lines > EXCERPT_LINES)
            break;
    return g_utf8_make_valid(start, end - start);
}

void log_finish(Log *log, Ending *ending)
{
    if (log->unseen->len)
        keep(log, true);
    size_t rest = log->total - log->head->len, kept = MIN(rest, (size_t)TAIL_BYTES);
    if (rest > kept) {
        g_autofree char *gap = g_strdup_printf("\n[cordon: %zu bytes left out]\n", rest - kept);
        files_write_all(log->file, gap, strlen(gap));
    }
    files_write_all(log->file, log->recent->str + log->recent->len - kept, kept);
    if (!ending->tail && log->total)
        ending->tail = log_excerpt(log);

    files_close(&log->file);
    g_free(log->path);
    g_string_free(log->head, TRUE);
    g_string_free(log->recent, TRUE);
    g_string_free(log->unseen, TRUE);
    g_free(log);
}
