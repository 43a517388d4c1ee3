#include "orchestrator/project/document.h"

#include "base/secrets.h"
#include "base/text.h"

#include <glib/gstdio.h>
#include <string.h>
#include <yaml.h>

enum { MAX_BYTES = 1024 * 1024, MAX_DEPTH = 32, MAX_WEIGHT = 4 * MAX_BYTES, NODE_WEIGHT = 16 };

#define STANDARD_TAG "tag:yaml.org,2002:"

typedef struct {
    Document *document;
    const char *text;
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
    return g_strdup_printf("%s:%d", node && node->file ? node->file : document->name,
                           node ? node->line : 1);
}

static void node_free(void *data)
{
    Node *node = data;
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_clear_pointer(&node->items, g_ptr_array_unref);
    g_free(node);
}

/* libyaml gives no line for bytes that it cannot decode. */
static bool refuse_bytes(const Loader *loader)
{
    Node place = {.line = 1};
    for (size_t i = 0; i < loader->parser.problem_offset; i++)
        place.line += loader->text[i] == '\n';
    return document_fail(loader->document, &place, "%s; save the file as UTF-8 text",
                         loader->parser.problem);
}

static bool refuse_syntax(const Loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    g_autofree char *context =
        parser->context
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : g_strdup("");
    return document_fail(loader->document, &(Node){.line = (int)parser->problem_mark.line + 1},
                         "not valid YAML: %s%s; %s", parser->problem, context,
                         strstr(context, "alias") || strstr(context, "anchor")
                             ? "put a value that starts with * or & in quotes"
                             : "check the brackets and quotes, put a space after each ':', and "
                               "indent with spaces, leaving no tab even on an empty line");
}

static bool next_event(Loader *loader, yaml_event_t *event)
{
    *event = (yaml_event_t){0};
    if (loader->document->error)
        return false;
    return yaml_parser_parse(&loader->parser, event) ||
           (loader->parser.error == YAML_READER_ERROR ? refuse_bytes : refuse_syntax)(loader);
}

static void merge(Document *document, Node *map, GHashTable *seen, const Node *from)
{
    if (from->kind != NODE_MAP) {
        document_fail(document, from, "`<<` merges maps; give it an alias of one");
        return;
    }
    for (guint i = 0; i < from->keys->len; i++) {
        Node *key = from->keys->pdata[i];
        if (g_hash_table_insert(seen, key->text, key)) {
            g_ptr_array_add(map->keys, key);
            g_ptr_array_add(map->items, from->items->pdata[i]);
        }
    }
}

/* Merged keys go first, so that a case's own parameters can use them. */
static void apply_merge(Document *document, Node *map, GHashTable *seen, guint at)
{
    g_autoptr(GPtrArray) own_keys = map->keys, own_items = map->items;
    g_ptr_array_remove_index(own_keys, at);
    Node *from = g_ptr_array_remove_index(own_items, at);
    map->keys = g_ptr_array_new();
    map->items = g_ptr_array_new();
    for (guint i = 0; i < (from->kind == NODE_LIST ? from->items->len : 1); i++)
        merge(document, map, seen, from->kind == NODE_LIST ? from->items->pdata[i] : from);
    g_ptr_array_extend(map->keys, own_keys, NULL, NULL);
    g_ptr_array_extend(map->items, own_items, NULL, NULL);
}

static void finish_map(Document *document, Node *map)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    int merge_at = -1;
    for (guint i = 0; i < map->keys->len && !document->error; i++) {
        Node *key = map->keys->pdata[i];
        const Node *first = key->text ? g_hash_table_lookup(seen, key->text) : NULL;
        if (!key->text)
            document_fail(document, key,
                          "a key must be a plain name; put text that holds { or [ in quotes");
        else if (first)
            document_fail(document, key, "the key '%s' repeats that on line %d; remove one",
                          key->text, first->line);
        else if (g_hash_table_insert(seen, key->text, key) && g_str_equal(key->text, "<<"))
            merge_at = (int)i;
    }
    if (merge_at >= 0 && !document->error)
        apply_merge(document, map, seen, (guint)merge_at);
}

static Node *read_node(Loader *loader, int depth);

static void read_items(Loader *loader, Node *node, int depth)
{
    bool is_map = node->kind == NODE_MAP;
    node->keys = is_map ? g_ptr_array_sized_new(8) : NULL;
    node->items = g_ptr_array_sized_new(8);
    if (depth >= MAX_DEPTH)
        document_fail(loader->document, node, "nested more than %d deep; flatten it", MAX_DEPTH);
    for (Node *item; (item = read_node(loader, depth + 1));) {
        g_ptr_array_add(is_map && node->keys->len == node->items->len ? node->keys : node->items,
                        item);
        node->weight += item->weight;
        if (node->weight > MAX_WEIGHT)
            document_fail(loader->document, node,
                          "more than 4 MiB of values with aliases expanded; split the file");
    }
    if (is_map)
        finish_map(loader->document, node);
}

/* Refuses typographic quotes and spaces in text that was pasted from a page or a chat: `fail_regex:
 * “FAIL”` would never match. */
static void refuse_lookalikes(Document *document, const Node *node)
{
    g_autofree char *found =
        text_find("\u00a0|\u200b|\u202f|\ufeff|(?<![^ =])(“|”|„|‘|’|(–|—|−)(?=[^ ]))", node->text);
    g_autofree char *shown = found ? secrets_head(node->text, 60) : NULL;
    if (found)
        document_fail(document, node,
                      "'%s' holds U+%04X, a typographic quote, dash or space; type a plain one, or "
                      "to keep it put the value in straight quotes",
                      shown, g_utf8_get_char(found));
}

static Node *add_node(Loader *loader, const yaml_event_t *event, NodeKind kind, size_t text_bytes)
{
    Node *node = g_malloc(sizeof *node + text_bytes);
    *node = (Node){kind, (int)event->start_mark.line + 1, NODE_WEIGHT + text_bytes,
                   .file = loader->document->name};
    g_ptr_array_add(loader->document->nodes, node);
    return node;
}

static Node *read_scalar(Loader *loader, const yaml_event_t *event)
{
    size_t length = event->data.scalar.length;
    Node *node = add_node(loader, event, NODE_TEXT, length + 1);
    const char *text = node->text = memcpy(node + 1, event->data.scalar.value, length + 1);
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE) {
        if (strlen(text) < length)
            document_fail(loader->document, node,
                          "\\0 in double quotes would end the text; use single quotes");
    } else if (!length || (length == 1 && *text == '~') || (length == 4 && !strcmp(text, "null"))) {
        node->kind = NODE_NULL;
    } else if (!g_str_is_ascii(text)) {
        refuse_lookalikes(loader->document, node);
    }
    return node;
}

static Node *read_alias(Loader *loader, const yaml_event_t *event)
{
    const char *anchor = (const char *)event->data.alias.anchor;
    Node *named = g_hash_table_lookup(loader->anchors, anchor);
    if (!named)
        document_fail(loader->document, &(Node){.line = (int)event->start_mark.line + 1},
                      "no anchor &%s is complete before this alias; define it above", anchor);
    return named;
}

/* YAML tags are refused, because they would be dropped in silence: `! grep x` would become `grep
 * x`. */
static Node *label(Loader *loader, Node *node, const yaml_char_t *anchor, const yaml_char_t *tag)
{
    if (tag && !g_str_has_prefix((const char *)tag, STANDARD_TAG)) {
        g_autofree char *shown = secrets_head((const char *)tag, 60);
        document_fail(loader->document, node,
                      "YAML takes '%s' for a tag; remove it, or put the value in quotes", shown);
    }
    if (anchor)
        g_hash_table_insert(loader->anchors, g_strdup((const char *)anchor), node);
    return node;
}

static Node *node_from_event(Loader *loader, const yaml_event_t *event, int depth)
{
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(loader, event);
    if (event->type == YAML_SCALAR_EVENT)
        return label(loader, read_scalar(loader, event), event->data.scalar.anchor,
                     event->data.scalar.tag);
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    if (!is_map && event->type != YAML_SEQUENCE_START_EVENT)
        return NULL;
    Node *node = add_node(loader, event, is_map ? NODE_MAP : NODE_LIST, 0);
    read_items(loader, node, depth);
    return is_map ? label(loader, node, event->data.mapping_start.anchor,
                          event->data.mapping_start.tag)
                  : label(loader, node, event->data.sequence_start.anchor,
                          event->data.sequence_start.tag);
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

Document *document_new(const char *name)
{
    Document *document = g_new(Document, 1);
    *document =
        (Document){.name = g_strdup(name), .nodes = g_ptr_array_new_with_free_func(node_free)};
    return document;
}

Node *document_copy_map(Document *document, const Node *map)
{
    Node *copy = g_new(Node, 1);
    *copy = map ? *map : (Node){NODE_MAP, 1};
    copy->keys = map ? g_ptr_array_copy(map->keys, NULL, NULL) : g_ptr_array_new();
    copy->items = map ? g_ptr_array_copy(map->items, NULL, NULL) : g_ptr_array_new();
    g_ptr_array_add(document->nodes, copy);
    return copy;
}

Document *document_load(const char *path, const char *name)
{
    Document *document = document_new(name);
    GStatBuf info;
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    size_t size = 0;
    if (g_stat(path, &info) == 0 && (info.st_size > MAX_BYTES || !S_ISREG(info.st_mode))) {
        document_fail(document, NULL, "not a file of at most 1 MiB; split or replace it");
    } else if (!g_file_get_contents(path, &text, &size, &error)) {
        document_fail(document, NULL, "%s; make it readable, or remove it", error->message);
    } else {
        g_autoptr(GHashTable) anchors =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        Loader loader = {.document = document, .text = text, .anchors = anchors};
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
