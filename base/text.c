#include "base/text.h"

#include <string.h>
#include <sys/wait.h>

enum { LONGEST_COMPARED_NAME = 63 };

int text_index(const char *const *names, const char *name)
{
    for (int i = 0; name && names[i]; i++)
        if (*names[i] == *name && strcmp(names[i], name) == 0)
            return i;
    return -1;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t width = MIN(strlen(b), LONGEST_COMPARED_NAME);
    size_t row[LONGEST_COMPARED_NAME + 1] = {0};
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        char letter = g_ascii_tolower(a[i]);
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (letter != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

char *text_suggest(const char *const *names, const char *name)
{
    const char *nearest = NULL;
    size_t limit = MIN(strlen(name) / 2, 2) + 1;
    for (int i = 0; names[i]; i++) {
        size_t gap = MAX(strlen(names[i]), strlen(name)) - MIN(strlen(names[i]), strlen(name));
        size_t distance = gap < limit ? edit_distance(names[i], name) : gap;
        if (distance < limit) {
            limit = distance;
            nearest = names[i];
        }
    }
    if (nearest)
        return g_strdup_printf("did you mean '%s'?", nearest);
    if (!names[0])
        return g_strdup("none is defined");
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return g_strdup_printf("use one of: %s", all);
}

char *text_find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

void text_split_lines(GString *partial, const char *bytes, size_t size,
                      void (*on_line)(GString *line, void *data), void *data)
{
    const char *end = bytes + size;
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));
         bytes = newline + 1) {
        on_line(g_string_append_len(partial, bytes, newline - bytes), data);
        g_string_truncate(partial, 0);
    }
    g_string_append_len(partial, bytes, end - bytes);
}

char *text_wait_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    return g_strdup_printf("was killed by signal %d (%s)", number, g_strsignal(number));
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,/:@%";
    return *word && !word[strspn(word, plain)] ? g_strdup(word) : g_shell_quote(word);
}
