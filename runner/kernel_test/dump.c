#include "runner/kernel_test/dump.h"

#include "golden/npy.h"
#include "golden/tensor_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { ATTEMPT_LIMIT_MIB = 64, RUN_LIMIT_MIB = 1024 };

typedef struct {
    const char *directory;
    int64_t bytes_left;
    GString *saved, *left_out;
    GError *error;
} Dump;

/* Takes bytes from the run's allowance for saved tensors, which all attempts count in one file in
 * the log directory. If that file cannot be written this returns true, since saving will then fail
 * with the better message. */
static bool claim_from_run(const char *directory, int64_t bytes)
{
    g_autofree char *logs = g_path_get_dirname(directory);
    g_autofree char *path = g_build_filename(logs, "tensors.count", NULL);
    g_auto(Fd) file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    flock(file, LOCK_EX);
    int64_t total = 0;
    total = (pread(file, &total, sizeof total, 0) == sizeof total ? total : 0) + bytes;
    if (total > (int64_t)RUN_LIMIT_MIB << 20)
        return false;
    files_write_all(file, &total, sizeof total);
    return true;
}

char *dump_file_name(const Tensor *tensor, const char *what)
{
    char *name = g_strdup_printf("%.100s.%s.npy", tensor->name, what);
    return g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '_');
}

static void save(Dump *dump, const Tensor *tensor, const char *what, const void *data)
{
    g_autofree char *name = dump_file_name(tensor, what);
    g_autofree char *path = g_build_filename(dump->directory, name, NULL);
    int64_t bytes = (int64_t)npy_saved_bytes(tensor);
    GString *list = dump->left_out;
    if (dump->error)
        return;
    if (bytes <= dump->bytes_left && claim_from_run(dump->directory, bytes)) {
        g_mkdir_with_parents(dump->directory, 0777);
        if (!npy_save(path, tensor, data, &dump->error))
            return;
        dump->bytes_left -= bytes;
        list = dump->saved;
    }
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
}

void dump_tensors(const char *directory, const GArray *tensors, Result *result)
{
    /* An earlier run may have had the same --out. */
    files_remove_tree(directory);
    g_autoptr(GString) saved = g_string_new(NULL), left_out = g_string_new(NULL);
    Dump dump = {directory, (int64_t)ATTEMPT_LIMIT_MIB << 20, saved, left_out};
    for (guint i = 0; i < tensors->len; i++) {
        const DumpedTensor *one = &g_array_index(tensors, DumpedTensor, i);
        save(&dump, one->tensor, one->what, one->elements);
    }
    if (saved->len)
        result_add_detail(result, "saved in %s: %s", directory, saved->str);
    if (left_out->len)
        result_add_detail(result,
                          "not saved, to keep within %d MiB an attempt and %d MiB a run: %s",
                          ATTEMPT_LIMIT_MIB, RUN_LIMIT_MIB, left_out->str);
    if (dump.error)
        result_add_detail(result, "cannot save the tensors: %s", dump.error->message);
    g_clear_error(&dump.error);
}

void dump_mismatch(const Job *job, const Case *c, void *tensor_file, guint index, const void *got,
                   Result *result)
{
    if (!job->dump)
        return;
    g_autoptr(GArray) tensors = g_array_new(FALSE, FALSE, sizeof(DumpedTensor));
    const char *want = tensor_file_entry(c, tensor_file, index).want;
    const DumpedTensor outputs[] = {{case_tensor(c, index), "got", got},
                                    {case_tensor(c, index), "want", want}};
    g_array_append_vals(tensors, outputs, want ? 2 : 1);
    for (guint i = 0; i < c->tensors->len; i++) {
        DumpedTensor input = {case_tensor(c, i), "input",
                              tensor_file_entry(c, tensor_file, i).initial};
        if (input.tensor->init.kind != INIT_POISON)
            g_array_append_val(tensors, input);
    }
    dump_tensors(job->dump, tensors, result);
}
