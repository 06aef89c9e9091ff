/* The rule of copies/renew.h for each entry of a folder. The copy is either whole, or an overlay's
 * layer that holds only what runs have changed. Failures return -1 with errno set. */
#pragma once

#include "base/tree.h"
#include "copies/renew.h"

#define OPAQUE "user.overlay.opaque" /* overlayfs's mark on a folder that hides the one below */

struct folder_copy {
    struct store store; /* its `layer` is `path`, or NULL for a whole copy */
    const char *path, *host, *shown;
    strings skipped; /* sorted entries that other rules decide */
};

/* Like tree_walk, from the entry `from` of the tree `top`. `visit` gets each entry's path from
 * `top`, which has no part in the walk. */
int folder_walk(const char *top, const char *from, bool unlock,
                int (*visit)(void *context, struct pool *pool, const char *name,
                             const struct tree_entry *entry),
                void *context);
/* Whether the copy has a deletion, a file or an opaque folder at this entry or above it. */
bool folder_hides(const struct folder_copy *folder, const char *name);
/* The same, for the folders above it alone. */
bool folder_hides_above(const struct folder_copy *folder, const char *name);
bool is_opaque(const char *path);

int folder_renew(const struct folder_copy *folder);

/* The stamps of some of the host's entries. While they stay the same, none need be read. */
struct stamps {
    buffer text;
    bool is_fresh;
};

void stamps_add(struct pool *pool, struct stamps *stamps, const char *name,
                const struct tree_entry *entry);
/* Whether they are those remembered for the copy at `path`. If not, or for NULL, it forgets those.
 */
bool stamps_are_known(const struct store *store, const char *path, const struct stamps *stamps);
void stamps_remember(const struct store *store, const char *path, const struct stamps *stamps);
