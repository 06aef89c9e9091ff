/* The indexes of a draft's repositories. */
#pragma once

#include "draft/copy.h"
#include "draft/marks.h"

/* Gives the index of a new copy the copy's own stat data, so that the first git status need not
 * read every file. The items that prove to be blobs, byte for byte, become PACK_BLOB. It does what
 * it can, and fails only if a denied path would look deleted. */
int index_adopt(struct repo *repo, const struct marks *marks, items *copied, struct error *err);
/* The index takes what the checkout's new commits changed, and keeps what is staged unless the two
 * clash. `from` is NULL on a branch that has no commit yet. */
int index_move(const struct repo *repo, const struct repo *checkout, const struct marks *marks,
               const char *from, const char *to, struct error *err);
