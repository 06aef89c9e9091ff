/* The text of git's config and pointer files, any of which may be hostile. */
#pragma once

#include "base/pool.h"

struct git_entry {
    const char *section, *key; /* in lower case */
    const char *subsection;    /* or NULL */
    const char *value;         /* empty for a key that stands alone */
    size_t start, end;         /* where it stands in the text */
    bool is_malformed;         /* git would stop at it, for an open quote or a missing = */
};

typedef VEC(struct git_entry) git_entries;

/* The entries of a config file, as far as git itself would read. */
git_entries git_config_parse(struct pool *pool, const char *text);
/* Like git_config_parse(), and returns how many bytes were read. */
size_t git_config_scan(struct pool *pool, const char *text, git_entries *out);
/* Like git_config_scan(), with each section's header as an entry whose key is NULL. */
size_t git_config_outline(struct pool *pool, const char *text, git_entries *out);
/* The last value of a key that has no subsection, or NULL. */
const char *git_config_get(const git_entries *entries, const char *section, const char *key);

/* The entry's name as `git config` takes it, such as remote.origin.url. */
const char *git_entry_name(struct pool *pool, const struct git_entry *entry);
/* Whether the entry is in the section, under any subsection, and matches the pattern `key`. */
bool git_entry_is(const struct git_entry *entry, const char *section, const char *key);

/* The text less some of its entries, which are in the text's order. */
const char *git_config_without(struct pool *pool, const char *text, const git_entries *unwanted);

/* The path in a one-line file such as .git ("gitdir: ") or commondir (""), or NULL. */
const char *git_pointer_parse(struct pool *pool, const buffer *text, const char *prefix);
