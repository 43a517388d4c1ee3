/* Helpers that fit Jansson to GLib's ownership and string types. The getters return zero, NULL or
 * an empty list for a key that is missing. */
#pragma once

#include "base/outcome.h"

#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A string made valid UTF-8, or JSON's null for NULL. */
json_t *json_text(const char *text);
json_t *json_from_strv(char *const *strings);

const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_int(const json_t *object, const char *key);
double json_get_real(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
GStrv json_dup_strv(const json_t *object, const char *key);

/* A Result's members are keys of the object itself, so a message or an event can have other keys
 * beside them. */
json_t *json_from_result(const Result *result);
Outcome json_get_outcome(const json_t *result);
void json_get_result(const json_t *object, Result *result);

/* Replaces `old` by `new` in every string that the object or array holds, at any depth. */
void json_replace_text(json_t *container, const char *old, const char *new);

void json_append(GString *text, const json_t *value, size_t flags);

/* The value on one line, with its newline. */
GString *json_line(const json_t *value);
