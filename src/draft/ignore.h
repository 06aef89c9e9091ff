/* Asking git what it ignores. */
#pragma once

#include "draft/confined_git.h"

struct question {
    const char *path;
    bool is_folder;
    bool by_rule; /* an ignore rule covers it */
    bool ignored; /* and git does not track it */
    bool is_open; /* no repository answers for it */
};

typedef VEC(struct question) questions;

/* Answers the questions, which are in the order of the walk. `tops` is a set of paths, as in
 * walk.h, where repositories may lie. A repository that git cannot read gets a warning. */
void ignore_ask(const struct draft_git *git, enum side side, const strings *tops, questions *list);
