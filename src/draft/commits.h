/* What git's history says about a draft and its checkout. */
#pragma once

#include "draft/originals.h"

/* The repository's HEAD and branches, as struct base holds them. */
const char *commits_tips(const struct repo *repo);
/* The number of commits on the branches, tags and stashes of the draft's repositories that the
 * checkout's lack. A stash counts as one. */
int commits_left(const struct draft_git *git, const strings *tops, struct error *err);

/* One file of git diff-tree's answer. */
struct tree_change {
    uint32_t mode; /* afterwards, as git has it; 0 if it is gone */
    const char *id, *path;
};

typedef VEC(struct tree_change) tree_changes;

int commits_compare(const struct repo *repo, const char *from, const char *to, tree_changes *out,
                    struct error *err);
/* The versions of files that the checkout has pulled from the draft since `*tips`, which is moved
 * on. They are in the order of the walk. If git cannot tell, there are none. */
entries commits_pulled(struct originals *from, const char **tips);
