/* Inline assembly reaches the simulator's decoder as its author wrote it, so the input is the body
 * of a kernel. */
#include "platforms/sim/ptx/kernel.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char HEAD[] = ".shared .align 4 .b8 tile[64];\n"
                           ".entry kernel(.param .u64 first, .param .u32 second)\n{\n"
                           ".reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %rd<8>;\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *body = fuzz_text(data, size), *text = g_strconcat(HEAD, body, "\n}\n", NULL);
    PtxModule *module = ptx_module_new(text, strlen(text));
    for (guint i = 0; i < module->symbols->len; i++) {
        const Symbol *symbol = module->symbols->pdata[i];
        if (symbol->kind == SYMBOL_KERNEL)
            kernel_free(kernel_decode(module, symbol));
    }
    ptx_module_free(module);
    return 0;
}
