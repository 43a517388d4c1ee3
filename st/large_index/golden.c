#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const uint8_t *x = cordon_data(c, "x");
    uint8_t *y = cordon_data(c, "y");
    for (int64_t i = 0, n = cordon_int(c, "n"); i < n; i++)
        y[i] = x[n - 1 - i];
}
