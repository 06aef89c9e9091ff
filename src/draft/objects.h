/* Git's objects never change, so a draft shares them with the checkout by hard links, which also
 * outlast a git gc there. A command that could write through such a link would harm the checkout.
 * So the links lie in objects/, which is read-only inside, and the draft's own objects folder
 * borrows from them as a shared clone does. */
#pragma once

#include "draft/store.h"

/* Gives the draft what it lacks of the checkout's objects folder at `path`. `inside` is where the
 * command sees the draft's objects/. */
int objects_share(struct pool *pool, const struct draft *draft, const char *path,
                  const char *inside, struct error *err);
/* Whether a git folder in a new draft borrows from the links alone. */
bool objects_are_all_linked(struct pool *pool, const char *git_folder);
/* Keeps a clone of this git folder from borrowing the links too, for as long as the child that it
 * returns lives. */
pid_t objects_keep_forbidding(const char *git_folder);
