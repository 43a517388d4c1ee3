#include "runner/python_test/bundle.h"

#include "golden/pages.h"
#include "golden/tensor_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static Tensor read_tensor(const json_t *described)
{
    const json_t *shape = json_object_get(described, "shape");
    Tensor tensor = {.name = g_strdup(json_get_text(described, "name")),
                     .rank = (int)json_array_size(shape),
                     .init.kind = INIT_NORMAL};
    bool is_known = dtype_from_spelling(json_get_text(described, "dtype"), &tensor.dtype);
    g_assert(is_known && tensor.rank <= TENSOR_MAX_RANK);
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
    return tensor;
}

Bundle *bundle_new(const json_t *facts, Fd file, Result *result)
{
    Bundle *bundle = g_new(Bundle, 1);
    *bundle = (Bundle){.facts = json_deep_copy(facts), .file = file};
    case_init(&bundle->c, "");
    const json_t *tensors = json_object_get(facts, "tensors");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        Tensor tensor = read_tensor(json_array_get(tensors, i));
        g_array_append_val(bundle->c.tensors, tensor);
    }
    if (file >= 0)
        return bundle;
    bundle->file = memfd_create("bundle", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (bundle->file >= 0 && ftruncate(bundle->file, (off_t)tensor_file_bytes(&bundle->c)) == 0 &&
        fcntl(bundle->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return bundle;
    result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory to pass tensors through: %s",
               g_strerror(errno));
    bundle_free(bundle);
    return NULL;
}

void bundle_free(Bundle *bundle)
{
    if (bundle->mapping)
        munmap(bundle->mapping, tensor_file_bytes(&bundle->c));
    files_close(&bundle->file);
    case_clear(&bundle->c);
    json_decref(bundle->facts);
    g_free(bundle);
}

void bundle_reserve(const Bundle *bundle, int threads)
{
    size_t bytes = tensor_file_bytes(&bundle->c);
    void *mapping = pages_map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bundle->file, 0);
    if (mapping == MAP_FAILED)
        return;
    pages_reserve(mapping, bytes, threads);
    munmap(mapping, bytes);
}

bool bundle_seal(Bundle *bundle)
{
    if (fcntl(bundle->file, F_ADD_SEALS, F_SEAL_WRITE) != 0)
        return false;
    void *mapping =
        pages_map(tensor_file_bytes(&bundle->c), PROT_READ, MAP_PRIVATE, bundle->file, 0);
    bundle->mapping = mapping == MAP_FAILED ? NULL : mapping;
    return bundle->mapping;
}

const char *bundle_elements(const Bundle *bundle, guint index)
{
    return tensor_file_entry(&bundle->c, bundle->mapping, index).initial;
}

json_t *bundle_describe_places(const Bundle *bundle)
{
    json_t *offsets = json_array(), *places = json_object();
    for (guint i = 0; i < bundle->c.tensors->len; i++) {
        const Tensor *tensor = case_tensor(&bundle->c, i);
        json_int_t offset = (json_int_t)tensor_file_offset(&bundle->c, i);
        json_array_append_new(offsets, json_integer(offset));
        json_object_set_new(places, tensor->name,
                            json_pack("[II]", offset, (json_int_t)tensor_bytes(tensor)));
    }
    return json_pack("{so so sO*}", "offsets", offsets, "places", places, "form",
                     json_object_get(bundle->facts, "form"));
}

/* The bytes of a tensor as the candidate describes it, or more than any host has if that makes no
 * sense. An empty axis counts as 1, so that no part of the product overflows later. */
static double measure_claim(const json_t *tensor)
{
    const json_t *shape = json_object_get(tensor, "shape");
    const char *spelling = json_get_text(tensor, "dtype");
    DType dtype;
    if (!json_get_text(tensor, "name") || !spelling || !dtype_from_spelling(spelling, &dtype) ||
        json_array_size(shape) > TENSOR_MAX_RANK)
        return (double)G_MAXINT64;
    double bytes = (double)dtype_info(dtype)->size;
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        json_int_t size = json_integer_value(json_array_get(shape, axis));
        bytes *= (double)(size < 0 ? G_MAXINT64 : MAX(size, 1));
    }
    return bytes;
}

bool bundles_would_fit(const json_t *described, int64_t room_bytes)
{
    double bytes = 0;
    for (size_t rank = 0; rank < json_array_size(described); rank++) {
        const json_t *facts = json_array_get(described, rank);
        const json_t *tensors = json_object_get(facts, "tensors");
        if (!json_is_array(tensors) || json_array_size(tensors) > BUNDLE_MOST_TENSORS)
            return false;
        for (size_t i = 0; i < json_array_size(tensors); i++)
            bytes += measure_claim(json_array_get(tensors, i));
    }
    return bytes <= (double)room_bytes;
}

GPtrArray *bundles_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)bundle_free);
}
