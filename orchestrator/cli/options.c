#include "orchestrator/cli/option_table.h"

#include "base/text.h"
#include "orchestrator/device/drill.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/project/units.h"
#include "orchestrator/report/report.h"
#include "runner/format/spawn.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

static bool set_switch(const Option *option, const char *value, void *field, GError **error)
{
    *(bool *)field = true;
    return true;
}

static bool set_text(const Option *option, const char *value, void *field, GError **error)
{
    g_free(*(char **)field);
    *(char **)field = g_strdup(value);
    return true;
}

static bool set_path(const Option *option, const char *value, void *field, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(value, NULL);
    if (!*value || !g_utf8_validate(path, -1, NULL))
        return error_set(error, "the path is empty or not UTF-8");
    return set_text(option, g_str_equal(value, "-") ? value : path, field, error);
}

static bool set_state(const Option *option, const char *value, void *field, GError **error)
{
    Settings *settings = field;
    settings->state_is_named = true;
    return set_path(option, value, &settings->state_directory, error);
}

static bool add_text(const Option *option, const char *value, void *field, GError **error)
{
    GStrv *list = field;
    guint count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(value);
    (*list)[count + 1] = NULL;
    return true;
}

/* The option has the name of the kind of task that the suite holds. */
static bool add_suite(const Option *option, const char *value, void *field, GError **error)
{
    Settings *settings = field;
    if (settings->suite_kind && settings->suite_kind != option->name)
        return error_set(error, "a run takes one kind of suite, and --%s was given",
                         settings->suite_kind);
    settings->suite_kind = option->name;
    /* A resumed run may repeat the first one's options. */
    return (settings->suite_paths &&
            g_strv_contains((const char *const *)settings->suite_paths, value)) ||
           add_text(option, value, &settings->suite_paths, error);
}

static bool set_build_tree(const Option *option, const char *value, void *field, GError **error)
{
    Settings *settings = field;
    g_clear_pointer(&settings->suite_paths, g_strfreev);
    return set_path(option, value, &settings->suite_directory, error) &&
           add_suite(option, settings->suite_directory, field, error);
}

static bool add_archs(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) archs = g_strsplit(value, ",", 0);
    for (char **arch = archs; *arch; arch++) {
        if (!platform_check_arch(*arch, error))
            return false;
        /* A device calls itself sm_90, and gets sm_90a code. */
        if (g_str_has_prefix(*arch, "sm_"))
            (*arch)[strspn(*arch, "sm_" G_CSET_DIGITS)] = '\0';
        add_text(option, *arch, field, error);
    }
    return true;
}

static bool choose(const char *const *names, const char *value, int *index, GError **error)
{
    *index = text_index(names, value);
    g_autofree char *remedy = text_suggest(names, value);
    return *index >= 0 || error_set(error, "unknown name '%s'; %s", value, remedy);
}

static bool set_sanitizer(const Option *option, const char *value, void *field, GError **error)
{
    static const char *const TOOLS[] = {"memcheck", "racecheck", "initcheck", "synccheck", NULL};
    int index = 0;
    bool ok = choose(TOOLS, value, &index, error);
    *(const char **)field = ok ? TOOLS[index] : NULL;
    return ok;
}

static bool add_platforms(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) names = g_strsplit(*value ? value : ",", ",", 0);
    for (char **name = names; *name; name++) {
        int index = 0;
        if (!choose(platform_names(), *name, &index, error))
            return false;
        *(unsigned *)field |= 1U << index;
    }
    return true;
}

static bool set_runtime(const Option *option, const char *value, void *field, GError **error)
{
    return choose(RUNTIME_NAMES, value, field, error);
}

/* The placeholder lists two words, of which the second sets the field. */
static bool set_either(const Option *option, const char *value, void *field, GError **error)
{
    g_auto(GStrv) words = g_strsplit(option->placeholder, "|", 2);
    int index = 0;
    bool ok = choose((const char *const *)words, value, &index, error);
    *(bool *)field = index == 1;
    return ok;
}

static bool set_protocol(const Option *option, const char *value, void *field, GError **error)
{
    bool is_https = false;
    bool ok = set_either(option, value, &is_https, error);
    *(const char **)field = is_https ? "https" : "ssh";
    return ok;
}

static bool add_devices(const Option *option, const char *value, void *field, GError **error)
{
    g_autofree char *old = *(char **)field;
    *(char **)field = old ? g_strconcat(old, ",", value, NULL) : g_strdup(value);
    return inventory_check_list(value, error);
}

static bool set_duration(const Option *option, const char *value, void *field, GError **error)
{
    return units_parse_duration(value, field, error);
}

static bool set_timeout(const Option *option, const char *value, void *field, GError **error)
{
    Options *options = field;
    options->settings.has_timeout = true;
    return units_parse_duration(value, &options->settings.timeout_ms, error);
}

static bool set_count(const Option *option, const char *value, void *field, GError **error)
{
    gint64 count = 0;
    if (!g_ascii_string_to_signed(value, 10, option->min, option->max, &count, NULL))
        return error_set(
            error, "'%s' is not a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
            value, option->min, option->max);
    *(int *)field = (int)count;
    return true;
}

static bool set_shard(const Option *option, const char *value, void *field, GError **error)
{
    enum { MAX_SHARDS = 10000 };
    g_auto(GStrv) parts = g_strsplit(value, "/", 2);
    guint64 shard = 0, count = 0;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[1], 10, 1, MAX_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(parts[0], 10, 1, count, &shard, NULL))
        return error_set(
            error, "'%s' is not a shard; write I/N, such as 2/4, with I from 1 and N up to %d",
            value, MAX_SHARDS);
    Selection *selection = field;
    selection->shard = (int)shard;
    selection->shard_count = (int)count;
    return true;
}

static bool set_seed(const Option *option, const char *value, void *field, GError **error)
{
    Settings *settings = field;
    settings->has_seed = true;
    return g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &settings->seed, NULL) ||
           error_set(error, "'%s' is not a whole number from 0 to 2^64 - 1", value);
}

static bool set_mode(const Option *option, const char *value, void *field, GError **error)
{
    return choose(EVAL_MODE_NAMES, value, field, error);
}

static bool set_score(const Option *option, const char *value, void *field, GError **error)
{
    return choose(SCORE_NAMES, value, field, error);
}

static bool set_positive(const Option *option, const char *value, void *field, GError **error)
{
    char *end = NULL;
    double number = *(double *)field = g_ascii_strtod(value, &end);
    return (!*end && number > 0 && isfinite(number)) ||
           error_set(error, "'%s' is not a number above 0", value);
}

static bool set_tolerance(const Option *option, const char *value, void *field, GError **error)
{
    char *end = NULL;
    double number = *(double *)field = g_ascii_strtod(value, &end);
    return (*value && !*end && number >= 0 && isfinite(number)) ||
           error_set(error, "'%s' is not a number from 0 up", value);
}

static bool add_pattern(const Option *option, const char *value, void *field, GError **error)
{
    g_autoptr(GRegex) pattern = spawn_pattern_new(value, error);
    return pattern && add_text(option, value, field, error);
}

static bool add_drill(const Option *option, const char *value, void *field, GError **error)
{
    GArray **drills = field;
    DrillPlan plan;
    if (!drill_parse(value, &plan, error))
        return false;
    if (!*drills)
        *drills = g_array_new(FALSE, FALSE, sizeof plan);
    g_array_append_val(*drills, plan);
    return true;
}

static bool set_level(const Option *option, const char *value, void *field, GError **error)
{
    return choose(LEVEL_NAMES, value, field, error);
}

static bool add_precisions(const Option *option, const char *value, void *field, GError **error)
{
    static const char *const AS_IN_TASKS[] = {"f32", "tf32", "f16", "bf16", "f8e4m3", NULL};
    g_auto(GStrv) names = g_strsplit(*value ? value : ",", ",", 0);
    for (char **name = names; *name; name++) {
        g_autofree char *lower = g_ascii_strdown(g_strstrip(*name), -1);
        DType dtype;
        int index = dtype_from_spelling(lower, &dtype)
                        ? text_index(AS_IN_TASKS, dtype_info(dtype)->name)
                        : -1;
        if (index < 0 && !choose(PRECISION_NAMES, lower, &index, error))
            return false;
        *(unsigned *)field |= 1U << index;
    }
    return true;
}

static bool add_sizes(const Option *option, const char *value, void *field, GError **error)
{
    return shapes_parse_sizes(value, field, error);
}

static bool add_shapes(const Option *option, const char *value, void *field, GError **error)
{
    return shapes_read_file(value, field, error);
}

#define SETTING(member) offsetof(Options, settings.member)

/* clang-format off */
const Option OPTIONS[] = {
    {"platform", 'p', "NAME", OPTIONS_PLATFORM, add_platforms, SETTING(selection.platforms),
     .help = "cuda, hip, cudasim or hipsim; repeatable (default: every simulator)"},
    {"device", 'd', "LIST", OPTIONS_DEVICE, add_devices, SETTING(devices),
     .help = "0, 5-8, 0,2,4-5 or UUIDs, numbered among the visible devices (default: all)"},
    {"from", 0, "FILE", OPTIONS_INIT, set_path, offsetof(Options, from),
     .help = "Write the task for a kernel in this source, from its signature"},
    {"kernel", 0, "NAME", OPTIONS_INIT, set_text, offsetof(Options, kernel),
     .help = "The kernel or host function to write it for (default: the first kernel)"},
    {"devices", 0, "N", OPTIONS_EXEC, set_count, offsetof(Options, exec_devices),
     .help = "Lease this many devices of one model, from those that -d allows (default: 1)",
     1, TASK_MAX_DEVICES},
    {"runtime", 'r', "NAME", OPTIONS_SELECT, set_runtime, SETTING(selection.runtime),
     .help = "Only tasks of this runtime: stream or graph"},
    {"filter", 'k', "GLOB", OPTIONS_SELECT, add_text, SETTING(selection.filters),
     .help = "Only tasks whose name matches, in whole or after any /; repeatable"},
    {"tag", 0, "TAG", OPTIONS_SELECT, add_text, SETTING(selection.tags),
     .help = "Only tasks with this tag; repeatable"},
    {"all", 0, NULL, OPTIONS_SELECT | OPTIONS_QUARANTINE, set_switch, SETTING(selection.all_cases),
     .help = "Every case, not only each task's first; for quarantine, every device"},
    {"case", 0, "NAME", OPTIONS_SELECT | OPTIONS_EVAL, set_text, SETTING(selection.case_name),
     .help = "Only this case, in the tasks that have it"},
    {"shard", 0, "I/N", OPTIONS_SELECT, set_shard, SETTING(selection),
     .help = "Split the tasks into N shards and take the I-th, counting from 1"},
    {"durations", 0, "FILE", OPTIONS_SELECT, set_path, SETTING(selection.durations),
     .help = "Balance the shards by the times in an earlier run's --json"},
    {"split", 0, "FILE", OPTIONS_SELECT, set_path, SETTING(selection.split),
     .help = "Take the shards from this file, which `cordon submit` writes for its jobs"},
    {"failed", 0, NULL, OPTIONS_SELECT, set_switch, SETTING(only_failed),
     .help = "Only tasks that did not pass when they last ran"},
    {"changed", 0, NULL, OPTIONS_RUN, set_switch, SETTING(only_changed),
     .help = "Skip tasks whose inputs have not changed since they last passed"},
    {"watch", 0, NULL, OPTIONS_WATCH, set_switch, SETTING(is_watching),
     .help = "Stay up, and after each edit rerun what it can affect"},
    {"pytest", 0, "PATH", OPTIONS_SELECT, add_suite, offsetof(Options, settings),
     .help = "Take the tests from pytest, whose own arguments may follow --; repeatable"},
    {"gtest", 0, "PROGRAM", OPTIONS_SELECT, add_suite, offsetof(Options, settings),
     .help = "Take the tests from a GoogleTest program, whose own flags may follow --; repeatable"},
    {"ctest", 0, "BUILD_DIR", OPTIONS_SELECT, set_build_tree, offsetof(Options, settings),
     .help = "Take the tasks from a CTest build tree"},
    {"arch", 0, "ARCH", OPTIONS_ARCH, add_archs, SETTING(archs),
     .help = "Build for this architecture, such as sm_90; repeatable (default: the devices')"},
    {"timeout", 't', "TIME", OPTIONS_LIMIT | OPTIONS_SERVE, set_timeout, 0,
     .help = "Time limit for an attempt, case or health request, unless the task sets one: 90, 90s or 10m (default: 600)"},
    {"deadline", 0, "TIME", OPTIONS_LIMIT | OPTIONS_ARCH, set_duration, SETTING(deadline_ms),
     .help = "Time limit for the whole run; reports are still written"},
    {"probe-timeout", 0, "TIME", OPTIONS_LIMIT | OPTIONS_SERVE, set_duration, SETTING(probe_timeout_ms),
     .help = "Time limit for a device's probe (default: 30, or 5 on a simulator)"},
    {"retries", 0, "N", OPTIONS_RUN | OPTIONS_EVAL, set_count, SETTING(retries),
     .help = "Retry a failure N times, and accept a pass (default: 2 retries, only to find the cause)", 0, 100},
    {"strict", 0, NULL, OPTIONS_STRICT, set_switch, SETTING(is_strict),
     .help = "Let any flaky or pinned task, and any skip by a simulator, fail the run"},
    {"allow-killers", 0, NULL, OPTIONS_RUN, set_switch, SETTING(allows_killers),
     .help = "Run the tasks that left devices dead in an earlier run"},
    {"pin-commit", 'c', "[NAME=]REV", OPTIONS_DEPENDENCY, add_text, SETTING(pins),
     .help = "The known-good commit of a dependency; repeatable (default: its `pin`)"},
    {"bisect", 0, NULL, OPTIONS_RUN, set_switch, SETTING(bisects),
     .help = "Name the first bad commit for each pinned task"},
    {"pin-first", 0, NULL, OPTIONS_DEPENDENCY, set_switch, SETTING(pin_first),
     .help = "Use only the dependencies' pinned commits"},
    {"clone-protocol", 0, "ssh|https", OPTIONS_DEPENDENCY, set_protocol, SETTING(clone_protocol),
     .help = "How to fetch dependencies (default: as in each `url`)"},
    {"fetch-timeout", 0, "TIME", OPTIONS_DEPENDENCY, set_duration, SETTING(fetch_timeout_ms),
     .help = "Time limit for a fetch, after which the cached commit is used (default: 600)"},
    {"isolation", 0, "process|worker", OPTIONS_RUN | OPTIONS_EVAL, set_either, SETTING(reuses_runners),
     .help = "A fresh process for each attempt, or one reused until a failure (default: process)"},
    {"repeat", 0, "N", OPTIONS_RUN, set_count, SETTING(repeat),
     .help = "Run each task N times; the worst verdict counts", 1, 10000},
    {"stress", 0, NULL, OPTIONS_RUN, set_switch, SETTING(selection.is_stressed),
     .help = "Also run kernel tasks with misaligned tensors, awkward values and other schedules"},
    {"poison", 0, NULL, OPTIONS_RUN, set_switch, SETTING(poisons),
     .help = "In pytest tests, fill PyTorch's new tensors with NaN and guard their ends; needs -p cuda"},
    {"sanitize", 0, "memcheck|racecheck|initcheck|synccheck", OPTIONS_RUN, set_sanitizer, SETTING(selection.sanitizer),
     .help = "Run the tests under this tool of compute-sanitizer; needs -p cuda"},
    {"fault-lines", 0, "N", OPTIONS_RUN, set_count, SETTING(fault_lines),
     .help = "Rerun up to N tests that fault under compute-sanitizer, to get the line (default: 4)", 0, 10000},
    {"per-device", 0, "N", OPTIONS_RUN | OPTIONS_EVAL | OPTIONS_SERVE, set_count, SETTING(per_device),
     .help = "How many tasks may share a device (default: 1, or more for suites and Python candidates)", 1, 64},
    {"single-stream", 0, NULL, OPTIONS_RUN, set_switch, SETTING(single_stream),
     .help = "Start commands faster, but serialise their CUDA streams"},
    {"each-device", 0, NULL, OPTIONS_RUN, set_switch, SETTING(each_device),
     .help = "Run every task on every device"},
    {"jobs", 'j', "N", OPTIONS_COMPILE, set_count, SETTING(jobs),
     .help = "How many compiles and goldens run at once (default: by the cgroup's CPUs and memory)", 1, 1024},
    {"seed", 0, "N", OPTIONS_RUN | OPTIONS_EVAL | OPTIONS_HEALTH, set_seed, offsetof(Options, settings),
     .help = "Seed of the inputs (default: 1, or for eval a new one each time)"},
    {"baseline", 0, "RUN_DIR", OPTIONS_RUN, set_path, SETTING(baseline_directory),
     .help = "Fail a task with `timing` that has become slower than in this run"},
    {"mode", 0, "MODE", OPTIONS_EVAL, set_mode, offsetof(Options, eval.mode),
     .help = "test, benchmark, leaderboard or profile (default: test)"},
    {"trials", 0, "N", OPTIONS_EVAL, set_count, offsetof(Options, eval.trials),
     .help = "Sets of inputs for each case (default: 5; 2 to benchmark, 1 to profile)", 1, 1000},
    {"runs", 0, "N", OPTIONS_EVAL, set_count, offsetof(Options, eval.runs),
     .help = "Time each case N times (default: until the standard error is small)", 1, 100000},
    {"budget", 0, "TIME", OPTIONS_EVAL, set_duration, offsetof(Options, eval.budget_ms),
     .help = "Stop timing a case after this long (default: 1)"},
    {"score", 0, "KIND", OPTIONS_EVAL, set_score, offsetof(Options, eval.score),
     .help = "How to combine the cases' median times: geomean, mean or last (default: geomean)"},
    {"reward", 0, "SCALE", OPTIONS_EVAL, set_positive, offsetof(Options, eval.reward),
     .help = "Report SCALE divided by the score in microseconds, and 0 for a wrong kernel"},
    {"atol", 0, "X", OPTIONS_EVAL, set_tolerance, offsetof(Options, eval.atol),
     .help = "Absolute tolerance for floating-point outputs, in place of the task's"},
    {"rtol", 0, "X", OPTIONS_EVAL, set_tolerance, offsetof(Options, eval.rtol),
     .help = "Relative tolerance, likewise"},
    {"require", 0, "REGEX", OPTIONS_EVAL, add_pattern, offsetof(Options, eval.required),
     .help = "Reject a candidate whose code, without comments, lacks this; repeatable"},
    {"forbid", 0, "REGEX", OPTIONS_EVAL, add_pattern, offsetof(Options, eval.forbidden),
     .help = "Reject a candidate whose code has this; repeatable"},
    {"ranks", 0, "N", OPTIONS_EVAL, set_count, offsetof(Options, eval.ranks),
     .help = "Run a Python `solution` on N devices, under torch.distributed (default: 1)", 1, TASK_MAX_DEVICES},
    {"inputs", 0, "FILE", OPTIONS_EVAL, set_text, offsetof(Options, eval.inputs),
     .help = "The Python file whose make_inputs(rank, world_size) gives its arguments"},
    {"dry-run", 0, NULL, OPTIONS_EVAL, set_switch, offsetof(Options, eval.is_dry),
     .help = "Run Python candidates once, and save their outputs without comparing them"},
    {"trusted", 0, NULL, OPTIONS_EVAL | OPTIONS_SERVE, set_switch, offsetof(Options, eval.is_trusted),
     .help = "Run candidates and their compilers outside the sandbox, with all your rights"},
    {"unconfirmed", 0, NULL, OPTIONS_EVAL, set_switch, offsetof(Options, eval.is_unconfirmed),
     .help = "Take a GPU MODE evaluator's verdict and times, which a submission can forge"},
    {"remote", 0, "ADDRESS", OPTIONS_EVAL, set_text, offsetof(Options, remote),
     .help = "Evaluate elsewhere: at unix:PATH or the URL of a `cordon serve`, modal:GPU or together:NAME"},
    {"listen", 0, "ADDRESS", OPTIONS_SERVE, set_text, offsetof(Options, serve.listen),
     .help = "unix:PATH or HOST:PORT; other than on loopback, it needs CORDON_TOKEN (default: unix:cordon.sock)"},
    {"certificate", 0, "FILE", OPTIONS_SERVE, set_path, offsetof(Options, serve.certificate),
     .help = "Serve HTTPS, with the private key and the certificates in this PEM file"},
    {"problems", 0, "DIR", OPTIONS_SERVE, set_path, offsetof(Options, serve.problems),
     .help = "The problems that requests may name, by their paths below this directory"},
    {"trusted-problems", 0, NULL, OPTIONS_SERVE, set_switch, offsetof(Options, serve.trusts_problems),
     .help = "Run uploaded problems outside the sandbox; candidates stay in it"},
    {"spool", 0, "DIR", OPTIONS_SERVE, set_path, offsetof(Options, serve.spool),
     .help = "Directory for accepted requests and their results (default: .cordon/serve)"},
    {"keep", 0, "TIME", OPTIONS_SERVE, set_duration, offsetof(Options, serve.keep_ms),
     .help = "How long a result is kept (default: 24h)"},
    {"queue", 0, "N", OPTIONS_SERVE, set_count, offsetof(Options, serve.queue),
     .help = "The most requests that may be without a result (default: 10000)", 1, 1000000},
    {"rate", 0, "N", OPTIONS_SERVE, set_count, offsetof(Options, serve.rate),
     .help = "The most requests that may arrive in a second (default: 1000)", 1, 1000000},
    {"max-runs", 0, "N", OPTIONS_SERVE, set_count, offsetof(Options, serve.max_runs),
     .help = "How many problems are kept loaded, each in a run of its own (default: 4 to 16, as --jobs)", 1, 1024},
    {"sim-checks", 0, "off|on", OPTIONS_COMPILE, set_either, SETTING(sim_checks),
     .help = "Whether simulators look for races and bad accesses; off is faster (default: on)"},
    {"sim-fault", 0, "DRILL", OPTIONS_LIMIT | OPTIONS_SERVE, add_drill, SETTING(drills),
     .help = "Inject a fault into a simulated device, as DEV:KIND[,after=N][,rate=P]; repeatable"},
    {"out", 0, "DIR", OPTIONS_RUN | OPTIONS_EVAL | OPTIONS_HEALTH, set_path, offsetof(Options, out),
     .help = "Directory for the journal and logs (default: under .cordon/; for health, under --state)"},
    {"resume", 0, "RUN_DIR", OPTIONS_RUN, set_path, offsetof(Options, resume),
     .help = "Finish a run that was cut short, with the same options"},
    {"json", 0, "FILE", OPTIONS_REPORT, set_path, offsetof(Options, json),
     .help = "Write the result as JSON; - is standard output"},
    {"junit", 0, "FILE", OPTIONS_FORMATS, set_path, offsetof(Options, junit),
     .help = "Write the result as JUnit XML"},
    {"html", 0, "FILE", OPTIONS_FORMATS, set_path, offsetof(Options, html),
     .help = "Write the result as one self-contained page"},
    {"trace", 0, "FILE", OPTIONS_FORMATS, set_path, offsetof(Options, trace),
     .help = "Write a timeline that Perfetto opens"},
    {"shards", 0, "N", OPTIONS_SUBMIT, set_count, offsetof(Options, shards),
     .help = "Jobs to spread the tasks over (default: 4)", 1, 1000},
    {"gpus", 0, "N", OPTIONS_SUBMIT, set_count, offsetof(Options, gpus),
     .help = "GPUs to ask for in each job (default: the most that any task needs)", 0, 1024},
    {"sbatch", 0, "OPTION", OPTIONS_SUBMIT, add_text, offsetof(Options, sbatch_options),
     .help = "Passed to sbatch, as in --sbatch=--partition=gpu; repeatable"},
    {"level", 0, "quick|full|soak", OPTIONS_HEALTH, set_level, offsetof(Options, health.level),
     .help = "quick probes; full tests memory, bandwidth and matmuls; soak finds the peak rates (default: quick)"},
    {"dtype", 0, "LIST", OPTIONS_HEALTH, add_precisions, offsetof(Options, health.precisions),
     .help = "fp32, tf32, fp16, bf16 or fp8 (default: all, or bf16 for a soak)"},
    {"m", 0, "SIZES", OPTIONS_HEALTH, add_sizes, offsetof(Options, health.shapes.m),
     .help = "M of the matmuls: 4096, 1024,2048 or FIRST:LAST:STEP (default: searched for)"},
    {"n", 0, "SIZES", OPTIONS_HEALTH, add_sizes, offsetof(Options, health.shapes.n),
     .help = "N of the matmuls, written as for --m"},
    {"k", 0, "SIZES", OPTIONS_HEALTH, add_sizes, offsetof(Options, health.shapes.k),
     .help = "K of the matmuls, written as for --m"},
    {"shapes", 0, "FILE", OPTIONS_HEALTH, add_shapes, offsetof(Options, health.shapes.listed),
     .help = "Search only the shapes in this file, which has M N K on each line"},
    {"duration", 0, "TIME", OPTIONS_HEALTH, set_duration, offsetof(Options, health.duration_ms),
     .help = "Load every device for this long before a soak measures them"},
    {"forget-rates", 0, NULL, OPTIONS_HEALTH, set_switch, offsetof(Options, health.forgets_rates),
     .help = "Replace the devices' earlier rates with these, without comparing"},
    {"prometheus", 0, "FILE", OPTIONS_HEALTH, set_path, offsetof(Options, prometheus),
     .help = "Write the result for a Prometheus textfile collector"},
    {"reason", 0, "TEXT", OPTIONS_QUARANTINE, set_text, offsetof(Options, reason),
     .help = "The reason to record for a device that is added"},
    {"cache", 0, "DIR", OPTIONS_PLACES, set_path, SETTING(cache_directory),
     .help = "Directory for compiled code and checkouts (default: CORDON_CACHE, or ~/.cache/cordon)"},
    {"state", 0, "DIR", OPTIONS_PLACES, set_state, offsetof(Options, settings),
     .help = "Directory for the quarantine list and history (default: CORDON_STATE, or ~/.local/state/cordon)"},
};
/* clang-format on */

const size_t OPTION_COUNT = G_N_ELEMENTS(OPTIONS);
