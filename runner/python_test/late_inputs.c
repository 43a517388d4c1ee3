#include "runner/python_test/late_inputs.h"

#include "golden/tensor_file.h"

#include <errno.h>
#include <unistd.h>

/* Each piece makes the checker's clock less exact. */
enum { MOST_PIECES = 4, PIECE_BYTES = 4096 };

/* A piece holds whole elements, even of complex128. */
enum { LARGEST_ELEMENT_BYTES = 16 };

static json_t *describe_piece(const char *name, size_t offset, const void *content, size_t bytes)
{
    g_autofree char *text = g_base64_encode(content, bytes);
    return json_pack("{ss sI ss}", "name", name, "offset", (json_int_t)offset, "content", text);
}

static int compare_sizes(const void *first, const void *second, void *c)
{
    size_t one = tensor_bytes(case_tensor(c, *(const guint *)first)),
           other = tensor_bytes(case_tensor(c, *(const guint *)second));
    return (one < other) - (one > other);
}

/* The last tensor of a bundle of arguments is the pickle of the rest, which must stay whole. */
static GArray *choose_tensors(const Bundle *inputs)
{
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i + 1 < inputs->c.tensors->len; i++)
        if (tensor_bytes(case_tensor(&inputs->c, i)))
            g_array_append_val(chosen, i);
    g_array_sort_with_data(chosen, compare_sizes, (void *)&inputs->c);
    return g_array_set_size(chosen, MIN(chosen->len, MOST_PIECES));
}

Bundle *late_inputs_withhold(const Bundle *inputs, int threads, json_t *pieces, Result *result)
{
    Bundle *copy = bundle_new(inputs->facts, -1, result);
    if (!copy)
        return NULL;
    bundle_reserve(copy, threads);
    bool ok = files_write_all(copy->file, inputs->mapping, tensor_file_bytes(&inputs->c));
    /* These bits are NaN in floats. */
    char filler[PIECE_BYTES];
    memset(filler, 0xff, sizeof filler);
    g_autoptr(GArray) chosen = choose_tensors(inputs);
    for (guint i = 0; ok && i < chosen->len; i++) {
        guint index = g_array_index(chosen, guint, i);
        const Tensor *tensor = case_tensor(&inputs->c, index);
        size_t bytes = MIN(sizeof filler, tensor_bytes(tensor));
        size_t offset = (size_t)(g_random_double() * (double)(tensor_bytes(tensor) - bytes));
        offset -= offset % LARGEST_ELEMENT_BYTES;
        json_array_append_new(
            pieces,
            describe_piece(tensor->name, offset, bundle_elements(inputs, index) + offset, bytes));
        ok = pwrite(copy->file, filler, bytes,
                    (off_t)(tensor_file_offset(&inputs->c, index) + offset)) >= 0;
    }
    if (ok)
        return copy;
    result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for a copy of the inputs: %s",
               g_strerror(errno));
    bundle_free(copy);
    return NULL;
}
