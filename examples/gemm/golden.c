#include <cordon/golden.h>

/* In doubles throughout, so it serves for matrices of any dtype. */
void compute_golden(cordon_case *c)
{
    const double *a = cordon_f64(c, "a"), *b = cordon_f64(c, "b");
    double *product = cordon_f64(c, "c");
    int64_t m = cordon_int(c, "m"), n = cordon_int(c, "n"), k = cordon_int(c, "k");
    for (int64_t row = 0; row < m; row++)
        for (int64_t i = 0; i < k; i++)
            for (int64_t col = 0; col < n; col++)
                product[row * n + col] += a[row * k + i] * b[i * n + col];
}
