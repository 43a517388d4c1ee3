#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const double *rows = cordon_f64(c, "rows");
    double *sum = cordon_f64(c, "sum");
    for (int64_t i = 0, n = cordon_int(c, "n"); i < cordon_count(c, "rows"); i++)
        sum[i % n] += rows[i];
}
