#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const double *x = cordon_f64(c, "x");
    double *y = cordon_f64(c, "y");
    for (int64_t i = 0, n = cordon_int(c, "n"); i < n; i++)
        y[i] = x[i] * x[i] * (1 + x[i]);
}
