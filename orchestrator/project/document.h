/* A Document is a YAML file as a tree whose nodes know their lines. The readers of manifests and of
 * cordon.yaml use it. It keeps the first error and lets reading go on with harmless values, so that
 * callers need not test each step. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node {
    NodeKind kind;
    int line;
    size_t weight; /* bytes that it would take with aliases expanded; see docs/limits.md */
    char *text;
    GPtrArray *keys;  /* of a map: text nodes */
    GPtrArray *items; /* of a list, or the values of a map */
    const char *file; /* the name of the document that it was read from, or NULL */
} Node;

typedef struct {
    char *name; /* as messages show it */
    const Node *root;
    char *error; /* "name:line: what is wrong; the remedy" */
    GPtrArray *nodes;
} Document;

/* Returns a document with no file and no root. */
Document *document_new(const char *name);

/* Never returns NULL. Merge keys are applied. Anything that YAML would read differently from how it
 * looks is an error: a repeated key, a tag, or a word processor's quotes and spaces. */
Document *document_load(const char *path, const char *name);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* Returns a new map with the entries of `map`, which may be NULL. The document owns it. */
Node *document_copy_map(Document *document, const Node *map);

/* Whether the node comes from another file, as the project's `defaults` do. */
static inline bool document_inherits(const Document *document, const Node *node)
{
    return node && node->file && node->file != document->name;
}

/* Returns false. `node` may be NULL, for the top of the file. */
bool document_fail(Document *document, const Node *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
char *document_place(const Document *document, const Node *node);
