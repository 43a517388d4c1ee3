#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const int32_t *x = cordon_data(c, "x");
    int32_t *sums = cordon_data(c, "sums"), running = 0;
    for (int64_t i = 0, n = cordon_count(c, "x"); i < n; i++)
        sums[i] = running += x[i];
}
