#include "orchestrator/serve/request.h"

#include "base/files.h"
#include "base/text.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/project/tree.h"
#include "orchestrator/project/units.h"

#include <stdlib.h>

enum {
    MAX_ID_BYTES = 200,
    MAX_TEXT_BYTES = 4096,
    MAX_PATTERNS = 100,
    MAX_PRIORITY = 1000000,
    MAX_VALUES = 100000,
    MAX_STAMPED_FILES = 1000,
};

#define SOURCE_KEYS "source", "launch", "call", "link", "defines"
#define VALUE_KEYS                                                                                 \
    "mode", "atol", "rtol", "reward", "score", "trials", "runs", "budget", "case", "seed",         \
        "timeout", "retries", "isolation", "sim_checks", "ranks", "inputs"
#define LIST_KEYS "require", "forbid"
#define SWITCH_KEYS "dry_run", "strict", "unconfirmed"

static const char *const KEYS[] = {"id",       "name",      "priority",  "deadline",
                                   "problem",  "candidate", "platform",  SOURCE_KEYS,
                                   VALUE_KEYS, LIST_KEYS,   SWITCH_KEYS, NULL};

/* A value takes far more memory than its text, so a body of tiny ones is refused before parsing. */
static bool has_too_many_values(const char *text, size_t size)
{
    size_t count = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < size && count <= MAX_VALUES; i++) {
        is_in_string ^= text[i] == '"';
        count += !is_in_string && (text[i] == ',' || text[i] == '[' || text[i] == '{');
        i += text[i] == '\\';
    }
    return count > MAX_VALUES;
}

static json_t *parse(GBytes *body, GError **error)
{
    size_t size = 0, mark = strlen("\ufeff");
    const char *text = g_bytes_get_data(body, &size);
    mark = size >= mark && memcmp(text, "\ufeff", mark) == 0 ? mark : 0;
    if (has_too_many_values(text, size)) {
        error_set(error, "the request has more than %d values; send fewer", MAX_VALUES);
        return NULL;
    }
    json_error_t syntax;
    json_t *request = json_loadb(size ? text + mark : "", size - mark,
                                 JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &syntax);
    if (!request)
        error_set(error, "line %d of the request: %s; send one JSON object", syntax.line,
                  syntax.text);
    return request;
}

/* A key whose value is null is removed, as if it had not been given. */
static bool check_keys(json_t *object, const char *const *keys, const char *what, GError **error)
{
    if (!json_is_object(object))
        return error_set(error, "%s must be a JSON object", what);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, key, value)
    {
        g_autofree char *start = g_strndup(key, MAX_ID_BYTES);
        g_autofree char *remedy = text_index(keys, key) < 0 ? text_suggest(keys, start) : NULL;
        if (remedy)
            return error_set(error, "%s has the unknown key '%s'; %s", what, start, remedy);
        if (json_is_null(value))
            json_object_del(object, key);
    }
    return true;
}

/* Returns NULL unless the value is a string of a sensible length with no NUL. */
static const char *plain_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) && strlen(text) <= MAX_TEXT_BYTES
               ? text
               : NULL;
}

/* A value as it would be typed on a command line, or NULL. */
static char *spell(const json_t *value)
{
    return json_is_integer(value)   ? g_strdup_printf("%lld", json_integer_value(value))
           : json_is_real(value)    ? g_strdup_printf("%.15g", json_real_value(value))
           : json_is_boolean(value) ? g_strdup(json_is_true(value) ? "on" : "off")
                                    : g_strdup(plain_text(value));
}

static bool read_label(json_t *json, const char *key, size_t most_bytes, const char **label,
                       GError **error)
{
    const json_t *value = json_object_get(json, key);
    if (json_is_integer(value))
        json_object_set_new(json, key, json_sprintf("%lld", json_integer_value(value)));
    value = json_object_get(json, key);
    const char *text = *label = plain_text(value);
    bool ok = !value || (text && *text && strlen(text) <= most_bytes);
    for (; ok && text && *text; text++)
        ok = !g_ascii_iscntrl(*text);
    return ok ||
           error_set(error, "`%s` must be one line of text, of at most %zu bytes", key, most_bytes);
}

static bool read_scheduling(ServeRequest *request, GError **error)
{
    const json_t *priority = json_object_get(request->json, "priority");
    const json_t *deadline = json_object_get(request->json, "deadline");
    json_int_t number = json_integer_value(priority);
    if (priority && (!json_is_integer(priority) || number < -MAX_PRIORITY || number > MAX_PRIORITY))
        return error_set(error, "`priority` must be a whole number from -%d to %d", MAX_PRIORITY,
                         MAX_PRIORITY);
    request->priority = (int)number;
    g_autofree char *time = spell(deadline);
    if (!deadline || units_parse_duration(time ? time : "", &request->deadline_ms, error))
        return true;
    g_prefix_error(error, "`deadline`: ");
    return false;
}

/* Reads the place that `key` names among the files, which is "." if there is none. */
static bool read_place(const json_t *tree, const char *key, const char *what, const char *start,
                       const char **place, GError **error)
{
    const json_t *value = json_object_get(tree, key);
    *place = value ? plain_text(value) : ".";
    *place = g_strcmp0(*place, "") == 0 ? "." : *place;
    /* The root has a name, so that a path which climbs above it is noticed. */
    g_autofree char *from = g_canonicalize_filename(start, "/\n");
    g_autofree char *path = *place ? g_canonicalize_filename(*place, from) : NULL;
    const char *inside = path && !strchr(*place, '\n') ? files_below("/\n", path) : NULL;
    return (inside && upload_has(json_object_get(tree, "files"), inside)) ||
           error_set(error, "the `%s` of %s is not among its `files`; give a relative path to one",
                     key, what);
}

static bool read_upload(json_t *tree, const char *const *keys, const char *what,
                        const json_t **files, GError **error)
{
    if (!check_keys(tree, keys, what, error))
        return false;
    if (upload_check(*files = json_object_get(tree, "files"), error))
        return true;
    g_prefix_error(error, "%s: ", what);
    return false;
}

/* Nothing in the spool counts, since a problem that was uploaded there is not trusted. */
static bool has_named(const ServeConfig *config, const char *name, GError **error)
{
    const char *problems = config->asked.problems;
    bool is_visible = upload_is_place(name) && (name[0] != '.' || !name[1]) && !strstr(name, "/.");
    g_autofree char *path = problems && is_visible ? g_build_filename(problems, name, NULL) : NULL;
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    if (real && !files_below(config->asked.spool, real))
        return true;
    g_set_error(error, SERVE_UNKNOWN_PROBLEM, 0, "the server has no '%.200s'; %s", name,
                problems ? "give a path below its --problems, or send the problem's files"
                         : "start it with --problems DIR, or send the problem's files");
    return false;
}

static bool read_problem(ServeRequest *request, const ServeConfig *config, GError **error)
{
    static const char *const TREE_KEYS[] = {"path", "files", "directory", NULL};
    json_t *problem = json_object_get(request->json, "problem");
    const char *inputs = plain_text(json_object_get(request->json, "inputs"));
    if ((request->problem = plain_text(problem)))
        return has_named(config, request->problem, error) &&
               (!inputs || has_named(config, inputs, error));
    if (!json_is_object(problem))
        return error_set(error, "`problem` must be a name, or {\"path\": ..., \"files\": {...}}");
    if (!read_upload(problem, TREE_KEYS, "the problem", &request->problem_files, error) ||
        !read_place(problem, "directory", "the problem", ".", &request->directory, error) ||
        !read_place(problem, "path", "the problem", request->directory, &request->problem, error))
        return false;
    if (json_object_get(request->problem_files, request->directory))
        return error_set(error, "the `directory` of the problem is a file; name its directory");
    g_autoptr(json_t) with_inputs =
        json_pack("{sO* sO}", "inputs", json_object_get(request->json, "inputs"), "files",
                  request->problem_files);
    return read_place(with_inputs, "inputs", "the problem", request->directory, &inputs, error);
}

json_t *serve_request_source_line(const ServeRequest *request)
{
    json_t *line = json_object();
    for (const char *const *key = (const char *[]){SOURCE_KEYS, NULL}; *key; key++)
        json_object_set(line, *key, json_object_get(request->json, *key));
    return line;
}

static bool read_candidate(ServeRequest *request, GError **error)
{
    static const char *const TREE_KEYS[] = {"path", "files", NULL};
    json_t *tree = json_object_get(request->json, "candidate");
    g_autoptr(json_t) line = serve_request_source_line(request);
    if (tree ? json_object_size(line) > 0 : !json_get_text(line, "source"))
        return error_set(
            error, "give the candidate as `source`, which is text, or as `candidate`, which "
                   "has `files`; only the first takes `launch`, `call`, `link` and `defines`");
    return !tree ||
           (read_upload(tree, TREE_KEYS, "the candidate", &request->candidate_files, error) &&
            read_place(tree, "path", "the candidate", ".", &request->candidate, error));
}

static bool add_option(GStrvBuilder *arguments, const char *key, const json_t *value,
                       GError **error)
{
    g_autofree char *name = g_strdelimit(g_strdup(key), "_", '-'), *text = spell(value);
    if (value && !text)
        return error_set(error, "`%s` must be a number, or text of at most %d bytes", key,
                         MAX_TEXT_BYTES);
    g_autofree char *word = g_strconcat("--", name, text ? "=" : NULL, text, NULL);
    g_strv_builder_add(arguments, word);
    return true;
}

/* With no -p the server has every simulator, and the problem chooses among them. */
static bool add_platform(GStrvBuilder *arguments, const json_t *value, unsigned served,
                         GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 0; i < PLATFORM_COUNT; i++)
        if (served ? served >> i & 1 : PLATFORMS[i].is_simulated)
            g_strv_builder_add(builder, PLATFORMS[i].name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *list = g_strjoinv(", ", names);
    if (value && text_index((const char *const *)names, plain_text(value)) < 0)
        return error_set(error, "the server does not have that `platform`; use one of: %s", list);
    if (value || served)
        g_strv_builder_add_many(arguments, "-p", value ? plain_text(value) : names[0], NULL);
    return true;
}

static bool read_options(ServeRequest *request, const ServeConfig *config, GError **error)
{
    const json_t *json = request->json, *value;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    bool ok = add_platform(arguments, json_object_get(json, "platform"),
                           config->settings->selection.platforms, error);
    for (const char *const *key = (const char *[]){VALUE_KEYS, NULL}; ok && *key; key++)
        ok = !(value = json_object_get(json, *key)) || add_option(arguments, *key, value, error);
    for (const char *const *key = (const char *[]){LIST_KEYS, NULL}; ok && *key; key++) {
        value = json_object_get(json, *key);
        if (json_array_size(value) > MAX_PATTERNS)
            return error_set(error, "`%s` has more than %d patterns; join some", *key,
                             MAX_PATTERNS);
        ok = !value || json_is_array(value) || add_option(arguments, *key, value, error);
        for (size_t i = 0; ok && i < json_array_size(value); i++)
            ok = add_option(arguments, *key, json_array_get(value, i), error);
    }
    for (const char *const *key = (const char *[]){SWITCH_KEYS, NULL}; ok && *key; key++) {
        if ((value = json_object_get(json, *key)) && !json_is_boolean(value))
            return error_set(error, "`%s` must be true or false", *key);
        ok = !json_is_true(value) || add_option(arguments, *key, NULL, error);
    }
    request->arguments = g_strv_builder_end(arguments);
    return ok && config->check_arguments(request->arguments, error);
}

static int add_to_digest(const char *bytes, size_t size, void *checksum)
{
    g_checksum_update(checksum, (const guchar *)bytes, (gssize)size);
    return 0;
}

static char *digest_of(const json_t *value)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    json_dump_callback(value, add_to_digest, checksum, JSON_COMPACT | JSON_SORT_KEYS);
    return g_strdup(g_checksum_get_string(checksum));
}

static bool add_stamp(const char *path, const struct stat *info, void *stamps)
{
    json_array_append_new(stamps, json_integer(files_changed_us(path)));
    return json_array_size(stamps) < MAX_STAMPED_FILES;
}

/* The key of a named problem changes when its files do, so that an edit starts a new run. */
static void take_digests(ServeRequest *request, const ServeConfig *config)
{
    g_autoptr(json_t) stamps = json_array(), asked = json_copy(request->json);
    g_autofree char *path = request->problem_files
                                ? NULL
                                : g_canonicalize_filename(request->problem, config->asked.problems);
    tree_walk(config->settings, (char *[]){path, NULL}, add_stamp, stamps);
    g_autoptr(json_t) run = json_pack("[O o O]", json_object_get(asked, "problem"),
                                      json_from_strv(request->arguments), stamps);
    request->key = digest_of(run);
    json_object_del(asked, "priority");
    json_object_del(asked, "deadline");
    json_object_del(asked, "id");
    request->digest = digest_of(asked);
}

bool serve_request_read(ServeRequest *request, GBytes *body, const ServeConfig *config,
                        GError **error)
{
    json_t *json = request->json = parse(body, error);
    if (!json || !check_keys(json, KEYS, "the request", error) ||
        !read_label(json, "id", MAX_ID_BYTES, &request->id, error) ||
        !read_label(json, "name", MAX_TEXT_BYTES, &request->name, error) ||
        !read_scheduling(request, error) || !read_candidate(request, error) ||
        !read_options(request, config, error) || !read_problem(request, config, error))
        return false;
    take_digests(request, config);
    return true;
}

void serve_request_clear(ServeRequest *request)
{
    json_decref(request->json);
    g_strfreev(request->arguments);
    g_free(request->digest);
    g_free(request->key);
}
