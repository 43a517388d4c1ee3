#include "orchestrator/triage/bisect.h"

/* Chooses the middle of the longest stretch that has no skipped commit. Commits that do not build
 * tend to come in a row, so the neighbours of one are the least likely to be of use. */
int bisect_choose(const bool *is_skipped, int count)
{
    int best = -1, longest = 0, length = 0, skips = 0;
    for (int i = 0; i < count - 1; i++) {
        skips += is_skipped[i];
        length = is_skipped[i] ? 0 : length + 1;
        if (length > longest) {
            longest = length;
            best = i - length / 2;
        }
    }
    return skips < BISECT_MAX_SKIPS ? best : -1;
}

char *bisect_gist(const Result *failure)
{
    g_autoptr(GRegex) first_error =
        g_regex_new("\\berror\\b[^:\\n]{0,12}:[^;\\n]*", G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) places = g_regex_new("\\S*(/|:\\d|\\(\\d+\\))\\S*", G_REGEX_RAW, 0, NULL);
    /* A command's message says only how its build ended. */
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *line =
        failure->detail && g_regex_match(first_error, failure->detail, 0, &match)
            ? g_match_info_fetch(match, 0)
            : g_strdup(failure->message ? failure->message : "");
    return g_regex_replace_literal(places, line, -1, 0, "", 0, NULL);
}

/* A golden that does not compile is a task_error. */
static bool did_not_build(const Result *failure)
{
    return failure->outcome == OUTCOME_BUILD_ERROR || failure->outcome == OUTCOME_TASK_ERROR;
}

Mark bisect_mark(Finding finding, const Result *seen, const Result *sought)
{
    if (finding != FINDING_FAILS)
        return finding == FINDING_PASSES ? MARK_GOOD : MARK_SKIP;
    if (!did_not_build(seen))
        return MARK_BAD;
    g_autofree char *ours = bisect_gist(seen), *theirs = bisect_gist(sought);
    return did_not_build(sought) && g_str_equal(ours, theirs) ? MARK_BAD : MARK_SKIP;
}
