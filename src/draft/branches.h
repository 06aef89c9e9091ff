/* The part of update that concerns commits. */
#pragma once

#include "draft/changes.h"

/* A repository that both sides have. */
struct repo_pair {
    struct repo draft, checkout;
    const char *tips; /* the checkout's */
};

typedef VEC(struct repo_pair) repo_pairs;

/* Gives the draft the checkout's new objects. Nothing that the command can see changes. */
int branches_fetch(const struct changes *changes, repo_pairs *out, struct error *err);
/* Sets the remote `checkout`, moves up the branches that have no commit of the draft's own, and
 * notes the new tips in the base. Doing it again is harmless. */
int branches_follow(struct changes *changes, const repo_pairs *repos, strings *moved,
                    struct error *err);
