/* The options' defaults, and the checks that follow their parsing. */
#include "orchestrator/cli/options.h"

#include "base/text.h"

#include <glib/gstdio.h>

enum { DEFAULT_SEED = 1, DEFAULT_FAULT_LINES = 4 };

static char *default_directory(const char *variable, const char *base)
{
    const char *named = g_getenv(variable);
    return named && *named ? g_canonicalize_filename(named, NULL)
                           : g_build_filename(base, "cordon", NULL);
}

void options_init(Options *options)
{
    Limits limits = limits_of_host();
    const char *state = g_getenv("CORDON_STATE");
    *options = (Options){
        .gpus = -1,
        .eval = {.score = -1, .atol = -1, .rtol = -1},
        .settings = {.selection.runtime = -1,
                     .repeat = 1,
                     .timeout_ms = SETTINGS_DEFAULT_TIMEOUT_MS,
                     .fetch_timeout_ms = SETTINGS_DEFAULT_TIMEOUT_MS,
                     .retries = -1,
                     .fault_lines = DEFAULT_FAULT_LINES,
                     .jobs = limits_jobs(limits),
                     .seed = DEFAULT_SEED,
                     .sim_checks = true,
                     .cache_directory = default_directory("CORDON_CACHE", g_get_user_cache_dir()),
                     .state_directory = default_directory("CORDON_STATE", g_get_user_state_dir()),
                     .state_is_named = state && *state,
                     .limits = limits}};
}

void options_clear(Options *options)
{
    Settings *settings = &options->settings;
    g_strfreev(settings->selection.filters);
    g_strfreev(settings->selection.tags);
    g_free(settings->selection.case_name);
    g_strfreev(settings->paths);
    g_free(settings->devices);
    g_strfreev(settings->archs);
    g_strfreev(settings->pins);
    g_free(settings->cache_directory);
    g_free(settings->state_directory);
    g_strfreev(settings->outputs);
    g_clear_pointer(&settings->drills, g_array_unref);
    g_strfreev(options->arguments);
    g_free(options->eval.inputs);
    g_strfreev(options->eval.required);
    g_strfreev(options->eval.forbidden);
    g_free(options->remote);
    g_free(options->serve.listen);
    g_free(options->serve.certificate);
    g_free(options->serve.problems);
    g_free(options->serve.spool);
    g_free(options->out);
    g_free(options->resume);
    g_free(options->json);
    g_free(options->junit);
    g_free(options->html);
    g_free(options->trace);
    g_free(options->prometheus);
    shapes_clear(&options->health.shapes);
    g_strfreev(options->sbatch_options);
    g_free(settings->selection.durations);
    g_free(settings->selection.split);
    g_strfreev(settings->suite_paths);
    g_free(settings->suite_directory);
    g_free(settings->baseline_directory);
    g_free(options->reason);
    g_free(options->from);
    g_free(options->kernel);
}

static GStrv list_outputs(const Options *options)
{
    const char *paths[] = {options->settings.cache_directory,
                           options->settings.state_directory,
                           options->out,
                           options->json,
                           options->junit,
                           options->html,
                           options->trace};
    g_autoptr(GStrvBuilder) outputs = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i])
            g_strv_builder_add(outputs, paths[i]);
    return g_strv_builder_end(outputs);
}

bool options_finish(Options *options, GError **error)
{
    g_strfreev(options->settings.outputs);
    options->settings.outputs = list_outputs(options);
    const Selection *selection = &options->settings.selection;
    bool any_simulated = !selection->platforms;
    for (int i = 0; i < PLATFORM_COUNT; i++)
        any_simulated |= selection->platforms >> i & 1 && PLATFORMS[i].is_simulated;
    if (options->settings.drills && !any_simulated)
        return error_set(error, "--sim-fault is for simulated devices; use -p cudasim");
    if ((selection->sanitizer || options->settings.poisons) &&
        selection->platforms != 1U << text_index(platform_names(), "cuda"))
        return error_set(error, "%s is for NVIDIA GPUs; give -p cuda and no other platform",
                         selection->sanitizer ? "--sanitize" : "--poison");
#ifndef __x86_64__
    if (options->settings.poisons)
        return error_set(error, "--poison works only on x86-64; leave it out");
#endif
    if (selection->sanitizer && options->settings.poisons)
        return error_set(error, "--poison would hide from --sanitize what it looks for; give one");
    if (options->settings.suite_kind && selection->platforms & (selection->platforms - 1))
        return error_set(error, "a suite runs on one platform at a time; give -p once");
    if (options->settings.suite_directory && options->settings.paths[0])
        return error_set(error, "--%s takes no paths; select its tests with -k or --tag",
                         options->settings.suite_kind);
    if (selection->split && !selection->shard_count)
        return error_set(error, "--split needs --shard, to say which share to run");
    if (selection->all_cases && selection->case_name)
        return error_set(error, "--all and --case exclude each other; give one");
    if (options->settings.is_watching && options->resume)
        return error_set(error, "--watch and --resume exclude each other; give one");
    if (options->settings.bisects && options->settings.pin_first)
        return error_set(error, "--bisect and --pin-first exclude each other; give one");
    return true;
}

void options_discard_reports(const Options *options)
{
    const char *paths[] = {options->json, options->junit, options->html, options->trace,
                           options->prometheus};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        GStatBuf info;
        if (paths[i] && g_path_is_absolute(paths[i]) && g_lstat(paths[i], &info) == 0 &&
            S_ISREG(info.st_mode) &&
            g_strcmp0(paths[i], options->settings.selection.durations) != 0)
            g_unlink(paths[i]);
    }
}
