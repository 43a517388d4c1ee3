/* Writes a struct as a JSON object, reads it back and frees it, all from one table of its members.
 * The messages between cordon and its children are made this way, so that a writer and its reader
 * cannot disagree. A member's key is its name. Members that are zero or NULL are left out.
 *
 * The keys change when a member is renamed, so this is not for the journal or for other formats
 * that must outlive a version of cordon. */
#pragma once

#include "base/json.h"
#include "golden/case.h"

typedef enum {
    FIELD_BOOL,
    FIELD_INT32, /* signed, unsigned or an enum */
    FIELD_INT64,
    FIELD_REAL,
    FIELD_NUMBER,
    FIELD_DIM3,          /* the three sizes of a grid or a block */
    FIELD_TEXT,          /* `char *`: the reader makes a copy */
    FIELD_BORROWED_TEXT, /* `const char *`: the reader points into the JSON object */
    FIELD_TEXT_LIST,     /* GStrv: the reader makes an empty list of NULL */
    FIELD_JSON,          /* `json_t *`: the reader makes a copy */
} FieldType;

/* A row of a table, which ends with `{0}`. */
typedef struct {
    const char *key;
    size_t offset;
    FieldType type;
} Field;

/* The row for a member, which may be nested, as in `checks.trials`. It does not compile if the
 * member has a type that is not listed. */
/* clang-format off */
#define FIELD(Struct, member)                                                                      \
    {#member, offsetof(Struct, member),                                                            \
     _Generic(&((Struct *)NULL)->member,                                                           \
              bool *: FIELD_BOOL, int32_t *: FIELD_INT32, uint32_t *: FIELD_INT32,                 \
              int64_t *: FIELD_INT64, uint64_t *: FIELD_INT64, double *: FIELD_REAL,               \
              Number *: FIELD_NUMBER, uint32_t (*)[3]: FIELD_DIM3, char **: FIELD_TEXT,            \
              const char **: FIELD_BORROWED_TEXT, GStrv *: FIELD_TEXT_LIST,                        \
              json_t **: FIELD_JSON)}
/* clang-format on */

json_t *fields_to_json(const Field *fields, const void *record);

/* Sets every member that the table lists, and leaves the others as they are. */
void fields_from_json(const Field *fields, const json_t *object, void *record);

/* Frees the copies that fields_from_json has made. */
void fields_clear(const Field *fields, void *record);

/* The same for a C array of `count` structs of `size` bytes. The reader returns a new array. */
json_t *fields_array_to_json(const Field *fields, const void *records, size_t count, size_t size);
void *fields_array_from_json(const Field *fields, const json_t *array, size_t size);

json_t *number_to_json(Number number);
Number number_from_json(const json_t *value);
