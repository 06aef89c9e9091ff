/* Asking git what it ignores. */
#pragma once

#include "draft/confined_git.h"
#include "draft/manifest.h"

struct question {
    struct entry *entry; /* its `ignored` is set, unless no repository answers for its path */
    bool is_folder;
    bool even_if_tracked; /* a rule that covers it is enough */
};

typedef VEC(struct question) questions;

/* `tops` is a set of paths, as in walk.h, where repositories may lie. A repository that git cannot
 * read gets a warning. */
void ignore_ask(const struct draft_git *git, enum side side, const strings *tops,
                const questions *list);
