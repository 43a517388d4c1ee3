#include "orchestrator/run/reproduce.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void add_word(GString *command, const char *option, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);
    g_string_append_printf(command, " %s%s", option, quoted);
}

static void add_switch(GString *command, bool is_on, const char *option)
{
    if (is_on)
        g_string_append_printf(command, " %s", option);
}

static void add_path(GString *command, const char *option, const char *path)
{
    g_autofree char *here = realpath(".", NULL);
    const char *relative = here ? files_below(here, path) : NULL;
    add_word(command, option, relative && relative[0] != '-' ? relative : path);
}

/* A filter that matches this task's name and no other. */
static void add_filter(GString *command, const SelectedTask *selected, const char *name)
{
    g_autoptr(GString) glob = g_string_new(selected->is_ambiguous ? "/" : "");
    for (const char *letter = name; *letter; letter++)
        g_string_append_printf(glob, "%s%c", strchr("*?[\\", *letter) ? "\\" : "", *letter);
    add_word(command, "-k ", glob->str);
}

static void add_task(GString *command, const Settings *settings, const SelectedTask *selected)
{
    if (settings->suite_kind) {
        g_autofree char *option = g_strconcat("--", settings->suite_kind, " ", NULL);
        for (char **path = settings->suite_paths; *path; path++)
            add_word(command, option, *path);
    } else {
        add_path(command, "", selected->task->directory);
    }
    /* In its own directory, a test has no namesake in another suite to be told from. */
    const Task *task = selected->task;
    if (task->is_imported || selected->is_ambiguous)
        add_filter(command, selected,
                   task->name + (settings->suite_kind ? 0 : task->prefix_length));
}

static void add_cases(GString *command, const Settings *settings, const SelectedTask *selected,
                      const AttemptRecord *attempt)
{
    const char *name = attempt->case_name ? attempt->case_name : settings->selection.case_name;
    if (name && selected->task->cases[1])
        add_word(command, "--case ", name);
    /* With `--failed`, a case besides the first may have been selected. */
    add_switch(command, !name && !selected->command && selected->cases->len > 1, "--all");
}

static bool has_several_models(const Record *record, const char *platform)
{
    const char *model = NULL;
    for (guint i = 0; i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        if (!g_str_equal(device->platform, platform))
            continue;
        if (model && g_strcmp0(model, device->model) != 0)
            return true;
        model = device->model;
    }
    return false;
}

/* Devices are named only where not any will do, so that the command also works on other hosts. */
static void add_devices(GString *command, const Session *session, const SelectedTask *selected,
                        const AttemptRecord *attempt)
{
    const Settings *settings = session->settings;
    bool needs_several = settings->each_device || selected->task->devices > 1;
    if (attempt->device && !settings->each_device &&
        has_several_models(journal_record(session->journal), selected->platform->name))
        add_word(command, "-d ", attempt->device);
    else if (settings->devices && needs_several)
        add_word(command, "-d ", settings->devices);
    add_switch(command, settings->each_device, "--each-device");
    if (settings->per_device > 1)
        g_string_append_printf(command, " --per-device %d", settings->per_device);
}

static void add_dependencies(GString *command, const Settings *settings)
{
    if (settings->clone_protocol)
        add_word(command, "--clone-protocol ", settings->clone_protocol);
    for (char **pin = settings->pins; pin && *pin; pin++)
        add_word(command, "-c ", *pin);
    add_switch(command, settings->pin_first, "--pin-first");
}

char *reproduce_command(const Session *session, const SelectedTask *selected, Verdict verdict,
                        const AttemptRecord *attempt)
{
    const Settings *settings = session->settings;
    const Task *task = selected->task;
    const TaskRecord *known = journal_record(session->journal)->tasks->pdata[attempt->task];
    if (selected->command && !*selected->command)
        return NULL;
    GString *command = g_string_new(selected->command ? selected->command : "cordon run");
    if (!selected->command)
        add_task(command, settings, selected);
    add_word(command, "-p ", selected->platform->name);
    if (selected->cases->len)
        add_cases(command, settings, selected, attempt);
    if (task->kind->add_options)
        task->kind->add_options(selected, settings, command);
    if (selected->sanitizer)
        add_word(command, "--sanitize ", selected->sanitizer);
    add_devices(command, session, selected, attempt);
    add_switch(command, settings->is_strict && verdict != VERDICT_FAIL, "--strict");
    add_switch(command, known->hazard == HAZARD_KILLS_DEVICES || settings->allows_killers,
               "--allow-killers");
    if (selected->checks.is_timed && settings->baseline_directory)
        add_path(command, "--baseline ", settings->baseline_directory);
    if (task->uses_where)
        add_dependencies(command, settings);
    if (settings->repeat > 1 && attempt->device)
        g_string_append_printf(command, " --repeat %d", settings->repeat);
    /* The timeout also bounds goldens, and a task may need a long one to get as far as failing. */
    if (!task->timeout_ms && settings->timeout_ms != SETTINGS_DEFAULT_TIMEOUT_MS)
        g_string_append_printf(command, " -t %.10g", (double)settings->timeout_ms / 1000);
    for (char **word = settings->paths; settings->suite_kind && *word; word++)
        add_word(command, word == settings->paths ? "-- " : "", *word);
    return g_string_free(command, FALSE);
}
