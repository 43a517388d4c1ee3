#include "orchestrator/health/shapes.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_EDGE = 8192, MAX_WAVES = 8, PAIRS_PER_WAVE = 3, DEPTH_IN_EDGES = 8 };
enum { MAX_FILE_BYTES = 64 * SHAPES_MAX_COUNT };

static bool parse_size(char *text, int64_t *size)
{
    return g_ascii_string_to_signed(g_strstrip(text), 10, 1, SHAPES_MAX_SIZE, size, NULL);
}

bool shapes_parse_sizes(const char *text, GArray **sizes, GError **error)
{
    g_auto(GStrv) items = g_strsplit(*text ? text : ",", ",", 0);
    if (!*sizes)
        *sizes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (char **item = items; *item; item++) {
        g_auto(GStrv) parts = g_strsplit(*item, ":", 0);
        guint count = g_strv_length(parts);
        int64_t first = 0, last = 0, step = 1;
        if ((count != 1 && count != 3) || !parse_size(parts[0], &first) ||
            !parse_size(parts[count > 1], &last) || last < first ||
            (count > 1 && !parse_size(parts[2], &step)))
            return error_set(error,
                             "'%s' is not a size; write 4096, 1024,2048 or FIRST:LAST:STEP, with "
                             "numbers from 1 to %d",
                             *item, SHAPES_MAX_SIZE);
        for (int64_t size = first; size <= last && (*sizes)->len <= SHAPES_MAX_COUNT; size += step)
            g_array_append_val(*sizes, size);
    }
    return true;
}

/* Returns how many sizes the line has, or -1. A heading of "M,N,K" has none. */
static int parse_line(char *line, int64_t sizes[3])
{
    *strchrnul(line, '#') = '\0';
    if (g_regex_match_simple("(?i)^\\W*m\\W+n\\W+k\\W*$", line, G_REGEX_RAW, 0))
        return 0;
    g_auto(GStrv) words = g_strsplit_set(line, " \t\r,;xX\"()[]", 0);
    int count = 0;
    for (char **word = words; *word; word++)
        if (**word && (count == 3 || !parse_size(*word, &sizes[count++])))
            return -1;
    return count;
}

bool shapes_read_file(const char *path, GArray **listed, GError **error)
{
    g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;
    if (file)
        (void)fclose(file);
    if (failure)
        return error_set(error, "cannot read %s: %s", path, g_strerror(failure));
    if (size > MAX_FILE_BYTES || memchr(text, '\0', size))
        return error_set(error, "%s is not a list of at most %d shapes", path, SHAPES_MAX_COUNT);
    text[size] = '\0';
    if (!*listed)
        *listed = g_array_new(FALSE, FALSE, sizeof(Matmul));
    char *rest = text + (g_str_has_prefix(text, "\ufeff") ? strlen("\ufeff") : 0);
    for (int number = 1; rest; number++) {
        int64_t sizes[3];
        int count = parse_line(strsep(&rest, "\n"), sizes);
        if (count == 3)
            g_array_append_val(*listed, ((Matmul){.m = sizes[0], .n = sizes[1], .k = sizes[2]}));
        else if (count)
            return error_set(error, "%s:%d: write a shape as M N K, with numbers from 1 to %d",
                             path, number, SHAPES_MAX_SIZE);
    }
    return (*listed)->len || error_set(error, "%s has no shape; write one as M N K", path);
}

bool shapes_check(const ShapeChoice *choice, GError **error)
{
    if (choice->listed && (choice->m || choice->n || choice->k))
        return error_set(error, "--shapes excludes --m, --n and --k; give one or the other");
    const GArray *lists[] = {choice->m, choice->n, choice->k, choice->listed};
    double count = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        count *= lists[i] ? lists[i]->len : 1;
    /* Each size that is left to the search multiplies the number of shapes, so the limit is then
     * lower. */
    int most =
        choice->listed || (choice->m && choice->n) ? SHAPES_MAX_COUNT : SHAPES_MAX_COUNT / 100;
    return count <= most ||
           error_set(error, "that is more than %d shapes; take a larger step", most);
}

bool shapes_are_chosen(const ShapeChoice *choice)
{
    return choice->m || choice->n || choice->k || choice->listed;
}

void shapes_clear(ShapeChoice *choice)
{
    g_clear_pointer(&choice->m, g_array_unref);
    g_clear_pointer(&choice->n, g_array_unref);
    g_clear_pointer(&choice->k, g_array_unref);
    g_clear_pointer(&choice->listed, g_array_unref);
}

DeviceScale shapes_scale(int64_t memory_bytes, int units)
{
    enum { BYTES_PER_ELEMENT = 128, SMALLEST_EDGE = 16 };
    int64_t edge = LARGEST_EDGE;
    while (edge > SMALLEST_EDGE && edge * edge * BYTES_PER_ELEMENT > memory_bytes)
        edge /= 2;
    return (DeviceScale){edge, MAX(units, 1)};
}

typedef struct {
    int64_t rows, columns;
} Extent;

static int64_t smallest_tile(DeviceScale scale)
{
    return MIN(128, scale.edge / 4);
}

static int64_t size_at(const GArray *sizes, guint index)
{
    return g_array_index(sizes, int64_t, index);
}

typedef struct {
    Extent output;
    double merit;
} Filling;

static int by_merit(const void *a, const void *b)
{
    double first = ((const Filling *)a)->merit, second = ((const Filling *)b)->merit;
    return (first < second) - (first > second);
}

/* Adds the outputs that come closest to having this many tiles. Among those it prefers one that is
 * nearly square, which reads the least memory. */
static void add_fillings(GArray *outputs, Extent tile, int64_t tiles)
{
    g_autoptr(GArray) fillings = g_array_new(FALSE, FALSE, sizeof(Filling));
    for (int64_t down = 1; down <= tiles; down++) {
        int64_t across = tiles / down;
        Extent output = {down * tile.rows, across * tile.columns};
        double skew = fabs(log2((double)output.rows / (double)output.columns));
        Filling filling = {output, (double)(down * across) / (double)tiles - 0.01 * skew * skew};
        g_array_append_val(fillings, filling);
    }
    g_array_sort(fillings, by_merit);
    for (guint i = 0; i < MIN(fillings->len, PAIRS_PER_WAVE); i++)
        g_array_append_val(outputs, g_array_index(fillings, Filling, i).output);
}

/* For a user who has fixed m or n: chooses the other so that the output has about this many tiles.
 */
static void add_completions(GArray *outputs, const ShapeChoice *choice, Extent tile, int64_t tiles)
{
    const GArray *sizes = choice->m ? choice->m : choice->n;
    int64_t along = choice->m ? tile.rows : tile.columns;
    int64_t across = choice->m ? tile.columns : tile.rows;
    for (guint i = 0; i < sizes->len; i++) {
        int64_t size = size_at(sizes, i);
        int64_t other =
            CLAMP(tiles / ((size + along - 1) / along), 1, SHAPES_MAX_SIZE / across) * across;
        Extent output = choice->m ? (Extent){size, other} : (Extent){other, size};
        g_array_append_val(outputs, output);
    }
}

static GArray *find_outputs(const ShapeChoice *choice, DeviceScale scale)
{
    /* The tile sizes of the libraries' fastest kernels, in units of half the smallest tile's edge.
     */
    static const Extent TILES[] = {{2, 4}, {4, 2}, {2, 5}, {5, 2}, {2, 3}, {3, 2}};
    GArray *outputs = g_array_new(FALSE, FALSE, sizeof(Extent));
    for (guint i = 0; choice->m && choice->n && i < choice->m->len * choice->n->len; i++)
        g_array_append_val(outputs, ((Extent){size_at(choice->m, i / choice->n->len),
                                              size_at(choice->n, i % choice->n->len)}));
    for (int waves = 1; !(choice->m && choice->n) && waves <= MAX_WAVES; waves++) {
        for (size_t i = 0; i < G_N_ELEMENTS(TILES); i++) {
            int64_t half = smallest_tile(scale) / 2;
            Extent tile = {TILES[i].rows * half, TILES[i].columns * half};
            if (choice->m || choice->n)
                add_completions(outputs, choice, tile, (int64_t)waves * scale.units);
            else
                add_fillings(outputs, tile, (int64_t)waves * scale.units);
        }
    }
    return outputs;
}

GArray *shapes_to_start_from(const ShapeChoice *choice, DeviceScale scale, Precision precision)
{
    GArray *shapes = g_array_new(FALSE, FALSE, sizeof(Matmul));
    if (choice->listed) {
        g_array_append_vals(shapes, choice->listed->data, choice->listed->len);
        for (guint i = 0; i < shapes->len; i++)
            g_array_index(shapes, Matmul, i).precision = precision;
        return shapes;
    }
    const int64_t usual_depths[] = {scale.edge, 4 * scale.edge};
    const int64_t *depths = choice->k ? (const void *)choice->k->data : usual_depths;
    guint depth_count = choice->k ? choice->k->len : G_N_ELEMENTS(usual_depths);
    g_autoptr(GArray) outputs = find_outputs(choice, scale);
    for (guint i = 0; i < outputs->len; i++) {
        Extent output = g_array_index(outputs, Extent, i);
        for (guint k = 0; k < depth_count; k++)
            g_array_append_val(shapes,
                               ((Matmul){precision, output.rows, output.columns, depths[k]}));
    }
    return shapes;
}

GArray *shapes_around(const ShapeChoice *choice, DeviceScale scale, const Matmul *leader)
{
    static const int QUARTERS[] = {2, 3, 5, 6, 8};
    GArray *shapes = g_array_new(FALSE, FALSE, sizeof(Matmul));
    int64_t step = scale.edge / 4;
    for (size_t i = 0; !choice->listed && !choice->k && i < G_N_ELEMENTS(QUARTERS); i++) {
        Matmul other = *leader;
        other.k =
            CLAMP(leader->k * QUARTERS[i] / 4 / step * step, step, DEPTH_IN_EDGES * scale.edge);
        g_array_append_val(shapes, other);
    }
    if (!choice->listed && !choice->m && !choice->n)
        g_array_append_val(shapes, ((Matmul){leader->precision, leader->n, leader->m, leader->k}));
    return shapes;
}
