/* What a change does to the other side as it is now. Nothing here writes. What cannot be read is
 * noted in struct originals. */
#pragma once

#include "draft/changes.h"

/* The tag at the end of the conflict markers that update writes, which tells them from others. */
static inline const char *marker_tag(struct pool *pool, const struct draft *draft)
{
    return pool_printf(pool, "(%.8s)", text_hash(pool, draft->workspace));
}

static inline struct entry entry_absent(const char *path)
{
    return (struct entry){path, ""};
}

/* Looks at a path through no link. The mode is 0 if nothing is there. Returns -1 with errno set. */
int side_look(int top, const char *path, struct stat *out);
/* The entry for what a side holds at a path. */
struct entry entry_from_stat(struct originals *from, enum side side, const char *path,
                             const struct stat *st);
/* Whether the two are known to have the same mode and bytes. */
bool entries_equal(struct originals *from, const struct entry *a, const struct entry *b);

/* Adds to a pulled version what both sides had beyond `old`, the blob that its commits began from,
 * unless the two clash. The path's earlier versions end `all`. */
void merge_pulled(struct originals *from, const entries *all, const struct entry *old,
                  struct entry *pulled);
/* Sets `was` and `kept`: the last of the path's versions that neither side has undone. */
void change_find_base(struct changes *changes, struct change *change);
/* Sets `here`, `seen`, `outcome` and `result`. */
void change_judge(struct changes *changes, struct change *change);
