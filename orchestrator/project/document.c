#include "orchestrator/project/document.h"

#include "base/text.h"

#include <glib/gstdio.h>
#include <yaml.h>

enum { MAX_BYTES = 1024 * 1024, MAX_DEPTH = 32, MAX_NODES = 200000 };

typedef struct {
    Document *document;
    yaml_parser_t parser;
    GHashTable *anchors;
} Loader;

bool document_fail(Document *document, const Node *node, const char *format, ...)
{
    if (document->error)
        return false;
    va_list args;
    va_start(args, format);
    g_autofree char *problem = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *place = document_place(document, node);
    document->error = g_strdup_printf("%s: %s", place, problem);
    return false;
}

char *document_place(const Document *document, const Node *node)
{
    return g_strdup_printf("%s:%d", document->name, node ? node->line : 1);
}

static void node_free(void *data)
{
    Node *node = data;
    g_free(node->text);
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_clear_pointer(&node->items, g_ptr_array_unref);
    g_free(node);
}

static bool next_event(Loader *loader, yaml_event_t *event)
{
    *event = (yaml_event_t){0};
    if (loader->document->error)
        return false;
    const yaml_parser_t *parser = &loader->parser;
    if (yaml_parser_parse(&loader->parser, event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        return document_fail(loader->document, NULL, "%s at byte %zu; save the file as UTF-8",
                             parser->problem, parser->problem_offset);
    g_autofree char *context =
        parser->context
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : NULL;
    return document_fail(loader->document, &(Node){.line = (int)parser->problem_mark.line + 1},
                         "not valid YAML: %s%s; check the brackets and quotes, and indent with "
                         "spaces",
                         parser->problem, context ? context : "");
}

static bool add_pair(Node *map, GHashTable *seen, Node *key, Node *value)
{
    if (!g_hash_table_insert(seen, key->text, key))
        return false;
    g_ptr_array_add(map->keys, key);
    g_ptr_array_add(map->items, value);
    return true;
}

static void merge(Document *document, Node *map, GHashTable *seen, const Node *from)
{
    if (from->kind != NODE_MAP) {
        document_fail(document, from, "`<<` merges maps; give it an alias of one");
        return;
    }
    for (guint i = 0; i < from->keys->len; i++)
        add_pair(map, seen, from->keys->pdata[i], from->items->pdata[i]);
}

/* Turns the keys and values that alternate in `items` into a map. Merged keys go first, so that a
 * case's own parameters can use them. */
static void pair_up(Document *document, Node *map)
{
    g_autoptr(GPtrArray) flat = map->items;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    map->keys = g_ptr_array_new();
    map->items = g_ptr_array_new();
    const Node *merged = NULL;
    for (guint i = 0; i + 1 < flat->len; i += 2) {
        Node *key = flat->pdata[i];
        const Node *first = key->text ? g_hash_table_lookup(seen, key->text) : NULL;
        if (!key->text)
            document_fail(document, key, "a key must be a plain name");
        else if (first || (merged && g_str_equal(key->text, "<<")))
            document_fail(document, key, "the key '%s' repeats that on line %d; remove one",
                          key->text, first ? first->line : merged->line);
        else if (g_str_equal(key->text, "<<"))
            merged = flat->pdata[i + 1];
        else
            add_pair(map, seen, key, flat->pdata[i + 1]);
    }
    if (!merged)
        return;
    guint own = map->keys->len;
    for (guint i = 0; i < (merged->kind == NODE_LIST ? merged->items->len : 1); i++)
        merge(document, map, seen, merged->kind == NODE_LIST ? merged->items->pdata[i] : merged);
    for (guint i = 0; i < own; i++) {
        g_ptr_array_add(map->keys, map->keys->pdata[i]);
        g_ptr_array_add(map->items, map->items->pdata[i]);
    }
    g_ptr_array_remove_range(map->keys, 0, own);
    g_ptr_array_remove_range(map->items, 0, own);
}

static Node *read_node(Loader *loader, int depth);

static void read_items(Loader *loader, Node *node, int depth)
{
    node->items = g_ptr_array_new();
    if (depth >= MAX_DEPTH)
        document_fail(loader->document, node, "nested more than %d deep; flatten it", MAX_DEPTH);
    for (Node *item; (item = read_node(loader, depth + 1));) {
        g_ptr_array_add(node->items, item);
        node->weight += item->weight;
        if (node->weight > MAX_NODES)
            document_fail(loader->document, node,
                          "more than %d values with aliases expanded; split the file", MAX_NODES);
    }
    if (node->kind == NODE_MAP)
        pair_up(loader->document, node);
}

static void read_scalar(const yaml_event_t *event, Node *node)
{
    static const char *const NULLS[] = {"", "~", "null", NULL};
    node->text = g_strdup((const char *)event->data.scalar.value);
    bool is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node->kind = is_plain && text_index(NULLS, node->text) >= 0 ? NODE_NULL : NODE_TEXT;
}

static Node *node_from_event(Loader *loader, const yaml_event_t *event, int depth)
{
    Node start = {.line = (int)event->start_mark.line + 1, .weight = 1};
    if (event->type == YAML_ALIAS_EVENT) {
        const char *anchor = (const char *)event->data.alias.anchor;
        Node *named = g_hash_table_lookup(loader->anchors, anchor);
        if (!named)
            document_fail(loader->document, &start,
                          "no anchor &%s is complete before this alias; define it above", anchor);
        return named;
    }
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    if (!is_map && event->type != YAML_SEQUENCE_START_EVENT && event->type != YAML_SCALAR_EVENT)
        return NULL;
    Node *node = g_memdup2(&start, sizeof start);
    g_ptr_array_add(loader->document->nodes, node);
    const yaml_char_t *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        read_scalar(event, node);
    } else {
        anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
        node->kind = is_map ? NODE_MAP : NODE_LIST;
        read_items(loader, node, depth);
    }
    if (anchor)
        g_hash_table_insert(loader->anchors, g_strdup((const char *)anchor), node);
    return node;
}

/* NULL at the end of a list, map or document, and after an error. */
static Node *read_node(Loader *loader, int depth)
{
    yaml_event_t event;
    Node *node = next_event(loader, &event) ? node_from_event(loader, &event, depth) : NULL;
    yaml_event_delete(&event);
    return node;
}

static void read_stream(Loader *loader)
{
    Document *document = loader->document;
    yaml_event_t event;
    for (bool more = true; more && next_event(loader, &event); yaml_event_delete(&event)) {
        more = event.type != YAML_STREAM_END_EVENT;
        const Node *root = event.type == YAML_DOCUMENT_START_EVENT ? read_node(loader, 0) : NULL;
        if (!root || root->kind == NODE_NULL)
            continue;
        if (document->root)
            document_fail(document, root, "a second YAML document; remove the `---` above it");
        else if (root->kind != NODE_MAP)
            document_fail(document, root, "the file must be a map; write `key: value` lines");
        document->root = root;
    }
}

Document *document_load(const char *path, const char *name)
{
    Document *document = g_new(Document, 1);
    *document =
        (Document){.name = g_strdup(name), .nodes = g_ptr_array_new_with_free_func(node_free)};
    GStatBuf info;
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    size_t size = 0;
    if (g_stat(path, &info) == 0 && (info.st_size > MAX_BYTES || !S_ISREG(info.st_mode))) {
        document_fail(document, NULL, "not a file of at most 1 MiB; split or replace it");
    } else if (!g_file_get_contents(path, &text, &size, &error)) {
        document_fail(document, NULL, "%s", error->message);
    } else {
        g_autoptr(GHashTable) anchors =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        Loader loader = {.document = document, .anchors = anchors};
        yaml_parser_initialize(&loader.parser);
        yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, size);
        read_stream(&loader);
        yaml_parser_delete(&loader.parser);
    }
    if (document->error)
        document->root = NULL;
    return document;
}

void document_free(Document *document)
{
    g_free(document->name);
    g_free(document->error);
    g_ptr_array_unref(document->nodes);
    g_free(document);
}
