#include "runner/compile/missing_header.h"

#include "base/torch.h"

static bool lacks_header(const Result *result, const char *name)
{
    g_autofree char *pattern = g_strdup_printf(
        "error: ('%s' file not found|%s: No such file|cannot open source file \"%s\")", name, name,
        name);
    return result->outcome == OUTCOME_BUILD_ERROR &&
           g_regex_match_simple(pattern, result->message, G_REGEX_RAW, 0);
}

/* A source can print the compiler's error itself, so this looks for the file. */
static bool host_lacks_python_header(const char *python)
{
    const char *headers = python ? torch_locate(python)->python_headers : NULL;
    g_autofree char *header = headers ? g_build_filename(headers, "Python.h", NULL) : NULL;
    return header && !g_file_test(header, G_FILE_TEST_EXISTS);
}

void missing_header_explain(const CompileRequest *request, Result *result)
{
    if (lacks_header(result, "Python\\.h") && host_lacks_python_header(request->torch_python))
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "PyTorch's headers need Python.h, which %s lacks; install Python's headers, as "
                   "in the package python3-dev",
                   request->torch_python);
    else if (!request->torch_python && lacks_header(result, TORCH_HEADERS "[\\w/.]+"))
        result_set(result, OUTCOME_BUILD_ERROR, "%s; for PyTorch's headers, add `framework: torch`",
                   result->message);
    else if (!request->is_candidate && lacks_header(result, "[\\w/.+-]+"))
        result_set(result, OUTCOME_BUILD_ERROR, "%s; add the header's directory to `include`",
                   result->message);
}
