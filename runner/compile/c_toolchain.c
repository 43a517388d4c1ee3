#include "runner/compile/c_toolchain.h"

#include "base/files.h"

static char *identify(const CompileRequest *request, Result *result)
{
    g_autofree char *compiler = toolchain_find("CC", "cc");
    if (!compiler)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "a C golden needs a C compiler; install gcc, or set CC");
    return compiler ? g_strdup(toolchain_version(compiler)) : NULL;
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    g_autofree char *compiler = toolchain_find("CC", "cc");
    g_autofree char *source = g_canonicalize_filename(request->sources[0], request->root);
    g_autofree char *image = g_build_filename(compilation->scratch, "golden.so", NULL);
    g_autofree char *rule = g_build_filename(compilation->scratch, "golden.d", NULL);
    g_autofree char *ours = g_strconcat("-I", files_prefix(), FILES_HEADERS, NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    /* Floating-point contraction is off, so that a golden gives the same bits on every CPU.
     * -Bsymbolic makes its own functions win over the C library's of the same name. */
    g_strv_builder_add_many(arguments, compiler, "-O2", "-ftree-vectorize", "-ffp-contract=off",
                            "-fno-math-errno", "-Werror=implicit-function-declaration", "-fPIC",
                            "-pipe", "-shared", "-Wl,-Bsymbolic", ours, NULL);
    toolchain_add_each(arguments, "-I", request->includes);
    g_strv_builder_add_many(arguments, "-MD", "-MF", rule, "-o", image, source, "-lm", NULL);
    return toolchain_run(arguments, request, compilation) &&
           toolchain_collect(image, rule, compilation);
}

const Toolchain c_toolchain = {.identify = identify, .compile = compile};
