#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const uint8_t *bytes = cordon_data(c, "bytes");
    uint32_t *counts = cordon_data(c, "counts");
    for (int64_t i = 0, n = cordon_count(c, "bytes"); i < n; i++)
        counts[bytes[i]]++;
}
