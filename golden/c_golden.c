#include "golden/c_golden.h"

#include "base/text.h"
#include "golden/pages.h"
#include "golden/parallel.h"
#include "golden/vector.h"

#include <setjmp.h>

typedef struct {
    const Tensor *tensor;
    char *data;
    bool asked_for;
    double *doubles;
    char *original; /* a copy of the data from when `doubles` was made, if changes are kept */
} View;

struct cordon_case {
    const GoldenCall *call;
    View *views;
    Result *result;
    bool is_check;
    jmp_buf *abandon; /* the accessors have no way to return an error to the user's code */
};

static G_NORETURN void unknown_name(cordon_case *c, const char *kind, const char *name,
                                    const char **known)
{
    char *remedy = text_suggest(known, name);
    result_set(c->result, OUTCOME_TASK_ERROR, "%s: the task has no %s '%s'; %s", c->call->source,
               kind, name, remedy);
    g_free(remedy);
    g_free(known);
    longjmp(*c->abandon, 1);
}

static View *find_view(cordon_case *c, const char *name)
{
    int index = case_tensor_index(c->call->c, name);
    if (index < 0)
        unknown_name(c, "tensor", name, case_tensor_names(c->call->c));
    return &c->views[index];
}

static const Parameter *find_parameter(cordon_case *c, const char *name)
{
    const Parameter *parameter = case_parameter(c->call->c, name);
    if (!parameter)
        unknown_name(c, "parameter", name, case_parameter_names(c->call->c));
    return parameter;
}

static Number find_number(cordon_case *c, const char *name)
{
    const Parameter *parameter = find_parameter(c, name);
    if (parameter->text) {
        result_set(c->result, OUTCOME_TASK_ERROR,
                   "%s: parameter '%s' is the name '%s', not a number; read it with cordon_name",
                   c->call->source, name, parameter->text);
        longjmp(*c->abandon, 1);
    }
    return parameter->value;
}

static void widen(int64_t begin, int64_t end, void *data)
{
    const View *view = data;
    size_t size = dtype_info(view->tensor->dtype)->size;
    dtype_to_doubles(view->tensor->dtype, view->data + begin * size, view->doubles + begin,
                     end - begin);
    if (view->original)
        memcpy(view->original + begin * size, view->data + begin * size,
               (size_t)(end - begin) * size);
}

/* Elements that were not changed as doubles keep their value: the golden may have set them through
 * cordon_data, or they may be integers that a double does not hold. */
static void narrow_changes(int64_t begin, int64_t end, void *data)
{
    const View *view = data;
    DType dtype = view->tensor->dtype;
    size_t size = dtype_info(dtype)->size;
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        double before[VECTOR_CHUNK];
        const double *after = view->doubles + first;
        dtype_to_doubles(dtype, view->original + first * size, before, count);
        for (int64_t start = 0, stop = 0; start < count; start = ++stop) {
            while (stop < count && double_bits(before[stop]) != double_bits(after[stop]))
                stop++;
            if (stop > start)
                dtype_from_doubles(dtype, after + start, view->data + (first + start) * size,
                                   stop - start);
        }
    }
}

void *cordon_data(cordon_case *c, const char *tensor)
{
    View *view = find_view(c, tensor);
    view->asked_for = true;
    return view->data;
}

double *cordon_f64(cordon_case *c, const char *tensor)
{
    View *view = find_view(c, tensor);
    view->asked_for = true;
    if (view->tensor->dtype == DTYPE_F64)
        return (double *)view->data;
    if (!view->doubles) {
        int64_t count = tensor_count(view->tensor);
        view->doubles = pages_new((size_t)count * sizeof(double));
        if (c->call->tensors[view - c->views].kept)
            view->original = pages_new(tensor_bytes(view->tensor));
        parallel_for(count, c->call->threads, widen, view);
    }
    return view->doubles;
}

int64_t cordon_count(cordon_case *c, const char *tensor)
{
    return tensor_count(find_view(c, tensor)->tensor);
}

int64_t cordon_int(cordon_case *c, const char *parameter)
{
    int64_t integer = 0;
    Number number = find_number(c, parameter);
    if (!number_integer(number, &integer)) {
        result_set(c->result, OUTCOME_TASK_ERROR,
                   "%s: parameter '%s' is %g, not an integer; read it with cordon_real",
                   c->call->source, parameter, number.real);
        longjmp(*c->abandon, 1);
    }
    return integer;
}

double cordon_real(cordon_case *c, const char *parameter)
{
    return number_real(find_number(c, parameter));
}

const char *cordon_name(cordon_case *c, const char *parameter)
{
    const char *text = find_parameter(c, parameter)->text;
    if (!text) {
        result_set(c->result, OUTCOME_TASK_ERROR,
                   "%s: parameter '%s' is a number, not a name; read it with cordon_int",
                   c->call->source, parameter);
        longjmp(*c->abandon, 1);
    }
    return text;
}

uint64_t cordon_seed(cordon_case *c)
{
    return c->call->seed;
}

void cordon_fail(cordon_case *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = g_strdelimit(g_strdup_vprintf(format, arguments), "\r\n", ' ');
    va_end(arguments);
    result_set(c->result, c->is_check ? OUTCOME_MISMATCH : OUTCOME_TASK_ERROR, "%s: %s failed: %s",
               c->call->source, c->is_check ? "check" : "the golden", g_strstrip(reason));
    g_free(reason);
    longjmp(*c->abandon, 1);
}

static cordon_case open_case(const GoldenCall *call, jmp_buf *abandon, Result *result)
{
    View *views = g_new0(View, call->c->tensors->len);
    for (guint i = 0; i < call->c->tensors->len; i++)
        views[i] = (View){.tensor = case_tensor(call->c, i), .data = call->tensors[i].data};
    return (cordon_case){.call = call, .views = views, .result = result, .abandon = abandon};
}

/* Stores what the function has written, if it has returned, and frees the views. */
static bool close_case(const cordon_case *c, bool ok)
{
    const GoldenCall *call = c->call;
    for (guint i = 0; i < call->c->tensors->len; i++) {
        View *view = &c->views[i];
        if (ok && view->original)
            parallel_for(tensor_count(view->tensor), call->threads, narrow_changes, view);
        if (ok && call->tensors[i].required && !view->asked_for)
            ok = result_set(c->result, OUTCOME_TASK_ERROR,
                            "%s: compute_golden never asks for the output '%s'; write it, or give "
                            "it the role `scratch`",
                            call->source, view->tensor->name);
        g_free(view->doubles);
        g_free(view->original);
    }
    g_free(c->views);
    return ok;
}

/* Calls whichever of the two functions is not NULL. */
static bool call_guarded(void (*function)(cordon_case *), CGoldenCheck check, cordon_case *c)
{
    if (setjmp(*c->abandon))
        return false;
    if (check)
        check(&c[CALL_GOT], &c[CALL_WANT], &c[CALL_INITIAL]);
    else
        function(c);
    return true;
}

bool c_golden_call(void (*function)(cordon_case *), const GoldenCall *call, Result *result)
{
    jmp_buf abandon;
    cordon_case c = open_case(call, &abandon, result);
    return close_case(&c, call_guarded(function, NULL, &c));
}

bool c_golden_check(CGoldenCheck check, const GoldenCall *call, Result *result)
{
    g_assert(check);
    jmp_buf abandon;
    GoldenCall rows[CALL_CHECK_ROWS];
    cordon_case cases[CALL_CHECK_ROWS];
    for (int row = 0; row < CALL_CHECK_ROWS; row++) {
        rows[row] = *call;
        rows[row].tensors += row * call->c->tensors->len;
        cases[row] = open_case(&rows[row], &abandon, result);
        cases[row].is_check = true;
    }
    bool ok = call_guarded(NULL, check, cases);
    for (int row = 0; row < CALL_CHECK_ROWS; row++)
        close_case(&cases[row], false);
    return ok;
}
