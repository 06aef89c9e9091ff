/* Paths as text. Nothing here touches the disk. "Clean" means absolute, with no empty or "."
 * component and no last slash. */
#pragma once

#include "base/pool.h"

/* Makes a path clean, but keeps "..", whose meaning depends on links. */
const char *path_clean(struct pool *pool, const char *path);
/* `path` if it is absolute, else `path` under `folder`; cleaned. */
const char *path_join(struct pool *pool, const char *folder, const char *path);
const char *path_parent(struct pool *pool, const char *path); /* of "/" it is "/" */
/* The parent of a relative path, which is "" for a single name. */
const char *path_above(struct pool *pool, const char *path);
const char *path_name(const char *path);

/* By whole components: the part of `path` below `top`, "" if they are equal, or NULL. */
const char *path_below(const char *path, const char *top);
/* Orders a folder directly before all that is under it. */
int path_compare(const char *a, const char *b);
/* Whether the path is relative, not empty, and free of "." and "..". */
bool path_stays_below(const char *path);
