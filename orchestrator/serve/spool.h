/* The spool is the server's directory. Its database has each accepted request until that is
 * answered, and then the answer until that is too old. Only one server at a time can open it. */
#pragma once

#include "base/json.h"

typedef struct Spool Spool;

/* An accepted request. Times are Unix milliseconds. */
typedef struct {
    int64_t number; /* in the order of acceptance */
    char *id, *digest, *key;
    int priority;
    int64_t accepted_ms, expires_ms; /* the second is 0 if it has no deadline */
    int64_t bytes;
} Accepted;

void accepted_free(Accepted *accepted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Accepted, accepted_free)

/* Creates the directory if need be, and empties its runs/. */
Spool *spool_open(const char *directory, GError **error);
void spool_close(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_close)

/* A change survives a crash of the server at once, and one of the host after this. */
bool spool_sync(Spool *spool, GError **error);

/* Sets the request's `number`. */
bool spool_add(Spool *spool, Accepted *accepted, GBytes *body, GError **error);

/* Returns the Accepted that have no answer, oldest first. The caller owns each. */
GPtrArray *spool_list_unanswered(Spool *spool, GError **error);
GBytes *spool_read_body(Spool *spool, int64_t number, GError **error);

/* `files` is as in eval/upload.h. It and `journal` may be NULL. */
bool spool_answer(Spool *spool, int64_t number, const json_t *status, const json_t *journal,
                  const json_t *files, GError **error);

/* These three return NULL with no error if there is nothing of that name. The status is that of an
 * answered request; in full, it also has the `journal` and the `contents` of the files. */
char *spool_read_digest(Spool *spool, const char *id, GError **error);
json_t *spool_read_status(Spool *spool, const char *id, bool in_full, GError **error);
GBytes *spool_read_file(Spool *spool, const char *id, const char *name, GError **error);

/* Forgets some of the requests that were answered before that time. Returns whether more may be
 * left. */
bool spool_forget(Spool *spool, int64_t before_ms);
