#include "golden/npy.h"

#include "base/text.h"
#include "golden/convert.h"
#include "golden/parallel.h"
#include "golden/vector.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    LENGTH_AT = MAGIC_BYTES + 2, /* after the version */
    MAX_HEADER_BYTES = 65535,
    SAVED_HEADER_BYTES = 320, /* a multiple of 64 with room for any shape of ours */
};

typedef struct {
    const Tensor *tensor;
    const char *elements;
    DType dtype; /* of the file */
    bool is_swapped, is_fortran;
    char *to;
} Source;

/* NumPy's name for a dtype that it has, without the byte order: "f4". */
static char *type_code(DType dtype)
{
    const DTypeInfo *info = dtype_info(dtype);
    return g_strdup_printf("%c%zu", info->name[0], info->size);
}

static char *shape_text(const Tensor *tensor)
{
    GString *text = g_string_new(NULL);
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, axis ? ", " : "", tensor->shape[axis]);
    return g_string_free(g_string_append(text, tensor->rank == 1 ? "," : ""), FALSE);
}

/* The header is a Python dict, and this begins the pattern for one key's value. */
#define VALUE_OF(key) "['\"]" key "['\"]\\s*:\\s*"

static bool check_type(const char *descr, Source *source, GError **error)
{
    const Tensor *tensor = source->tensor;
    const DTypeInfo *info = dtype_info(tensor->dtype);
    DType plain = convert_numpy_dtype(tensor->dtype);
    g_autofree char *wanted = type_code(plain), *raw = g_strdup_printf("V%zu", info->size);
    const char *code = descr + 1;
    bool is_raw = tensor->dtype == DTYPE_F8E5M2 ? g_str_equal(code, "f1") || g_str_equal(code, raw)
                                                : plain != tensor->dtype && g_str_equal(code, raw);
    source->dtype = is_raw ? tensor->dtype : plain;
    source->is_swapped = descr[0] == '>';
    if (is_raw || g_str_equal(code, wanted))
        return true;
    if (code[0] == 'O')
        return error_set(error, "holds pickled objects, which are never loaded; save a %s array",
                         dtype_info(plain)->long_name);
    const char *name = descr;
    for (int i = 0; i < DTYPE_COUNT; i++) {
        g_autofree char *known = type_code((DType)i);
        if (convert_numpy_dtype((DType)i) == (DType)i && g_str_equal(code, known))
            name = dtype_info((DType)i)->long_name;
    }
    return error_set(error, "has dtype %s, and '%s' is %s; save it with .astype('%s')", name,
                     tensor->name, info->name, dtype_info(plain)->long_name);
}

static bool check_shape(const char *shape, const Tensor *tensor, GError **error)
{
    int axis = 0;
    bool is_same = true;
    for (char *at = (char *)shape; (at = strpbrk(at, G_CSET_DIGITS)); axis++) {
        uint64_t extent = g_ascii_strtoull(at, &at, 10);
        is_same = is_same && axis < tensor->rank && extent == (uint64_t)tensor->shape[axis];
    }
    g_autofree char *wanted = shape_text(tensor);
    return (is_same && axis == tensor->rank) ||
           error_set(error, "has shape (%.100s), and '%s' has (%s); change one of them", shape,
                     tensor->name, wanted);
}

static bool read_header(const char *header, Source *source, GError **error)
{
    g_autofree char *descr =
        text_find(VALUE_OF("descr") "['\"]\\K[<>|=][A-Za-z0-9\\[\\]]{1,20}(?=['\"])", header);
    g_autofree char *fields = text_find(VALUE_OF("descr") "\\[", header);
    g_autofree char *order = text_find(VALUE_OF("fortran_order") "\\K(True|False)", header);
    /* Python 2 wrote an L after long integers. */
    g_autofree char *shape = text_find(VALUE_OF("shape") "\\(\\K[0-9, L]*(?=\\))", header);
    if (fields)
        return error_set(error, "holds records; save one field of them");
    if (!descr || !order || !shape)
        return error_set(error, "has a damaged header; save it again");
    source->is_fortran = order[0] == 'T';
    return check_type(descr, source, error) && check_shape(shape, source->tensor, error);
}

static int64_t fortran_position(const Tensor *tensor, int64_t index)
{
    int64_t position = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        position = position * tensor->shape[axis] + index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
    return position;
}

/* Copies through a buffer, because the elements in a file need not be aligned. */
static void copy_range(int64_t begin, int64_t end, void *data)
{
    const Source *source = data;
    const Tensor *tensor = source->tensor;
    size_t size = dtype_info(source->dtype)->size, flip = source->is_swapped ? size - 1 : 0;
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        _Alignas(double) char chunk[VECTOR_CHUNK * sizeof(double)];
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        memcpy(chunk, source->elements + first * size, (size_t)count * size);
        for (int64_t i = 0; (flip || source->is_fortran) && i < count; i++) {
            int64_t from = source->is_fortran ? fortran_position(tensor, first + i) : first + i;
            for (size_t byte = 0; byte < size; byte++)
                chunk[i * size + byte] = source->elements[from * size + (byte ^ flip)];
        }
        convert_elements(source->dtype, chunk, tensor->dtype,
                         source->to + first * dtype_info(tensor->dtype)->size, count, 1);
    }
}

bool npy_decode(const void *bytes, size_t size, const Tensor *tensor, int threads, void *data,
                GError **error)
{
    const guchar *file = bytes;
    if (size < LENGTH_AT || memcmp(file, MAGIC, MAGIC_BYTES) != 0)
        return error_set(error, "is not a .npy file; write it with numpy.save (an .npz archive, a "
                                "pickle or a Git LFS pointer will not do)");
    int version = file[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return error_set(error, "has format version %d; save it as version 1, 2 or 3", version);
    size_t header_at = LENGTH_AT + (version == 1 ? 2 : 4), header_bytes = 0;
    if (size >= header_at)
        memcpy(&header_bytes, file + LENGTH_AT, header_at - LENGTH_AT);
    if (header_at + header_bytes > size)
        return error_set(error, "is truncated within its header; save it again");
    g_autofree char *header =
        g_strndup((const char *)file + header_at, MIN(header_bytes, MAX_HEADER_BYTES));
    Source source = {tensor, (const char *)file + header_at + header_bytes, .to = data};
    if (!read_header(header, &source, error))
        return false;
    size_t held = size - header_at - header_bytes;
    size_t needed = (size_t)tensor_count(tensor) * dtype_info(source.dtype)->size;
    if (held != needed)
        return error_set(error, "is %s: it has %zu bytes of data, not %zu; save it again",
                         held < needed ? "truncated" : "too long", held, needed);
    parallel_for(tensor_count(tensor), threads, copy_range, &source);
    return true;
}

bool npy_load(const char *path, const Tensor *tensor, int threads, void *data, GError **error)
{
    /* Opening a pipe would wait for ever. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, "is not a file; give a path from the task's directory");
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file) {
        g_prefix_error(error, "cannot be read: ");
        return false;
    }
    return npy_decode(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), tensor,
                      threads, data, error);
}

size_t npy_saved_bytes(const Tensor *tensor)
{
    return SAVED_HEADER_BYTES +
           (size_t)tensor_count(tensor) * dtype_info(convert_numpy_dtype(tensor->dtype))->size;
}

bool npy_save(const char *path, const Tensor *tensor, const void *data, GError **error)
{
    DType dtype = convert_numpy_dtype(tensor->dtype);
    g_autofree char *code = type_code(dtype), *shape = shape_text(tensor);
    g_autofree char *header =
        g_strdup_printf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s)}", code, shape);
    int length = SAVED_HEADER_BYTES - LENGTH_AT - 2;
    size_t size = npy_saved_bytes(tensor);
    g_autofree char *file = g_malloc(size + 1);
    g_snprintf(file, SAVED_HEADER_BYTES + 1, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, length & 0xff,
               length >> 8, length - 1, header);
    convert_elements(tensor->dtype, data, dtype, file + SAVED_HEADER_BYTES, tensor_count(tensor),
                     1);
    return g_file_set_contents_full(
        path, file, (gssize)size,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}
