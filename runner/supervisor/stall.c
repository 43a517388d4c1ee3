#include "runner/supervisor/stall.h"

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PROCESSES = 24, MAX_COMMAND_BYTES = 120, MAX_FRAMES = 8, MAX_STACK_LINES = 60 };

/* Reads a file of /proc, with spaces for its NULs and newlines. Returns "" if the process has
 * gone. */
static char *read_entry(const char *directory, pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/%d/%s", directory, pid, name);
    char *text = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return g_strdup("");
    for (size_t i = 0; i < size; i++)
        if (text[i] == '\0' || text[i] == '\n')
            text[i] = ' ';
    return g_strchomp(text);
}

/* Returns the letter of a process's state, which is X if it has gone. `parent` may be NULL. */
static char read_state(const char *directory, pid_t pid, pid_t *parent)
{
    g_autofree char *stat = read_entry(directory, pid, "stat");
    const char *name_end = strrchr(stat, ')');
    if (!name_end || strlen(name_end) < 4)
        return 'X';
    if (parent)
        *parent = (pid_t)g_ascii_strtoll(name_end + 3, NULL, 10);
    return name_end[2];
}

bool stall_has_ended(pid_t pid)
{
    return strchr("XZ", read_state("/proc", pid, NULL));
}

static GArray *list_ids(const char *directory)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    return ids;
}

static void add_children(const GArray *all, pid_t parent, int depth, GArray *found)
{
    for (guint i = 0; i < all->len; i++) {
        Descendant process = g_array_index(all, Descendant, i);
        if (process.parent != parent)
            continue;
        process.depth = depth;
        g_array_append_val(found, process);
        add_children(all, process.pid, depth + 1, found);
    }
}

GArray *stall_list_descendants(void)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Descendant));
    /* If /proc belongs to an outer PID namespace, its numbers would name the wrong processes. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    if (!self || g_ascii_strtoll(self, NULL, 10) != getpid())
        return found;
    g_autoptr(GArray) ids = list_ids("/proc"), all = g_array_new(FALSE, FALSE, sizeof(Descendant));
    for (guint i = 0; i < ids->len; i++) {
        Descendant process = {.pid = g_array_index(ids, pid_t, i)};
        if (!strchr("XZ", read_state("/proc", process.pid, &process.parent)))
            g_array_append_val(all, process);
    }
    add_children(all, getpid(), 0, found);
    return found;
}

/* Returns a phrase such as "sleeping in futex_wait", which names the Linux function that the thread
 * waits in. */
static char *describe_thread(const char *threads, pid_t thread)
{
    char state = read_state(threads, thread, NULL);
    g_autofree char *function = read_entry(threads, thread, "wchan");
    const char *words = state == 'R'          ? "running"
                        : state == 'D'        ? "in uninterruptible sleep"
                        : strchr("Tt", state) ? "stopped"
                        : strchr("XZ", state) ? "ended"
                                              : "sleeping";
    bool is_known = state != 'R' && *function && !g_str_equal(function, "0");
    return g_strconcat(words, is_known ? " in " : NULL, function, NULL);
}

/* The main thread comes first, and the others are counted by what they wait in. */
static void describe_threads(pid_t pid, GString *report)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/task", pid);
    g_autofree char *main_thread = describe_thread(directory, pid);
    g_string_append(report, main_thread);
    g_autoptr(GArray) ids = list_ids(directory);
    g_autoptr(json_t) counts = json_object();
    for (guint i = 0; i < ids->len; i++) {
        g_autofree char *state = describe_thread(directory, g_array_index(ids, pid_t, i));
        if (g_array_index(ids, pid_t, i) != pid)
            json_object_set_new(counts, state, json_integer(json_get_int(counts, state) + 1));
    }
    const char *state, *lead = "; other threads: ";
    json_t *count;
    json_object_foreach (counts, state, count) {
        g_string_append_printf(report, "%s%d %s", lead, (int)json_integer_value(count), state);
        lead = ", ";
    }
}

void stall_describe(const GArray *descendants, GString *report)
{
    for (guint i = 0; i < MIN(descendants->len, MAX_PROCESSES); i++) {
        const Descendant *process = &g_array_index(descendants, Descendant, i);
        g_autofree char *command = read_entry("/proc", process->pid, "cmdline");
        g_autofree char *hidden = secrets_head(command, MAX_COMMAND_BYTES);
        g_string_append_printf(report, "%*s%d `%s`: ", 2 * process->depth + 2, "", process->pid,
                               hidden);
        describe_threads(process->pid, report);
        g_string_append_c(report, '\n');
    }
    if (descendants->len > MAX_PROCESSES)
        g_string_append_printf(report, "  and %u more\n", descendants->len - MAX_PROCESSES);
}

bool stall_handles_signal(pid_t pid, int number)
{
    g_autofree char *status = read_entry("/proc", pid, "status");
    g_autofree char *mask = text_find("SigCgt:\\s*\\K\\w+", status);
    return mask && g_ascii_strtoull(mask, NULL, 16) >> (number - 1) & 1;
}

bool stall_can_dump_stack(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    return program && g_regex_match_simple("/python[^/]*$", program, G_REGEX_RAW, 0) &&
           stall_handles_signal(pid, SIGABRT);
}

void stall_add_stack(pid_t pid, const char *printed, GString *report)
{
    g_auto(GStrv) lines = g_strsplit(printed, "\n", 0);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    int frames = 0;
    for (char **line = lines; *line; line++) {
        bool starts_thread =
            g_str_has_suffix(*line, "(most recent call first):") && !strstr(*line, "C stack trace");
        frames = starts_thread ? 0 : frames;
        if (starts_thread || (g_str_has_prefix(*line, "  File ") && ++frames <= MAX_FRAMES))
            g_ptr_array_add(kept, *line);
    }
    if (kept->len)
        g_string_append_printf(report, "The Python stack of %d, in full in the log:\n", pid);
    /* Python prints the main thread last. */
    for (guint i = kept->len - MIN(kept->len, MAX_STACK_LINES); i < kept->len; i++)
        g_string_append_printf(report, "  %s\n", (const char *)kept->pdata[i]);
}
