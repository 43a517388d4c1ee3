#include "orchestrator/eval/lines.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <glib-unix.h>

enum { MAX_BYTES = LINES_MAX_MIB << 20 };

struct Lines {
    LineEvents events;
    GString *line, *unwritten;
    guint reading, writing;
};

static void on_line(GString *line, void *data)
{
    const Lines *lines = data;
    /* A NUL would hide the rest of the line, so it becomes another byte that JSON refuses. */
    for (char *end = line->str; (end += strlen(end)) < line->str + line->len;)
        *end++ = '\001';
    lines->events.on_line(line->len > MAX_BYTES ? NULL : line->str, lines->events.data);
}

static gboolean on_readable(int fd, GIOCondition condition, void *data)
{
    Lines *lines = data;
    char bytes[64 * 1024];
    ssize_t count = read(fd, bytes, sizeof bytes);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return G_SOURCE_CONTINUE;
    text_split_lines(lines->line, bytes, (size_t)MAX(count, 0), on_line, lines);
    /* One byte over the limit is enough to show that a line is too long. */
    g_string_truncate(lines->line, MAX_BYTES + 1);
    if (count > 0)
        return G_SOURCE_CONTINUE;
    on_line(lines->line, lines);
    lines->reading = 0;
    lines->events.on_end(lines->events.data);
    return G_SOURCE_REMOVE;
}

/* A pipe that is ready takes PIPE_BUF bytes without waiting. */
static gboolean on_writable(int fd, GIOCondition condition, void *data)
{
    Lines *lines = data;
    ssize_t count = write(fd, lines->unwritten->str, MIN(lines->unwritten->len, PIPE_BUF));
    bool is_gone = count < 0 && errno != EINTR && errno != EAGAIN;
    g_string_erase(lines->unwritten, 0, is_gone ? -1 : MAX(count, 0));
    if (is_gone)
        lines->events.on_reader_gone(lines->events.data);
    lines->writing = lines->unwritten->len ? lines->writing : 0;
    return lines->writing != 0;
}

Lines *lines_new(const LineEvents *events)
{
    Lines *lines = g_new(Lines, 1);
    *lines = (Lines){*events, g_string_new(NULL), g_string_new(NULL)};
    lines->reading = g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_readable, lines);
    return lines;
}

void lines_write(Lines *lines, const json_t *value)
{
    json_append(lines->unwritten, value, 0);
    g_string_append_c(lines->unwritten, '\n');
    if (!lines->writing)
        lines->writing = g_unix_fd_add(STDOUT_FILENO, G_IO_OUT, on_writable, lines);
}

void lines_free(Lines *lines)
{
    g_clear_handle_id(&lines->reading, g_source_remove);
    g_clear_handle_id(&lines->writing, g_source_remove);
    files_write_all(STDOUT_FILENO, lines->unwritten->str, lines->unwritten->len);
    g_string_free(lines->line, TRUE);
    g_string_free(lines->unwritten, TRUE);
    g_free(lines);
}
