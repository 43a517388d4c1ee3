#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const float *x = cordon_data(c, "x");
    double *total = cordon_f64(c, "total"); /* an `out` tensor arrives as zeros */
    for (int64_t i = 0, n = cordon_count(c, "x"); i < n; i++)
        *total += x[i];
}
