/* The values that `crewrt key set` keeps, a file each. They are the user's and not a data root's,
 * so they lie in the state of the default root, which every run hides. */
#pragma once

#include "base/caller.h"
#include "base/folders.h"

const char *stored_keys_path(struct pool *pool, const struct caller *caller);
/* Without `make`, a missing folder gives ENOENT. */
int stored_keys_open(struct pool *pool, const struct caller *caller, bool make, struct folder *out,
                     struct error *err);
/* Replaces a file in one step, so that a run which reads it sees the old or the new. */
int stored_write(struct pool *pool, const struct folder *keys, const char *name, const char *bytes,
                 size_t length, struct error *err);

/* A credential's value from these bytes, without the blanks around it, or NULL if they are not one
 * line of ASCII within the limit. It may be empty. */
const char *key_value_from(struct pool *pool, const char *bytes, size_t length);
#define KEY_VALUE_FORM "the credential alone: one line of ASCII, at most 8 KiB"
