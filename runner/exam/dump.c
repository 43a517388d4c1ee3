#include "runner/exam/dump.h"

#include "golden/npy.h"
#include "golden/sheet.h"

#include <sys/stat.h>

enum { ATTEMPT_LIMIT_MIB = 64, RUN_LIMIT_MIB = 1024 };

typedef struct {
    const char *directory;
    int64_t bytes_left;
    GString *saved, *left_out;
    GError *error;
} Dump;

/* The attempts of a run have their directories side by side. */
static int64_t bytes_saved_by_run(const char *directory)
{
    g_autofree char *logs = g_path_get_dirname(directory);
    g_autoptr(GDir) attempts = g_dir_open(logs, 0, NULL);
    int64_t bytes = 0;
    for (const char *attempt; attempts && (attempt = g_dir_read_name(attempts));) {
        g_autofree char *path = g_build_filename(logs, attempt, NULL);
        g_autoptr(GDir) files =
            g_str_has_suffix(attempt, JOB_DUMP_SUFFIX) ? g_dir_open(path, 0, NULL) : NULL;
        for (const char *name; files && (name = g_dir_read_name(files));) {
            g_autofree char *file = g_build_filename(path, name, NULL);
            struct stat info;
            bytes += stat(file, &info) == 0 ? info.st_size : 0;
        }
    }
    return bytes;
}

static void save(Dump *dump, const Tensor *tensor, const char *what, const void *data)
{
    g_autofree char *name = g_strdup_printf("%s.%s.npy", tensor->name, what);
    g_autofree char *path = g_build_filename(dump->directory, name, NULL);
    int64_t bytes = (int64_t)npy_saved_bytes(tensor);
    GString *list = dump->left_out;
    if (dump->error)
        return;
    if (bytes <= dump->bytes_left) {
        g_mkdir_with_parents(dump->directory, 0777);
        if (!npy_save(path, tensor, data, &dump->error))
            return;
        dump->bytes_left -= bytes;
        list = dump->saved;
    }
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
}

void dump_mismatch(const Job *job, const Case *c, void *sheet, guint index, const void *got,
                   Result *result)
{
    if (!job->dump)
        return;
    /* An earlier run may have had the same --out. */
    files_remove_tree(job->dump);
    g_autoptr(GString) saved = g_string_new(NULL), left_out = g_string_new(NULL);
    int64_t left_to_run = ((int64_t)RUN_LIMIT_MIB << 20) - bytes_saved_by_run(job->dump);
    Dump dump = {job->dump, MIN((int64_t)ATTEMPT_LIMIT_MIB << 20, left_to_run), saved, left_out};
    const char *want = sheet_entry(c, sheet, index).want;
    save(&dump, case_tensor(c, index), "got", got);
    if (want)
        save(&dump, case_tensor(c, index), "want", want);
    for (guint i = 0; i < c->tensors->len; i++)
        if (case_tensor(c, i)->init.kind != INIT_POISON)
            save(&dump, case_tensor(c, i), "input", sheet_entry(c, sheet, i).initial);
    if (saved->len)
        result_add_detail(result, "saved in %s: %s", job->dump, saved->str);
    if (left_out->len)
        result_add_detail(result,
                          "not saved, to keep within %d MiB an attempt and %d MiB a run: %s",
                          ATTEMPT_LIMIT_MIB, RUN_LIMIT_MIB, left_out->str);
    if (dump.error)
        result_add_detail(result, "cannot save the tensors: %s", dump.error->message);
    g_clear_error(&dump.error);
}
