#include "runner/format/spawn.h"

json_t *spawn_to_json(const Spawn *spawn)
{
    return json_pack("{so so so so so sb}", "argv", json_from_strv(spawn->argv), "environment",
                     json_from_strv(spawn->environment), "directory", json_text(spawn->directory),
                     "log", json_text(spawn->log), "patterns", json_from_strv(spawn->patterns),
                     "uses_our_streams", spawn->uses_our_streams);
}

void spawn_from_json(const json_t *object, Spawn *spawn)
{
    *spawn = (Spawn){.argv = json_dup_strv(object, "argv"),
                     .environment = json_dup_strv(object, "environment"),
                     .directory = g_strdup(json_get_text(object, "directory")),
                     .log = g_strdup(json_get_text(object, "log")),
                     .patterns = json_dup_strv(object, "patterns"),
                     .uses_our_streams = json_get_bool(object, "uses_our_streams")};
}

void spawn_clear(Spawn *spawn)
{
    g_strfreev(spawn->argv);
    g_strfreev(spawn->environment);
    g_free(spawn->directory);
    g_free(spawn->log);
    g_strfreev(spawn->patterns);
}

json_t *ending_to_json(const Ending *ending)
{
    return json_pack("{sb so sb si sb si si so}", "undecided", ending->undecided, "error",
                     json_text(ending->error), "error_is_ours", ending->error_is_ours,
                     "wait_status", ending->wait_status, "stuck", ending->stuck, "leftovers",
                     ending->leftovers, "matched", ending->matched, "tail",
                     json_text(ending->tail));
}

void ending_from_json(const json_t *object, Ending *ending)
{
    *ending = (Ending){.error = g_strdup(json_get_text(object, "error")),
                       .error_is_ours = json_get_bool(object, "error_is_ours"),
                       .wait_status = (int)json_get_int(object, "wait_status"),
                       .stuck = json_get_bool(object, "stuck"),
                       .leftovers = (int)json_get_int(object, "leftovers"),
                       .undecided = json_get_bool(object, "undecided"),
                       .matched = (uint32_t)json_get_int(object, "matched"),
                       .tail = g_strdup(json_get_text(object, "tail"))};
}

void ending_clear(Ending *ending)
{
    g_free(ending->error);
    g_free(ending->tail);
}

GRegex *spawn_pattern_new(const char *pattern, GError **error)
{
    /* Not G_REGEX_OPTIMIZE: the compiled matcher runs out of stack on a long match. */
    return g_regex_new(pattern, G_REGEX_MULTILINE, 0, error);
}
