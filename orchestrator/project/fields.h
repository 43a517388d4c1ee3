/* Reads typed values from a Document, and records any mistake in it. Every function takes a NULL
 * node as an absent value. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* NULL when the key is absent or has no value. */
const Node *field(const Node *map, const char *key);

/* A single value counts as a list of one. */
guint field_count(const Node *list);
const Node *field_at(const Node *list, guint index);

/* The number of entries of a map. Anything else is an error, whose remedy is `example`. */
guint field_map_size(Document *document, const Node *map, const char *example);
const Node *field_key(const Node *map, guint index);
const Node *field_value(const Node *map, guint index);

/* Whether a key at the top of a file is only a place for anchors, as in Compose and GitLab CI. */
bool field_holds_anchors(const Node *key);

/* Requires a map that has only these keys, and keys that hold anchors. */
void field_check_keys(Document *document, const Node *map, const char *const *keys,
                      const char *example);

/* NULL when absent. */
const char *field_text(Document *document, const Node *node);
GStrv field_texts(Document *document, const Node *list);

/* The position in `names`, or `usual`. */
int field_choice(Document *document, const Node *node, const char *what, const char *const *names,
                 int usual);
bool field_flag(Document *document, const Node *node, bool usual);

/* Expressions over the parameters of `c`, which may be NULL. */
Number field_number(Document *document, const Node *node, const Case *c);
int64_t field_integer(Document *document, const Node *node, const Case *c, const char *what,
                      int64_t min, int64_t max);

/* An expression that may also be a boolean or a name. The result has no `name` of its own yet. */
Parameter field_parameter(Document *document, const Node *node, const Case *c);

/* The same for one of `args`; see expression_evaluate_argument. */
Parameter field_argument(Document *document, const Node *node, const Case *c);

/* Requires a C identifier. */
const char *field_name(Document *document, const Node *node);

/* The most parameters, tensors, launches, arguments or defines that a task may have. */
enum { FIELD_MAX_ENTRIES = 256 };

/* Returns `count`, or 0 once there is an error: a loop over the entries then does nothing. */
guint field_limit(Document *document, const Node *node, guint count, guint limit, const char *what);
