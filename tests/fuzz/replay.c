/* Gives a target each of the files named, by absolute paths, so that no fuzzer is needed. */
#include "base/files.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        g_printerr("%s\n", argv[i]);
        g_autoptr(GBytes) file = files_read(argv[i], NULL);
        g_assert(file);
        /* Of its exact size, so that a sanitizer sees a read past the end. */
        size_t size = g_bytes_get_size(file);
        g_autofree uint8_t *data = g_memdup2(g_bytes_get_data(file, NULL), size);
        LLVMFuzzerTestOneInput(data, size);
    }
    return argc < 2;
}
