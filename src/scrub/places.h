/* The places of filesystem.secret, which nothing shows that merely names them. */
#pragma once

#include "plan/planner.h"

/* A line's value for a caller who has no variables, and this home unless it is NULL. */
const char *text_without_variables(struct planner *p, const struct setting *line, const char *home);
/* The place of filesystem.secret that a real path lies in or holds, or NULL. `places` starts empty,
 * and keeps them for the next call. */
const char *secret_place_at(struct planner *p, strings *places, const char *path);
/* Whether the file holds a certificate and no private key. */
bool is_certificate(struct pool *pool, const char *path);
/* Whether the file has this text, and no private key in PEM. */
bool holds_no_key(struct pool *pool, const char *path, const char *mark);
