#include "runner/format/spawn.h"

const Field SPAWN_FIELDS[] = {FIELD(Spawn, argv),
                              FIELD(Spawn, environment),
                              FIELD(Spawn, directory),
                              FIELD(Spawn, log),
                              FIELD(Spawn, patterns),
                              FIELD(Spawn, uses_our_streams),
                              FIELD(Spawn, sanitizer),
                              FIELD(Spawn, sandbox),
                              FIELD(Spawn, confines_others),
                              FIELD(Spawn, explains_timeout),
                              FIELD(Spawn, needs_port),
                              FIELD(Spawn, temporary_name),
                              FIELD(Spawn, shares_temporary),
                              FIELD(Spawn, task_directory),
                              FIELD(Spawn, task_name),
                              FIELD(Spawn, output_wait_ms),
                              FIELD(Spawn, reads_as_ctest),
                              FIELD(Spawn, timeout_after_match_ms),
                              FIELD(Spawn, keep_as),
                              {0}};

const Field ENDING_FIELDS[] = {
    FIELD(Ending, error), FIELD(Ending, error_is_ours),    FIELD(Ending, wait_status),
    FIELD(Ending, stuck), FIELD(Ending, leftovers),        FIELD(Ending, has_kept),
    FIELD(Ending, stall), FIELD(Ending, matched),          FIELD(Ending, undecided),
    FIELD(Ending, tail),  FIELD(Ending, sanitizer_report), {0}};

void spawn_clear(Spawn *spawn)
{
    fields_clear(SPAWN_FIELDS, spawn);
}

void ending_clear(Ending *ending)
{
    fields_clear(ENDING_FIELDS, ending);
}

GRegex *spawn_pattern_new(const char *pattern, GError **error)
{
    /* G_REGEX_OPTIMIZE is not used, because the compiled matcher runs out of stack on a long
     * match. */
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

/* The same order as for the toolkit's compilers. */
char *spawn_find_sanitizer(void)
{
    const char *const homes[] = {g_getenv("CUDA_HOME"), g_getenv("CUDA_PATH"), "",
                                 "/usr/local/cuda"};
    char *found = NULL;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(homes); i++) {
        g_autofree char *path = homes[i] && *homes[i]
                                    ? g_build_filename(homes[i], "bin", SANITIZER_PROGRAM, NULL)
                                    : NULL;
        found = homes[i] ? g_find_program_in_path(path ? path : SANITIZER_PROGRAM) : NULL;
    }
    return found;
}
