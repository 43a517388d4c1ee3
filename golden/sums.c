#include "golden/sums.h"

#include "golden/tensor_file.h"
#include "golden/vector.h"

#include <math.h>

/* The error allowed in a golden that itself adds in f32, as a share of the norm of the terms. */
static const double GOLDEN_ERROR = 1e-4;

typedef struct {
    const Tensor *tensor; /* NULL for a factor of one */
    const char *elements;
} Factor;

typedef struct {
    double total, squares, last;
} Terms;

/* The ways in which the last wanted element of a row may come from its terms. */
enum { FORM_SUM = 1, FORM_MEAN = 2, FORM_EXCLUSIVE_SCAN = 4 };

static void read_elements(Factor factor, int64_t first, int64_t count, double *to)
{
    DType dtype = factor.tensor->dtype;
    dtype_to_doubles(dtype, factor.elements + first * dtype_info(dtype)->size, to, count);
}

VECTORISED static Terms add_up(Factor a, Factor b, int64_t begin, int64_t end)
{
    Lanes totals = {0}, squares = {0};
    double last = 0;
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        double terms[VECTOR_CHUNK + LANES], factors[VECTOR_CHUNK];
        read_elements(a, first, count, terms);
        if (b.tensor) {
            read_elements(b, first, count, factors);
            for (int64_t i = 0; i < count; i++)
                terms[i] *= factors[i];
        }
        memset(terms + count, 0, sizeof(Lanes));
        for (int64_t i = 0; i < count; i += LANES) {
            Lanes some = *(const Lanes *)(terms + i);
            totals += some;
            squares += some * some;
        }
        last = terms[count - 1];
    }
    return (Terms){LANES_TOTAL(totals), LANES_TOTAL(squares), last};
}

static bool is_near(double wanted, double sum, double norm, double rtol)
{
    return isfinite(norm) && fabs(wanted - sum) <= rtol * fabs(sum) + GOLDEN_ERROR * norm;
}

/* The forms in which element `index` of `want` is the sum of the terms from `begin` to `end`. */
static int find_forms(Factor a, Factor b, int64_t begin, int64_t end, Factor want, int64_t index,
                      double rtol, double *norm)
{
    Terms terms = add_up(a, b, begin, end);
    double wanted = 0;
    read_elements(want, index, 1, &wanted);
    *norm = sqrt(terms.squares);
    return FORM_SUM * is_near(wanted, terms.total, *norm, rtol) |
           FORM_MEAN * is_near(wanted * (double)(end - begin), terms.total, *norm, rtol) |
           FORM_EXCLUSIVE_SCAN * is_near(wanted, terms.total - terms.last, *norm, rtol);
}

/* Every row must have the same form, so another kind of output is ruled out by its first row. */
static double *match_rows(Factor a, Factor b, Factor want, int64_t rows, double rtol)
{
    int64_t length = tensor_count(a.tensor) / rows, step = tensor_count(want.tensor) / rows;
    int forms = FORM_SUM | (step == 1 ? FORM_MEAN : FORM_EXCLUSIVE_SCAN);
    g_autoptr(GArray) norms = g_array_new(FALSE, FALSE, sizeof(double));
    for (int64_t row = 0; row < rows; row++) {
        int64_t begin = row * length;
        double norm = 0;
        /* A running sum must also begin as one, which rules out an elementwise result at once. */
        if (step > 1)
            forms &= find_forms(a, b, begin, begin + 2, want, begin + 1, rtol, &norm);
        if (forms)
            forms &=
                find_forms(a, b, begin, begin + length, want, (row + 1) * step - 1, rtol, &norm);
        if (!forms)
            return NULL;
        g_array_append_val(norms, norm);
    }
    for (int64_t row = 0; forms == FORM_MEAN && row < rows; row++)
        g_array_index(norms, double, row) /= (double)length;
    return g_array_steal(norms, NULL);
}

static Factor input_at(const Case *c, void *tensor_file, guint index)
{
    const Tensor *tensor = case_tensor(c, index);
    bool is_input = tensor->init.kind != INIT_POISON && tensor->init.kind != INIT_CONSTANT;
    return (Factor){is_input ? tensor : NULL, tensor_file_entry(c, tensor_file, index).initial};
}

double *sums_find(const Case *c, void *tensor_file, const Tensor *output, const char *want,
                  double rtol, int64_t *elements_per_sum)
{
    int64_t count = tensor_count(output);
    g_assert(count > 0);
    Factor wanted = {output, want};
    for (guint i = 0; i < c->tensors->len; i++) {
        Factor a = input_at(c, tensor_file, i);
        int64_t terms = a.tensor ? tensor_count(a.tensor) : 0;
        *elements_per_sum = terms == count ? tensor_width(output) : 1;
        int64_t rows = count / *elements_per_sum;
        if (terms % count || terms <= rows || rows > G_MAXUINT)
            continue;
        double *norms = match_rows(a, (Factor){0}, wanted, rows, rtol);
        for (guint k = 0; !norms && k < i; k++) {
            Factor b = input_at(c, tensor_file, k);
            if (b.tensor && tensor_count(b.tensor) == terms)
                norms = match_rows(a, b, wanted, rows, rtol);
        }
        if (norms)
            return norms;
    }
    return NULL;
}
