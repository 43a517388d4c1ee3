#include <cordon/golden.h>

/* An element's place is the number of those that beat it. Of equal scores the first wins. */
void compute_golden(cordon_case *c)
{
    const int32_t *scores = cordon_data(c, "scores");
    int32_t *indices = cordon_data(c, "indices");
    int64_t cols = cordon_int(c, "cols"), count = cordon_int(c, "count");
    for (int64_t row = 0; row < cordon_int(c, "rows"); row++, scores += cols, indices += count) {
        for (int32_t i = 0; i < cols; i++) {
            int64_t place = 0;
            for (int32_t other = 0; other < cols; other++)
                place += scores[other] > scores[i] || (scores[other] == scores[i] && other < i);
            if (place < count)
                indices[place] = i;
        }
    }
}

/* Any indices are right if they differ from each other, and pick the same scores as the golden's.
 */
void check(cordon_case *got, cordon_case *want, cordon_case *initial)
{
    const int32_t *scores = cordon_data(initial, "scores");
    const int32_t *indices = cordon_data(got, "indices"), *wanted = cordon_data(want, "indices");
    int64_t cols = cordon_int(got, "cols"), count = cordon_int(got, "count");
    for (int row = 0; row < cordon_int(got, "rows"); row++) {
        for (int k = 0; k < count; k++) {
            int32_t index = indices[k];
            if (index < 0 || index >= cols)
                cordon_fail(got, "row %d has the index %d, which is out of range", row, index);
            if (scores[index] != scores[wanted[k]])
                cordon_fail(got, "row %d has the score %d in place %d, not %d", row, scores[index],
                            k, scores[wanted[k]]);
            for (int before = 0; before < k; before++)
                if (indices[before] == index)
                    cordon_fail(got, "row %d has the index %d twice", row, index);
        }
        scores += cols;
        indices += count;
        wanted += count;
    }
}
