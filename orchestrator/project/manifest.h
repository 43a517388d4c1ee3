/* Reads the keys that every task.yaml may have. Each kind of task reads its own keys. */
#pragma once

#include "orchestrator/project/fields.h"
#include "orchestrator/project/task.h"

/* A manifest that is being read into its task. Mistakes are left in the document. */
typedef struct {
    Document *document;
    const char *root; /* the project's */
    Task *task;
} Manifest;

extern const char *const MANIFEST_COMMON_KEYS[];

static inline const Node *manifest_field(const Manifest *manifest, const char *key)
{
    return field(manifest->document->root, key);
}

void manifest_read_common(const Manifest *manifest);

/* `platforms` overrides what the kind has concluded, so it is read last. */
void manifest_read_platforms(const Manifest *manifest);

/* Fails the document at the node unless the pattern is a valid regular expression. */
void manifest_check_pattern(Document *document, const Node *node, const char *pattern);
