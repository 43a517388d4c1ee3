#include "runner/format/spawn.h"

json_t *spawn_to_json(const Spawn *spawn)
{
    /* clang-format off */
    return json_pack("{so so so so so sb sb sb so sb so so si sb si so}",
                     "argv", json_from_strv(spawn->argv),
                     "environment", json_from_strv(spawn->environment),
                     "directory", json_text(spawn->directory),
                     "log", json_text(spawn->log),
                     "patterns", json_from_strv(spawn->patterns),
                     "uses_our_streams", spawn->uses_our_streams,
                     "explains_timeout", spawn->explains_timeout,
                     "needs_port", spawn->needs_port,
                     "temporary_name", json_text(spawn->temporary_name),
                     "shares_temporary", spawn->shares_temporary,
                     "task_directory", json_text(spawn->task_directory),
                     "task_name", json_text(spawn->task_name),
                     "output_wait_ms", spawn->output_wait_ms,
                     "reads_as_ctest", spawn->reads_as_ctest,
                     "timeout_after_match_ms", spawn->timeout_after_match_ms,
                     "keep_as", json_text(spawn->keep_as));
    /* clang-format on */
}

void spawn_from_json(const json_t *object, Spawn *spawn)
{
    *spawn = (Spawn){.argv = json_dup_strv(object, "argv"),
                     .environment = json_dup_strv(object, "environment"),
                     .directory = g_strdup(json_get_text(object, "directory")),
                     .log = g_strdup(json_get_text(object, "log")),
                     .patterns = json_dup_strv(object, "patterns"),
                     .uses_our_streams = json_get_bool(object, "uses_our_streams"),
                     .explains_timeout = json_get_bool(object, "explains_timeout"),
                     .needs_port = json_get_bool(object, "needs_port"),
                     .temporary_name = g_strdup(json_get_text(object, "temporary_name")),
                     .shares_temporary = json_get_bool(object, "shares_temporary"),
                     .task_directory = g_strdup(json_get_text(object, "task_directory")),
                     .task_name = g_strdup(json_get_text(object, "task_name")),
                     .output_wait_ms = (int)json_get_int(object, "output_wait_ms"),
                     .reads_as_ctest = json_get_bool(object, "reads_as_ctest"),
                     .timeout_after_match_ms = (int)json_get_int(object, "timeout_after_match_ms"),
                     .keep_as = g_strdup(json_get_text(object, "keep_as"))};
}

void spawn_clear(Spawn *spawn)
{
    g_strfreev(spawn->argv);
    g_strfreev(spawn->environment);
    g_free(spawn->directory);
    g_free(spawn->log);
    g_strfreev(spawn->patterns);
    g_free(spawn->temporary_name);
    g_free(spawn->task_directory);
    g_free(spawn->task_name);
    g_free(spawn->keep_as);
}

json_t *ending_to_json(const Ending *ending)
{
    return json_pack("{sb so sb si sb si si so sb so}", "undecided", ending->undecided, "error",
                     json_text(ending->error), "error_is_ours", ending->error_is_ours,
                     "wait_status", ending->wait_status, "stuck", ending->stuck, "leftovers",
                     ending->leftovers, "matched", ending->matched, "tail", json_text(ending->tail),
                     "has_kept", ending->has_kept, "stall", json_text(ending->stall));
}

void ending_from_json(const json_t *object, Ending *ending)
{
    *ending = (Ending){.error = g_strdup(json_get_text(object, "error")),
                       .error_is_ours = json_get_bool(object, "error_is_ours"),
                       .wait_status = (int)json_get_int(object, "wait_status"),
                       .stuck = json_get_bool(object, "stuck"),
                       .leftovers = (int)json_get_int(object, "leftovers"),
                       .has_kept = json_get_bool(object, "has_kept"),
                       .stall = g_strdup(json_get_text(object, "stall")),
                       .undecided = json_get_bool(object, "undecided"),
                       .matched = (uint32_t)json_get_int(object, "matched"),
                       .tail = g_strdup(json_get_text(object, "tail"))};
}

void ending_clear(Ending *ending)
{
    g_free(ending->error);
    g_free(ending->tail);
    g_free(ending->stall);
}

GRegex *spawn_pattern_new(const char *pattern, GError **error)
{
    /* Not G_REGEX_OPTIMIZE: the compiled matcher runs out of stack on a long match. */
    return g_regex_new(pattern, G_REGEX_MULTILINE, 0, error);
}

GRegex *spawn_byte_pattern_new(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

char *spawn_new_temporary_name(void)
{
    return g_strdup_printf("cordon-%08x%08x", g_random_int(), g_random_int());
}
