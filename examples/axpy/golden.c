#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const float *x = cordon_data(c, "x"); /* the tensor in its own dtype */
    double *y = cordon_f64(c, "y");       /* or as doubles, rounded back afterwards */
    double alpha = cordon_real(c, "alpha");
    for (int64_t i = 0, n = cordon_int(c, "n"); i < n; i++)
        y[i] += alpha * x[i];
}
