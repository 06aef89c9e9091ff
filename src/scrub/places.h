/* The places that filesystem.secret lists. A setting that merely names one never exposes it. */
#pragma once

#include "plan/planner.h"

/* Resolves a line as if the caller had no variables and, unless it is NULL, this home. */
const char *text_without_variables(struct planner *p, const struct setting *line, const char *home);
/* The place of filesystem.secret that a real path lies in or holds, or NULL. `places` starts empty,
 * and caches the list for the next call. */
const char *secret_place_at(struct planner *p, strings *places, const char *path);
/* Whether the file holds a certificate and no private key. */
bool is_certificate(struct pool *pool, const char *path);
/* Whether the file has this text, and no private key in PEM. */
bool holds_no_key(struct pool *pool, const char *path, const char *mark);
