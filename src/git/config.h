/* Git's files, read without git. All of them may be hostile. */
#pragma once

#include "base/pool.h"

struct git_entry {
    const char *section, *key; /* in lower case */
    const char *subsection;    /* or NULL */
    const char *value;         /* empty for a key that stands alone */
};

typedef VEC(struct git_entry) git_entries;

/* The entries of a config file, as far as git itself would read. */
git_entries git_config_parse(struct pool *pool, const char *text);
/* The same, and whether that was to the end. */
bool git_config_parse_all(struct pool *pool, const char *text, git_entries *out);
/* The last value of a key that has no subsection, or NULL. */
const char *git_config_get(const git_entries *entries, const char *section, const char *key);
/* The path in a one-line file such as .git ("gitdir: ") or commondir (""), or NULL. */
const char *git_pointer_parse(struct pool *pool, const char *text, const char *prefix);
/* The paths in an index that git compares with the work tree. `hash_size` is 20 or 32. */
strings git_index_parse(struct pool *pool, const unsigned char *bytes, size_t length,
                        size_t hash_size);
