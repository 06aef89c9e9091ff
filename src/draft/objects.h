/* Git's objects never change, so a draft shares them with the checkout by hard links, which also
 * outlast a git gc there. A command that could write through such a link would harm the checkout.
 * So the links lie in objects/, which is read-only inside, and the draft's own objects folder
 * borrows from them as a shared clone does. */
#pragma once

#include "draft/walk.h"

/* Whether a folder within a git folder is where a repository keeps its objects. */
bool is_objects_folder(const struct found *found);

struct sharing {
    int from;           /* the checkout's objects folder */
    int links, own;     /* two empty folders; what cannot be linked is copied into the second */
    const char *inside; /* where the command sees the first */
};

/* `shown` is the path of `from`. */
int objects_share(const struct sharing *sharing, const char *shown, struct error *err);
