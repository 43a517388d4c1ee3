/* Gives a target each of the files named, by absolute paths, so that no fuzzer is needed. */
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        g_printerr("%s\n", argv[i]);
        g_autofree char *text = NULL;
        size_t size = 0;
        g_assert(g_file_get_contents(argv[i], &text, &size, NULL));
        /* Of its exact size, so that a sanitizer sees a read past the end. */
        g_autofree uint8_t *data = g_memdup2(text, size);
        LLVMFuzzerTestOneInput(data, size);
    }
    return argc < 2;
}
