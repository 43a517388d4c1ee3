#include <cordon/golden.h>

/* In doubles throughout, so it serves for matrices of any dtype. */
void compute_golden(cordon_case *task)
{
    const double *a = cordon_f64(task, "a"), *b = cordon_f64(task, "b");
    double *c = cordon_f64(task, "c");
    int64_t m = cordon_int(task, "m"), n = cordon_int(task, "n"), k = cordon_int(task, "k");
    for (int64_t row = 0; row < m; row++)
        for (int64_t i = 0; i < k; i++)
            for (int64_t col = 0; col < n; col++)
                c[row * n + col] += a[row * k + i] * b[i * n + col];
}
