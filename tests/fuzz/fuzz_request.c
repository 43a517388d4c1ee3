/* The body of a request to `cordon serve`, and the excerpt of a journal that a server sends back.
 */
#include "base/files.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/journal/excerpt.h"
#include "orchestrator/report/report.h"
#include "orchestrator/serve/request.h"
#include "tests/fuzz/fuzz.h"

static bool check_arguments(char *const *arguments, GError **error)
{
    g_auto(Options) options;
    options_init(&options);
    bool ok = command_parse(&COMMAND_EVAL, arguments, &options, error);
    /* No value may become a path to evaluate, or an option that only the server may give. */
    g_assert(!ok || (!options.settings.paths[0] && !options.eval.is_trusted && !options.out));
    return ok;
}

/* What has been accepted can be unpacked, and has the place that the request names. */
static void check_upload(const json_t *files, const char *directory, const char *place)
{
    g_autofree char *top = g_build_filename(fuzz_scratch(), "upload", NULL);
    g_autofree char *start = g_canonicalize_filename(directory, top);
    g_autofree char *path = g_canonicalize_filename(place, start);
    g_assert(upload_unpack(files, top, NULL));
    g_assert(files_below(top, start) && g_file_test(start, G_FILE_TEST_IS_DIR));
    g_assert(files_below(top, path) && g_file_test(path, G_FILE_TEST_EXISTS));
    files_remove_tree(top);
}

static void try_request(GBytes *body)
{
    fuzz_write("problems/task/task.yaml", "", 0);
    g_autofree char *problems = g_build_filename(fuzz_scratch(), "problems", NULL);
    g_autofree char *spool = g_build_filename(fuzz_scratch(), "spool", NULL);
    ServeConfig config = {{.problems = problems, .spool = spool},
                          &(Settings){.outputs = (char *[]){NULL}},
                          .check_arguments = check_arguments};
    g_auto(ServeRequest) request = {0};
    g_autoptr(GError) error = NULL;
    bool ok = serve_request_read(&request, body, &config, &error);
    g_assert(ok == !error);
    if (ok && request.problem_files) {
        check_upload(request.problem_files, request.directory, request.problem);
    } else if (ok) {
        g_autofree char *path = g_canonicalize_filename(request.problem, problems);
        g_assert(files_below(problems, path));
    }
    if (ok && request.candidate)
        check_upload(request.candidate_files, ".", request.candidate);
}

/* It is copied twice, as the answers to two candidates. */
static void try_excerpt(const json_t *excerpt)
{
    g_autoptr(Journal) journal = journal_create(NULL, NULL);
    Record *record = journal_record(journal);
    for (int task = 0; task < 2; task++) {
        journal_write(journal, "task", json_pack("{ss ss}", "name", "a", "platform", "remote"));
        bool ok = excerpt_copy(excerpt, NULL, journal, task, 1000);
        g_assert(ok == !record->counts[VERDICT_NONE]);
    }
    record_conclude(record);
    g_string_free(report_json(record), TRUE);
    g_string_free(report_junit(record), TRUE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) body = g_bytes_new(data, size);
    g_autoptr(json_t) value = json_loadb((const char *)data, size, 0, NULL);
    if (json_is_array(value))
        try_excerpt(value);
    else
        try_request(body);
    return 0;
}
