/* Applies the rule of copies/renew.h to each entry of a folder. The copy is either whole, or an
 * overlay's layer that holds only what runs have changed. Failures return -1 with errno set. */
#pragma once

#include "base/tree.h"
#include "copies/renew.h"

struct folder_copy {
    struct store store;
    const char *path, *host, *shown;
    strings skipped; /* sorted entries that other rules decide */
};

struct folder_entry {
    const struct folder_copy *folder;
    struct pool *pool;
    const char *name;            /* from the folder's top */
    const char *path, *host;     /* in the copy, and on the host */
    const struct tree_entry *at; /* `at` and `context` are set only during a walk */
    void *context;
};

typedef int folder_visitor(const struct folder_entry *entry);

struct folder_entry folder_entry(const struct folder_copy *folder, struct pool *pool,
                                 const char *name);
const char *entry_base(const struct folder_entry *entry); /* the name of its record */
const char *entry_shown(const struct folder_entry *entry);
/* Whether the copy has a deletion, a file or an opaque folder above it, which hides the host's. */
bool entry_is_hidden(const struct folder_entry *entry);
bool is_opaque(const char *path);
/* Like tree_walk, for what lies below the entry in the tree `top`. */
int entry_walk(const struct folder_entry *from, const char *top, folder_visitor *visit,
               void *context);

/* Brings the host's changes into the entries that a layer holds. */
int folder_renew(const struct folder_copy *folder);

/* A digest of the stamps of some of the host's entries below a folder, which that folder's record
 * remembers. While the digest stays the same, no entry need be read. */
struct stamps {
    uint64_t digest;
    bool is_fresh;
};

void stamps_add(struct stamps *stamps, const struct folder_entry *entry);
bool stamps_are_known(const struct folder_entry *top, struct stamps stamps);
int stamps_remember(const struct folder_entry *top, struct stamps stamps);
/* Renews all below an entry that hides the host's folder, unless the host's stamps are known. */
int entry_renew_whole(const struct folder_entry *top, struct stamps stamps);
