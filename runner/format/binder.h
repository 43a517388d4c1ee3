/* What the files that bind a launch share. bind.c has the launch and its pointers, bind_number.c
 * has numbers, constants and default arguments, and bind_struct.c has structs and lists.
 *
 * A candidate can forge the signature in its image, so no size or offset in one is trusted. */
#pragma once

#include "runner/format/bind.h"

typedef struct {
    const Launch *launch;
    const Case *c;
    const json_t *signature;
    BoundLaunch *bound;
    guint parameter; /* that is being bound */
    Result *result;
} Binder;

/* A parameter, or a field or an element of one, and the argument that is given for it. */
typedef struct Slot {
    const Argument *argument;
    const json_t *type;
    guint value; /* the BoundValue that it lies in */
    size_t offset, size;
    const struct Slot *parent; /* NULL for a parameter */
    guint index;               /* in a list */
} Slot;

/* The "kind" of a type; '?' if it has none. */
char type_kind(const json_t *type);

/* Returns the dtype of a scalar type, or -1. */
int type_dtype(const json_t *type);

/* Sets the result, with the slot's line and path before the text. Returns false. */
bool binder_fail(const Binder *binder, const Slot *slot, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Fails because the slot's type takes another kind of argument. */
bool binder_refuse(const Binder *binder, const Slot *slot);

char *binder_bytes(const Binder *binder, const Slot *slot);

/* Binds part of a slot. `part` has its argument, type and index, and its offset in the parent. */
bool bind_part(const Binder *binder, const Slot *parent, Slot part);

/* bind_number.c */
bool bind_number(const Binder *binder, const Slot *slot, Number number);
bool bind_constant(const Binder *binder, const Slot *slot);
/* Returns false, with no result, unless the default's value is known. */
bool bind_default(const Binder *binder, const Slot *slot, const json_t *value);

/* bind_struct.c */
bool bind_struct(const Binder *binder, const Slot *slot);
bool bind_array(const Binder *binder, const Slot *slot);
bool bind_vector(const Binder *binder, const Slot *slot);
/* Returns the "fields" entry of a vector type's element, or NULL after the last. */
const json_t *type_vector_element(const json_t *type, guint index);
