#include "orchestrator/eval/lines.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <glib-unix.h>

struct Lines {
    LineEvents events;
    Fd input, output;
    size_t most_bytes;
    GString *line, *unwritten;
    size_t written; /* of the start of `unwritten`, which is removed only now and then */
    guint reading, writing;
};

static void on_line(GString *line, void *data)
{
    const Lines *lines = data;
    /* A NUL would hide the rest of the line, so it becomes another byte that JSON refuses. */
    for (char *end = line->str; (end += strlen(end)) < line->str + line->len;)
        *end++ = '\001';
    lines->events.on_line(line->len > lines->most_bytes ? NULL : line->str, lines->events.data);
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
    g_string_truncate(lines->line, lines->most_bytes + 1);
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
    GString *text = lines->unwritten;
    ssize_t count =
        write(fd, text->str + lines->written, MIN(text->len - lines->written, PIPE_BUF));
    bool is_gone = count < 0 && errno != EINTR && errno != EAGAIN;
    lines->written = is_gone ? text->len : lines->written + (size_t)MAX(count, 0);
    if (2 * lines->written >= text->len) {
        g_string_erase(text, 0, (gssize)lines->written);
        lines->written = 0;
    }
    if (is_gone && lines->events.on_reader_gone)
        lines->events.on_reader_gone(lines->events.data);
    lines->writing = lines->unwritten->len ? lines->writing : 0;
    return lines->writing != 0;
}

Lines *lines_new(Fd input, Fd output, int most_mib, const LineEvents *events)
{
    Lines *lines = g_new(Lines, 1);
    *lines = (Lines){*events,           input, output, (size_t)most_mib << 20, g_string_new(NULL),
                     g_string_new(NULL)};
    lines->reading = g_unix_fd_add(input, G_IO_IN | G_IO_HUP, on_readable, lines);
    return lines;
}

void lines_write(Lines *lines, const json_t *value)
{
    json_append(lines->unwritten, value, 0);
    g_string_append_c(lines->unwritten, '\n');
    if (!lines->writing)
        lines->writing = g_unix_fd_add(lines->output, G_IO_OUT, on_writable, lines);
}

void lines_free(Lines *lines)
{
    g_clear_handle_id(&lines->reading, g_source_remove);
    g_clear_handle_id(&lines->writing, g_source_remove);
    files_write_all(lines->output, lines->unwritten->str + lines->written,
                    lines->unwritten->len - lines->written);
    g_string_free(lines->line, TRUE);
    g_string_free(lines->unwritten, TRUE);
    g_free(lines);
}

void lines_close(Lines *lines)
{
    Fd input = lines->input, output = lines->output;
    lines->written = lines->unwritten->len;
    lines_free(lines);
    files_close(&input);
    files_close(&output);
}
