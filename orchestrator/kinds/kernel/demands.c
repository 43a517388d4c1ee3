#include "orchestrator/kinds/kernel/demands.h"

#include "golden/vary.h"
#include "orchestrator/project/fields.h"

#include <math.h>

/* No value of `init: normal` lies further from zero. */
#define NORMAL_TOP 7.0

static void read_alignment(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    const Node *node = field(map, "align") ? field(map, "align") : field(document->root, "align");
    if (!node)
        return;
    tensor->alignment = (int)field_integer(document, node, c, "align", 1, TENSOR_ALIGNMENT);
    if (tensor->alignment & (tensor->alignment - 1))
        document_fail(document, node, "`align` is not a power of two; give bytes, such as 16");
}

static void read_range(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    const Node *node = field(map, "range");
    if (!node)
        return;
    if (!dtype_info(tensor->dtype)->is_float || tensor->init.kind == INIT_POISON) {
        document_fail(document, node,
                      "`range` is for floating-point inputs, the only values that --stress varies; "
                      "remove it, or write `init: {uniform: [low, high]}`");
        return;
    }
    if (field_count(node) != 2) {
        document_fail(document, node, "`range` takes two bounds; write one such as [-100, 100]");
        return;
    }
    double low = number_real(field_number(document, field_at(node, 0), c));
    double high = number_real(field_number(document, field_at(node, 1), c));
    if (low > high)
        document_fail(document, node, "the range is empty; put the lower bound first");
    if (MAX(fabs(low), fabs(high)) > vary_dtype_limit(tensor->dtype))
        document_fail(document, node, "%s cannot hold %g; narrow the range, or change the dtype",
                      dtype_info(tensor->dtype)->name, MAX(fabs(low), fabs(high)));
    tensor->has_range = true;
    tensor->range_low = low;
    tensor->range_high = high;
    if (!field(map, "init") && (low > -NORMAL_TOP || high < NORMAL_TOP)) {
        /* The ordinary values keep to the range too, and stay of an ordinary size if it allows. */
        double first = MAX(low, MIN(high, 0) - NORMAL_TOP),
               last = MIN(high, MAX(low, 0) + NORMAL_TOP);
        tensor->init = (Init){INIT_UNIFORM, {true, .real = first}, {true, .real = last}};
    }
}

void demands_read(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    read_alignment(document, map, c, tensor);
    read_range(document, map, c, tensor);
}
