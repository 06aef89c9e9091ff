/* The indexes of a draft's repositories. */
#pragma once

#include "draft/copy.h"
#include "draft/marks.h"

/* Gives the index of a new copy the copy's own stat data, so that the first git status need not
 * read every file. The items that prove to be blobs, byte for byte, become PACK_BLOB. It does what
 * it can, and fails only if a denied path would look deleted. */
int index_adopt(struct repo *repo, const struct marks *marks, const char *top, items *copied,
                struct error *err);

/* Whether a path in the repository at `top` is missing because it is denied. */
bool index_lacks_hidden(const struct repo *repo, const struct marks *marks, const char *top,
                        const char *path);
/* Tells git not to look for these tracked paths, so that it never takes them for deleted. */
int index_skip(const struct repo *repo, const strings *paths, struct error *err);
