/* What git's history says about a draft and its checkout. */
#pragma once

#include "draft/changes.h"

/* The repository's HEAD and branches, as struct base holds them. */
const char *commits_tips(const struct repo *repo);
/* The number of commits on the branches, tags and stashes of the draft's repositories that the
 * checkout's lack. A stash counts as one. With `strays`, so does what only a reflog or an index
 * holds. */
int commits_left(const struct changes *changes, bool strays, struct error *err);
/* The files that differ, as `to` has them. NULL is the empty tree for `from`, and the index for
 * `to`. */
int commits_compare(const struct repo *repo, const char *from, const char *to, tree_files *out,
                    struct error *err);
/* The set of paths whose files may differ from what the index has. */
int commits_list_unstaged(const struct repo *repo, strings *out);
/* Adds to the base the versions that the checkout has pulled from the draft since its tips. */
void commits_add_pulled(struct changes *changes);
/* A path's version in the last commit that both sides have. False if git cannot tell. */
bool commits_find_shared(struct changes *changes, const char *path, struct entry *out);
