#include "orchestrator/project/defaults.h"

#include "base/text.h"
#include "orchestrator/project/fields.h"

/* The maps to which a task can add entries. Any other value of a task's replaces the default. */
static const char *const MERGED[] = {"env", "defines", "requires", NULL};

/* Unlike field(), this also finds a key with no value, by which a task turns a default off. */
static int find_key(const Node *map, const char *name)
{
    for (guint i = 0; i < map->keys->len; i++)
        if (g_str_equal(field_key(map, i)->text, name))
            return (int)i;
    return -1;
}

static Node *add_missing(Document *manifest, const Node *own, const Node *defaults,
                         const char *const *keys)
{
    Node *merged = document_copy_map(manifest, own);
    for (guint i = 0; i < defaults->keys->len; i++) {
        const char *name = field_key(defaults, i)->text;
        const Node *value = field_value(defaults, i);
        if (keys && text_index(keys, name) < 0)
            continue;
        int at = own ? find_key(own, name) : -1;
        merged->weight += value->weight;
        if (at < 0) {
            g_ptr_array_add(merged->keys, defaults->keys->pdata[i]);
            g_ptr_array_add(merged->items, defaults->items->pdata[i]);
        } else if (own == manifest->root && text_index(MERGED, name) >= 0 &&
                   value->kind == NODE_MAP && field_value(own, (guint)at)->kind == NODE_MAP) {
            merged->items->pdata[at] =
                add_missing(manifest, field_value(own, (guint)at), value, NULL);
        }
    }
    return merged;
}

void defaults_apply(Document *manifest, const Node *defaults, const char *const *keys)
{
    if (defaults && !manifest->error)
        manifest->root = add_missing(manifest, manifest->root, defaults, keys);
}
