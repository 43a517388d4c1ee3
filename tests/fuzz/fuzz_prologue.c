/* A source that declares the kernel `k`, as far as the C++ that reads its defaults and structs. */
#include "platforms/build/prologue.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char USES[] = "{\"count\": 1, \"constants\": {\"Fast\": true, \"Mode::Slow\": true}, "
                           "\"structs\": {\"rows cols\": true}, \"numbers\": {\"0.rows\": true}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The files that it names would be read. */
    if (memmem(data, size, "include", strlen("include")))
        return 0;
    fuzz_write("k.cu", data, size);
    char *none[] = {NULL};
    CompileRequest request = {.root = (char *)fuzz_scratch(),
                              .sources = (char *[]){"k.cu", NULL},
                              .includes = none,
                              .flags = none,
                              .kernels = (char *[]){"k", NULL},
                              .kernel_places = (char *[]){"task.yaml:1", NULL},
                              .kernel_uses = (char *[]){(char *)USES, NULL},
                              .refused_constants = size % 2 ? (char *[]){"1", NULL} : NULL};
    g_auto(GStrv) prologues = prologue_write_all(&request);
    g_assert(strstr(prologues[0], "cordon_prologue<0>") && !prologues[1]);
    return 0;
}
